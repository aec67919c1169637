"""Reads and checks what users pass as the graph of a Hopfield network."""

from typing import TypeGuard

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.checks import MAX_COUNT, IndexLike, is_matrix, matrix_entries

# Sums of such weights stay finite in float32.
MAX_WEIGHT = 1e25


def checked_edges(
    edge_index: IndexLike | None,
    edge_weight: Tensor | None,
    edge_type: Tensor | None,
    num_nodes: int,
    normalize: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and float64 weights of an index or of a sparse or dense matrix."""
    is_dense = (
        isinstance(edge_index, Tensor)
        and edge_index.is_floating_point()
        and edge_index.shape == (num_nodes, num_nodes)
    )
    if is_dense or is_matrix(edge_index):
        edge_index, edge_weight = _read_matrix(edge_index, edge_weight, edge_type, num_nodes)
    elif not _holds_integers(edge_index) or edge_index.dim() != 2 or len(edge_index) != 2:
        raise ValueError(
            f"'edge_index' is {describe(edge_index)}. Pass integers of shape [2, num_edges], a "
            f"[{num_nodes}, {num_nodes}] adjacency matrix, or an HGNNOperator."
        )
    index = array(edge_index)
    count = index.shape[1]
    if count > MAX_COUNT:
        raise ValueError(f"{count:,} edges is past the limit of {MAX_COUNT:,}. Drop the weakest.")
    if count and not 0 <= index.min() <= index.max() < num_nodes:
        raise ValueError(
            f"'edge_index' names node {index.min() if index.min() < 0 else index.max()}, but 'y' "
            f"has {num_nodes} rows. Number the nodes from 0 and give 'y' a row for each."
        )
    row, col = index.astype(np.int32)
    if edge_weight is None:
        return row, col, np.ones(count)

    if not isinstance(edge_weight, Tensor) or edge_weight.shape != (count,):
        raise ValueError(f"'edge_weight' is {describe(edge_weight)}. Pass one of shape [{count}].")
    if edge_weight.is_complex():
        raise ValueError("The weights are complex. A Hopfield network needs real ones.")
    weight = array(edge_weight.cpu().double())
    for bad, remedy in (
        (~(np.abs(weight) <= MAX_WEIGHT), f"Weights must be finite and within {MAX_WEIGHT:g}."),
        (normalize & (weight < 0) & (row != col), "For signed weights pass normalize=False."),
    ):
        if bad.any():
            i = bad.argmax()
            raise ValueError(f"The edge from {row[i]} to {col[i]} has weight {weight[i]}. {remedy}")
    return row, col, weight


def _read_matrix(
    matrix: IndexLike, edge_weight: Tensor | None, edge_type: Tensor | None, num_nodes: int
) -> tuple[Tensor, Tensor | None]:
    if edge_weight is not None:
        raise ValueError("An adjacency matrix holds its own weights. Leave out 'edge_weight'.")
    if edge_type is not None and isinstance(matrix, Tensor):
        is_coalesced = matrix.layout == torch.sparse_coo and matrix.is_coalesced()
        if not (is_coalesced or matrix.layout == torch.sparse_csr):
            raise ValueError(
                "The order of this matrix's entries is ambiguous, so 'edge_type' cannot be matched "
                "to them. Pass an edge_index, or a CSR or coalesced COO matrix."
            )
    index, values, shape = matrix_entries(matrix)
    if shape != (num_nodes, num_nodes):
        raise ValueError(
            f"The adjacency matrix is {list(shape)}, but 'y' has {num_nodes} rows. Give it a row "
            "and a column per node; pass an incidence matrix as 'hyperedge_index'."
        )
    return index, values


def symmetrized(matrix: scipy.sparse.csr_array, kind: int) -> scipy.sparse.csr_array:
    """Evens out rounding errors between the two halves, and refuses any larger difference."""
    mirror = matrix.T.tocsr()
    parts = "indptr", "indices", "data"
    if all(np.array_equal(getattr(matrix, part), getattr(mirror, part)) for part in parts):
        return matrix
    size = abs(matrix) + abs(mirror)
    if matrix.data.min() < 0:  # signed sums cancel, which leaves errors of the terms' size
        size.data += 0.1 * size.data.mean()
    excess = (abs(matrix - mirror) - 1e-5 * size).tocoo()
    if excess.nnz and excess.data.max() > 0:
        i, j = excess.row[excess.data.argmax()], excess.col[excess.data.argmax()]
        where = f" of edge_type {kind}" if kind >= 0 else ""
        raise ValueError(
            f"The weights{where} are not symmetric: {matrix[i, j]:g} from node {i} to {j}, but "
            f"{matrix[j, i]:g} back. Give each edge in both directions with one weight, for "
            "instance with torch_geometric.utils.to_undirected(edge_index, edge_weight, "
            "reduce='mean'), on each edge_type apart."
        )
    return (matrix + mirror) / 2


def check_ids(ids: Tensor, name: str, count: int, per: str) -> np.ndarray:
    """One integer from 0 up per node or edge, as an array."""
    is_flags = isinstance(ids, Tensor) and ids.dtype == torch.bool
    if not (is_flags or _holds_integers(ids)) or ids.shape != (count,):
        raise ValueError(
            f"'{name}' is {describe(ids)}. Pass one integer per {per}: a tensor of shape [{count}]."
        )
    values = array(ids.long())
    if count and values.min() < 0:
        raise ValueError(
            f"'{name}' is {values.min()} at {per} {values.argmin()}. Give each an id from 0 up."
        )
    return values


def positions(ids: np.ndarray, known: np.ndarray, what: str, remedy: str) -> np.ndarray:
    """Where each id stands in the ascending ``known``."""
    found = np.searchsorted(known, ids).clip(max=len(known) - 1)
    if (unseen := known[found] != ids).any():
        raise ValueError(f"The model was not fitted on {what} {ids[unseen.argmax()]}. {remedy}")
    return found


def describe(value: object) -> str:
    if isinstance(value, Tensor):
        return f"a {value.dtype} tensor of shape {list(value.shape)}"
    return "missing" if value is None else f"a {type(value).__name__}"


def _holds_integers(value: object) -> TypeGuard[Tensor]:
    if not isinstance(value, Tensor):
        return False
    return not (value.is_floating_point() or value.is_complex() or value.dtype == torch.bool)
