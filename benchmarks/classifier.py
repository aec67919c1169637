"""The default call of HyperMagClassifier against published figures and tuned linear models.

    python -m benchmarks.classifier           accuracy; run it again to resume
    python -m benchmarks.classifier --time    a fit against 200 epochs of the literal dense network

The recipe was chosen on the splits of seeds below 25. These runs use seeds from 100.
"""

import logging
import statistics
from functools import partial

from benchmarks.common import methods
from benchmarks.common.data import load
from benchmarks.common.ledger import Ledger, spread
from benchmarks.common.literal import literal_step
from benchmarks.common.measure import best_time, elapsed, table
from benchmarks.common.methods import classify
from benchmarks.common.options import FIRST_SEED, new_parser
from benchmarks.common.published import DHG_BENCH, FIELD, LESS_NOISE, PAPER
from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.datasets import noisy_label_features, random_split

SETS = tuple(PAPER | FIELD | DHG_BENCH)


DEFAULT, WITH_VALIDATION, NO_PHASE = "default call", "with the validation labels", "q = 0"
METHODS = {
    DEFAULT: classify,
    WITH_VALIDATION: classify,
    NO_PHASE: partial(classify, q=0.0),
    "naive Bayes": methods.naive_bayes,
    "logistic regression": methods.logistic_regression,
}


def run(args, name: str, method: str, seed: int) -> float:
    data = load("walmart" if name == LESS_NOISE else name, args.data)
    if data.x is None:
        data.x = noisy_label_features(data.y, noise=0.6 if name == LESS_NOISE else 1.0, seed=seed)
    shares = (0.8, 0, 0.2) if name in PAPER else (0.5, 0.25, 0.25)
    train, validation, test = (
        mask.to(args.device) for mask in random_split(data.num_nodes, shares, seed)
    )
    data = data.to(args.device)
    mask = train | validation if method == WITH_VALIDATION else train
    return methods.accuracy(METHODS[method](data, mask, seed), data.y, test)


def num_splits(name: str, method: str) -> int:
    """Ten for the figures that are compared with a target, and fewer for the rest."""
    if method == WITH_VALIDATION and name in PAPER:
        return 0
    full = method in (DEFAULT, WITH_VALIDATION) or (name in PAPER and method != NO_PHASE)
    return (3 if full else 1) if name.startswith("walmart") else (10 if full else 3)


def report(ledger: Ledger, keys: list, published: dict[str, float]) -> str:
    names = [name for name in published if ledger.of(keys, name)]
    rows = [["best published", *(f"{published[name]:.1f}" for name in names)]]
    for method in METHODS:
        results = [ledger.of(keys, name, method) for name in names]
        if not any(results):
            continue
        if method == NO_PHASE:
            pairs = [zip(r, ledger.of(keys, n, DEFAULT)) for r, n in zip(results, names)]
            cells = [f"{statistics.mean(a - b for a, b in paired):+.1f}" for paired in pairs]
            method += ", change on the same splits"
        else:
            cells = [spread(r) for r in results]
        rows.append([method, *(f"{cell} ({len(r)})" for cell, r in zip(cells, results))])
    return table(["accuracy, % (splits)", *names], rows) + "\n" if names else ""


def timing(args) -> str:
    rows = []
    for name in args.sets or ("G1", "cora-author", "cora-citation"):
        data = load(name, args.data).to(args.device)
        train = random_split(data.num_nodes, (0.8, 0.2), FIRST_SEED)[0]
        HyperMagClassifier(max_epochs=1, progress=False).fit(data, train)  # loads compiled loops
        fit = elapsed(partial(HyperMagClassifier(progress=False).fit, data, train))
        literal = 200 * best_time(literal_step(data))
        rows.append([name, fit, literal, literal / fit])
    return table(["data", "fit, s", "200 literal epochs, s", "ratio"], rows)


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--time", action="store_true")
    parser.add_argument("--quick", action="store_true", help="one split")
    parser.add_argument("--sets", nargs="+", choices=SETS)
    parser.add_argument("--default-only", action="store_true", help="no other rows")
    args = parser.parse_args(arguments)
    logging.getLogger("torch_geometric_hmn").setLevel(logging.ERROR)
    if args.time:
        print(timing(args))
        return
    keys = [
        (name, method, FIRST_SEED + split)
        for name in args.sets or SETS
        for method in ([DEFAULT] if args.default_only else METHODS)
        for split in range(num_splits(name, method))[: 1 if args.quick else None]
    ]
    ledger = Ledger(args.out / "classifier.jsonl")
    ledger.complete(keys, partial(run, args))
    text = "".join(report(ledger, keys, records) for records in (PAPER, FIELD, DHG_BENCH))
    (args.out / "classifier.md").write_text(text, "utf-8")
    print(text)


if __name__ == "__main__":
    main()
