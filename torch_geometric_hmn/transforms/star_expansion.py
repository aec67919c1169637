"""The bipartite graph of nodes and hyperedges."""

import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.collated import hyperedge_graphs
from torch_geometric_hmn.data.node_types import type_names
from torch_geometric_hmn.data.padding import padded
from torch_geometric_hmn.transforms.base import HypergraphTransform, without_edges
from torch_geometric_hmn.transforms.batches import graph_ids


class StarExpansion(HypergraphTransform):
    """Turns a hypergraph into a plain ``Data`` in which hyperedge ``e`` is node ``N + e``.

    An edge from a node to a hyperedge has the hyperedge's weight, and the edge back has the EDVW,
    so two steps of a walk on the graph are one step of the walk on the hypergraph. In a directed
    hypergraph edges run from tails to hyperedges to heads.

    The new nodes are marked by ``is_hyperedge``. They have zero features, false masks, and
    labels of -1, or NaN if floats. In a ``batch`` vector they get the id of their members. If there
    is a ``node_type``, they are of one more type, called ``hyperedge``.

    Example:
        >>> StarExpansion()(IncidenceData.from_sets([[0, 1]])).edge_index.tolist()
        [[0, 1, 2, 2], [2, 2, 0, 1]]
    """

    def forward(self, data: Data) -> Data:
        graph = super().forward(data)
        if isinstance(data.get("node_type"), torch.Tensor):
            # For all of a batch at once, as an item may lack the last type.
            names = type_names(data)
            new_type = data.node_type.max() + 1 if names is None else len(names)
            graph.node_type = torch.where(graph.is_hyperedge, new_type, graph.node_type)
        return graph

    def apply(self, data: IncidenceData) -> Data:
        merged, count, added = data.incidence().merged()[0], data.num_nodes, data.num_hyperedges
        pairs = merged.hyperedge_index
        pairs[1] += count
        index = torch.cat([pairs, pairs.flip(0)], dim=1)
        values = torch.cat([merged.entry_weight, merged.edvw])
        if not bool((kept := values > 0).all()):
            index, values = index[:, kept], values[kept]
        attributes = without_edges(data)
        for key, value in attributes.items():
            if key == "node_names":
                names = data.get("hyperedge_names", map(str, range(added)))
                attributes[key] = [*data.node_names, *names]
            elif key == "node_type_names":
                attributes[key] = [*(type_names(data) or ()), "hyperedge"]
            elif data.is_node_attr(key):
                attributes[key] = padded(key, value, added)
        if (batch := graph_ids(data)) is not None:
            graphs = data.get("hyperedge_batch", hyperedge_graphs(data, batch))
            attributes["batch"] = torch.cat([batch.to(index.device), graphs.to(index.device)])
            attributes.pop("ptr", None)  # a hypergraph's nodes no longer lie together
        attributes.update(
            num_nodes=count + added,
            is_hyperedge=torch.arange(count + added, device=index.device) >= count,
        )
        return Data(edge_index=index, edge_weight=values.to(data.dtype), **attributes)
