"""Hypergraphs from a table of incidences, or from one hyperedge a line."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.io import cells
from torch_geometric_hmn.io.files import InputError, read_text
from torch_geometric_hmn.io.header import Choice, Role
from torch_geometric_hmn.io.sheet import Sheet, TableOptions
from torch_geometric_hmn.utils.paths import PathLike

NODE_HEADERS = ("node", "nodes", "node_id", "node_name", "vertex")
WEIGHT_HEADERS = ("weight", "weights", "score", "count", "value", "strength", "frequency")
_HYPEREDGE_HEADERS = (
    *("hyperedge", "hyperedges", "hyperedge_id", "hyperedge_name"),
    *("edge", "edges", "edge_id"),
)
_DIRECTIONS = {"tail": TAIL, "source": TAIL, "head": HEAD, "target": HEAD, "": 0}


def read_table(
    table: Any,
    *,
    node: Choice = None,
    hyperedge: Choice = None,
    weight: Choice = None,
    direction: Choice = None,
    hyperedge_weight: Choice = None,
    **options: Unpack[TableOptions],
) -> IncidenceData:
    """Reads a hypergraph from a table with a row per (node, hyperedge, weight, direction).

    Columns are taken by name, or else by position. To choose one, pass its name or its position
    from 0; to leave an optional one out, pass ``False``. Nodes and hyperedges are numbered in
    order of first appearance, and keep their names in ``node_names`` and ``hyperedge_names``.

    Args:
        table: The path of a CSV or TSV file, gzipped or not, or a pandas data frame.
        node: The column of node names.
        hyperedge: The column of hyperedge names.
        weight: The optional column of the node's weight in the hyperedge (the EDVW).
        direction: The optional column that says ``tail`` or ``head``.
        hyperedge_weight: The optional column of the hyperedge's weight, equal in all its rows.
        **options: See :class:`TableOptions`.

    Raises:
        InputError: If the table is malformed or ambiguous.
    """
    edvw_headers = ("incidence_weight", "edvw", *WEIGHT_HEADERS, "tfidf")
    roles = [
        Role("node", NODE_HEADERS, node),
        Role("hyperedge", _HYPEREDGE_HEADERS, hyperedge),
        Role("weight", edvw_headers, weight, False, cells.looks_numeric),
        Role("direction", ("direction",), direction, False, _is_direction),
        Role("hyperedge_weight", ("hyperedge_weight", "edge_weight"), hyperedge_weight, False),
    ]
    sheet = Sheet(table, roles, **options)
    with ThreadPoolExecutor(min(2, torch.get_num_threads())) as pool:
        nodes, hyperedges = pool.map(sheet.names, ["node", "hyperedge"])
    data = _named_data(*nodes, hyperedges[0], hyperedges[1].to_pylist())
    if "weight" in sheet:
        data.incidence_weight = sheet.numbers("weight")
    if "direction" in sheet and (incidence_role := _directions(sheet)).any():
        data.incidence_role = incidence_role
    if "hyperedge_weight" in sheet:
        data.hyperedge_weight = _hyperedge_weights(sheet, hyperedges[0], data.hyperedge_names)
    return data


def read_hyperedges(
    path: PathLike, *, sep: str | None = None, encoding: str = "utf-8"
) -> IncidenceData:
    """Reads a file that lists the members of one hyperedge on each line, with no header.

    A hyperedge is named by its line, from 1. Empty lines and lines starting with ``#`` and a
    blank are skipped. Numbers are names like any other, so it does not matter where they start.

    Args:
        path: The file, gzipped or not.
        sep: The character between members. By default the commonest of tab, comma and
            semicolon, or blanks if there is none of them.
        encoding: The file's encoding.
    """
    lines = io.StringIO(read_text(path, encoding), newline=None)
    numbered = {n: line for n, line in enumerate(lines, 1) if not line.startswith("# ")}
    if sep is None:
        counts = {mark: sum(mark in line for line in numbered.values()) for mark in "\t;,"}
        sep = max(counts, key=counts.__getitem__) if any(counts.values()) else " "
    if len(sep) != 1:
        raise InputError(f"{sep!r} cannot separate members: give one character, as in `sep=';'`")
    members = []
    for number, line in numbered.items():
        if '"' not in line:
            members.append(line.rstrip("\n").split(sep))
            continue
        try:
            members += csv.reader([line.strip()], delimiter=sep, skipinitialspace=True, strict=True)
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}. Check its quotes") from None
    flat = pa.chunked_array([pa.array(list(chain.from_iterable(members)), pa.string())])
    filled = pc.invert(cells.is_blank(flat))
    line_of = np.repeat(list(numbered), list(map(len, members)))[filled.to_numpy()]
    if not len(line_of):
        raise InputError(f"{path} is empty: list the members of one hyperedge on each line")
    used, hyperedge_ids = np.unique(line_of, return_inverse=True)
    return _named_data(*cells.to_ids(flat.filter(filled)), hyperedge_ids, list(map(str, used)))


def _named_data(
    node_ids: np.ndarray,
    node_names: pa.Array,
    hyperedge_ids: np.ndarray,
    hyperedge_names: list[str],
) -> IncidenceData:
    return IncidenceData(
        hyperedge_index=torch.from_numpy(np.stack([node_ids, hyperedge_ids], dtype=np.int64)),
        num_nodes=len(node_names),
        num_hyperedges=len(hyperedge_names),
        node_names=node_names.to_pylist(),
        hyperedge_names=hyperedge_names,
    )


def _is_direction(cell: str) -> bool:
    return bool(_DIRECTIONS.get(cell.casefold()))


def _directions(sheet: Sheet) -> Tensor:
    ids, words = sheet.names("direction", blank=True)
    roles = []
    for position, word in enumerate(words.to_pylist()):
        if word.casefold() not in _DIRECTIONS:
            row = int(np.argmax(ids == position))
            raise sheet.error(row, f"{word!r:.40} is not a direction: write 'tail' or 'head'")
        roles.append(_DIRECTIONS[word.casefold()])
    return torch.from_numpy(np.array(roles, np.int8)[ids])


def _hyperedge_weights(sheet: Sheet, ids: np.ndarray, names: list[str]) -> Tensor:
    weights = sheet.numbers("hyperedge_weight")
    if conflict := cells.first_conflict(ids, weights.numpy(), len(names)):
        row, earlier = conflict
        raise sheet.error(
            row,
            f"hyperedge {names[ids[row]]!r} has weight {weights[row]:g} here but "
            f"{weights[earlier]:g} in {sheet.row(earlier)}: give it one weight, or pass "
            f"`weight={sheet.title(sheet.roles['hyperedge_weight'])!r}` if it is the node's",
        )
    return weights[cells.first_rows(ids, len(names))]
