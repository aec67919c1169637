"""A class per hypergraph: accuracy in five stratified folds, beside PyG's layer and trees.

    python -m benchmarks.hypergraph_classes           run it again to resume

The network is that of examples/classify_hypergraphs.py. In each fold every method chooses its
setting on a fifth of the training part.
"""

import time
from functools import cache, partial

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split
from torch_geometric.nn import HypergraphConv

from benchmarks.common.data import dataset
from benchmarks.common.ledger import Ledger, spread
from benchmarks.common.measure import table
from benchmarks.common.options import new_parser
from examples.classify_hypergraphs import Net, add_features, predict, train
from torch_geometric_hmn.datasets import DownloadedDataset
from torch_geometric_hmn.nn import UniGINConv

# By Feng et al. (2024), second-hand, on folds of their own.
PUBLISHED = {"imdb-dir-form": 67.42, "rhg-3": 99.92, "rhg-10": 97.85}
FOLDS = 5
ENSEMBLE = 3


def networks(
    known: DownloadedDataset, asked: DownloadedDataset, epochs: int, layer: type
) -> np.ndarray:
    """The mean of the network that won on validation, and two like it that saw all of ``known``."""
    inner, held_out = inner_split(known)

    def trained(dropout: float, part: DownloadedDataset) -> Net:
        return train(Net(known.num_classes, dropout, layer), part, epochs)

    def loss(dropout: float) -> float:
        return log_loss(held_out.y, predict(candidates[dropout], held_out).numpy())

    candidates = {dropout: trained(dropout, inner) for dropout in (0.2, 0.7)}
    best = min(candidates, key=loss)
    models = [candidates[best], *(trained(best, known) for _ in range(ENSEMBLE - 1))]
    return np.mean([predict(model, asked).numpy() for model in models], axis=0)


def trees(known: DownloadedDataset, asked: DownloadedDataset, epochs: int) -> np.ndarray:
    """Extra trees on the ten numbers that the networks also get."""
    inner, held_out = inner_split(known)

    def trained(leaf: int, part: DownloadedDataset) -> ExtraTreesClassifier:
        forest = ExtraTreesClassifier(200, min_samples_leaf=leaf, random_state=0)
        return forest.fit(part.summary, part.y)

    best = max((1, 3, 5), key=lambda leaf: trained(leaf, inner).score(held_out.summary, held_out.y))
    return trained(best, known).predict_proba(asked.summary)


def inner_split(known: DownloadedDataset) -> tuple[DownloadedDataset, DownloadedDataset]:
    ids = np.arange(len(known))
    inner, held_out = train_test_split(ids, test_size=0.2, stratify=known.y, random_state=0)
    return known[inner], known[held_out]


METHODS = {
    "UniGINConv": partial(networks, layer=UniGINConv),
    "PyG's HypergraphConv": partial(networks, layer=HypergraphConv),
    "extra trees": trees,
}


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--sets", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--epochs", type=int, default=60)
    args = parser.parse_args(arguments)
    if args.device != "cpu":
        parser.error("this benchmark runs on the CPU: leave out --device")
    names = args.sets
    torch.set_flush_denormal(True)
    loaded = cache(partial(dataset, data_dir=args.data, pre_transform=add_features))

    def run(method: str, name: str, fold: int, epochs: int) -> tuple[float, float]:
        whole = loaded(name)
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(whole.y, whole.y)
        known, asked = list(folds)[fold]
        torch.manual_seed(fold)
        start = time.process_time()
        predicted = METHODS[method](whole[known], whole[asked], epochs).argmax(axis=1)
        accuracy = 100 * np.mean(predicted == whole.y[asked].numpy())
        return float(accuracy), time.process_time() - start

    keys = [
        (method, name, fold, args.epochs)
        for method in args.methods
        for name in names
        for fold in range(FOLDS)
    ]
    ledger = Ledger(args.out / "hypergraph-classes.jsonl")
    ledger.complete(keys, run)
    rows = [["published", *(str(PUBLISHED[name]) for name in names), None]]
    for method in args.methods:
        accuracies = [[result[0] for result in ledger.of(keys, method, name)] for name in names]
        seconds = sum(result[1] for result in ledger.of(keys, method))
        rows.append([method, *map(spread, accuracies), seconds])
    print(table(["accuracy", *names, "CPU seconds"], rows))


if __name__ == "__main__":
    main()
