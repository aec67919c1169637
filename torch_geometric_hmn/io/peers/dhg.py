"""To and from DHG."""

from typing import TYPE_CHECKING

import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.optional import import_extra
from torch_geometric_hmn.io.peers.records import refuse_loss
from torch_geometric_hmn.utils.devices import on_cpu

if TYPE_CHECKING:
    from dhg import Hypergraph


def to_dhg(data: Data, *, allow_loss: bool = False) -> "Hypergraph":
    """A ``dhg.Hypergraph`` with node and hyperedge weights.

    DHG has no names, EDVW or directions. The last two are an error, unless ``allow_loss`` leaves
    them out. It has no empty hyperedges, and merges those with the same members; their weights
    are added, which keeps the operators the same.
    """
    dhg = import_extra("dhg", "peers")
    data = IncidenceData.from_data(data)
    if not allow_loss:
        edvw = data.incidence().merged()[0].incidence_weight
        has_edvw = edvw is not None and bool((edvw != 1).any())
        has_roles = data.incidence_role is not None
        refuse_loss("DHG", ["incidence_weight"] * has_edvw + ["incidence_role"] * has_roles)
    members: list[set[int]] = [set() for _ in range(data.num_hyperedges)]
    for node, hyperedge in zip(*data.hyperedge_index.tolist()):
        members[hyperedge].add(node)
    weights = data.get("hyperedge_weight", torch.ones(len(members), device="cpu")).tolist()
    filled = [i for i, group in enumerate(members) if group]
    return dhg.Hypergraph(
        data.num_nodes,
        [list(members[i]) for i in filled] or None,
        [weights[i] for i in filled],
        data.node_weight.tolist() if "node_weight" in data else None,
        merge_op="sum",
        device=data.hyperedge_index.device,
    )


@on_cpu
def from_dhg(hypergraph: "Hypergraph") -> IncidenceData:
    """Converts a ``dhg.Hypergraph``, with the hyperedges of all its groups and their weights."""
    dhg = import_extra("dhg", "peers")
    if isinstance(hypergraph, dhg.DiGraph | dhg.BiGraph):
        raise TypeError(
            f"a {type(hypergraph).__name__} would lose which end of an edge is which: give a "
            "dhg.Hypergraph, or build the data with IncidenceData.from_pairs"
        )
    members, weights = hypergraph.e
    data = IncidenceData.from_sets(members, num_nodes=hypergraph.num_v)
    data.hyperedge_weight = torch.tensor(weights, dtype=torch.get_default_dtype())
    if any(weight != 1 for weight in hypergraph.v_weight):
        data.node_weight = torch.tensor(hypergraph.v_weight, dtype=torch.get_default_dtype())
    return data.to(hypergraph.device)
