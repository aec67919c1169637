"""Reads and checks what users pass as a hypergraph."""

import math
from typing import Any, TypeAlias, TypedDict

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.typing import SparseTensor

from torch_geometric_hmn.kernels import modes

IndexLike: TypeAlias = Tensor | SparseTensor | scipy.sparse.sparray | scipy.sparse.spmatrix
MatrixLike: TypeAlias = IndexLike | np.ndarray

TAIL = -1
HEAD = 1
# Ids are stored in 32 bits, and the bounded operator has two columns per hyperedge.
MAX_COUNT = 2**30
# Every id up to the largest costs memory, so raw database keys are refused, not allocated.
MAX_UNUSED_IDS = 10**8


class Structure(TypedDict, total=False):
    """What a layer takes by keyword, beside ``hyperedge_index`` and ``hyperedge_weight``."""

    incidence_weight: Tensor | None
    incidence_role: Tensor | None
    num_edges: int | None


class WholeStructure(Structure, total=False):
    """What an operator takes, since it has no features to read the rest from."""

    num_nodes: int | None
    dtype: torch.dtype | None


def is_matrix(value: object) -> bool:
    """Whether this is a sparse matrix rather than an index."""
    if isinstance(value, Tensor):
        return value.layout != torch.strided
    return isinstance(value, SparseTensor) or scipy.sparse.issparse(value)


def matrix_entries(matrix: MatrixLike) -> tuple[Tensor, Tensor | None, tuple[int, int]]:
    """The ``[2, nnz]`` index, the non-zero values and the shape of any kind of matrix."""
    if isinstance(matrix, SparseTensor):
        row, col, values = matrix.coo()
        index, shape = torch.stack([row, col]), matrix.sparse_sizes()
    elif isinstance(matrix, (scipy.sparse.sparray, scipy.sparse.spmatrix)):
        entries = matrix.tocoo()
        index = torch.from_numpy(np.stack([entries.row, entries.col])).long()
        values, shape = torch.from_numpy(entries.data.copy()), entries.shape
    else:
        matrix = matrix if isinstance(matrix, Tensor) else torch.from_numpy(np.array(matrix))
        if matrix.dim() != 2:
            raise ValueError(f"Expected a matrix, but got shape {list(matrix.shape)}.")
        entries = matrix.to_sparse_coo().coalesce()
        index, values, shape = entries.indices(), entries.values(), entries.shape
    if values is not None and not (values.is_floating_point() or values.is_complex()):
        values = values.to(torch.get_default_dtype())
    if values is not None and not bool(values.all()):  # a stored 0 is no more than a dense one
        index, values = index[:, values != 0], values[values != 0]
    return index, values, (shape[0], shape[1])


def read_matrix(
    matrix: IndexLike,
    incidence_weight: Tensor | None,
    incidence_role: Tensor | None,
    num_nodes: int | None,
    num_edges: int | None,
) -> tuple[Tensor, Tensor | None, tuple[int, int]]:
    """:func:`matrix_entries` of an incidence matrix, which the other arguments must agree with."""
    if incidence_weight is not None or incidence_role is not None:
        raise ValueError(
            "A sparse incidence matrix holds its own EDVW and has no roles. To give "
            "'incidence_weight' or 'incidence_role', pass a hyperedge_index."
        )
    index, values, shape = matrix_entries(matrix)
    for found, stated, kind in zip(shape, (num_nodes, num_edges), ("rows", "columns")):
        if stated not in (None, found):
            raise ValueError(
                f"The incidence matrix has {found} {kind} for {stated} "
                f"{'nodes' if kind == 'rows' else 'hyperedges'}. "
                "Give it a row per node and a column per hyperedge."
            )
    return index, values, shape


def storage_dtype(*tensors: object) -> torch.dtype:
    """float64 if any of the tensors, or torch's default, is; otherwise float32."""
    for dtype in (torch.get_default_dtype(), *(getattr(t, "dtype", None) for t in tensors)):
        name = dtype.name if isinstance(dtype, np.dtype) else dtype
        if name in (torch.float64, torch.complex128, "float64", "complex128"):
            return torch.float64
    return torch.float32


def check_agrees(own_nodes: int, own_edges: int | None, kind: str, **given: object) -> None:
    """Refuses arguments beside an object that already holds the whole hypergraph."""
    counts = {"num_nodes": own_nodes, "num_edges": own_edges}
    for name, value in given.items():
        if value is not None and name not in counts:
            raise ValueError(f"The {kind} already holds the hypergraph. Leave out '{name}'.")
        if value is None or counts[name] is None or modes.is_traced() or value == counts[name]:
            continue
        what = (
            f"nodes, but 'x' has {value} rows"
            if name == "num_nodes"
            else f"hyperedges, not {value}"
        )
        raise ValueError(
            f"The {kind} has {counts[name]} {what}. Build it for this hypergraph, with {name}."
        )


def check_per_incidence(values: Tensor, ids: Tensor) -> None:
    fits = modes.is_traced() or (values.shape[:1] == ids.shape and values.device == ids.device)
    if not fits or values.is_complex():
        raise ValueError(
            f"Got {values.dtype} in shape {list(values.shape)} on {values.device}. Give a real "
            f"row per incidence, {len(ids)} in all, on {ids.device}."
        )


def count_heads(x: Tensor, weight: Tensor | None) -> int:
    """How many weights each message has. They go with the dimensions of ``x`` after its first."""
    if not x.is_floating_point() or x.layout != torch.strided or x.dim() == 0:
        raise ValueError(
            f"A hop takes dense real features, but got {x.dtype} ({x.layout}) in shape "
            f"{list(x.shape)}. Convert them with .float(), .to_dense() or torch.view_as_real."
        )
    heads = () if weight is None else weight.shape[1:]
    if math.prod(heads) != 1 and heads != x.shape[1 : 1 + len(heads)]:
        raise ValueError(
            f"The weights have {list(heads)} heads, but the features have shape {list(x.shape)}. "
            "Give features as [rows, heads, channels], and weights as [I] or [I, heads]."
        )
    return int(math.prod(heads))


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
    others = hyperedge_weight, incidence_weight, incidence_role
    if any(isinstance(other, Tensor) and other.device != index.device for other in others):
        raise ValueError(
            f"'hyperedge_index' is on {index.device}, but its weights or roles are not. "
            "Move them there."
        )
    inferred = (
        num_edges is None and isinstance(hyperedge_weight, Tensor) and hyperedge_weight.dim() == 1
    )
    if inferred and hyperedge_weight is not None:
        num_edges = hyperedge_weight.size(0)
    if modes.is_traced():
        return _traced_count(index[0], num_nodes), _traced_count(index[1], num_edges)
    lowest, highest = _extremes(index)
    if inferred and num_edges == index.size(1) > highest[1] + 1:
        raise ValueError(
            f"'hyperedge_weight' has {num_edges} values, one per incidence, but the ids name "
            f"{highest[1] + 1} hyperedges. Pass EDVW as incidence_weight=. If the last hyperedges "
            f"are really empty, say so with num_edges={num_edges} (num_hyperedges, in a Data)."
        )
    num_nodes = _check_ids(index, 0, (lowest[0], highest[0]), num_nodes)
    num_edges = _check_ids(index, 1, (lowest[1], highest[1]), num_edges)
    check_weights(hyperedge_weight, "hyperedge_weight", num_edges, "hyperedge")
    check_weights(incidence_weight, "incidence_weight", index.size(1), "incidence")
    if incidence_role is not None:
        _check_length(incidence_role, "incidence_role", index.size(1), "incidence")
        bad = (incidence_role != TAIL) & (incidence_role != HEAD)
        _refuse_first(
            bad, incidence_role, "incidence_role", "Give each a direction: TAIL (-1) or HEAD (1)."
        )
    return num_nodes, num_edges


def _traced_count(ids: Tensor, count: int | None) -> Any:
    """The count as the tracer follows it, so that the traced program serves other hypergraphs."""
    if count is not None:
        return count
    traced = ids.max() + 1
    if torch.jit.is_tracing():
        return traced
    count = traced.item()  # type: ignore[assignment]
    torch._check(count >= 1)  # type: ignore[operator]
    return count


def _extremes(index: Tensor) -> tuple[list[int], list[int]]:
    if not index.size(1):
        return [0, 0], [-1, -1]
    rows = [torch.aminmax(ids) for ids in modes.readable(index).unbind(-2)]
    return [int(row.min) for row in rows], [int(row.max) for row in rows]


def _check_ids(index: Tensor, row: int, extremes: tuple[int, int], count: int | None) -> int:
    (lowest, highest), size = extremes, index.size(1)
    count = highest + 1 if count is None else int(count)
    kind, source = (
        ("node", "one row of x per node, or num_nodes"),
        ("hyperedge", "one hyperedge_weight per hyperedge, or num_edges"),
    )[row]
    if lowest < 0 or highest >= count:
        ids = index[row]
        position = int(((ids < 0) | (ids >= count)).nonzero()[0])
        raise ValueError(
            f"'hyperedge_index' names {kind} {int(ids[position])} at position {position}, but "
            f"there are {count} {kind}s. Number them from 0 and give {source}."
        )
    if max(count, size) > MAX_COUNT or count - size > MAX_UNUSED_IDS:
        raise ValueError(
            f"{count:,} {kind}s with {size:,} incidences is past the limit ({MAX_COUNT:,} of "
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


def check_weights(weights: Tensor | None, name: str, count: int, kind: str) -> None:
    if weights is None or modes.is_traced():
        return
    _check_length(weights, name, count, kind)
    if weights.is_complex():
        raise ValueError(f"'{name}' holds {weights.dtype}. Give it real numbers.")
    weights = modes.readable(weights).detach().reshape(-1)
    lowest, highest = map(float, torch.aminmax(weights)) if count else (0, 0)
    if not 0 <= lowest <= highest < float("inf"):
        bad = (weights < 0) | ~weights.isfinite()
        _refuse_first(bad, weights, name, "Weights must be finite and at least 0: fix or drop it.")


def _refuse_first(bad: Tensor, values: Tensor, name: str, remedy: str) -> None:
    if bool(bad.any()):
        position = int(bad.nonzero()[0])
        raise ValueError(f"'{name}' is {values[position].item()} at position {position}. {remedy}")
