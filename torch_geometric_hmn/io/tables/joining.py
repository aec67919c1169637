"""Joins the rows of a table to nodes by name."""

from collections.abc import Sequence
from typing import TypeAlias, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch_geometric.data import Data

from torch_geometric_hmn.data.storage import unnested
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.header import Choice, Role, any_cell
from torch_geometric_hmn.io.tables.sheet import Sheet, Table, TableOptions
from torch_geometric_hmn.io.tables.spelling import closest
from torch_geometric_hmn.io.tables.table import NODE_HEADERS, USUAL_HYPEREDGES, USUAL_NODES
from torch_geometric_hmn.utils.options import Option

Nodes: TypeAlias = Data | Sequence[str]
_NAME_HEADERS = (*NODE_HEADERS, "string_protein_id", "id", "name")


def node_names(nodes: Nodes) -> list[str]:
    """The names of the nodes, which are their ids if the data has none."""
    if isinstance(nodes, Data):
        nodes = unnested(nodes.node_names) if "node_names" in nodes else range(nodes.num_nodes)
    return list(map(str, nodes))


class JoinedSheet(Sheet):
    """A table with a column of node names, which the nodes themselves help to find."""

    def __init__(
        self,
        table: Table,
        nodes: list[str],
        node: Choice,
        *roles: Role,
        **options: Unpack[TableOptions],
    ) -> None:
        self.nodes = cells.tidy(pa.array(nodes, pa.string()))
        known = set(self.nodes.to_pylist())
        if len(known) < len(nodes):
            counts = pc.value_counts(self.nodes)
            name = counts.filter(pc.greater(counts.field("counts"), 1))[0]["values"].as_py()
            raise InputError(f"two nodes are named {name!r}, so rows cannot be joined: rename one")
        # Beside numbers alone, a node that is called "word" must not pass for a header.
        usual = tuple(name for name in USUAL_NODES + USUAL_HYPEREDGES if roles or name not in known)
        role = Role("node", _NAME_HEADERS, node, fits=any_cell(known.__contains__), usual=usual)
        super().__init__(table, [role, *roles], known, **options)

    def join(
        self, unknown: str, allowed: tuple[str, ...], needed: np.ndarray | bool = True
    ) -> tuple[np.ndarray, list[str]]:
        """Each row's node id, or -1, and the names of the nodes that were appended."""
        if unknown not in allowed:
            raise InputError(f"unknown is {unknown!r}: use one of {allowed}")
        ids, names = self.names("node")
        unescaped = pc.replace_substring_regex(names, r"^'([=+\-@])", r"\1")  # as write_csv wrote
        found = pc.coalesce(pc.index_in(names, self.nodes), pc.index_in(unescaped, self.nodes))
        node_of = found.fill_null(-1).to_numpy().astype(np.int64)
        node_of = np.append(node_of, -1)  # for a missing name
        if unknown == "append":
            new = np.flatnonzero(node_of[:-1] < 0)
            node_of[new] = len(self.nodes) + np.arange(len(new))
            return node_of[ids], names.take(new).to_pylist()
        strays = np.flatnonzero((node_of[ids] < 0) & (ids >= 0) & needed)
        if unknown == "error" and len(strays):
            name = names[ids[strays[0]]].as_py()
            close = closest(name, self.nodes.to_pylist())
            other_column = len(self.columns) > 2 and (node_of < 0).all()
            raise self.error(
                strays[0],
                f"there is no node {name!r:.60}"
                + (f" (the closest is {close!r})" if close else "")
                + (f", one of {len(strays):,} such rows" if len(strays) > 1 else "")
                + ": correct the name, or pass ",
                Option("node") if other_column else Option("unknown", "ignore"),
            )
        return node_of[ids], []
