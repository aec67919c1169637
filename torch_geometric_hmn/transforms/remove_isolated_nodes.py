"""Drops the nodes that no hyperedge reaches."""

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.transforms.base import HypergraphTransform, isolated_nodes


class RemoveIsolatedNodes(HypergraphTransform):
    """Removes the nodes that are in no hyperedge, or only in ones that operators ignore.

    Their features, labels, masks and names go with them, as do hyperedges left with no member.

    Example:
        >>> RemoveIsolatedNodes()(IncidenceData.from_sets([[0, 2]])).hyperedge_index.tolist()
        [[0, 1], [0, 0]]
    """

    def apply(self, data: IncidenceData) -> IncidenceData:
        isolated = isolated_nodes(data)
        return data.subgraph(~isolated) if bool(isolated.any()) else data
