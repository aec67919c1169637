"""The random walk with edge-dependent vertex weights."""

from dataclasses import dataclass
from typing import Unpack

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.modes import builder
from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.operators.base import Hops, Operator
from torch_geometric_hmn.operators.checks import IndexLike, WholeStructure
from torch_geometric_hmn.operators.hops import Layout
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.operators.pair_search import PairSearch, bytes_needed, require_values


@dataclass(frozen=True, eq=False, repr=False)
class Walk:
    r"""The walk :math:`\mathbf{P} = \mathbf{A} \mathbf{B}`.

    A node picks one of its hyperedges by weight (:math:`\mathbf{A}`), and the hyperedge picks a
    member by EDVW (:math:`\mathbf{B}`). If the hypergraph is directed, the walk enters a
    hyperedge from a tail and leaves it at a head. Build it with :meth:`from_incidence`.

    Args:
        layout: The incidences.
        pick_hyperedge: Per incidence, its part of A, in double precision.
        pick_node: Per incidence, its part of B, likewise.
        is_head: Per incidence, if the hypergraph is directed.
        hyperedge_weight: Per hyperedge, if given.
        dtype: What operators are stored in.
    """

    layout: Layout
    pick_hyperedge: Tensor
    pick_node: Tensor
    is_head: Tensor | None
    hyperedge_weight: Tensor | None
    dtype: torch.dtype

    @staticmethod
    @builder
    def from_incidence(
        hyperedge_index: Incidence | IndexLike,
        hyperedge_weight: Tensor | None = None,
        **structure: Unpack[WholeStructure],
    ) -> "Walk":
        """Builds the walk from an :class:`Incidence`, or from the arguments of one."""
        incidence = Incidence.of(hyperedge_index, hyperedge_weight, **structure).compact().opened()
        return Walk(
            incidence.counted,
            incidence.normalized(incidence.entry_weight, "node"),
            incidence.normalized(incidence.edvw, "hyperedge"),
            incidence.is_head,
            incidence.hyperedge_weight,
            incidence.dtype,
        )

    @property
    def num_nodes(self) -> int:
        return self.layout.num_nodes

    def symmetric_degree(self) -> Tensor:
        """The row sums of ``(P + P.T) / 2``, without forming P."""
        return self.layout.total(self.pick_hyperedge + self.arrivals(), "node") / 2

    def symmetric_scale(self) -> Tensor:
        """``Ds^-1/2``, with 0 for a node in no hyperedge."""
        return inverse_power(self.symmetric_degree(), 0.5)

    def arrivals(self) -> Tensor:
        """Per incidence, its part of its node's column sum in P."""
        entering = self.layout.total(self.pick_hyperedge, "hyperedge")
        return self.pick_node * self.layout.lift(entering, "hyperedge")

    def operator(self) -> Operator:
        """P as two hops: ``walk.operator() @ x`` is ``P @ x`` at a cost linear in I."""
        a, b = (self.layout.hop(p.to(self.dtype)) for p in (self.pick_hyperedge, self.pick_node))
        return Operator(Hops(b.reversed(), a, symmetric=False), None)

    def search(self) -> PairSearch:
        """What finds the entries of P."""
        require_values()
        a, b = self.layout.merge(self.pick_hyperedge), self.layout.merge(self.pick_node)
        return PairSearch(self.layout, a, b, self.is_head, self.dtype)

    def transition(self) -> tuple[Tensor, Tensor]:
        """P's positive entries: a sorted ``[2, E]`` index, from above to, and the probabilities."""
        pattern, forward, _ = self.search().all_pairs()
        positive = forward > 0
        return pattern.index()[:, positive], forward[positive]

    def exact_cost(self) -> tuple[int, int]:
        """About how many entries the exact magnetic operator has, and the bytes to train on it."""
        count = self.search().partners.estimate()
        return count, bytes_needed(count, self.dtype)
