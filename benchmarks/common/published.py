"""Published accuracies of node classification, in per cent."""

# The best figure of any method: in the paper, and as quoted by later papers for 50/25/25.
PAPER = {
    "G1": 90.33,
    "G2": 90.6,
    "G3": 92.85,
    "G4": 78.0,
    "cora-author": 88.01,
    "cora-citation": 85.94,
}
FIELD = {
    "cora-cocitation": 81.6,
    "citeseer": 75.2,
    "cora-coauthorship": 85.9,
    "house": 74.5,
    "ntu2012": 91.69,
    "walmart": 65.5,
}
# DHG-Bench's records, for 50/25/25 too. It puts less noise on Walmart's label features.
LESS_NOISE = "walmart-0.6"
DHG_BENCH = {
    "cora-cocitation": 79.47,
    "cora-coauthorship": 84.19,
    "ntu2012": 91.69,
    LESS_NOISE: 78.61,
}
