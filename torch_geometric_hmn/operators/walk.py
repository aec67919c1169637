"""The random walk with edge-dependent vertex weights."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import builder
from torch_geometric_hmn.operators.base import Hops, Operator
from torch_geometric_hmn.operators.memberships import Memberships, inverse_power
from torch_geometric_hmn.operators.pairs import all_pairs, bytes_needed


@dataclass(frozen=True, eq=False, repr=False)
class Walk:
    r"""The walk :math:`\mathbf{P} = \mathbf{A} \mathbf{B}`.

    A node picks one of its hyperedges by weight (:math:`\mathbf{A}`), and the hyperedge picks a
    member by EDVW (:math:`\mathbf{B}`). If the hypergraph is directed, the walk enters a
    hyperedge from a tail and leaves it at a head.

    Args:
        memberships: The cleaned hypergraph.
        leave: A's entry for each membership.
        land: B's entry for each membership.
    """

    memberships: Memberships
    leave: Tensor
    land: Tensor

    @staticmethod
    @builder
    def from_incidence(
        hyperedge_index: Any, hyperedge_weight: Tensor | None = None, **structure: Any
    ) -> "Walk":
        """Builds the walk.

        Args:
            hyperedge_index: ``[2, I]``, or a sparse ``[N, M]`` incidence matrix.
            hyperedge_weight: ``[M]``.
            **structure: ``incidence_weight``, ``incidence_role``, ``num_nodes``, ``num_edges``
                and ``dtype``.
        """
        members = Memberships.from_incidence(hyperedge_index, hyperedge_weight, **structure)
        edvw, is_tail = members.edvw, members.is_tail
        exits = members.weighted(torch.ones_like(edvw) if is_tail is None else is_tail.to(edvw))
        leave = exits * members.at_nodes(inverse_power(members.node_sums(exits)))
        land = edvw * members.at_hyperedges(inverse_power(members.hyperedge_sums(edvw)))
        return Walk(members, leave, land)

    @property
    def num_nodes(self) -> int:
        return self.memberships.num_nodes

    def symmetric_degree(self) -> Tensor:
        """The row sums of ``(P + P.T) / 2``, without forming P."""
        members = self.memberships
        arrivals = self.land * members.at_hyperedges(members.hyperedge_sums(self.leave))
        return members.node_sums(self.leave + arrivals) / 2

    def operator(self) -> Operator:
        """P as two hops: ``walk.operator() @ x`` is ``P @ x`` at a cost linear in I."""
        members = self.memberships
        return Operator(Hops.of(members.matrix(self.leave), members.matrix(self.land)), None)

    def transition(self) -> tuple[Tensor, Tensor]:
        """P's positive entries: a sorted ``[2, E]`` index, from above to, and the probabilities."""
        pattern, there, _ = all_pairs(self.memberships, self.leave, self.land)
        positive = there > 0
        return pattern.index()[:, positive], there[positive]

    def exact_cost(self) -> tuple[int, int]:
        """About how many entries the exact magnetic operator has, and the bytes to train on it."""
        count = self.memberships.reach()[0].estimate()
        return count, bytes_needed(count, self.memberships.dtype)
