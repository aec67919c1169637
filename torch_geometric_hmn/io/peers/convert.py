"""To and from XGI, HyperNetX and DHG. The first two go by way of HIF records, in memory."""

import numbers
import warnings
from collections.abc import Hashable, Iterable, Mapping
from itertools import product
from typing import Any

import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.formats.hif import Record, from_hif_dict, record_weight, to_hif_dict
from torch_geometric_hmn.io.optional import require
from torch_geometric_hmn.io.peers.xgi_weights import KEY, WEIGHTS, check_keys, member_weights
from torch_geometric_hmn.utils.devices import on_cpu

_ORDER = "_hmn_order"


def to_xgi(data: Data) -> Any:
    """An ``xgi.Hypergraph``, or ``xgi.DiHypergraph`` if directed.

    Node and hyperedge weights become the attribute ``weight``. XGI has no weights on incidences,
    so each hyperedge keeps its EDVW in the attribute ``incidence_weight``, as ``{node: weight}``,
    and each node its id in ``incidence_key``, by which its weights are found after any renaming.
    """
    xgi = require("xgi", "peers")
    document = to_hif_dict(data)
    directed = document["network-type"] == "directed"
    edges = {record["edge"]: _attributes(record) for record in document["edges"]}
    members: dict[Any, dict[str, list[Any]]] = {edge: {"tail": [], "head": []} for edge in edges}
    nodes = {record["node"]: _attributes(record) for record in document["nodes"]}
    incidences = _distinct(document["incidences"])
    if any("weight" in record for record in incidences):
        for node, attrs in nodes.items():
            attrs[KEY] = node
        for attrs, name in product(edges.values(), WEIGHTS.values()):
            attrs.pop(name, None)  # from a file that XGI wrote
    for record in incidences:
        if directed and "direction" not in record:
            raise ValueError(f"node {record['node']!r} has no direction, which XGI needs: set it")
        side = record["direction"] if directed else "head"
        members[record["edge"]][side].append(record["node"])
        if "weight" in record:
            edges[record["edge"]].setdefault(WEIGHTS[side], {})[record["node"]] = record["weight"]
    result = xgi.DiHypergraph() if directed else xgi.Hypergraph()
    result.add_nodes_from(nodes.items())
    for edge, sides in members.items():
        result.add_edge((sides["tail"], sides["head"]) if directed else sides["head"], idx=edge)
    result.set_edge_attributes(edges)
    for name, value in document["metadata"].items():
        result[name] = value
    return result


def from_xgi(hypergraph: Any) -> IncidenceData:
    """Converts an XGI hypergraph, reading weights from where :func:`to_xgi` puts them.

    Raises:
        ValueError: If edits in XGI have left it open which node an EDVW belongs to.
    """
    directed = hasattr(hypergraph.edges, "dimembers")
    nodes = _ids(hypergraph.nodes)
    order = {node: i for i, node in enumerate(nodes)}
    node_attrs = {node: hypergraph.nodes[node] for node in nodes}
    check_keys(node_attrs, {edge: hypergraph.edges[edge] for edge in hypergraph.edges})
    edges, incidences = [], []
    groups = (hypergraph.edges.dimembers if directed else hypergraph.edges.members)(dtype=dict)
    for edge, edge_id in _ids(hypergraph.edges).items():
        attrs = dict(hypergraph.edges[edge])
        sides = zip(("tail", "head"), groups[edge]) if directed else [(None, groups[edge])]
        for side, members in sides:
            weights = member_weights(
                edge, members, attrs.pop(WEIGHTS[side or "head"], {}), node_attrs
            )
            for node in sorted(members, key=order.__getitem__):
                record = {"edge": edge_id, "node": nodes[node]}
                incidences.append(_record(record, {"weight": weights[node], "direction": side}))
        edges.append(_record({"edge": edge_id}, attrs))
    document = {
        "network-type": "directed" if directed else "undirected",
        "metadata": dict(hypergraph._net_attr),  # XGI has no public way to list these
        "nodes": [
            _record({"node": i}, node_attrs[node] | {KEY: None}) for node, i in nodes.items()
        ],
        "edges": edges,
        "incidences": incidences,
    }
    return from_hif_dict(document, source="the XGI hypergraph")


def to_hypernetx(data: Data) -> Any:
    """A ``hypernetx.Hypergraph`` with all weights, and directions as a cell property.

    HyperNetX lists only nodes and hyperedges that have an incidence; the others stay in its
    property tables, where :func:`from_hypernetx` finds them.
    """
    hypernetx = require("hypernetx", "peers")
    import pandas as pd

    document = to_hif_dict(data)
    incidences = _distinct(document["incidences"])
    if len({(record["edge"], record["node"]) for record in incidences}) < len(incidences):
        raise ValueError(
            "a node is both tail and head of a hyperedge, which HyperNetX cannot hold: use "
            "to_xgi or write_hif"
        )

    def frame(records: list[Record], *ids: str) -> Any:
        columns = {name: pd.Series([r[name] for r in records], dtype=object) for name in ids}
        columns["weight"] = [record_weight(record, 1.0) for record in records]
        if any("direction" in record for record in records):
            columns["direction"] = [record.get("direction") for record in records]
        columns["misc_properties"] = [dict(record.get("attrs", {})) for record in records]
        return pd.DataFrame(columns) if records else None

    result = hypernetx.Hypergraph(
        frame(incidences, "edge", "node"),
        misc_cell_properties_col="misc_properties",
        node_properties=frame(document["nodes"], "node"),
        edge_properties=frame(document["edges"], "edge"),
        misc_properties_col="misc_properties",
        name=document["metadata"].get("name"),
    )
    # HyperNetX lists ids as the incidences first name them, which would reorder a round trip.
    order = {word: [record[word] for record in document[f"{word}s"]] for word in ("node", "edge")}
    setattr(result, _ORDER, order)
    return result


def from_hypernetx(hypergraph: Any) -> IncidenceData:
    """Converts a HyperNetX hypergraph, with its cell, edge and node weights and properties.

    The order is that of ``hypergraph.nodes`` and ``hypergraph.edges``, followed by any that have
    no incidence. What :func:`to_hypernetx` made comes back in the order that it had.
    """
    document: dict[str, Any] = {"metadata": {"name": hypergraph.name} if hypergraph.name else {}}
    ids = {}
    for word, view in (("node", hypergraph.nodes), ("edge", hypergraph.edges)):
        rows = dict(_properties(view.property_store.properties)) | dict(
            _properties(view.to_dataframe)
        )
        order = [*getattr(hypergraph, _ORDER, {}).get(word, ()), *view, *rows]
        rows = {uid: rows[uid] for uid in order if uid in rows}
        ids[word] = _ids(rows)
        document[f"{word}s"] = [_record({word: ids[word][uid]}, row) for uid, row in rows.items()]
    cells = dict(_properties(hypergraph.incidences.to_dataframe))
    document["incidences"] = [
        _record({"edge": ids["edge"][edge], "node": ids["node"][node]}, cells[edge, node])
        for edge, node in hypergraph.incidences
    ]
    return from_hif_dict(document, source="the HyperNetX hypergraph")


def to_dhg(data: Data) -> Any:
    """A ``dhg.Hypergraph`` with node and hyperedge weights.

    DHG has no names, EDVW or directions, and the loss of the last two gives a warning. It merges
    hyperedges with the same members; their weights are added, which keeps the operators the same.
    """
    dhg = require("dhg", "peers")
    data = IncidenceData.from_data(data)
    if lost := [name for name in ("incidence_weight", "incidence_role") if name in data]:
        warnings.warn(f"DHG cannot hold {' or '.join(lost)}, so it is left out", stacklevel=2)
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
def from_dhg(hypergraph: Any) -> IncidenceData:
    """Converts a ``dhg.Hypergraph``, with the hyperedges of all its groups and their weights."""
    members, weights = hypergraph.e
    data = IncidenceData.from_sets(members, num_nodes=hypergraph.num_v)
    data.hyperedge_weight = torch.tensor(weights, dtype=torch.get_default_dtype())
    if any(weight != 1 for weight in hypergraph.v_weight):
        data.node_weight = torch.tensor(hypergraph.v_weight, dtype=torch.get_default_dtype())
    return data.to(hypergraph.device)


def _attributes(record: Record) -> dict[str, Any]:
    return record.get("attrs", {}) | ({"weight": record["weight"]} if "weight" in record else {})


def _distinct(incidences: list[Record]) -> list[Record]:
    """One record per membership. Given weights of repeats add up, as they do in the operators."""
    weighted = any(record_weight(record) is not None for record in incidences)
    merged: dict[tuple[Any, ...], Record] = {}
    for record in incidences:
        first = merged.setdefault((record["edge"], record["node"], record.get("direction")), record)
        if weighted:
            earlier = 0 if first is record else first["weight"]
            first["weight"] = earlier + record_weight(record, 1.0)
    return list(merged.values())


def _ids(uids: Iterable[Hashable]) -> dict[Hashable, int | str]:
    """HIF's id for each of a peer's, which may be any hashable."""
    ids = {uid: int(uid) if isinstance(uid, numbers.Integral) else str(uid) for uid in uids}
    if len(set(ids.values())) < len(ids):
        raise ValueError("two ids are the same when written as text: rename one")
    return dict(ids)


def _record(record: Record, properties: Mapping[str, Any]) -> Record:
    attrs = {name: value for name, value in properties.items() if value is not None}
    if isinstance(attrs.get("weight"), set):
        raise ValueError(f"{record} has the merged weights {attrs['weight']}: give it one number")
    if isinstance(attrs.get("weight"), numbers.Real):
        record["weight"] = float(attrs.pop("weight"))
    if len(record.keys() & {"edge", "node"}) == 2 and attrs.get("direction") in ("head", "tail"):
        record["direction"] = attrs.pop("direction")
    return record | {"attrs": attrs} if attrs else record


def _properties(frame: Any) -> Iterable[tuple[Any, dict[str, Any]]]:
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return (
        (uid, (row.pop("misc_properties", None) or {}) | row) for uid, row in zip(frame.index, rows)
    )
