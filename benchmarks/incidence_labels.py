"""A label per incidence: micro-F1 and macro-F1 on the published split, beside trees and PyG.

    python -m benchmarks.incidence_labels           run it again to resume

The network is that of examples/label_incidences.py. Every method learns from the training labels.
With "shares" it also has them as features of the nodes.
"""

import statistics
import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import accuracy_score, f1_score
from torch import Tensor
from torch_geometric.nn import HypergraphConv

from benchmarks.common.data import load
from benchmarks.common.ledger import Ledger
from benchmarks.common.measure import table
from benchmarks.common.options import new_parser
from examples.label_incidences import LAYER, Net, node_features, train
from torch_geometric_hmn.data import IncidenceData

SETS = ("biology", "email-eu-senders")
INPUTS = ("no shares", "shares")
TREE_FOLDS = 5


def network(
    data: IncidenceData, known: Tensor, rounds: int, layer: Callable[..., torch.nn.Module]
) -> np.ndarray:
    """A label for every incidence."""
    model = train(Net(data, layer), data, known, rounds)
    x = node_features(data, known)
    batches = map(data.hyperedge_subgraph, torch.arange(data.num_hyperedges).split(50_000))
    with torch.no_grad():
        return torch.cat([model(x, data, batch).argmax(dim=1) for batch in batches]).numpy()


def own_features(data: IncidenceData, known: Tensor) -> Tensor:
    """Per incidence, the features of its node, from labels of other hyperedges only.

    Leaving out only the one hyperedge would let trees read its label off the small differences
    between a node's shares, so a whole fold is left out.
    """
    node, hyperedge = data.hyperedge_index
    fold = torch.randint(TREE_FOLDS, known.shape)
    rows = node_features(data, known)[node]
    for number in range(TREE_FOLDS):
        is_hidden = known & (fold == number)
        chosen = is_hidden[hyperedge]
        rows[chosen] = node_features(data, known & ~is_hidden)[node[chosen]]
    return rows


def trees(data: IncidenceData, known: Tensor, rounds: int, all_features: bool) -> np.ndarray:
    """Boosted trees on a node's features, their ranks in the hyperedge, and the others' means."""
    own = pd.DataFrame(own_features(data, known).numpy())
    if not all_features:
        degree, mean_size, own_shares = 0, 1, range(5, 6 + len(data.class_names))
        own = own[[degree, mean_size, *own_shares]]
    hyperedge = data.hyperedge_index[1].numpy()
    members = own.groupby(hyperedge)
    size = np.bincount(hyperedge)[hyperedge, None]
    rank = members.rank()
    others = (members.transform("sum") - own) / np.maximum(size - 1, 1)
    x = np.hstack([own, size, rank, rank / size, others])
    y = data.incidence_y.numpy()
    is_train = data.hyperedge_train_mask.numpy()[hyperedge]
    is_val = data.hyperedge_val_mask.numpy()[hyperedge]

    def trained(leaves: int) -> HistGradientBoostingClassifier:
        model = HistGradientBoostingClassifier(
            max_iter=3 * rounds, max_leaf_nodes=leaves, early_stopping=True, random_state=0
        )
        return model.fit(x[is_train], y[is_train])

    best = max(map(trained, (15, 127)), key=lambda model: model.score(x[is_val], y[is_val]))
    return best.predict(x)


METHODS = {
    "trees on degrees and sizes": partial(trees, all_features=False),
    "trees on the network's features": partial(trees, all_features=True),
    "PyG's HypergraphConv": partial(network, layer=HypergraphConv),
    "HGNNConv": partial(network, layer=LAYER),
}


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--part", choices=("val", "test"), default="test")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=100)
    args = parser.parse_args(arguments)
    if args.device != "cpu":
        parser.error("this benchmark runs on the CPU: leave out --device")
    torch.set_flush_denormal(True)
    loaded = cache(partial(load, data_dir=args.data))

    def run(method: str, inputs: str, name: str, part: str, seed: int, rounds: int) -> list[float]:
        data = loaded(name)
        known = data.hyperedge_train_mask & (inputs == "shares")
        torch.manual_seed(seed)
        start = time.process_time()
        predicted = METHODS[method](data, known, rounds)
        seconds = time.process_time() - start
        asked = data[f"hyperedge_{part}_mask"][data.hyperedge_index[1]].numpy()
        pair = data.incidence_y.numpy()[asked], predicted[asked]
        return [accuracy_score(*pair), f1_score(*pair, average="macro"), seconds]

    ways = [(method, inputs) for inputs in args.inputs for method in args.methods]
    keys = [
        (*way, name, args.part, seed, args.rounds)
        for way in ways
        for name in args.sets
        for seed in range(args.seeds)
    ]
    ledger = Ledger(args.out / "incidence-labels.jsonl")
    ledger.complete(keys, run)

    def cell(*start: str) -> str:
        micro, macro, seconds = map(statistics.mean, zip(*ledger.of(keys, *start)))
        return f"{micro:.3f} / {macro:.3f} ({seconds:.0f})"

    rows = [[", ".join(way), *(cell(*way, name) for name in args.sets)] for way in ways]
    print(table(["micro-F1 / macro-F1 (CPU seconds)", *args.sets], rows))


if __name__ == "__main__":
    main()
