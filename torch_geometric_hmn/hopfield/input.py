"""Reads the labels, categories and network given to :class:`HopfieldMultiCategory`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.checks import check_ids, describe, positions
from torch_geometric_hmn.hopfield.network import Network
from torch_geometric_hmn.hopfield.walk_features import WalkFeatures
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators import HGNNOperator
from torch_geometric_hmn.utils.masks import selected_ids

MAX_CATEGORIES = 1024
# Nodes times classes: 20 GB of labels and scores.
MAX_SCORES = 4 * 10**9
_CHUNK = 1 << 19


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """One call's input, checked and on the CPU.

    Args:
        sign: ``[N, C]``: +1 positive, -1 negative, 0 unlabelled.
        category: ``[N]``, positions in ``category_ids``.
        category_ids: The categories as the user numbered them, ascending.
        network: W.
        device: Where results go.
    """

    sign: np.ndarray
    category: np.ndarray
    category_ids: np.ndarray
    network: Network
    device: torch.device

    @cached_property
    def features(self) -> WalkFeatures:
        return WalkFeatures(self.network)


def read_signs(y: Tensor, mask: Tensor | None, num_classes: int | None = None) -> np.ndarray:
    """``[N, C]`` in int8: +1 positive, -1 negative, and 0 outside the mask, whatever ``y`` is."""
    if not isinstance(y, Tensor) or y.dim() not in (1, 2) or y.is_complex() or not len(y):
        raise ValueError(
            f"'y' is {describe(y)}. Pass a tensor of class ids [N], or of 0 and 1 [N, C]."
        )
    known = _read_mask(mask, y)
    if y.dim() == 1 and not (y.is_floating_point() or y.dtype == torch.bool):
        return _from_class_ids(array(y.to_dense().long()), known, num_classes)

    y = y.unsqueeze(1) if y.dim() == 1 else y
    if num_classes not in (None, y.size(1)):
        raise ValueError(f"'y' has {y.size(1)} columns for {num_classes} classes. Give one each.")
    _check_size(*y.shape)
    y = y.detach().to_dense()
    known = np.broadcast_to(known, y.shape)
    sign = np.empty(y.shape, np.int8)
    step = max(_CHUNK // max(y.size(1), 1), 1)
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        values = array(y[rows].float() if y.dtype == torch.bfloat16 else y[rows])
        own = np.subtract((values == 1).view(np.int8), (values == 0).view(np.int8), out=sign[rows])
        if not own.all() and (bad := (own == 0) & known[rows]).any():
            node, column = np.argwhere(bad)[0]
            raise ValueError(
                f"'y' is {values[node, column]} at node {start + node}, column {column}. Use 1 for "
                "a positive and 0 for a negative, and leave unknown labels out of 'mask'. Class "
                "ids must be integers of shape [N]."
            )
        own *= known[rows].view(np.int8)
    return sign


def _from_class_ids(ids: np.ndarray, known: np.ndarray, num_classes: int | None) -> np.ndarray:
    nodes = np.flatnonzero(known)
    ids = ids[nodes]
    if num_classes is None:
        if not len(ids):
            raise ValueError("'mask' holds no node. Label some, or pass 'num_classes'.")
        num_classes = int(ids.max()) + 1
    if (bad := (ids < 0) | (ids >= num_classes)).any():
        raise ValueError(
            f"'y' is {ids[bad.argmax()]} at node {nodes[bad.argmax()]}, which is none of the "
            f"{max(num_classes, 0)} classes. Number them from 0, and leave unlabelled nodes out of "
            "'mask'."
        )
    _check_size(len(known), num_classes)
    sign = np.zeros((len(known), num_classes), np.int8)
    sign[nodes] = -1
    sign[nodes, ids] = 1
    return sign


def _check_size(num_nodes: int, num_classes: int) -> None:
    if num_nodes * num_classes > MAX_SCORES or num_classes > 10**6:
        raise ValueError(
            f"{num_nodes:,} nodes and {num_classes:,} classes is past the limit ({MAX_SCORES:,} "
            "scores, a million classes). Number the classes consecutively from 0, or split them "
            "over several calls: that changes no result."
        )


def _read_mask(mask: Tensor | None, y: Tensor) -> np.ndarray:
    """Booleans, ``[N, 1]`` or ``[N, C]``."""
    num_nodes = len(y)
    if mask is None:
        return np.ones((num_nodes, 1), bool)
    if isinstance(mask, Tensor) and mask.dtype == torch.bool and mask.shape == y.shape:
        return array(mask).reshape(num_nodes, -1)
    known = np.zeros((num_nodes, 1), bool)
    known[array(selected_ids(mask, num_nodes, "mask", repeats=True))] = True
    return known


def category_positions(
    category: Tensor | None, num_nodes: int, known: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's position among the category ids, and those ids."""
    if category is None:
        if known is not None and len(known) > 1:
            raise ValueError(f"The model has {len(known)} categories. Pass 'category', as in fit.")
        return np.zeros(num_nodes, np.int32), np.zeros(1, np.int64) if known is None else known
    ids = check_ids(category, "category", num_nodes, "node")
    known = np.unique(ids) if known is None else known
    if len(known) > MAX_CATEGORIES:
        raise ValueError(
            f"'category' has {len(known):,} values, past the limit of {MAX_CATEGORIES:,}. "
            "Merge categories that are alike."
        )
    remedy = "Fit on a network that has it; its nodes need no labels."
    return positions(ids, known, "category", remedy).astype(np.int32), known


def fill_categories(
    category: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
) -> Tensor:
    """Gives each node of category -1 the one that its edges weigh most towards.

    A node that no known one reaches takes the commonest category.
    """
    if not (category >= 0).any():
        raise ValueError("No node has a category. Leave 'category' out.")
    ids, counts = category[category >= 0].unique(return_counts=True)
    category, (row, col) = category.clone(), edge_index
    weight = torch.ones_like(row).float() if edge_weight is None else edge_weight.float()
    while (front := (category[row] < 0) & (category[col] >= 0)).any():
        nodes, place = row[front].unique(return_inverse=True)
        voted = torch.searchsorted(ids, category[col[front]])
        votes = weight.new_zeros(len(nodes), len(ids)).index_put_(
            (place, voted), weight[front], True
        )
        category[nodes] = ids[votes.argmax(1)]
        open_edges = category[row] < 0
        row, col, weight = row[open_edges], col[open_edges], weight[open_edges]
    return category.masked_fill_(category < 0, ids[counts.argmax()])


def read_hypergraph(edge_index: Any, num_nodes: int, **given: Any) -> Network:
    """W from a prebuilt operator in ``edge_index``, or from ``hyperedge_index`` and its weights."""
    given = {name: value for name, value in given.items() if value is not None}
    is_operator = isinstance(edge_index, HGNNOperator)
    allowed = () if is_operator else ("hyperedge_index", "hyperedge_weight", "incidence_weight")
    extra = [name for name in given if name not in allowed]
    if edge_index is not None and not is_operator:
        extra.append("edge_index")
    if extra:
        raise ValueError(
            f"'{extra[0]}' does not go with this hypergraph. Pass edges, or hyperedges, or an "
            "HGNNOperator, which holds its own weights."
        )
    if not is_operator:
        if "hyperedge_index" not in given:
            raise ValueError("Got the weights of a hypergraph only. Pass 'hyperedge_index' too.")
        edge_index = given["hyperedge_index"]
        if not isinstance(edge_index, HGNNOperator):
            edge_index = HGNNOperator.from_incidence(**given, num_nodes=num_nodes, reuse=False)
        elif len(given) > 1:
            raise ValueError("An HGNNOperator holds its own weights. Leave the others out.")
    if edge_index.num_nodes != num_nodes:
        raise ValueError(
            f"The operator has {edge_index.num_nodes} nodes, but 'y' has {num_nodes} rows. "
            f"Build it with num_nodes={num_nodes}."
        )
    return Network.from_operator(edge_index)
