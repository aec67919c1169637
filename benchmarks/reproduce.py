"""Tables 2 and 4 of the HyperMagNet paper, with the rows that it lacks.

python -m benchmarks.reproduce            everything; run it again to resume
python -m benchmarks.reproduce --quick    one short split of G1 and Cora Author
python -m benchmarks.reproduce --sets G1 cora-author --rows "HMN (tf-idf)" HMN --speed
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch

from benchmarks.common import methods
from benchmarks.common.data import TEXT, load
from benchmarks.common.ledger import Ledger, spread
from benchmarks.common.literal import literal_step, our_step
from benchmarks.common.measure import best_time, table
from benchmarks.common.methods import score
from benchmarks.common.options import new_parser

CORA = ("cora-author", "cora-citation")


class Row(NamedTuple):
    method: Callable[..., torch.Tensor]
    paper: tuple[float, ...] = ()
    splits: int = 3
    features: str = "tfidf"


_bounded = partial(methods.hypermagnet, tolerance=0.01)
_hgnn_star = partial(methods.hgnn, edvw=True)
TABLE_2 = {
    "HMN (tf-idf)": Row(_bounded, (90.33, 90.6, 92.66, 78.0), splits=10),
    "HMN (BoW)": Row(_bounded, (89.2, 89.61, 92.44, 77.87), features="counts"),
    "HGNN (tf-idf)": Row(methods.hgnn, (69.34, 69.97, 75.69, 40.9)),
    "HGNN (BoW)": Row(methods.hgnn, (79.34, 79.74, 88.44, 59.67), features="counts"),
    "HGNN* (tf-idf)": Row(_hgnn_star, (77.08, 76.55, 90.36, 66.71)),
    "HGNN* (BoW)": Row(_hgnn_star, (89.39, 89.71, 92.85, 76.28), features="counts"),
    "GCN (tf-idf)": Row(methods.gcn, (48.11, 48.39, 52.08, 51.97)),
    "GCN (BoW)": Row(methods.gcn, (49.82, 50.2, 52.43, 50.88), features="counts"),
    "spectral clustering": Row(methods.spectral, (51.13, 59.21, 61.13, 47.04)),
    "HMN, fixed q": Row(partial(_bounded, q=0.25)),
    "HMN, fixed q, exact": Row(partial(methods.hypermagnet, q=0.25)),
    "HMN, q = 0": Row(partial(methods.hypermagnet, q=0.0)),
    "HypergraphConv": Row(methods.hypergraph_conv),
    "features only: MLP": Row(methods.mlp),
    "features only: naive Bayes": Row(methods.naive_bayes),
    "features only: logistic regression": Row(methods.logistic_regression),
}
TABLE_4 = {
    name: Row(method, paper, splits=10)
    for name, method, paper in [
        ("HMN", methods.hypermagnet, (88.01, 85.62)),
        ("HMN EIVW", partial(methods.hypermagnet, edvw=False), (87.87, 85.73)),
        ("HGNN", methods.hgnn, (83.11, 83.82)),
        ("HGNN*", _hgnn_star, (83.01, 85.94)),
        ("GCN", methods.gcn, (75.89, 76.81)),
        ("spectral clustering", methods.spectral, (84.92, 81.66)),
        ("HMN, fixed q", partial(methods.hypermagnet, q=0.25), ()),
        ("HMN, q = 0", partial(methods.hypermagnet, q=0.0), ()),
        ("HypergraphConv", methods.hypergraph_conv, ()),
        ("features only: MLP", methods.mlp, ()),
        ("features only: naive Bayes", methods.naive_bayes, ()),
        ("features only: logistic regression", methods.logistic_regression, ()),
    ]
}
TABLES = {"Table 2": (TEXT, TABLE_2), "Table 4": (CORA, TABLE_4)}
ROWS = {name: rows for sets, rows in TABLES.values() for name in sets}


def report(ledger: Ledger, keys: list) -> str:
    text = ""
    for title, (sets, rows) in TABLES.items():
        lines = []
        for label, row in rows.items():
            results = [ledger.of(keys, name, label) for name in sets]
            paper = [f" ({figure:.1f})" for figure in row.paper] or [""] * len(sets)
            if count := max(map(len, results)):
                lines.append([label, count, *(spread(r) + p for r, p in zip(results, paper))])
            if count > 3 and any(other.splits == 3 for other in rows.values()):
                lines.append(
                    [f"{label}, on the other rows' splits", 3, *(spread(r[:3]) for r in results)]
                )
        if lines:
            text += f"{title}: accuracy in %, mean ± deviation (the paper's figure)\n\n"
            text += table(["method", "splits", *sets], lines) + "\n"
    return text + "On text, HMN uses tolerance 0.01 unless the row says exact.\n"


def step_times(args) -> str:
    """An exact training step on G1 against the literal dense network."""
    data, rows = load("G1", args.data).to(args.device), []
    for charge, learn_q in (("fixed q", False), ("learned Q", True)):
        literal, exact = (
            1e3 * best_time(step(data, learn_q), budget=3) for step in (literal_step, our_step)
        )
        rows.append([charge, literal, exact, literal / exact])
    return table(["G1 step", "literal dense, ms", "exact, ms", "speed-up"], rows)


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--quick", action="store_true", help="one split, a fifth of the epochs")
    parser.add_argument("--speed", action="store_true", help="also time a training step on G1")
    parser.add_argument("--sets", nargs="+", choices=list(ROWS))
    parser.add_argument("--rows", nargs="+", choices=[*TABLE_2, *TABLE_4], metavar="ROW")
    args = parser.parse_args(arguments)
    torch.set_flush_denormal(True)  # weight decay drives unused weights there, which is slow

    @cache
    def dataset(name: str, features: str):
        options = {"features": features} if name in TEXT else {}
        return load(name, args.data, **options).to(args.device)

    def run(name: str, label: str, seed: int, epochs: int) -> float:
        row = ROWS[name][label]
        return score(row.method, dataset(name, row.features), seed, epochs)

    keys = [
        (name, label, seed, methods.EPOCHS // (5 if args.quick else 1))
        for name in args.sets or (("G1", "cora-author") if args.quick else ROWS)
        for label, row in ROWS[name].items()
        if label in (args.rows or ROWS[name])
        for seed in range(1 if args.quick else row.splits)
    ]
    ledger = Ledger(args.out / "reproduce.jsonl")
    ledger.complete(keys, run)
    text = report(ledger, keys)
    (args.out / ("reproduce-quick.md" if args.quick else "reproduce.md")).write_text(text, "utf-8")
    print(text)
    if args.speed:
        print(step_times(args))


if __name__ == "__main__":
    main()
