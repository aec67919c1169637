"""Reads and checks what users pass as a hypergraph."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias, TypedDict

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.typing import SparseTensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.arrays import array

IndexLike: TypeAlias = Tensor | SparseTensor | scipy.sparse.sparray | scipy.sparse.spmatrix
MatrixLike: TypeAlias = IndexLike | np.ndarray

TAIL = -1
HEAD = 1
# Ids are stored in 32 bits, and the bounded operator has two columns per hyperedge.
MAX_COUNT = 2**30
# Every id up to the largest costs memory, so raw database keys are refused, not allocated.
MAX_UNUSED_IDS = 10**8
_FEW_UNUSED_IDS = 1 << 16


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


def incidence_matrix_entries(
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
    if torch.get_default_dtype() == torch.float64:
        return torch.float64
    for tensor in tensors:
        dtype = getattr(tensor, "dtype", None)
        name = dtype.name if isinstance(dtype, np.dtype) else dtype
        if name in (torch.float64, torch.complex128, "float64", "complex128"):
            return torch.float64
    return torch.float32


def is_mostly_unused(num_edges: int, num_incidences: int) -> bool:
    """Whether so many hyperedge ids are unused that renumbering them pays."""
    return num_edges > 2 * num_incidences + _FEW_UNUSED_IDS


def check_agrees(kind: str, num_nodes: int, num_edges: int, given: Mapping[str, object]) -> None:
    """Refuses arguments beside an object that already holds the whole hypergraph."""
    counts = {"num_nodes": num_nodes, "num_edges": num_edges}
    for name, value in given.items():
        if value is None:
            continue
        if name not in counts:
            raise ValueError(f"The {kind} already holds the hypergraph. Leave out '{name}'.")
        if modes.is_traced() or value == counts[name]:
            continue
        if name == "num_nodes":
            problem = f"{num_nodes} nodes, but 'x' has {value} rows"
        else:
            problem = f"{num_edges} hyperedges, not {value}"
        raise ValueError(f"The {kind} has {problem}. Build it for this hypergraph, with {name}.")


def check_built_with(name: str, given: object, built: object) -> None:
    """Refuses a layer's setting that disagrees with its operator's. None agrees with anything."""
    if given is None or built is None:
        return
    agrees = built == given
    if agrees.all() if isinstance(agrees, Tensor) else agrees:
        return
    found = f"{name}={built!r}"
    if isinstance(built, float) and math.isnan(built):
        found = f"several values of {name}, in a batch"
    elif name == "normalization" and built == "sym":
        found += ", so the operator is symmetric"
    raise ValueError(
        f"The layer has {name}={given!r}, but the operator was built with {found}. "
        f"Build it with the layer's {name}, or leave {name} out of the layer."
    )


def check_rows(x: Tensor, count: int, like: Tensor) -> None:
    if not modes.is_traced() and (x.size(0) != count or x.device != like.device):
        raise ValueError(
            f"Got {x.size(0)} rows on {x.device}, where {count} rows on {like.device} are needed. "
            "Give a row for each node, or each hyperedge, on the hypergraph's device."
        )


def check_table(rows: object, name: str, kind: str, count: int, like: Tensor) -> None:
    """Refuses an argument that is not a dense row for each of so many nodes, or the like."""
    if not isinstance(rows, Tensor) or rows.layout != torch.strided or rows.dim() == 0:
        raise ValueError(f"'{name}' must be a dense tensor with a row per {kind}. Make it one.")
    if not modes.is_traced() and (rows.size(0) != count or rows.device != like.device):
        raise ValueError(
            f"'{name}' has {rows.size(0)} rows on {rows.device}, but there are {count} {kind}s on "
            f"{like.device}. Give it a row per {kind}, on that device."
        )


def check_product(
    x: Tensor, plus: Tensor | None, weight: Tensor, size: tuple[int, int], out_parts: int
) -> None:
    """Checks the arguments of ``Hop.multiply``. The loops neither broadcast nor check bounds."""
    shape = x.shape
    if len(shape) == 3:
        fits = shape[1] in (1, 2) and out_parts in (1, 2)
    else:
        fits = len(shape) == 2 and out_parts == 1
    if plus is not None and plus.shape != shape[-1:]:
        own = plus.shape
        fits = fits and len(own) == len(shape) and own[0] == size[1] and own[-1] == shape[-1]
        fits = fits and (len(own) == 2 or 1 <= own[1] <= out_parts)
    if not fits or x.is_complex():
        raise ValueError(
            f"Got {x.dtype}, out_parts={out_parts}, and x and plus in shapes {list(shape)} and "
            f"{None if plus is None else list(plus.shape)}. Give a real x as [rows, parts, "
            f"channels] with 1 or 2 parts, and plus as [channels] or as [{size[1]}, parts, "
            "channels] with at most out_parts."
        )
    if shape[0] != size[0] or x.device != weight.device:
        check_rows(x, size[0], weight)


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
) -> tuple[int, int, bool]:
    """Raises ``ValueError`` on bad input. On a device it waits once.

    Returns the numbers of nodes and of hyperedges, and whether a weight may be 0.
    """
    index = hyperedge_index
    _check_index(index, hyperedge_weight, incidence_weight, incidence_role)
    is_inferred = False
    if num_edges is None and isinstance(hyperedge_weight, Tensor) and hyperedge_weight.dim() == 1:
        num_edges, is_inferred = hyperedge_weight.size(0), True
    if modes.is_traced():
        return _traced_count(index[0], num_nodes), _traced_count(index[1], num_edges), True

    size = index.size(1)
    _check_vector(hyperedge_weight, "hyperedge_weight", num_edges, "hyperedge")
    _check_vector(incidence_weight, "incidence_weight", size, "incidence")
    _check_vector(incidence_role, "incidence_role", size, "incidence")
    probes = _weight_probes(hyperedge_weight) + _weight_probes(incidence_weight)
    if incidence_role is not None:
        probes.append(((incidence_role == TAIL) | (incidence_role == HEAD)).all())
    if size:
        node, hyperedge = modes.readable(index).unbind(-2)
        probes += [*node.aminmax(), *hyperedge.aminmax()]
    answers = array(torch.stack(probes)).tolist() if probes else []
    extremes = [0, -1, 0, -1]
    if size:
        answers, extremes = answers[:-4], answers[-4:]

    if is_inferred and num_edges == size > extremes[3] + 1:
        raise ValueError(
            f"'hyperedge_weight' has {num_edges} values, one per incidence, but the ids name "
            f"{extremes[3] + 1} hyperedges. Pass EDVW as incidence_weight=. If the last hyperedges "
            f"are really empty, say so with num_edges={num_edges} (num_hyperedges, in a Data)."
        )
    num_nodes = _check_ids(index, 0, extremes[:2], num_nodes)
    num_edges = _check_ids(index, 1, extremes[2:], num_edges)
    if not all(answers):
        _refuse_bad_values(hyperedge_weight, incidence_weight, incidence_role)
    return num_nodes, num_edges, not all(answers)


def check_weights(
    hyperedge_weight: Tensor | None, incidence_weight: Tensor | None, counts: tuple[int, int]
) -> bool:
    """Checks new weights for so many hyperedges and incidences. Returns whether one may be 0."""
    if modes.is_traced():
        return True
    _check_vector(hyperedge_weight, "hyperedge_weight", counts[0], "hyperedge")
    _check_vector(incidence_weight, "incidence_weight", counts[1], "incidence")
    probes = _weight_probes(hyperedge_weight) + _weight_probes(incidence_weight)
    if not probes or torch.stack(probes).all():
        return False
    _refuse_bad_values(hyperedge_weight, incidence_weight, None)
    return True


def _check_index(index: Tensor, *others: Tensor | None) -> None:
    if not isinstance(index, Tensor) or index.dim() != 2 or index.size(0) != 2:
        found = f"shape {list(index.shape)}" if isinstance(index, Tensor) else type(index).__name__
        raise ValueError(
            f"'hyperedge_index' must be a tensor of shape [2, num_incidences], but got {found}. "
            "For an array use torch.as_tensor; for an incidence matrix use "
            "IncidenceData.from_matrix, or pass it sparse."
        )
    if index.is_floating_point() or index.dtype == torch.bool:
        raise ValueError(f"'hyperedge_index' holds {index.dtype}. Give it integer ids.")
    for other in others:
        if isinstance(other, Tensor) and other.device != index.device:
            raise ValueError(
                f"'hyperedge_index' is on {index.device}, but its weights or roles are not. "
                "Move them there."
            )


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


def _check_ids(index: Tensor, row: int, extremes: list[int], count: int | None) -> int:
    (lowest, highest), size = extremes, index.size(1)
    count = highest + 1 if count is None else int(count)
    kind, source = (
        ("node", "one row of x per node, or num_nodes"),
        ("hyperedge", "one hyperedge_weight and row of hyperedge_attr per hyperedge, or num_edges"),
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


def _check_vector(values: Tensor | None, name: str, count: int | None, kind: str) -> None:
    if values is None:
        return
    if not isinstance(values, Tensor) or values.shape != (count,):
        found = list(values.shape) if isinstance(values, Tensor) else type(values).__name__
        raise ValueError(
            f"'{name}' needs one value per {kind}, but got {found}. "
            f"Pass a tensor of shape [{f'num_{kind}s' if count is None else count}]."
        )
    if values.is_complex():
        raise ValueError(f"'{name}' holds {values.dtype}. Give it real numbers.")


def _weight_probes(weights: Tensor | None) -> list[Tensor]:
    """Flags that are all true if the weights are positive and finite."""
    if weights is None or weights.numel() == 0:
        return []
    lowest, highest = modes.readable(weights).detach().aminmax()
    return [lowest > 0, highest < math.inf]


def _refuse_bad_values(
    hyperedge_weight: Tensor | None, incidence_weight: Tensor | None, role: Tensor | None
) -> None:
    named = {"hyperedge_weight": hyperedge_weight, "incidence_weight": incidence_weight}
    for name, weights in named.items():
        if weights is None or weights.numel() == 0:
            continue
        weights = modes.readable(weights).detach().reshape(-1)
        lowest, highest = weights.aminmax()
        if not (lowest >= 0) & (highest < math.inf):
            bad = (weights < 0) | ~weights.isfinite()
            remedy = "Weights must be finite and at least 0: fix or drop it."
            _refuse_first(bad, weights, name, remedy)
    if role is not None:
        remedy = "Give each a direction: TAIL (-1) or HEAD (1)."
        _refuse_first((role != TAIL) & (role != HEAD), role, "incidence_role", remedy)


def _refuse_first(bad: Tensor, values: Tensor, name: str, remedy: str) -> None:
    if bool(bad.any()):
        position = int(bad.nonzero()[0])
        raise ValueError(f"'{name}' is {values[position].item()} at position {position}. {remedy}")
