"""The cleaned incidence structure that every operator starts from."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import take
from torch_geometric_hmn.kernels.pairs import Reach
from torch_geometric_hmn.kernels.sparse import Matrix, Pattern
from torch_geometric_hmn.operators.checks import HEAD, check_hypergraph, is_matrix, matrix_entries


def sum_by(values: Tensor, ids: Tensor, count: int) -> Tensor:
    return values.new_zeros(count).index_add_(0, ids, values)


def inverse_power(values: Tensor, power: float = 1.0) -> Tensor:
    """``values ** -power``, with 0 and a finite gradient where ``values`` is 0."""
    return torch.nn.functional.threshold(values, 0, math.inf).pow(-power)


@dataclass(frozen=True, eq=False, repr=False)
class Memberships:
    """Each (node, hyperedge) once, sorted by node and then hyperedge, less ignored hyperedges.

    Weights are kept in float64, since they are summed over whole hyperedges.

    Args:
        pattern: ``[N, M]``.
        edvw: Per membership; 0 where the node is not a head.
        is_tail: Per membership, if the hypergraph is directed.
        is_head: Likewise.
        hyperedge_weight: Per hyperedge, if given.
        kept: The columns of ``hyperedge_index`` that count, unless all do.
        slot: The membership of each of those.
        dtype: What operators are stored in.
    """

    pattern: Pattern
    edvw: Tensor
    is_tail: Tensor | None
    is_head: Tensor | None
    hyperedge_weight: Tensor | None
    kept: Tensor | None
    slot: Tensor
    dtype: torch.dtype

    @staticmethod
    def from_incidence(
        hyperedge_index: Any,
        hyperedge_weight: Tensor | None = None,
        *,
        incidence_weight: Tensor | None = None,
        incidence_role: Tensor | None = None,
        num_nodes: int | None = None,
        num_edges: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> "Memberships":
        """Checks and cleans an index, or a sparse ``[N, M]`` matrix that holds the EDVW."""
        if is_matrix(hyperedge_index):
            hyperedge_index, values, shape = matrix_entries(hyperedge_index)
            if incidence_weight is not None or incidence_role is not None:
                raise ValueError(
                    "A sparse incidence matrix holds its own EDVW and has no roles. To give "
                    "'incidence_weight' or 'incidence_role', pass a hyperedge_index."
                )
            if num_nodes not in (None, shape[0]):
                raise ValueError(
                    f"The incidence matrix has {shape[0]} rows for {num_nodes} nodes. "
                    "Give it a row per node and a column per hyperedge."
                )
            incidence_weight, (num_nodes, num_edges) = values, shape
        shape = check_hypergraph(
            hyperedge_index,
            hyperedge_weight,
            incidence_weight=incidence_weight,
            incidence_role=incidence_role,
            num_nodes=num_nodes,
            num_edges=num_edges,
        )
        dtype = dtype or storage_dtype(hyperedge_weight, incidence_weight)
        node, hyperedge = hyperedge_index.int()
        wide = torch.float32 if node.is_mps else torch.float64
        weight = None if hyperedge_weight is None else hyperedge_weight.to(wide, copy=True)
        edvw = None if incidence_weight is None else incidence_weight.to(wide)
        head = None if incidence_role is None else incidence_role == HEAD
        if head is not None:
            edvw = head.to(wide) if edvw is None else edvw * head

        kept = _counted_incidences(hyperedge, shape[1], weight, edvw, head)
        if kept is not None:
            node, hyperedge = node[kept], hyperedge[kept]
        pattern, slot = Pattern.coalesced(node, hyperedge, shape)

        def total(values: Tensor) -> Tensor:
            return sum_by(values if kept is None else take(values, kept), slot, pattern.num_entries)

        is_tail = None if head is None else total((~head).int()) > 0
        is_head = None if head is None else total(head.int()) > 0
        if edvw is not None and incidence_weight is not None:
            edvw = total(edvw)
        elif is_head is not None:
            edvw = is_head.to(wide)
        else:
            edvw = torch.ones(pattern.num_entries, dtype=wide, device=node.device)
        return Memberships(pattern, edvw, is_tail, is_head, weight, kept, slot, dtype)

    @property
    def num_nodes(self) -> int:
        return self.pattern.num_rows

    def weighted(self, values: Tensor) -> Tensor:
        """Per-membership values times their hyperedge's weight."""
        weight = self.hyperedge_weight
        return values if weight is None else values * self.at_hyperedges(weight)

    def node_sums(self, values: Tensor) -> Tensor:
        return sum_by(values, self.pattern.row, self.num_nodes)

    def hyperedge_sums(self, values: Tensor) -> Tensor:
        return sum_by(values, self.pattern.col, self.pattern.num_cols)

    def at_nodes(self, values: Tensor) -> Tensor:
        return take(values, self.pattern.row)

    def at_hyperedges(self, values: Tensor) -> Tensor:
        return take(values, self.pattern.col)

    def mean_of(self, per_incidence: Tensor) -> Tensor:
        """Per membership, the mean of values given per column of ``hyperedge_index``."""
        values = per_incidence if self.kept is None else per_incidence[self.kept]
        count = self.pattern.num_entries
        return sum_by(values, self.slot, count) / sum_by(torch.ones_like(values), self.slot, count)

    def matrix(self, values: Tensor) -> Matrix:
        """``[N, M]`` with these values."""
        return Matrix(self.pattern, values.to(self.dtype))

    def reach(self) -> tuple[Reach, Tensor]:
        """Who pairs with whom, and the membership behind each of ``Reach.member``.

        In a directed hyperedge two tails, or two heads, are no pair.
        """
        pattern, hyperedge = self.pattern, self.pattern.col
        if self.is_tail is None or self.is_head is None:
            members, order = pattern.transposed
            begin, end = self.at_hyperedges(members.ptr), self.at_hyperedges(members.ptr[1:])
            return Reach(pattern, begin, end, members.col), order
        # Each hyperedge lists its tails, then those that are both, then its heads.
        rank = 1 + self.is_head.int() - self.is_tail.int()
        shape = 3 * pattern.num_cols, self.num_nodes
        members, order = Pattern.from_entries(3 * hyperedge + rank, pattern.row, shape)
        begin = members.ptr[3 * hyperedge + (rank == 0)]
        end = members.ptr[3 * hyperedge + 3 - (rank == 2).int()]
        return Reach(pattern, begin, end, members.col), order


def storage_dtype(*tensors: Any) -> torch.dtype:
    """float64 if any of the tensors, or torch's default, is; otherwise float32."""
    dtypes = [torch.get_default_dtype(), *(getattr(tensor, "dtype", None) for tensor in tensors)]
    is_wide = any(str(dtype).endswith(("float64", "complex128")) for dtype in dtypes)  # NumPy too
    return torch.float64 if is_wide else torch.float32


def usable_hyperedges(
    hyperedge: Tensor,
    count: int,
    weight: Tensor | None,
    landing: Tensor | None,
    tail: Tensor | None,
) -> Tensor:
    """A mask of those that a walk can enter and leave, given each member's EDVW as a head."""
    usable = hyperedge.new_ones(count, dtype=torch.bool) if weight is None else weight > 0
    if landing is not None:
        usable &= sum_by(landing.detach(), hyperedge, count) > 0
    if tail is not None:
        usable &= sum_by(tail.int(), hyperedge, count) > 0
    return usable


def _counted_incidences(
    hyperedge: Tensor, count: int, weight: Tensor | None, edvw: Tensor | None, head: Tensor | None
) -> Tensor | None:
    """The incidences of usable hyperedges, or None if all are."""
    if weight is None and edvw is None:
        return None
    usable = usable_hyperedges(hyperedge, count, weight, edvw, None if head is None else ~head)
    if bool(usable.all()):
        return None
    kept = usable.index_select(0, hyperedge).nonzero().view(-1).int()
    if len(hyperedge) and not len(kept):
        raise ValueError(
            "Every hyperedge would be ignored: each has weight 0, only zero EDVW, or no tail or "
            "no head. Give at least one a positive weight and EDVW, or leave the weights out."
        )
    return kept
