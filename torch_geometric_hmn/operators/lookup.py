"""Leads from a user's tensors to the ``Incidence`` that was built from them.

Values are compared, since an edit through NumPy or ``.data`` leaves no other trace.
"""

import weakref
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import arrays, modes
from torch_geometric_hmn.operators.checks import IndexLike, incidence_matrix_entries, is_matrix
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.operators.sparse_rows import SparseRows

# Two, so that a model can alternate between two hypergraphs.
_MOST_RECENT = 2


class _Recent:
    """The results for the last few objects. Each goes when its object does."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, tuple[weakref.ref[object], Any]] = {}

    def put(self, key: Hashable, owner: object, result: object) -> None:
        entries = self.entries
        entries.pop(key, None)
        entries[key] = weakref.ref(owner, lambda _: entries.pop(key, None)), result
        for oldest in list(entries)[:-_MOST_RECENT]:
            entries.pop(oldest, None)


_recent, _recent_features = _Recent(), _Recent()
# Also those that only a cached layer or the user still holds.
_alive: weakref.WeakValueDictionary[Hashable, Incidence] = weakref.WeakValueDictionary()


@torch.compiler.disable
def look_up(
    hyperedge_index: IndexLike,
    hyperedge_weight: Tensor | None = None,
    *,
    incidence_weight: Tensor | None = None,
    incidence_role: Tensor | None = None,
    num_nodes: int | None,
    num_edges: int | None = None,
    dtype: torch.dtype,
    device: torch.device | None = None,
    held: dict[Hashable, object] | None = None,
) -> Incidence:
    """``Incidence(...)``, or the one that was built from the same tensors at the same values.

    Args:
        device: Where a SciPy matrix goes.
        held: A cached layer's dictionary. The result stays in it, and so also serves equal copies
            of the tensors.
    """
    index = hyperedge_index
    if is_matrix(index):
        index, incidence_weight, (num_nodes, num_edges) = incidence_matrix_entries(
            index, incidence_weight, incidence_role, num_nodes, num_edges
        )
        if not isinstance(hyperedge_index, Tensor):
            index = index.to(device)
            if incidence_weight is not None:
                incidence_weight = incidence_weight.to(dtype).to(device)

    description: list[object] = [num_nodes, num_edges, dtype]
    for given in (index, hyperedge_weight, incidence_weight, incidence_role):
        is_tensor = isinstance(given, Tensor)
        description.append((given.shape, given.dtype, given.device) if is_tensor else type(given))  # type: ignore[union-attr]
    # Learned weights change at every step, so the kept Incidence has ones in their place.
    learned: list[Tensor | None] = [None, None]
    fixed = [hyperedge_weight, incidence_weight]
    for place, weight in enumerate(fixed):
        if isinstance(weight, Tensor) and modes.is_learned(weight):
            learned[place], fixed[place] = weight, None
    kind = *description, learned[0] is None, learned[1] is None
    key = id(hyperedge_index), kind

    incidence = _alive.get(key) or (None if held is None else held.get(kind))
    if not (isinstance(incidence, Incidence) and incidence.holds(index, *fixed, incidence_role)):
        # The old one goes first, to make room for the new.
        incidence = None
        _recent.entries.pop(key, None)
        if held is not None:
            held.clear()
        incidence = Incidence(
            index,
            fixed[0] if learned[0] is None else torch.ones_like(learned[0]),
            incidence_weight=fixed[1] if learned[1] is None else torch.ones_like(learned[1]),
            incidence_role=incidence_role,
            num_nodes=num_nodes,
            num_edges=num_edges,
            dtype=dtype,
        )
    _alive[key] = incidence
    _recent.put(key, hyperedge_index, incidence)
    if held is not None and held.get(kind) is not incidence:
        held.clear()
        held[kind] = incidence
    if learned[0] is None and learned[1] is None:
        return incidence
    return incidence.following(*learned)


@modes.builder
def look_up_features(x: Tensor) -> SparseRows:
    """Sparse features. They are kept, since a backward pass needs them sorted by column too."""
    if x.layout not in (torch.sparse_csr, torch.sparse_coo) or x.requires_grad or modes.is_plain():
        return SparseRows.from_torch(x)
    if x.is_sparse:
        parts = [x._indices().flatten(), x._values().flatten()]
    else:
        parts = [x.crow_indices(), x.col_indices(), x.values().flatten()]
    key = id(x), x.shape, x.dtype, x.device, len(parts[-1])
    _, (copies, rows) = _recent_features.entries.get(key, (None, ([], None)))
    if rows is None or not arrays.are_equal(list(zip(parts, copies))):
        rows = SparseRows.from_torch(x)
        _recent_features.put(key, x, ([part.clone() for part in parts], rows))
    return rows
