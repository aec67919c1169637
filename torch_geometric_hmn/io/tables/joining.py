"""Joins the rows of a table to nodes by name."""

from collections.abc import Sequence
from typing import TypeAlias, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.node_types import TYPE_MARK, types_in_names
from torch_geometric_hmn.data.storage import names_of, unnested
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.header import Choice, Role, any_cell
from torch_geometric_hmn.io.tables.member_types import as_type
from torch_geometric_hmn.io.tables.sheet import Sheet, Table, TableOptions
from torch_geometric_hmn.io.tables.spelling import closest
from torch_geometric_hmn.io.tables.table import NODE_HEADERS, USUAL_HYPEREDGES, USUAL_NODES
from torch_geometric_hmn.utils.options import Option

Nodes: TypeAlias = Data | Sequence[str]
NAME_HEADERS = (*NODE_HEADERS, "string_protein_id", "id", "name")


def node_names(nodes: Nodes) -> list[str]:
    """The names of the nodes, which are their ids if the data has none."""
    if isinstance(nodes, Data):
        nodes = unnested(nodes.node_names) if "node_names" in nodes else range(nodes.num_nodes)
    return list(map(str, nodes))


def hyperedge_names(data: IncidenceData) -> list[str]:
    """The names of the hyperedges, which are their ids if the data has none."""
    return names_of(data, "hyperedge_names") or list(map(str, range(data.num_hyperedges)))


class JoinedSheet(Sheet):
    """A table with a column of node names, which the nodes themselves help to find.

    A typed node such as ``user:7`` may be called ``7``, if no other type has a 7 or if the column
    is headed ``user``.
    """

    def __init__(
        self,
        table: Table,
        nodes: Nodes,
        node: Choice,
        *roles: Role,
        **options: Unpack[TableOptions],
    ) -> None:
        self.nodes = cells.tidy(pa.array(node_names(nodes), pa.string()))
        known = set(self.nodes.to_pylist())
        if len(known) < len(self.nodes):
            counts = pc.value_counts(self.nodes)
            name = counts.filter(pc.greater(counts.field("counts"), 1))[0]["values"].as_py()
            raise InputError(f"two nodes are named {name!r}, so rows cannot be joined: rename one")
        self._types = types_in_names(nodes) if isinstance(nodes, Data) else []
        if self._types:
            known |= {name.partition(TYPE_MARK)[2] for name in known}
        # Beside numbers alone, a node that is called "word" must not pass for a header.
        headers = (*USUAL_NODES, *USUAL_HYPEREDGES, *self._types)
        usual = tuple(name for name in headers if roles or name not in known)
        role = Role("node", NAME_HEADERS, node, fits=any_cell(known.__contains__), usual=usual)
        super().__init__(table, [role, *roles], known, **options)

    def join(
        self, unknown: str, allowed: tuple[str, ...], needed: np.ndarray | bool = True
    ) -> tuple[np.ndarray, list[str]]:
        """Each row's node id, or -1, and the names of the nodes that were appended."""
        if unknown not in allowed:
            raise InputError(f"unknown is {unknown!r}: use one of {allowed}")
        ids, names = self.names("node")
        unescaped = pc.replace_substring_regex(names, r"^'([=+\-@])", r"\1")  # as write_csv wrote
        if self._types:
            names = unescaped = self._with_types(ids, unescaped, must_be_typed=unknown == "append")
        found = pc.coalesce(pc.index_in(names, self.nodes), pc.index_in(unescaped, self.nodes))
        node_of = found.fill_null(-1).to_numpy().astype(np.int64)
        node_of = np.append(node_of, -1)  # for a missing name
        if unknown == "append":
            new = np.flatnonzero(node_of[:-1] < 0)
            appended = pc.dictionary_encode(names.take(new))  # user:7 may also be written as 7
            node_of[new] = len(self.nodes) + appended.indices.to_numpy()
            return node_of[ids], appended.dictionary.to_pylist()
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

    def _with_types(self, ids: np.ndarray, names: pa.Array, must_be_typed: bool) -> pa.Array:
        """The names with their type in front, wherever the header or the nodes tell it."""
        header = as_type(self.title(self.roles["node"])).removesuffix("_id")
        headed = [name for name in self._types if as_type(name).removesuffix("_id") == header]
        known, typed = set(self.nodes.to_pylist()), names.to_pylist()
        prefixes = tuple(name + TYPE_MARK for name in self._types)
        for position, name in enumerate(typed):
            options = [f"{own}{TYPE_MARK}{name}" for own in headed or self._types]
            matches = [option for option in options if option in known]
            if name in known or (name.startswith(prefixes) and not matches):
                continue
            if len(options) == 1 or len(matches) == 1:
                typed[position] = (matches or options)[0]
            elif matches or must_be_typed:
                raise self.error(
                    int(np.argmax(ids == position)),
                    f"{name!r:.40} may be {' or '.join(map(repr, matches or options))}: write it "
                    "so, or head the column with the type of its nodes",
                )
        return pa.array(typed, pa.string())
