"""The nodes' categories, and the network that HoMCat sees."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.hopfield.input import Problem, category_positions
from torch_geometric_hmn.hopfield.network import Network
from torch_geometric_hmn.io import Categories, Terms
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.utils.options import Option, OptionError

# The kinds of edge of a network that names none.
IMPLIED_KINDS = ["within a category", "between categories"]
# Interactions hold a few host-pathogen pairs, so this share of a kind's edges may cross.
_MAX_CROSSING = 0.01


def with_categories(terms: Terms, categories: Categories | None) -> Terms:
    if categories is None:
        return terms
    if len(categories.category) != len(terms.node_names):
        raise ValueError("The categories are for other nodes. Read them with this network.")
    return replace(terms, category=array(categories.category), category_names=categories.names)


def guess_categories(network: Data, category: np.ndarray) -> np.ndarray:
    """Gives a node of category -1 the one that its edges weigh most towards.

    Only kinds of edge that are seen to stay within a category count. A node that they do not
    lead to keeps -1.
    """
    row, col = array(network.edge_index)
    kind, weight = np.zeros(len(row), int), np.ones(len(row))
    kind = array(network.edge_type) if "edge_type" in network else kind
    weight = array(network.edge_weight) if "edge_weight" in network else weight
    seen = (category[row] >= 0) & (category[col] >= 0) & (row != col)
    crossing = np.bincount(kind, seen & (category[row] != category[col]))
    followed = (crossing < _MAX_CROSSING * np.bincount(kind, seen))[kind] & (weight > 0)
    category, count = category.copy(), category.max() + 1
    while True:
        row, col, weight = row[followed], col[followed], weight[followed]
        if not (front := (category[row] < 0) & (category[col] >= 0)).any():
            return category
        nodes, place = np.unique(row[front], return_inverse=True)
        votes = np.zeros((len(nodes), count))
        np.add.at(votes, (place, category[col[front]]), weight[front])
        category[nodes] = votes.argmax(1)
        followed = category[row] < 0


class PreparedNetwork(NamedTuple):
    """A network that is ready to solve on.

    Attributes:
        problem: Without labels. Nodes of no category are in one of their own, the last.
        category: Known or guessed, or else -1.
        category_names: The name of each of the problem's categories; empty for none.
        kind_names: The name of each of its kinds of edge.
    """

    problem: Problem
    category: np.ndarray
    category_names: list[str]
    kind_names: list[str]


def prepare(network: Data, terms: Terms, fitted_kinds: list[str] | None = None) -> PreparedNetwork:
    """Checks and normalises the network, with its own kinds of edge or with those of a fit."""
    if terms.node_names != node_names(network):
        raise ValueError("The terms are for other nodes. Read them with this network.")
    _refuse_negative_weights(network, terms.node_names)
    if "edge_weight" in network and len(network.edge_weight) and not network.edge_weight.any():
        raise OptionError(
            "Every edge's weight is 0, so no node has a neighbour: give positive weights, or read "
            "the network with ",
            Option("weight", False),
        )
    category, names = terms.category, terms.category_names
    if len(names) > 1:
        category = guess_categories(network, category)
        if unknown := int((category < 0).sum()):
            warnings.warn(
                f"{unknown:,} nodes have no category, and no kind of edge that stays within "
                "categories leads to them. A table of categories may improve their predictions",
                stacklevel=3,
            )
    # With one category, nothing shows that the other nodes are of another.
    filled = np.where(category < 0, len(names), category) if len(names) > 1 else 0 * category
    place, ids = category_positions(torch.from_numpy(filled), len(filled))

    if "edge_type" in network:
        kind = array(network.edge_type)
        kind_names = network.get("kind_names") or list(map(str, range(kind.max() + 1)))
    else:
        one, other = category[array(network.edge_index)]
        kind, kind_names = ((one != other) & (one >= 0) & (other >= 0)).astype(int), IMPLIED_KINDS
    kind_ids = None
    if fitted_kinds is not None:
        kind, kind_names = _as_fitted(kind, kind_names, fitted_kinds), fitted_kinds
        kind_ids = np.arange(len(kind_names))
    weights = Network.from_edges(
        network.edge_index,
        network.get("edge_weight"),
        torch.from_numpy(kind),
        place,
        normalize=True,
        kind_ids=kind_ids,
    )
    return PreparedNetwork(
        problem=Problem(
            np.zeros((len(place), 0), np.int8), place, ids, weights, torch.device("cpu")
        ),
        category=category,
        category_names=[[*names, ""][k] for k in ids],
        kind_names=[kind_names[max(k, 0)] for k in weights.kind_ids],
    )


def _refuse_negative_weights(network: Data, names: list[str]) -> None:
    if "edge_weight" in network and (negative := network.edge_weight < 0).any():
        for one, other in network.edge_index[:, negative].t().tolist():
            if one != other:  # self-loops are dropped
                raise ValueError(
                    f"The edge between {names[one]!r} and {names[other]!r} has a negative weight: "
                    "drop such edges, or take the weights' absolute values"
                )


def _as_fitted(kind: np.ndarray, names: list[str], fitted: list[str]) -> np.ndarray:
    if names is IMPLIED_KINDS and len(fitted) == 1:
        return 0 * kind
    for name in (names[k] for k in np.unique(kind) if names[k] not in fitted):
        if names is IMPLIED_KINDS:
            raise ValueError(f"The model knows the kinds of edge {fitted}: name each edge's kind")
        if fitted[0] in IMPLIED_KINDS:
            raise OptionError(
                "The model knows no kinds of edge: read the network with ", Option("kind", False)
            )
        raise ValueError(
            f"The model knows the kinds of edge {fitted}, not {name!r}: rename it if it is one of "
            "those, or else drop its edges"
        )
    return np.array([fitted.index(name) if name in fitted else 0 for name in names])[kind]
