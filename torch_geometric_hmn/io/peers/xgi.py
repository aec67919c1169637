"""To and from XGI."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import product
from typing import TYPE_CHECKING

from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.formats.hif import Document, HifRecord, from_hif_dict, to_hif_dict
from torch_geometric_hmn.io.optional import import_extra
from torch_geometric_hmn.io.peers.records import as_record, distinct, hif_ids, refuse_loss
from torch_geometric_hmn.io.peers.xgi_weights import KEY, WEIGHTS, check_keys, member_weights

if TYPE_CHECKING:
    from xgi import DiHypergraph, Hypergraph


def to_xgi(data: Data, *, allow_loss: bool = False) -> "Hypergraph | DiHypergraph":
    """An ``xgi.Hypergraph``, or ``xgi.DiHypergraph`` if directed.

    Node and hyperedge weights become the attribute ``weight``. XGI has no weights on incidences,
    so each hyperedge keeps its EDVW in the attribute ``incidence_weight``, as ``{node: weight}``,
    and each node its id in ``incidence_key``, by which its weights are found after any renaming.
    Other attributes of incidences are an error, unless ``allow_loss`` leaves them out.
    """
    xgi = import_extra("xgi", "peers")
    document = to_hif_dict(data)
    if not allow_loss:
        names = {name for record in document["incidences"] for name in record.get("attrs", ())}
        refuse_loss("XGI", [f"the incidences' {name!r}" for name in sorted(names - {"weight"})])
    directed = document["network-type"] == "directed"
    edges = {record["edge"]: _attributes(record) for record in document["edges"]}
    members: dict[Hashable, dict[str, list[Hashable]]] = {
        edge: {"tail": [], "head": []} for edge in edges
    }
    nodes = {record["node"]: _attributes(record) for record in document["nodes"]}
    incidences = distinct(document["incidences"])
    if any("weight" in record for record in incidences):
        for node, attrs in nodes.items():
            attrs[KEY] = node
        for attrs, name in product(edges.values(), WEIGHTS.values()):
            attrs.pop(name, None)  # from a file that XGI wrote
    weights: dict[tuple[Hashable, str], dict[Hashable, float]] = defaultdict(dict)
    for record in incidences:
        if directed and "direction" not in record:
            raise ValueError(f"node {record['node']!r} has no direction, which XGI needs: set it")
        side = record["direction"] if directed else "head"
        members[record["edge"]][side].append(record["node"])
        if "weight" in record:
            weights[record["edge"], WEIGHTS[side]][record["node"]] = record["weight"]
    for (edge, name), by_node in weights.items():
        edges[edge][name] = by_node
    result = xgi.DiHypergraph() if directed else xgi.Hypergraph()
    result.add_nodes_from(nodes.items())
    for edge, sides in members.items():
        result.add_edge((sides["tail"], sides["head"]) if directed else sides["head"], idx=edge)
    result.set_edge_attributes(edges)
    for name, value in document["metadata"].items():
        result[name] = value
    return result


def from_xgi(hypergraph: "Hypergraph | DiHypergraph") -> IncidenceData:
    """Converts an XGI hypergraph, reading weights from where :func:`to_xgi` puts them.

    Raises:
        ValueError: If edits in XGI have left it open which node an EDVW belongs to.
    """
    directed = hasattr(hypergraph.edges, "dimembers")
    nodes = hif_ids(hypergraph.nodes)
    order = {node: i for i, node in enumerate(nodes)}
    node_attrs = {node: hypergraph.nodes[node] for node in nodes}
    check_keys(node_attrs, {edge: hypergraph.edges[edge] for edge in hypergraph.edges})
    edges, incidences = [], []
    groups = (hypergraph.edges.dimembers if directed else hypergraph.edges.members)(dtype=dict)
    for edge, edge_id in hif_ids(hypergraph.edges).items():
        attrs = dict(hypergraph.edges[edge])
        sides = zip(("tail", "head"), groups[edge]) if directed else [(None, groups[edge])]
        for side, members in sides:
            weights = member_weights(
                edge, members, attrs.pop(WEIGHTS[side or "head"], {}), node_attrs
            )
            for node in sorted(members, key=order.__getitem__):
                record = {"edge": edge_id, "node": nodes[node]}
                incidences.append(as_record(record, {"weight": weights[node], "direction": side}))
        edges.append(as_record({"edge": edge_id}, attrs))
    document: Document = {
        "network-type": "directed" if directed else "undirected",
        "metadata": dict(hypergraph._net_attr),  # XGI has no public way to list these
        "nodes": [
            as_record({"node": i}, node_attrs[node] | {KEY: None}) for node, i in nodes.items()
        ],
        "edges": edges,
        "incidences": incidences,
    }
    return from_hif_dict(document, source="the XGI hypergraph")


def _attributes(record: HifRecord) -> dict[str, object]:
    return record.get("attrs", {}) | ({"weight": record["weight"]} if "weight" in record else {})
