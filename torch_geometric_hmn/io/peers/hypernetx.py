"""To and from HyperNetX."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import pandas as pd
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.formats.hif import (
    LISTED_IN,
    Document,
    HifRecord,
    from_hif_dict,
    record_weight,
    to_hif_dict,
)
from torch_geometric_hmn.io.optional import import_extra
from torch_geometric_hmn.io.peers.records import as_record, distinct, hif_ids

if TYPE_CHECKING:
    from hypernetx import Hypergraph

_ORDER, _METADATA = "_hmn_order", "_hmn_metadata"


def to_hypernetx(data: Data) -> "Hypergraph":
    """A ``hypernetx.Hypergraph`` with all weights, and directions as a cell property.

    HyperNetX lists only nodes and hyperedges that have an incidence; the others stay in its
    property tables, where :func:`from_hypernetx` finds them.
    """
    hypernetx = import_extra("hypernetx", "peers")
    document = to_hif_dict(data)
    incidences = distinct(document["incidences"])
    if len({(record["edge"], record["node"]) for record in incidences}) < len(incidences):
        raise ValueError(
            "a node is both tail and head of a hyperedge, which HyperNetX cannot hold: use "
            "to_xgi or write_hif"
        )

    def frame(records: list[HifRecord], *ids: str) -> pd.DataFrame | None:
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
    order = {word: [record[word] for record in document[LISTED_IN[word]]] for word in LISTED_IN}
    setattr(result, _ORDER, order)
    setattr(result, _METADATA, document["metadata"])  # of which HyperNetX has only the name
    return result


def from_hypernetx(hypergraph: "Hypergraph") -> IncidenceData:
    """Converts a HyperNetX hypergraph, with its cell, edge and node weights and properties.

    The order is that of ``hypergraph.nodes`` and ``hypergraph.edges``, followed by any that have
    no incidence. What :func:`to_hypernetx` made comes back in the order that it had.
    """
    name = {"name": hypergraph.name} if hypergraph.name else {}
    document: Document = {"metadata": getattr(hypergraph, _METADATA, {}) | name}
    ids = {}
    for word, view in (("node", hypergraph.nodes), ("edge", hypergraph.edges)):
        rows = dict(_properties(view.property_store.properties)) | dict(
            _properties(view.to_dataframe)
        )
        order = [*getattr(hypergraph, _ORDER, {}).get(word, ()), *view, *rows]
        rows = {uid: rows[uid] for uid in order if uid in rows}
        ids[word] = hif_ids(rows)
        document[LISTED_IN[word]] = [
            as_record({word: ids[word][uid]}, row) for uid, row in rows.items()
        ]
    cells = dict(_properties(hypergraph.incidences.to_dataframe))
    document["incidences"] = [
        as_record({"edge": ids["edge"][edge], "node": ids["node"][node]}, cells[edge, node])
        for edge, node in hypergraph.incidences
    ]
    return from_hif_dict(document, source="the HyperNetX hypergraph")


def _properties(frame: pd.DataFrame) -> Iterable[tuple[Hashable, HifRecord]]:
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return (
        (uid, (row.pop("misc_properties", None) or {}) | row) for uid, row in zip(frame.index, rows)
    )
