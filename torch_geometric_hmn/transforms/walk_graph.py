"""The EDVW walk as a weighted directed graph."""

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import Walk
from torch_geometric_hmn.transforms.base import HypergraphTransform


class WalkGraph(HypergraphTransform):
    """Adds the walk's transition matrix P, the paper's representative digraph.

    ``edge_weight[k]`` is the probability of a step from ``edge_index[0, k]`` to
    ``edge_index[1, k]``. Self-loops are kept. Earlier edges and their attributes are replaced.

    Example:
        >>> graph = WalkGraph()(IncidenceData.from_sets([{0: 1, 1: 3}]))
        >>> graph.edge_index.tolist(), graph.edge_weight.tolist()
        ([[0, 0, 1, 1], [0, 1, 0, 1]], [0.25, 0.75, 0.25, 0.75])
    """

    def apply(self, data: IncidenceData) -> IncidenceData:
        walk = Walk.from_incidence(data.incidence())
        for key in data.edge_attrs():
            del data[key]
        data.edge_index, data.edge_weight = walk.transition()
        return data
