"""Reads and checks what users pass as a hypergraph."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

TAIL = -1
HEAD = 1
# Ids are stored in 32 bits, and the bounded operator has two columns per hyperedge.
MAX_COUNT = 2**30
# Every id up to the largest costs memory, so raw database keys are refused, not allocated.
MAX_UNUSED_IDS = 10**8


def is_matrix(value: Any) -> bool:
    """Whether this is a sparse matrix rather than an index."""
    if isinstance(value, Tensor):
        return value.layout != torch.strided
    return hasattr(value, "coo") or scipy.sparse.issparse(value)


def matrix_entries(matrix: Any) -> tuple[Tensor, Tensor | None, tuple[int, int]]:
    """The ``[2, nnz]`` index, the non-zero values and the shape of any kind of matrix."""
    if hasattr(matrix, "coo"):  # torch_sparse.SparseTensor
        row, col, values = matrix.coo()
        index, shape = torch.stack([row, col]), matrix.sparse_sizes()
    elif scipy.sparse.issparse(matrix):
        entries = matrix.tocoo()
        index = torch.from_numpy(np.stack([entries.row, entries.col])).long()
        values, shape = torch.tensor(entries.data), entries.shape
    else:
        matrix = matrix if isinstance(matrix, Tensor) else torch.tensor(np.array(matrix))
        if matrix.dim() != 2:
            raise ValueError(f"Expected a matrix, but got shape {list(matrix.shape)}.")
        entries = matrix.to_sparse_coo().coalesce()
        index, values, shape = entries.indices(), entries.values(), entries.shape
    if values is not None and not (values.is_floating_point() or values.is_complex()):
        values = values.to(torch.get_default_dtype())
    if values is not None and not bool(values.all()):  # a stored 0 is no more than a dense one
        index, values = index[:, values != 0], values[values != 0]
    return index, values, (shape[0], shape[1])


def check_hypergraph(
    hyperedge_index: Tensor,
    hyperedge_weight: Tensor | None = None,
    *,
    incidence_weight: Tensor | None = None,
    incidence_role: Tensor | None = None,
    num_nodes: int | None = None,
    num_edges: int | None = None,
) -> tuple[int, int]:
    """Raises ``ValueError`` on bad input, and returns the numbers of nodes and hyperedges."""
    index = hyperedge_index
    if not isinstance(index, Tensor) or index.dim() != 2 or index.size(0) != 2:
        found = f"shape {list(index.shape)}" if isinstance(index, Tensor) else type(index).__name__
        raise ValueError(
            f"'hyperedge_index' must be a tensor of shape [2, num_incidences], but got {found}. "
            "For an incidence matrix use IncidenceData.from_matrix, or pass it sparse."
        )
    if index.is_floating_point() or index.dtype == torch.bool:
        raise ValueError(f"'hyperedge_index' holds {index.dtype}. Give it integer ids.")
    if num_edges is None and isinstance(hyperedge_weight, Tensor) and hyperedge_weight.dim() == 1:
        num_edges = len(hyperedge_weight)
    num_nodes = _check_ids(index[0], num_nodes, "node", "one row of x per node, or num_nodes")
    num_edges = _check_ids(
        index[1], num_edges, "hyperedge", "one hyperedge_weight per hyperedge, or num_edges"
    )
    _check_weights(hyperedge_weight, "hyperedge_weight", num_edges, "hyperedge")
    _check_weights(incidence_weight, "incidence_weight", index.size(1), "incidence")
    if incidence_role is not None:
        _check_length(incidence_role, "incidence_role", index.size(1), "incidence")
        bad = (incidence_role != TAIL) & (incidence_role != HEAD)
        _refuse_first(
            bad, incidence_role, "incidence_role", "Give each a direction: TAIL (-1) or HEAD (1)."
        )
    return num_nodes, num_edges


def _check_ids(ids: Tensor, count: int | None, kind: str, source: str) -> int:
    lowest, highest = map(int, torch.aminmax(ids)) if len(ids) else (0, -1)
    count = highest + 1 if count is None else int(count)
    if lowest < 0 or highest >= count:
        position = int(((ids < 0) | (ids >= count)).nonzero()[0])
        raise ValueError(
            f"'hyperedge_index' names {kind} {int(ids[position])} at position {position}, but "
            f"there are {count} {kind}s. Number them from 0 and give {source}."
        )
    if max(count, len(ids)) > MAX_COUNT or count - len(ids) > MAX_UNUSED_IDS:
        raise ValueError(
            f"{count:,} {kind}s with {len(ids):,} incidences is past the limit ({MAX_COUNT:,} of "
            f"each, and {MAX_UNUSED_IDS:,} unused ids). Number the {kind}s consecutively from 0, "
            "for instance with torch.unique(return_inverse=True)."
        )
    return count


def _check_length(values: Tensor, name: str, count: int, kind: str) -> None:
    if not isinstance(values, Tensor) or values.shape != (count,):
        found = list(values.shape) if isinstance(values, Tensor) else type(values).__name__
        raise ValueError(
            f"'{name}' needs one value per {kind}, but got {found}. "
            f"Pass a tensor of shape [{count}]."
        )


def _check_weights(weights: Tensor | None, name: str, count: int, kind: str) -> None:
    if weights is None:
        return
    _check_length(weights, name, count, kind)
    weights = weights.detach()
    lowest, highest = torch.stack(torch.aminmax(weights)).tolist() if count else (0, 0)
    if not 0 <= lowest <= highest < float("inf"):
        bad = (weights < 0) | ~weights.isfinite()
        _refuse_first(bad, weights, name, "Weights must be finite and at least 0: fix or drop it.")


def _refuse_first(bad: Tensor, values: Tensor, name: str, remedy: str) -> None:
    if bool(bad.any()):
        position = int(bad.nonzero()[0])
        raise ValueError(f"'{name}' is {values[position].item()} at position {position}. {remedy}")
