"""Reads the labels, categories and network given to :class:`HopfieldMultiCategory`."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.input_checks import check_ids, describe, positions
from torch_geometric_hmn.hopfield.network import Network
from torch_geometric_hmn.hopfield.settings import Settings
from torch_geometric_hmn.hopfield.walk_features import WalkFeatures
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators import HGNNOperator
from torch_geometric_hmn.operators.checks import IndexLike
from torch_geometric_hmn.utils.masks import selected_ids

Edges: TypeAlias = IndexLike | HGNNOperator

MAX_CATEGORIES = 1024
# Nodes times classes: 20 GB of labels and scores.
MAX_SCORES = 4 * 10**9
_CHUNK = 1 << 19
_HYPERGRAPH_ARGUMENTS = ("hyperedge_index", "hyperedge_weight", "incidence_weight")


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """One call's input, checked and on the CPU.

    Args:
        sign: ``[N, C]``: +1 positive, -1 negative, 0 unlabelled.
        category: ``[N]``, positions in ``category_ids``.
        category_ids: The categories as the user numbered them, ascending.
        network: W.
        device: Where results go.
        features: The network's, by recipe, once they are needed.
    """

    sign: np.ndarray
    category: np.ndarray
    category_ids: np.ndarray
    network: Network
    device: torch.device
    features: dict[bool, WalkFeatures] = field(default_factory=dict)


def read_problem(
    y: Tensor,
    edge_index: Edges | None,
    mask: Tensor | None,
    edge_weight: Tensor | None,
    *,
    category: Tensor | None,
    edge_type: Tensor | None,
    settings: Settings,
    category_ids: np.ndarray | None = None,
    kind_ids: np.ndarray | None = None,
    num_classes: int | None = None,
    **hypergraph: Any,
) -> Problem:
    """Checks the model's arguments. ``category_ids`` and ``kind_ids`` are those of its fit."""
    if unknown := set(hypergraph) - set(_HYPERGRAPH_ARGUMENTS):
        raise TypeError(f"Unknown argument {min(unknown)!r}. See the docstring of forward.")
    sign = read_signs(y, mask, num_classes)
    place, category_ids = category_positions(category, len(sign), category_ids)
    if isinstance(edge_index, HGNNOperator) or any(x is not None for x in hypergraph.values()):
        network = hypergraph_network(
            edge_index, len(sign), edge_weight=edge_weight, edge_type=edge_type, **hypergraph
        )
        return Problem(sign, place, category_ids, network, y.device)

    walks, normalize = settings.method == "walks", settings.normalize
    expected = kind_ids if walks and kind_ids is not None and len(kind_ids) else None
    network = Network.from_edges(
        edge_index, edge_weight, edge_type, place, normalize=normalize, kind_ids=expected
    )
    if kind_ids is not None and normalize:
        network.check_kinds_like(kind_ids)
    if walks and not normalize:  # the prior assumes weights of this size
        network = network.at_unit_degree()
    return Problem(sign, place, category_ids, network, y.device)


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
    y = y.detach() if y.layout == torch.strided else y.detach().to_sparse_coo().coalesce()
    known = np.broadcast_to(known, y.shape)
    sign = np.empty(y.shape, np.int8)
    step = max(_CHUNK // max(y.size(1), 1), 1)
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        part = _dense_rows(y, rows) if y.is_sparse else y[rows]
        values = array(part.float() if y.dtype == torch.bfloat16 else part)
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


def _dense_rows(y: Tensor, rows: slice) -> Tensor:
    """Some rows of a coalesced COO matrix."""
    index, stop = y.indices(), min(rows.stop, len(y))
    first, last = torch.searchsorted(index[0], index.new_tensor([rows.start, stop])).tolist()
    own = index[:, first:last]
    part = y.values().new_zeros(stop - rows.start, y.size(1))
    return part.index_put_((own[0] - rows.start, *own[1:]), y.values()[first:last])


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
            "over several calls: that changes no score."
        )


def _read_mask(mask: Tensor | None, y: Tensor) -> np.ndarray:
    """Booleans, ``[N, 1]`` or ``[N, C]``."""
    num_nodes = len(y)
    if mask is None:
        return np.ones((num_nodes, 1), bool)
    if isinstance(mask, Tensor) and mask.dtype == torch.bool and mask.shape == y.shape:
        return array(mask).reshape(num_nodes, -1)
    known = np.zeros((num_nodes, 1), bool)
    known[array(selected_ids(mask, num_nodes, "mask", repeats=True, labels=y))] = True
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


def hypergraph_network(edge_index: Edges | None, num_nodes: int, **given: Any) -> Network:
    """W from a prebuilt operator in ``edge_index``, or from ``hyperedge_index`` and its weights."""
    given = {name: value for name, value in given.items() if value is not None}
    is_operator = isinstance(edge_index, HGNNOperator)
    allowed = () if is_operator else _HYPERGRAPH_ARGUMENTS
    extra = [name for name in given if name not in allowed]
    if edge_index is not None and not is_operator:
        extra.append("edge_index")
    if extra:
        raise ValueError(
            f"'{extra[0]}' does not go with this hypergraph. Pass edges, or hyperedges, or an "
            "HGNNOperator, which holds its own weights."
        )
    if not isinstance(edge_index, HGNNOperator):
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
