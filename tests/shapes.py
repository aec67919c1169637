"""Hypergraphs with symmetries or narrow cuts, as a row of members per hyperedge."""

import torch

from torch_geometric_hmn.data import IncidenceData


def from_sets(sets, **kwargs):
    return IncidenceData.from_sets(sets, **kwargs).structure()


def twice(graph):
    shift = torch.tensor([[graph["num_nodes"]], [len(graph["hyperedge_weight"])]])
    doubled = {key: value.repeat(2) for key, value in graph.items() if "weight" in key}
    index = torch.cat([graph["hyperedge_index"], graph["hyperedge_index"] + shift], dim=1)
    return {**doubled, "hyperedge_index": index, "num_nodes": 2 * graph["num_nodes"]}


def uniform(members, edvw=None, roles=None):
    """The structure. ``edvw`` and ``roles`` are per member, or per column of ``members``."""
    members = torch.as_tensor(members)
    hyperedges = torch.arange(len(members)).repeat_interleave(members.size(1))
    graph = {
        "hyperedge_index": torch.stack([members.flatten(), hyperedges]),
        "num_nodes": int(members.max()) + 1,
    }
    for key, values, dtype in (
        ("incidence_weight", edvw, torch.float64),
        ("incidence_role", roles, torch.int8),
    ):
        if values is not None:
            graph[key] = torch.as_tensor(values, dtype=dtype).expand(members.shape).flatten()
    return graph


def chain(count, size=3):
    return torch.arange(count).unfold(0, size, 1)


def ring(count, size=3):
    return chain(count + size - 1, size) % count


def grid(side):
    rows = torch.arange(side**2).view(side, side)
    return torch.cat([ids.unfold(1, 2, 1).flatten(0, 1) for ids in (rows, rows.T)])


def torus(side):
    ids = torch.arange(side**2).view(side, side)
    return torch.stack([ids, ids.roll(1, 0), ids.roll(1, 1)], dim=2).flatten(0, 1)


def hypercube(bits):
    return [[u, u | 1 << b] for u in range(2**bits) for b in range(bits) if not u >> b & 1]


def tree(count, branches=2):
    return [[(child - 1) // branches, child] for child in range(1, count)]


def star(arms, length):
    return [[max(node - arms, 0), node] for node in range(1, arms * length + 1)]
