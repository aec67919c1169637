"""How honest the reported figures are: on labels that are noise, and against test accuracy.

    python -m benchmarks.validation           run it again to resume

A 95% interval may lie above chance in 2.5% of the runs on noise.
"""

import logging
import statistics
from functools import partial

from benchmarks.common.data import labelled_split, load
from benchmarks.common.ledger import Ledger
from benchmarks.common.measure import table
from benchmarks.common.noise import NOISE
from benchmarks.common.options import FIRST_SEED, new_parser
from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.reports import holdout_report, validation_report

REAL = ("cora-cocitation", "citeseer", "house", "fly", "chameleon-filtered")
SHARES = (5, 50)


def on_noise(args, name: str, seed: int) -> list[float]:
    """The reported accuracy and the ends of its interval."""
    data = NOISE[name].drawn(seed).to(args.device)
    model = HyperMagClassifier(seed, progress=False)
    model.fit(data, range(data.num_nodes), data.get("group"))
    return list(validation_report(model, data).accuracy)


def on_real_data(args, name: str, percent: int, seed: int) -> list[float]:
    """The same, followed by the accuracy on all other nodes."""
    data = load(name, args.data).to(args.device)
    train, test = labelled_split(data, percent / 100, seed)
    model = HyperMagClassifier(seed, progress=False).fit(data, train, data.get("group"))
    tested = holdout_report(model, data, test).accuracy.value
    return [*validation_report(model, data).accuracy, tested]


def percent(shares: tuple[float, ...]) -> str:
    return f"{100 * statistics.mean(shares):.1f}"


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--runs", type=int, default=60, help="for each kind of noise")
    parser.add_argument("--sets", nargs="*", default=REAL)
    parser.add_argument("--splits", type=int, default=5)
    args = parser.parse_args(arguments)
    logging.getLogger("torch_geometric_hmn").setLevel(logging.ERROR)
    ledger = Ledger(args.out / "validation.jsonl")

    keys = [(name, FIRST_SEED + run) for name in NOISE for run in range(args.runs)]
    ledger.complete(keys, partial(on_noise, args))
    rows = []
    for name, noise in NOISE.items():
        reported, lows, _ = zip(*ledger.of(keys, name))
        above = sum(low > 1 / noise.classes for low in lows)
        rows.append([name, percent(reported), f"{above} of {args.runs}"])
    print(table(["random labels", "reported accuracy, %", "interval above chance"], rows))

    cases = [(name, share) for name in args.sets for share in SHARES]
    keys = [(*case, FIRST_SEED + split) for case in cases for split in range(args.splits)]
    ledger.complete(keys, partial(on_real_data, args))
    rows = []
    for name, share in cases:
        results = ledger.of(keys, name, share)
        reported, _, _, tested = zip(*results)
        covered = sum(low <= test <= high for _, low, high, test in results)
        figures = percent(reported), percent(tested), f"{covered} of {args.splits}"
        rows.append([name, f"{share}%", *figures])
    print(table(["data", "labelled", "reported, %", "test, %", "interval holds the test"], rows))


if __name__ == "__main__":
    main()
