"""The random walk with edge-dependent vertex weights."""

from dataclasses import dataclass
from typing import Unpack

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.modes import attached, builder
from torch_geometric_hmn.kernels.segments import inverse_power, normalized_by, sum_by, take
from torch_geometric_hmn.operators import pair_search
from torch_geometric_hmn.operators.checks import IndexLike, WholeStructure
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.operators.operator import Operator
from torch_geometric_hmn.operators.pair_search import Found
from torch_geometric_hmn.operators.term import Term


@dataclass(frozen=True, eq=False, repr=False)
class Walk:
    r"""The walk :math:`\mathbf{P} = \mathbf{A} \mathbf{B}`.

    A node picks one of its hyperedges by weight (:math:`\mathbf{A}`), and the hyperedge picks a
    member by EDVW (:math:`\mathbf{B}`). If the hypergraph is directed, the walk enters a
    hyperedge from a tail and leaves it at a head. Build it with :meth:`from_incidence`.

    Args:
        incidence: The hypergraph.
        pick_hyperedge: Per incidence, its part of A, in double precision.
        pick_node: Per incidence, its part of B, likewise.
    """

    incidence: Incidence
    pick_hyperedge: Tensor
    pick_node: Tensor

    @staticmethod
    @builder
    def from_incidence(
        hyperedge_index: Incidence | IndexLike,
        hyperedge_weight: Tensor | None = None,
        **structure: Unpack[WholeStructure],
    ) -> "Walk":
        """Builds the walk from an :class:`Incidence`, or from the arguments of one."""
        return Walk.on(Incidence.of(hyperedge_index, hyperedge_weight, **structure))

    @staticmethod
    def on(incidence: Incidence) -> "Walk":
        incidence = incidence.compact()
        wiring = incidence.wiring
        num_nodes, num_edges = wiring.shape
        if incidence.is_learned and incidence.hyperedge_weight is None:
            # Only the EDVW are learned, so a node picks its hyperedges alike at every step.
            name = f"picks, directed={incidence.is_head is not None}"
            pick_hyperedge = attached(
                incidence.counted,
                name,
                lambda: incidence.normalized(incidence.entry_weight, "node"),
            )
        else:
            pick_hyperedge = normalized_by(incidence.entry_weight, wiring.row, num_nodes)
        pick_node = normalized_by(incidence.edvw, wiring.col, num_edges)
        return Walk(incidence.without_derived(), pick_hyperedge, pick_node)

    @property
    def num_nodes(self) -> int:
        return self.incidence.num_nodes

    @property
    def dtype(self) -> torch.dtype:
        """What operators are stored in."""
        return self.incidence.dtype

    def symmetric_degree(self) -> Tensor:
        """The row sums of ``(P + P.T) / 2``, without forming P."""
        return self._at_nodes(self.pick_hyperedge + self.arrivals()) / 2

    def symmetric_scale(self) -> Tensor:
        """``Ds^-1/2``, with 0 for a node in no hyperedge."""
        return inverse_power(self.symmetric_degree(), 0.5)

    def entry_scale(self) -> Tensor:
        """``(2 Ds)^-1/2``. On both sides of ``P + P.T`` it gives S."""
        return inverse_power(self._at_nodes(self.pick_hyperedge + self.arrivals()), 0.5)

    def arrivals(self) -> Tensor:
        """Per incidence, its part of its node's column sum in P."""
        wiring = self.incidence.wiring
        entering = sum_by(self.pick_hyperedge, wiring.col, wiring.shape[1])
        return self.pick_node * take(entering, wiring.col)

    def _at_nodes(self, values: Tensor) -> Tensor:
        wiring = self.incidence.wiring
        return sum_by(values, wiring.row, wiring.shape[0])

    @builder
    def operator(self) -> Operator:
        """P as two hops: ``walk.operator() @ x`` is ``P @ x`` at a cost linear in I."""
        counted = self.incidence.counted
        gather = Hop(counted, self.pick_node.to(self.dtype), is_reversed=True)
        spread = Hop(counted, self.pick_hyperedge.to(self.dtype))
        term = Term((gather, spread), is_real=True)
        return Operator(terms=(term,), is_hermitian=False).prepared(reuse=False)

    def entries(self) -> Found:
        """Every connected pair ``(u, v)``, with P at ``(u, v)`` and at ``(v, u)``."""
        return pair_search.all_pairs(self.incidence, self.pick_hyperedge, self.pick_node)

    def transition(self) -> tuple[Tensor, Tensor]:
        """P's positive entries: a sorted ``[2, E]`` index, from above to, and the probabilities."""
        pattern, forward, _ = self.entries()
        positive = forward > 0
        return pattern.index()[:, positive], forward[positive]

    def exact_cost(self) -> tuple[int, int]:
        """About how many entries the exact magnetic operator has, and the bytes to train on it."""
        count = pair_search.estimate_pairs(self.incidence)
        return count, pair_search.bytes_needed(count, self.dtype)
