"""How far a prediction falls without what its explanation names, or without as much at random.

python -m benchmarks.explanations [--sets cora-coauthorship G1] [--nodes 20]
"""

import copy

import numpy as np
import pandas as pd
import torch

from benchmarks.common.data import load, mushrooms, traffic
from benchmarks.common.options import new_parser
from torch_geometric_hmn import HyperMagClassifier, HyperMagRegressor, reports
from torch_geometric_hmn.classifier.node_model import NodeModel
from torch_geometric_hmn.data import IncidenceData

KINDS = ("hyperedge", "neighbour", "feature")
_SETS = ("cora-coauthorship", "G1", "ntu2012", "fly", "chameleon-filtered", "mushrooms", "traffic")
_REMOVED, _LABELLED = 3, 0.3


def named(data: IncidenceData) -> IncidenceData:
    """With a distinct name for everything, so that each can be found again."""
    data.node_names = [f"n{i}" for i in range(data.num_nodes)]
    data.hyperedge_names = [f"e{i}" for i in range(data.num_hyperedges)]
    if data.x is not None and "feature_names" not in data:
        data.feature_names = [f"f{i}" for i in range(data.x.size(1))]
    return data


def candidates(data: IncidenceData, labelled: torch.Tensor, node: int, kind: str) -> list[int]:
    """The node's hyperedges, the labelled nodes in them, or the features that it has."""
    member, hyperedge = data.hyperedge_index
    own = hyperedge[member == node].unique()
    if kind == "hyperedge":
        return own.tolist()
    if kind == "neighbour":
        return member[torch.isin(hyperedge, own) & labelled[member]].unique().tolist()
    return [] if data.x is None else data.x[node].to_dense().nonzero().view(-1).tolist()


def without(data: IncidenceData, node: int, kind: str, items: list[int]) -> IncidenceData:
    """The node out of these hyperedges, these nodes out of all, or these features as gaps."""
    (member, hyperedge), ids = data.hyperedge_index, torch.tensor(items)
    if kind == "hyperedge":
        return data.incidence_subgraph((member != node) | ~torch.isin(hyperedge, ids))
    if kind == "neighbour":
        return data.incidence_subgraph(~torch.isin(member, ids))
    x = data.x.to_dense().clone()
    x[node, ids] = torch.nan
    return copy.copy(data).update({"x": x})


def falls(
    model: NodeModel, data: IncidenceData, labelled: torch.Tensor, nodes: list[int]
) -> pd.DataFrame:
    """Per node and kind: how far the prediction falls without the ``named`` or ``random`` items.

    That is the predicted class's probability, or a number's distance from the labels' mean. At
    most half of a node's candidates are removed, so that there is a choice.
    """
    is_classifier = isinstance(model, HyperMagClassifier)
    predict = model.predict_proba if is_classifier else model.predict
    before, random = predict(data), np.random.default_rng(0)
    reasons = reports.explanation_table(model, data, nodes, top=_REMOVED)
    all_names = data.hyperedge_names, data.node_names, data.get("feature_names", [])
    rows = []
    for kind, names in zip(KINDS, all_names):
        for node in nodes:
            choice = candidates(data, labelled, node, kind)
            own = reasons.name[(reasons.node == data.node_names[node]) & (reasons.kind == kind)]
            items = [names.index(name) for name in own[: len(choice) // 2]]
            if not items:
                continue
            row = {"kind": kind}
            drawn = random.choice(choice, len(items), replace=False).tolist()
            for label, removed in (("named", items), ("random", drawn)):
                fall = before[node] - predict(without(data, node, kind, removed))[node]
                if is_classifier:
                    row[label] = float(fall[before[node].argmax()])
                else:
                    row[label] = float(fall * (before[node] - data.y[labelled].mean()).sign())
            rows.append(row)
    return pd.DataFrame(rows)


def _load(name: str, folder: str) -> IncidenceData:
    if name == "mushrooms":
        return mushrooms(folder)
    return traffic(folder) if name == "traffic" else load(name, folder)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=_SETS)
    parser.add_argument("--nodes", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name in args.sets:
        data = named(_load(name, args.data))
        order = torch.randperm(data.num_nodes, generator=torch.Generator().manual_seed(args.seed))
        order = order[data.y[order] >= 0]
        labelled = torch.zeros(data.num_nodes, dtype=torch.bool)
        labelled[order[: int(_LABELLED * len(order))]] = True
        estimator = HyperMagRegressor if data.y.is_floating_point() else HyperMagClassifier
        model = estimator(args.seed, device=args.device).fit(data, labelled)
        table = falls(model, data, labelled, order[-args.nodes :].tolist())
        for kind, rows in table.groupby("kind", sort=False):
            print(
                f"| {name} | {kind}s | {len(rows)} | {rows.named.mean():.3f} | "
                f"{rows.random.mean():.3f} | {(rows.named > rows.random).sum()} | "
                f"{(rows.named < rows.random).sum()} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
