"""EDVW from node degrees."""

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.transforms.base import HypergraphTransform, shared_out


class DegreeEDVW(HypergraphTransform):
    r"""Gives any hypergraph EDVW from its node degrees (Eq. 19 of the HyperMagNet paper).

    .. math::
        R_{ve} = \frac{\deg(v)}{\sum_{u \in e} \deg(u)}

    A node's degree is the total weight of its hyperedges. In a directed hypergraph the sum runs
    over the heads. EDVW that the data already has are replaced.

    Example:
        >>> DegreeEDVW()(IncidenceData.from_sets([[0, 1], [1]])).incidence_weight
        tensor([0.3333, 0.6667, 1.0000])
    """

    def apply(self, data: IncidenceData) -> IncidenceData:
        merged, slot = data.incidence().reweighted(data.hyperedge_weight).merged()
        weight = merged.is_counted.to(merged.edvw.dtype)
        if merged.hyperedge_weight is not None:
            weight = weight * merged.lift(merged.hyperedge_weight, "hyperedge")
        degree = merged.lift(merged.total(weight, "node"), "node")
        sums = merged.total(
            degree if merged.is_head is None else degree * merged.is_head, "hyperedge"
        )
        edvw = degree / merged.lift(sums.masked_fill(sums == 0, 1), "hyperedge")
        data.incidence_weight = shared_out(edvw, slot).to(data.dtype)
        return data
