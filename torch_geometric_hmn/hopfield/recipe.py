"""The constants of the default form, ``method="walks"``. They are the same for all data."""

from typing import NamedTuple

# What a node sees
DIFFUSION_STEPS = 10
DIFFUSION_DECAY = 0.8
# Walks of more steps than this make the far diffusion.
NEAR_STEPS = 5
NUM_PROBES = 64
# Where diffusion is weaker than this share of its mean, the positives' share tends to their rate.
SHARE_SMOOTHING = 0.005
# With more kinds of edge than this, the second hop pools them. Features gain by pairs.
MAX_PAIRED_KINDS, MAX_PAIRED_WITH_FEATURES = 3, 5
# Features join a node to this many others, by this power of their cosine.
NUM_SIMILAR, SIMILARITY_POWER = 30, 2
# The overlap of two larger neighbourhoods is estimated from about this many neighbours.
OVERLAP_SAMPLE = 256


class Prior(NamedTuple):
    """A Gaussian prior on a weight."""

    mean: float
    precision: float


# The means for positive neighbours and for two hops are divided among the kinds of edge.
PRIORS = {
    "diffusion": Prior(0.3, 60.0),
    "share": Prior(2.2, 8.0),
    "negatives": Prior(-0.3, 1.0),
    "positives": Prior(1.0, 0.5),
    "two_hops": Prior(4.5, 0.17),
    "far": Prior(0.3, 40.0),
    "degree": Prior(0.0, 40.0),
}
CATEGORY_PRECISION = 1.0

# Fitting. Negatives are sampled: about this many, and this many more per positive.
SAMPLE_SIZE = 500
SAMPLE_PER_POSITIVE = 6
MAX_NEWTON_STEPS = 50
LOSS_TOLERANCE = 1e-2
