"""HyperMagClassifier with few labels: accuracy at 5%, and what it claims on noise.

    python -m benchmarks.few_labels           run it again to resume

The recipe was chosen on the splits of seeds 0 to 3. These runs use seeds from 100.
"""

import copy
import logging
import statistics
import warnings
from functools import partial

import torch
import torch.nn.functional as F

from benchmarks.common import methods
from benchmarks.common.data import DIRECTED, labelled_split, load
from benchmarks.common.ledger import Ledger, spread
from benchmarks.common.measure import table
from benchmarks.common.methods import classify
from benchmarks.common.options import FIRST_SEED, new_parser
from benchmarks.common.published import FIELD, PAPER
from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.operators import HGNNOperator

SETS = (*PAPER, *FIELD, "congress", *DIRECTED)
SHARE, NOISE_LABELS, FOLDS = 0.05, 14, 5


def label_spreading(data, mask):
    """Zhou et al.'s, on HGNN's operator. Cross-validation picks the rate and the class scaling."""
    operator = HGNNOperator.from_incidence(**data.structure())
    nodes, count = mask.nonzero().view(-1), methods.num_classes(data)
    y, fold = data.y[nodes], torch.arange(len(nodes), device=nodes.device) % FOLDS
    seeds = torch.zeros(data.num_nodes, FOLDS + 1, count, device=nodes.device)
    seeds[nodes] = F.one_hot(y, count).float().unsqueeze(1)
    seeds[nodes, fold] = 0  # the last column keeps every label
    results = []
    for rate in (0.5, 0.9, 0.99):
        values = seeds
        for _ in range(30):
            values = seeds.lerp((operator @ values.flatten(1)).view_as(seeds), rate)
        for scores in (values, values / seeds.sum(0).clamp(min=1)):
            called = (scores + 1e-30 * seeds.sum(0)).argmax(2)  # unreached: the commonest class
            results.append((int((called[nodes, fold] == y).sum()), called[:, FOLDS]))
    return max(results, key=lambda result: result[0])[1]


def with_features(data):
    """Where there are no features, a node's hyperedges stand in."""
    if data.x is None:
        data, index = copy.copy(data), data.hyperedge_index
        shape, ones = (data.num_nodes, data.num_hyperedges), torch.ones_like(index[0]).float()
        data.x = torch.sparse_coo_tensor(index, ones, shape).coalesce()
    return data


BASELINES = {
    "naive Bayes": lambda data, mask: methods.naive_bayes(with_features(data), mask),
    "logistic regression": lambda d, mask: methods.logistic_regression(with_features(d), mask),
    "label spreading": label_spreading,
}
DEFAULT = "default call"


def accuracy(args, name: str, method: str, seed: int) -> float:
    data = load(name, args.data).to(args.device)
    train, test = labelled_split(data, SHARE, seed)
    predict = partial(classify, seed=seed) if method == DEFAULT else BASELINES[method]
    return methods.accuracy(predict(data, train), data.y, test)


def stated_on_noise(args, name: str, seed: int) -> float:
    """The mean probability of the predicted class, given two classes of random nodes."""
    data = load(name, args.data).to(args.device)
    nodes = torch.randperm(data.num_nodes, generator=torch.Generator().manual_seed(seed))
    data.y, data.class_names = (nodes.argsort() % 2).to(args.device), None
    model = HyperMagClassifier(seed, progress=False).fit(data, nodes[:NOISE_LABELS])
    return float(model.predict_proba(data).amax(1)[nodes[NOISE_LABELS:]].mean())


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--noise", nargs="*", choices=SETS, default=("house", "cora-citation"))
    parser.add_argument("--splits", type=int, default=10)
    args = parser.parse_args(arguments)
    logging.getLogger("torch_geometric_hmn").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="sklearn")  # a fold may lack a rare class
    seeds, names = range(FIRST_SEED, FIRST_SEED + args.splits), [DEFAULT, *BASELINES]
    keys = [(name, method, seed) for seed in seeds for name in args.sets for method in names]
    noise = [(name, seed) for name in args.noise for seed in seeds]
    ledger = Ledger(args.out / "few_labels.jsonl")
    ledger.complete(noise, partial(stated_on_noise, args))
    ledger.complete(keys, partial(accuracy, args))
    rows = []
    for name in args.sets:
        results = [ledger.of(keys, name, method) for method in names]
        own, *others = map(statistics.mean, results)
        rows.append([name, *map(spread, results), f"{own - max(others):+.1f}"])
    print(table(["5% labelled, accuracy, %", *names, "lead over the best"], rows))
    for name in args.noise:
        stated = statistics.mean(ledger.of(noise, name))
        print(f"{NOISE_LABELS} random labels on {name}: mean stated probability {stated:.2f}")


if __name__ == "__main__":
    main()
