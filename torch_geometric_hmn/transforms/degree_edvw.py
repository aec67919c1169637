"""EDVW from node degrees."""

import copy

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators.memberships import sum_by
from torch_geometric_hmn.transforms.base import HypergraphTransform
from torch_geometric_hmn.transforms.memberships import active_weight, memberships


class DegreeEDVW(HypergraphTransform):
    r"""Gives any hypergraph EDVW from its node degrees (Eq. 19 of the HyperMagNet paper).

    .. math::
        R_{ve} = \frac{\deg(v)}{\sum_{u \in e} \deg(u)}

    A node's degree is the total weight of its hyperedges. In a directed hypergraph the sum runs
    over the heads. EDVW that the data already has are replaced.
    """

    def apply(self, data: IncidenceData) -> IncidenceData:
        unweighted = copy.copy(data)
        unweighted.incidence_weight = None
        members = memberships(unweighted)
        weight = active_weight(data, members)[members.hyperedge]
        degree = sum_by(weight, members.node, data.num_nodes)[members.node]
        sums = sum_by(degree * members.is_head, members.hyperedge, data.num_hyperedges)
        edvw = degree / sums.masked_fill(sums == 0, 1)[members.hyperedge]
        data.incidence_weight = members.per_incidence(edvw, data)
        return data
