"""HyperMagRegressor: R² against trees, how often its intervals hold, and what it says of noise.

    python -m benchmarks.regressor           run it again to resume

Chameleon's traffic needs chameleon_target.csv of the MUSAE Wikipedia data, in the folder
wikipedia under --data. The recipe was chosen on Chameleon's validation nodes, and on other seeds.
"""

import logging
import statistics
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from sklearn import datasets
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from torch_geometric.data import Data

from benchmarks.common.data import load, traffic
from benchmarks.common.ledger import Ledger
from benchmarks.common.measure import table
from benchmarks.common.noise import NOISE
from benchmarks.common.options import FIRST_SEED, new_parser
from torch_geometric_hmn import HyperMagRegressor
from torch_geometric_hmn.datasets import random_split
from torch_geometric_hmn.reports import holdout_report, validation_report
from torch_geometric_hmn.transforms import KNNHypergraph

TRAFFIC, RAW_TRAFFIC = "chameleon, log traffic", "chameleon, raw traffic"
NOISE_KINDS = ("30 labels", "90, with features", "90, directed", "180 in groups of 3", "600 labels")
NOISE_TARGETS = 4


def from_table(x: np.ndarray, y: np.ndarray):
    x = torch.tensor((x - x.mean(0)) / x.std(0).clip(1e-9), dtype=torch.float32)
    return KNNHypergraph(k=5)(Data(x=x, y=torch.tensor(y, dtype=torch.float32)))


def digit_pixel(args):
    x = datasets.load_digits().data
    return from_table(np.delete(x, 36, axis=1), x[:, 36])


def thresholds(args):
    """What trees are made for: jumps at thresholds of skewed features."""
    random = np.random.default_rng(FIRST_SEED)
    x = random.lognormal(size=(1500, 12))
    y = 2 * (x[:, 0] > 1) + 2 * (x[:, 1] > 2) * np.log(x[:, 2]) + np.sin(2 * np.log(x[:, 3]))
    return from_table(x, y + random.normal(0, 0.5, len(x)))


def word_count(args):
    """A paper's number of words, from its authors alone."""
    data = load("cora-coauthorship", args.data)
    data.y, data.x = data.x.to_dense().count_nonzero(1).float(), None
    return data


SETS = {
    TRAFFIC: lambda args: traffic(args.data),
    RAW_TRAFFIC: lambda args: traffic(args.data, logarithm=False),
    "diabetes": lambda args: from_table(*datasets.load_diabetes(return_X_y=True)),
    "a pixel of digits": digit_pixel,
    "cora, words per paper": word_count,
    "Friedman 1": lambda args: from_table(
        *datasets.make_friedman1(1500, 15, noise=1, random_state=FIRST_SEED)
    ),
    "thresholds": thresholds,
}


def summaries(data, train: np.ndarray) -> np.ndarray:
    """The mean known target one and two steps away, and the degrees. Dense features join them.

    In a directed hypergraph each step goes up or down stream. No node sees its own target.
    """
    node, hyperedge = data.hyperedge_index.numpy()
    shape, role = (data.num_nodes, data.num_hyperedges), data.incidence_role
    sides = [np.ones(len(node))] * 2 if role is None else [role.numpy() < 0, role.numpy() > 0]
    tails, heads = (
        scipy.sparse.csr_array((side * 1.0, (node, hyperedge)), shape) for side in sides
    )
    steps = [tails @ heads.T] if role is None else [tails @ heads.T, heads @ tails.T]
    y = data.y.numpy()
    columns = [step.sum(1) for step in steps]
    for walks in (*steps, *(first @ second for first in steps for second in steps)):
        walks = walks - scipy.sparse.diags_array(walks.diagonal())
        count = walks @ train
        columns.append(np.where(count > 0, walks @ (y * train) / count.clip(1e-9), y[train].mean()))
    if data.x is not None:
        x = data.x.to_dense().numpy()
        columns += list(x.T) if x.shape[1] <= 100 else [x.sum(1)]
    return np.column_stack(columns)


def run(args, name: str, split: int) -> dict[str, float]:
    data, seed = SETS[name](args), FIRST_SEED + split
    if name in (TRAFFIC, RAW_TRAFFIC):
        train, test = data.train_mask[:, split], data.test_mask[:, split]
    else:
        train, test = random_split(data.num_nodes, (0.5, 0.5), seed)
    model = HyperMagRegressor(seed, device=args.device, progress=False).fit(data, train)
    tested = holdout_report(model, data, test).table.iloc[0]
    results = {"default call": tested.r2, "reported": validation_report(model).table.r2[0]}
    x, y, train, test = summaries(data, train.numpy()), data.y.numpy(), train.numpy(), test.numpy()
    x = (x - x.mean(0)) / x.std(0).clip(1e-9)
    peers = {
        "extra trees": ExtraTreesRegressor(200, min_samples_leaf=2, random_state=seed),
        "boosted trees": HistGradientBoostingRegressor(max_depth=4, random_state=seed),
        "ridge": RidgeCV(np.logspace(-2, 4, 13)),
    }
    for title, peer in peers.items():
        results[title] = r2_score(y[test], peer.fit(x[train], y[train]).predict(x[test]))
    return results | {"90% intervals hold": float(tested.coverage)}


def on_noise(args, kind: str, seed: int) -> list[list[float]]:
    """Each target's reported R², and the low end of its interval."""
    data = NOISE[kind].drawn(seed)
    draws = torch.randn(
        data.num_nodes, NOISE_TARGETS, generator=torch.Generator().manual_seed(-seed)
    )
    data.y = draws[data.get("group", slice(None))]
    model = HyperMagRegressor(seed, device=args.device, progress=False)
    model.fit(data, range(data.num_nodes), data.get("group"))
    return validation_report(model).table[["r2", "r2_low"]].to_numpy().tolist()


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS))
    parser.add_argument("--splits", type=int, default=3, help="log traffic always has its ten")
    parser.add_argument("--runs", type=int, default=10, help="for each kind of noise")
    args = parser.parse_args(arguments)
    if args.data is None and {TRAFFIC, RAW_TRAFFIC} & set(args.sets):
        parser.error("Chameleon's traffic is not downloaded: give --data, or choose other --sets")
    logging.getLogger("torch_geometric_hmn").setLevel(logging.ERROR)
    ledger = Ledger(args.out / "regressor.jsonl")

    keys = [(name, k) for name in args.sets for k in range(10 if name == TRAFFIC else args.splits)]
    ledger.complete(keys, partial(run, args))
    means = {name: pd.DataFrame(ledger.of(keys, name)).mean() for name in args.sets}
    if means:
        rows = [[name, *(f"{value:.3f}" for value in own)] for name, own in means.items()]
        print(table(["R²", *means[args.sets[0]].index], rows))

    keys = [(kind, FIRST_SEED + k) for kind in NOISE_KINDS for k in range(args.runs)]
    ledger.complete(keys, partial(on_noise, args))
    rows = []
    for kind in NOISE_KINDS:
        r2, lows = np.concatenate(ledger.of(keys, kind)).T
        rows.append([kind, f"{statistics.mean(r2):.3f}", f"{(lows > 0).sum()} of {len(lows)}"])
    print(table(["random numbers", "reported R²", "interval above 0"], rows))


if __name__ == "__main__":
    main()
