"""When the magnetic phase pays: accuracy on the direction task, and the phase's size on real data.

python -m benchmarks.phase            run it again to resume
python -m benchmarks.phase --time     what the phase costs per training step
"""

import math
from functools import partial

import torch

from benchmarks.common import methods
from benchmarks.common.data import load
from benchmarks.common.ledger import Ledger, spread
from benchmarks.common.literal import training_step
from benchmarks.common.measure import best_time, table
from benchmarks.common.methods import score
from benchmarks.common.options import new_parser
from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.datasets import direction_task
from torch_geometric_hmn.nn import HGNN, HyperMagNet
from torch_geometric_hmn.operators import HGNNOperator, MagneticOperator

HIDDEN, RATE = 16, 0.02
TASKS = {
    "directed, 2 to 2": {},
    "EDVW only, 2 to 2": {"directed": False},
    "directed, 20 to 20": {"size": 20},
}
REAL = ("G1", "cora-author", "cora-citation")


def hypermagnet(data, mask, epochs, q):
    operator = MagneticOperator.from_incidence(**data.structure(), q=q)
    model = HyperMagNet(data.num_features, HIDDEN, 2, methods.num_classes(data), q=q)
    return methods.train(model, (data.x, operator), data.y, mask, epochs, RATE)


def hgnn(data, mask, epochs):
    operator = HGNNOperator.from_incidence(**methods.without_edvw(data).structure())
    model = HGNN(data.num_features, HIDDEN, 2, methods.num_classes(data))
    return methods.train(model, (data.x, operator), data.y, mask, epochs, RATE)


def classifier(data, mask, epochs):
    return HyperMagClassifier(progress=False).fit(data, mask).predict(data)


METHODS = {
    "HyperMagNet, q = 0.25": partial(hypermagnet, q=0.25),
    "HyperMagNet, q = 2": partial(hypermagnet, q=2.0),
    "HyperMagNet, q = 0": partial(hypermagnet, q=0.0),
    "HGNN": hgnn,
    "features only: MLP": methods.mlp,
    "HyperMagClassifier": classifier,
}


def phase_size(data, q: float = 0.25) -> float:
    """The mean of ``|Theta|`` over pairs of different nodes, weighted by ``|H|``, in radians."""
    pairs = MagneticOperator.from_incidence(**data.structure(), q=q).phase_pairs()
    weight = pairs.magnitude * (pairs.pattern.row != pairs.pattern.col)
    return float(2 * math.pi * q * (weight * pairs.flux.abs()).sum() / weight.sum())


def step_time(data, q: float, tolerance: float) -> float:
    operator = MagneticOperator.from_incidence(**data.structure(), q=q, tolerance=tolerance)
    model = HyperMagNet(data.num_features, methods.HIDDEN, 2, methods.num_classes(data), q=q)
    forward = partial(model.to(data.y.device), methods.features(data), operator)
    return 1e3 * best_time(training_step(model, forward, data.y))


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--time", action="store_true")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=300)
    args = parser.parse_args(arguments)
    torch.set_flush_denormal(True)
    if args.time:
        settings = (0.0, 0.0), (0.25, 0.01), (0.25, 0.0)
        sets = {name: load(name, args.data).to(args.device) for name in REAL}
        rows = [[n, phase_size(d), *(step_time(d, *s) for s in settings)] for n, d in sets.items()]
        print(table(["data", "mean phase, rad", "q = 0, ms", "bounded, ms", "exact, ms"], rows))
        return

    def run(task: str, method: str, seed: int, epochs: int) -> float:
        data = direction_task(**TASKS[task], seed=seed).to(args.device)
        return score(METHODS[method], data, seed, epochs)

    seeds = range(100, 100 + args.splits)
    keys = [(task, name, seed, args.epochs) for task in TASKS for name in METHODS for seed in seeds]
    ledger = Ledger(args.out / "phase.jsonl")
    ledger.complete(keys, run)
    rows = [[name, *(spread(ledger.of(keys, task, name)) for task in TASKS)] for name in METHODS]
    sizes = [phase_size(direction_task(**options)) for options in TASKS.values()]
    print(table(["accuracy, %", *TASKS], [*rows, ["mean phase at q = 0.25, rad", *sizes]]))


if __name__ == "__main__":
    main()
