"""The experiment of Tables 5 and 6 of the HyperMagNet paper.

    python -m benchmarks.reproduce_vision --mat NTU2012_mvcnn_gvcnn.mat
    python -m benchmarks.reproduce_vision

The paper's features are in HGNN's .mat files. Without one, this runs the same method on the public
100-feature copy of NTU2012, which does not reproduce those tables.
"""

from functools import cache, partial
from pathlib import Path

from benchmarks.common import methods
from benchmarks.common.data import load
from benchmarks.common.ledger import Ledger, spread
from benchmarks.common.measure import table
from benchmarks.common.methods import score
from benchmarks.common.options import new_parser
from torch_geometric_hmn.datasets import read_hgnn_mat
from torch_geometric_hmn.transforms import KNNHypergraph

METHODS = {
    "HMN": methods.hypermagnet,
    "HGNN": methods.hgnn,
    "GCN": methods.gcn,
    "spectral clustering": methods.spectral,
    "HMN, q = 0": partial(methods.hypermagnet, q=0.0),
    "features only: MLP": methods.mlp,
}


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--mat", type=Path, help="an HGNN feature file")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=3 * methods.EPOCHS)
    args = parser.parse_args(arguments)
    shapes = read_hgnn_mat(args.mat) if args.mat else load("ntu2012", args.data)
    kinds = ("gvcnn", "mvcnn") if args.mat else ("x",)

    @cache
    def dataset(features: str, structure: str):
        data = KNNHypergraph(10, attr=structure)(shapes)
        data.x = shapes[features]
        return data.to(args.device)

    def run(features: str, structure: str, method: str, seed: int, epochs: int) -> float:
        return score(METHODS[method], dataset(features, structure), seed, epochs)

    pairs = [(features, structure) for features in kinds for structure in kinds]
    seeds = range(args.splits)
    keys = [(*pair, name, s, args.epochs) for pair in pairs for name in METHODS for s in seeds]
    ledger = Ledger(args.out / f"vision-{args.mat.stem if args.mat else 'ntu2012'}.jsonl")
    ledger.complete(keys, run)
    header = ["method", "splits", *(f"{a} on the hypergraph of {b}" for a, b in pairs)]
    rows = [
        [name, args.splits, *(spread(ledger.of(keys, *pair, name)) for pair in pairs)]
        for name in METHODS
    ]
    text = table(header, rows)
    ledger.path.with_suffix(".md").write_text(text, "utf-8")
    print(text)


if __name__ == "__main__":
    main()
