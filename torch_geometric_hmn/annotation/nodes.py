"""The nodes and their categories, and the network that HoMCat sees."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.annotation.kinds import FEATURES, edge_kinds
from torch_geometric_hmn.hopfield.input import Problem, category_positions
from torch_geometric_hmn.hopfield.network import Links, Network
from torch_geometric_hmn.hopfield.recipe import MAX_PAIRED_WITH_FEATURES
from torch_geometric_hmn.hopfield.similarity import Matrix, similarity_links
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.io import Categories, Features, Terms
from torch_geometric_hmn.io.biology.terms import membership
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.utils.options import Option, OptionError

# Interactions hold a few host-pathogen pairs, so this share of a kind's edges may cross.
_MAX_CROSSING = 0.01


def moved_to(terms: Terms, names: list[str]) -> Terms:
    """The labels, symbols and categories at the nodes of the same names."""
    before = pd.Index(terms.node_names).get_indexer(names)
    found, old = np.flatnonzero(before >= 0), terms.labels
    moves = membership(found, before[found], (len(names), len(terms.node_names)))
    moved = replace(
        terms,
        labels=SparseLabels((moves @ old.positives).tocsc(), moves @ old.masks, old.group),
        node_names=names,
        symbols=[terms.symbols[i] if i >= 0 else "" for i in before],
        category=np.where(before >= 0, terms.category[before], -1),
    )
    return moved.as_lists() if terms.are_lists else moved


def all_nodes(network: Data, features: Features | None) -> list[str]:
    """The network's nodes, and then those that have only features."""
    names = node_names(network)
    if features is None:
        return names
    known = set(names)
    if known.isdisjoint(features.node_names):
        raise ValueError("The features are for other nodes. Read them with this network.")
    return names + [name for name in features.node_names if name not in known]


def on_all_nodes(
    network: Data, terms: Terms, categories: Categories | None, features: Features | None
) -> Terms:
    """Terms and categories may have been read for the network's nodes, or for all."""
    names = all_nodes(network, features)
    if terms.node_names not in (names, node_names(network)):
        raise ValueError("The terms are for other nodes. Read them with this network.")
    if categories is not None:
        if len(categories.category) != len(terms.node_names):
            raise ValueError("The categories are for other nodes. Read them with this network.")
        terms = replace(terms, category=array(categories.category), category_names=categories.names)
    return terms if terms.node_names == names else moved_to(terms, names)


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


def prepare(
    network: Data, terms: Terms, features: Features | None, fitted_kinds: list[str] | None = None
) -> PreparedNetwork:
    """Checks and normalises the network, with its own kinds of edge or with those of a fit."""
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

    if fitted_kinds is not None and features is not None:
        fitted_kinds = fitted_kinds[:-1]
    kind, kind_names = edge_kinds(network, category, fitted_kinds)
    weights = Network.from_edges(
        network.edge_index,
        network.get("edge_weight"),
        torch.from_numpy(kind),
        place,
        normalize=True,
        kind_ids=None if fitted_kinds is None else np.arange(len(kind_names)),
    )
    kind_names = [kind_names[max(k, 0)] for k in weights.kind_ids]
    if features is not None:
        kinds = *weights.kinds, _feature_links(features, terms)
        weights = Network(kinds, np.arange(len(kinds)), MAX_PAIRED_WITH_FEATURES)
        kind_names.append(FEATURES)
    return PreparedNetwork(
        problem=Problem(
            np.zeros((len(place), 0), np.int8), place, ids, weights, torch.device("cpu")
        ),
        category=category,
        category_names=[[*names, ""][k] for k in ids],
        kind_names=kind_names,
    )


def _feature_links(features: Features, terms: Terms) -> Links:
    x, own = features.x.detach().cpu(), pd.Index(features.node_names)
    if x.dim() != 2 or len(x) != len(own) or not own.is_unique:
        raise ValueError(
            f"The features have the shape {list(x.shape)}, for {own.nunique():,} nodes. Give a row "
            "per node and a column per feature."
        )
    if x.layout == torch.strided:
        matrix = array(x.double())
    else:
        entries = x.to_sparse_coo().coalesce()
        values, index = array(entries.values().double()), array(entries.indices())
        matrix = scipy.sparse.csr_array((values, index), x.shape)
    ids = pd.Index(terms.node_names).get_indexer(own)
    _refuse_labels_as_features(matrix, features.feature_names, ids, terms)
    similar = similarity_links(matrix).matrix.tocoo()
    if not similar.nnz:
        raise ValueError("No two nodes have a feature in common: check the features' columns")
    ends, shape = (ids[similar.row], ids[similar.col]), (len(terms.node_names),) * 2
    return Links(scipy.sparse.csr_array((similar.data, ends), shape)).normalized()


def _refuse_labels_as_features(x: Matrix, names: list[str], ids: np.ndarray, terms: Terms) -> None:
    """They would make the validation perfect. ``ids`` are the nodes of the rows of ``x``."""
    labels = terms.labels
    for column, index in enumerate(pd.Index(terms.class_names).get_indexer(names)):
        if index >= 0 and labels.sizes[index] > 1:
            holders = ids[(x[:, [column]] > 0).nonzero()[0]]
            if set(holders[labels.labelled[holders]]) == set(labels.members(index)):
                raise ValueError(f"The feature {names[column]!r} is the class itself: remove it")


def _refuse_negative_weights(network: Data, names: list[str]) -> None:
    if "edge_weight" in network and (negative := network.edge_weight < 0).any():
        for one, other in network.edge_index[:, negative].t().tolist():
            if one != other:  # self-loops are dropped
                raise ValueError(
                    f"The edge between {names[one]!r} and {names[other]!r} has a negative weight: "
                    "drop such edges, or take the weights' absolute values"
                )
