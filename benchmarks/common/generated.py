"""Generated hypergraphs for timing."""

import torch

from torch_geometric_hmn.data import IncidenceData


def random_hypergraph(num_nodes: int, channels: int = 32, huge: bool = True) -> IncidenceData:
    """Five incidences a node in hyperedges of about ten; if ``huge``, one holds a tenth of all."""
    num_hyperedges, num_incidences = max(num_nodes // 2, 1), 5 * num_nodes
    nodes = torch.randint(num_nodes, (num_incidences,))
    hyperedges = torch.randint(num_hyperedges, (num_incidences,)) + 1
    if huge:
        nodes[: num_nodes // 10] = torch.randperm(num_nodes)[: num_nodes // 10]
        hyperedges[: num_nodes // 10] = 0
    return IncidenceData(
        torch.randn(num_nodes, channels),
        torch.stack([nodes, hyperedges]),
        incidence_weight=torch.rand(num_incidences) + 0.1,
        y=torch.randint(8, (num_nodes,)),
    )


def star(num_nodes: int, channels: int = 32) -> IncidenceData:
    """Node 0 shares a hyperedge with each of the others."""
    leaves = torch.arange(1, num_nodes)
    index = torch.stack([torch.cat([leaves, 0 * leaves]), leaves.repeat(2) - 1])
    return IncidenceData(torch.randn(num_nodes, channels), index, y=torch.randint(8, (num_nodes,)))
