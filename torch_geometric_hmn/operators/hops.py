"""Which node is in which hyperedge, and the hops along those incidences."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.messages import shifted, weighted
from torch_geometric_hmn.kernels.modes import lazy
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import inverse_power, sum_by, take, widened
from torch_geometric_hmn.kernels.sparse import Matrix, check_rows
from torch_geometric_hmn.operators.checks import count_heads

Side = Literal["node", "hyperedge"]

# What a multiplication costs in a sparse product, in those of a dense one.
_SPARSE_COST = 4


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """The ids of a checked ``hyperedge_index``, in its order.

    A *membership* is a distinct (node, hyperedge). Several incidences may repeat one.

    Args:
        node: ``[I]``.
        hyperedge: ``[I]``.
        num_nodes: N.
        num_edges: M.
        used: Per incidence, whether it counts; None if all do.
        labels: The user's id of each hyperedge, if they were renumbered.
    """

    node: Tensor
    hyperedge: Tensor
    num_nodes: int
    num_edges: int
    used: Tensor | None = None
    labels: Tensor | None = None

    @lazy
    def _coalesced(self) -> tuple[Pattern, Tensor]:
        shape = self.num_nodes, self.num_edges
        if self.used is None:
            return Pattern.coalesced(self.node, self.hyperedge, shape)
        kept = self.used.nonzero().view(-1)
        pattern, slot = Pattern.coalesced(self.node[kept], self.hyperedge[kept], shape)
        return pattern, torch.full_like(self.node, pattern.num_entries).index_copy(0, kept, slot)

    @property
    def pattern(self) -> Pattern:
        """The memberships that count, as a sorted ``[N, M]`` matrix."""
        return self._coalesced[0]

    @property
    def is_simple(self) -> bool:
        """Whether each incidence is known to count, and to repeat no other."""
        return not modes.is_plain() and self.pattern.num_entries == self.node.size(0)

    def merge(self, values: Tensor) -> Tensor:
        """Per entry of :attr:`pattern`, the sum of its incidences' values."""
        pattern, slot = self._coalesced
        if self.used is None:
            return sum_by(values, slot, pattern.num_entries)
        return sum_by(values, slot, pattern.num_entries + 1)[:-1]

    def membership_totals(self, values: Tensor) -> Tensor:
        """Per incidence, the sum over it and its repeats."""
        slot = self._membership_ids()
        return take(sum_by(values, slot, slot.size(0) + 1), slot)

    def shared(self, chosen: Tensor) -> Tensor:
        """Zeros and ones per incidence, with each membership's 1 shared among its repeats."""
        if self.is_simple:
            return chosen
        chosen = chosen if self.used is None else chosen * self.used
        return chosen * inverse_power(self.membership_totals(chosen))

    def representatives(self) -> Tensor:
        """A mask of one incidence for each membership that counts."""
        slot = self._membership_ids().long()
        # In 32 bits, since Apple's GPUs cannot take the largest of 64-bit integers.
        place = torch.arange(slot.size(0), device=slot.device, dtype=torch.int32)
        last = place.new_zeros(slot.size(0) + 1).scatter_reduce(0, slot, place, "amax")
        is_last = last.index_select(0, slot) == place
        return is_last if self.used is None else is_last & self.used

    def _membership_ids(self) -> Tensor:
        if not modes.is_plain():
            return self._coalesced[1]
        # No shape may depend on the values here, so the ids are ranks below I.
        keys, order = (self.node.long() * self.num_edges + self.hyperedge).sort()
        rank = (keys != torch.cat([keys[:1], keys[:-1]])).long().cumsum(0)
        return rank.scatter(0, order, rank)

    def where(self, mask: Tensor) -> "Layout":
        """The layout in which only these incidences count."""
        return replace(self, used=mask if self.used is None else self.used & mask)

    def renumbered(self) -> "Layout":
        """Without the hyperedge ids that no incidence has."""
        labels, ids = self.hyperedge.unique(return_inverse=True)
        return replace(self, hyperedge=ids.int(), num_edges=len(labels), labels=labels)

    def distinct(self, is_head: Tensor | None) -> tuple["Layout", Tensor | None, Tensor]:
        """One incidence per (node, hyperedge, role), their roles, and which each of these is."""
        sides = 1 if is_head is None else 2
        column = self.hyperedge if is_head is None else 2 * self.hyperedge + is_head
        pattern, slot = Pattern.coalesced(
            self.node, column, (self.num_nodes, sides * self.num_edges)
        )
        layout = replace(self, node=pattern.row, hyperedge=pattern.col // sides)
        return layout, None if is_head is None else pattern.col % 2 == 1, slot

    def side(self, side: Side) -> tuple[Tensor, int]:
        """The ids of the nodes or of the hyperedges, and how many there are."""
        if side not in ("node", "hyperedge"):
            raise ValueError(f"Got the side {side!r}. Use 'node' or 'hyperedge'.")
        return (self.node, self.num_nodes) if side == "node" else (self.hyperedge, self.num_edges)

    def total(self, values: Tensor, per: Side) -> Tensor:
        """The sums of ``values``, ``[I, ...]``, in each hyperedge or at each node."""
        return sum_by(values, *self.side(per))

    def lift(self, values: Tensor, of: Side) -> Tensor:
        """Per incidence, the row of ``values`` that belongs to its node or its hyperedge."""
        ids, count = self.side(of)
        check_rows(values, count, ids)
        return take(values, ids)

    def hop_to(self, side: Side, weight: Tensor) -> "Hop":
        """The hop to either side, with real weights per incidence and head."""
        self.side(side)
        hop = self.hop(weight.flatten(1) if weight.dim() > 2 else weight)
        return hop if side == "node" else hop.reversed()

    def hop(self, weight: Tensor, imag: Tensor | None = None) -> "Hop":
        """The hop from hyperedges to nodes, with these weights per incidence."""
        hop = Hop(weight, imag, None, None, self, True)
        if not modes.can_fuse(weight):
            return hop
        matrix = hop.as_matrix()
        return Hop(weight, imag, matrix, matrix.adjoint(), self, True)


@dataclass(frozen=True, eq=False, repr=False)
class Hop:
    """Weighted messages from some rows to others. ``Incidence.hop`` makes one.

    Args:
        weight: Per message, ``[E]`` or ``[E, heads]``.
        imag: The weights' imaginary parts, if any.
        matrix: The same for the fused kernels, unless it was built where they cannot run.
        adjoint: Its conjugate transpose, if that is at hand.
        layout: The hypergraph, if there is a message per incidence. Otherwise there is one per
            entry of ``matrix``.
        to_nodes: Whether the messages go to nodes.
    """

    weight: Tensor
    imag: Tensor | None
    matrix: Matrix | None
    adjoint: Matrix | None
    layout: Layout | None
    to_nodes: bool

    @staticmethod
    def along(matrix: Matrix, adjoint: Matrix | None = None) -> "Hop":
        """With a message per stored entry."""
        return Hop(matrix.real, matrix.imag, matrix, adjoint, None, True)

    @property
    def ends(self) -> tuple[Tensor, Tensor]:
        """Each message's source and target."""
        if self.layout is None:
            pattern = self.as_matrix().pattern
            return pattern.col, pattern.row
        node, hyperedge = self.layout.node, self.layout.hyperedge
        return (hyperedge, node) if self.to_nodes else (node, hyperedge)

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of sources and of targets."""
        if self.layout is None:
            return self.as_matrix().size(1), self.as_matrix().size(0)
        nodes, hyperedges = self.layout.num_nodes, self.layout.num_edges
        return (hyperedges, nodes) if self.to_nodes else (nodes, hyperedges)

    @property
    def totals(self) -> Tensor:
        """Each target's sum of weights."""
        return self._sum_weights() if modes.carries_derivatives(self.weight) else self._fixed_totals

    @lazy
    def _fixed_totals(self) -> Tensor:
        return self._sum_weights().detach()

    def _sum_weights(self) -> Tensor:
        return sum_by(self.weight, self.ends[1], self.size[1])

    def is_cheaper_unmapped(self, in_channels: int, out_channels: int) -> bool:
        """Whether a linear map costs less after this hop than before it."""
        saved = (self.size[0] - self.size[1]) * in_channels * out_channels
        return saved > _SPARSE_COST * len(self.weight) * abs(in_channels - out_channels)

    def check(self, x: Tensor) -> None:
        """Refuses features that are not dense and real, or that lack the weights' heads."""
        count_heads(x, None)
        heads = math.prod(self.weight.shape[1:])
        if heads not in [math.prod(x.shape[1:end]) for end in range(1, x.dim() + 1)]:
            count_heads(x, self.weight)

    def as_matrix(self) -> Matrix:
        """``[targets, sources]``, with repeats added up."""
        if self.matrix is not None:
            return self.matrix
        assert self.layout is not None
        if not self.to_nodes:
            return self.reversed().as_matrix().adjoint()
        imag = None if self.imag is None else self.layout.merge(self.imag)
        return Matrix(self.layout.pattern, self.layout.merge(self.weight), imag)

    def reversed(self) -> "Hop":
        """The hop back along the same incidences: the conjugate transpose."""
        imag = None if self.imag is None else -self.imag
        return Hop(self.weight, imag, self.adjoint, self.matrix, self.layout, not self.to_nodes)

    def scaled(self, factor: Tensor) -> "Hop":
        """The hop with each incidence's weight times ``factor``, ``[I]`` or ``[I, heads]``."""
        assert self.layout is not None
        if not self.to_nodes:
            return self.reversed().scaled(factor).reversed()
        weight, factor = self.weight, factor.to(self.weight.dtype)
        if weight.dim() != factor.dim():
            weight, factor = (
                part if part.dim() == 2 else part.unsqueeze(1) for part in (weight, factor)
            )
        return self.layout.hop(weight * factor, None if self.imag is None else self.imag * factor)

    def turned(self, cos: float | Tensor, sin: float | Tensor) -> "Hop":
        """The hop with its real weights times ``cos + i sin``."""

        def times(matrix: Matrix | None, sin: float | Tensor) -> Matrix | None:
            return matrix and Matrix(matrix.pattern, cos * matrix.real, sin * matrix.real)

        matrices = times(self.matrix, sin), times(self.adjoint, -sin)
        return Hop(cos * self.weight, sin * self.weight, *matrices, self.layout, self.to_nodes)

    def messages(self, merge: bool) -> tuple["Hop", Tensor | None]:
        """A mask of the incidences that send, unless all do, and the hop with their weights.

        With ``merge``, one incidence of each membership sends, with the weight of all.
        """
        if self.layout is None or self.layout.is_simple:
            return self, None
        if not merge:
            return self, self.layout.used
        total = self.layout.membership_totals
        imag = None if self.imag is None else total(self.imag)
        return replace(self, weight=total(self.weight), imag=imag), self.layout.representatives()

    def multiply(
        self,
        x: Tensor,
        base: Tensor | None = None,
        bias: Tensor | None = None,
        out_parts: int = 1,
        scale: float = 1.0,
    ) -> Tensor:
        """``base + bias + scale *`` each target's sum of messages; see ``Matrix.multiply``."""
        if self.matrix is not None:
            adjoint = self.adjoint
            return self.matrix.multiply(
                x, base, bias, out_parts=out_parts, scale=scale, adjoint=adjoint
            )
        (source, target), (num_sources, num_targets) = self.ends, self.size
        check_rows(x, num_sources, self.weight)
        total = sum_by(
            weighted(take(widened(x), source), self.weight, self.imag), target, num_targets
        )
        out = shifted(total, base, bias, out_parts, scale)
        return out.to(x.dtype) if x.is_floating_point() else out
