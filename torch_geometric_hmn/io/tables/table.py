"""Hypergraphs from a table: a row per incidence, or a matrix with a row per node."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.io.files import ColumnError, InputError
from torch_geometric_hmn.io.tables import cells, lists
from torch_geometric_hmn.io.tables.header import Choice, Role
from torch_geometric_hmn.io.tables.precision import as_weights, read_weights
from torch_geometric_hmn.io.tables.sheet import Sheet, Table, TableOptions
from torch_geometric_hmn.io.tables.spelling import warn_of_slips
from torch_geometric_hmn.utils.options import Option

NODE_HEADERS = ("node", "nodes", "node_id", "node_name", "vertex")
WEIGHT_HEADERS = ("weight", "weights", "score", "count", "value", "strength", "frequency", "share")
USUAL_NODES, USUAL_HYPEREDGES = (
    tuple(name + end for name in names.split() for end in ("", "_id"))
    for names in ("document doc author user member gene protein", "word term paper item group set")
)
_HYPEREDGE_HEADERS = (
    *("hyperedge", "hyperedges", "hyperedge_id", "hyperedge_name"),
    *("edge", "edges", "edge_id"),
)
_DIRECTIONS = {"tail": TAIL, "source": TAIL, "head": HEAD, "target": HEAD, "": 0}


def read_table(
    table: Table,
    *,
    node: Choice = None,
    hyperedge: Choice = None,
    weight: Choice = None,
    direction: Choice = None,
    hyperedge_weight: Choice = None,
    split: lists.Split = None,
    **options: Unpack[TableOptions],
) -> IncidenceData:
    """Reads a hypergraph from a table with a row per (node, hyperedge, weight, direction).

    A column is found by a known header. To choose one, pass its name or its position from 0; to
    leave an optional one out, pass ``False``. Position serves only if there is no header, or
    just the two required columns are left. Nodes and hyperedges are numbered in order of first
    appearance, and keep their names in ``node_names`` and ``hyperedge_names``.

    Args:
        table: The path of a CSV, TSV, Excel or Parquet file, or a pandas data frame.
        node: The column of node names.
        hyperedge: The column of hyperedge names.
        weight: The optional column of the node's weight in the hyperedge (the EDVW).
        direction: The optional column that says ``tail`` or ``head``.
        hyperedge_weight: The optional column of the hyperedge's weight, equal in all its rows.
        split: The text between the names in cells such as ``A;B;C``. They are a hyperedge's
            members, unless a header or a choice says that the other column holds the nodes.
            ``False`` takes each cell as one name.
        **options: See :class:`TableOptions`.

    Raises:
        InputError: If the table is malformed or ambiguous.
    """
    edvw_headers = ("incidence_weight", "edvw", *WEIGHT_HEADERS, "tfidf")
    roles = [
        Role("node", (*NODE_HEADERS, "members", "genes"), node, usual=USUAL_NODES),
        Role("hyperedge", _HYPEREDGE_HEADERS, hyperedge, usual=USUAL_HYPEREDGES),
        Role("weight", edvw_headers, weight, False, cells.looks_numeric),
        Role("direction", ("direction",), direction, False, _is_direction),
        Role("hyperedge_weight", ("hyperedge_weight", "edge_weight"), hyperedge_weight, False),
    ]
    sheet = Sheet(table, roles, **options)
    _expand_lists(sheet, roles[0], roles[1], split)
    with ThreadPoolExecutor(min(2, torch.get_num_threads())) as pool:
        nodes, hyperedges = pool.map(sheet.names, ["node", "hyperedge"])
    if split is None:
        lists.ask_about_lists(sheet, "name", *nodes, len(hyperedges[1]) == len(sheet), ";|,/ ")
        lists.ask_about_lists(sheet, "name", *hyperedges, len(nodes[1]) == len(sheet), ";|,/ ")
    warn_of_slips(nodes[1], sheet.source)
    warn_of_slips(hyperedges[1], sheet.source)
    data = named_data(*nodes, hyperedges[0], hyperedges[1].to_pylist())
    if "weight" in sheet:
        data.incidence_weight = read_weights(sheet, "weight")
    if hyperedge is None and not roles[1].find(sheet.header or []) and _is_narrow_matrix(data):
        called = " and ".join(data.hyperedge_names[:2])
        problem = f"{sheet.source}: hyperedges would be called {called}. If they are, pass "
        raise ColumnError(problem, Option("hyperedge", sheet.roles["hyperedge"]))
    if "direction" in sheet and (incidence_role := _directions(sheet)).any():
        data.incidence_role = incidence_role
    if "hyperedge_weight" in sheet:
        data.hyperedge_weight = _hyperedge_weights(sheet, hyperedges[0], data.hyperedge_names)
    sheet.report()
    return data


def read_matrix(
    table: Table, *, node: Choice = None, **options: Unpack[TableOptions]
) -> IncidenceData:
    """Reads an incidence matrix with a row per node and a column per hyperedge.

    A 0 or an empty cell is no incidence. The other numbers, unless all 1, are the EDVW.

    Args:
        table: As in :func:`read_table`.
        node: The column of node names, the first by default. ``False`` numbers the rows from 1.
        **options: See :class:`TableOptions`.
    """
    usual = (*NODE_HEADERS, "id", "name", *USUAL_NODES)  # any may also be a hyperedge's name
    role = Role("node", (), node, node is not False, _is_text, usual)
    sheet = Sheet(table, [role], **options)
    rows = np.arange(len(sheet))
    ids, names = sheet.names("node") if "node" in sheet else (rows, pa.array(rows + 1).cast("str"))
    if node is None:
        column = sheet.roles["node"]
        title = sheet.header[column] if sheet.header else "?"
        headed = not title or bool(role.find([title], usual=True))
        first = not any((sheet.header or [])[:column]) and (headed or _is_text(names[0].as_py()))
        if not (first or (headed and column == len(sheet.columns) - 1)):
            problem = f"{sheet.source}: no column is known to hold the nodes' names. Pass "
            raise InputError(problem, Option("node"), ", or ", Option("node", False), " for none")
    if len(names) < len(sheet):
        row = int(np.argmax(ids != rows))
        raise sheet.error(row, f"node {names[ids[row]].as_py()!r} has a row already: keep one")
    columns = number_columns(sheet)
    values = _entries(sheet, columns)
    refuse_totals(sheet, values)
    hyperedge, member = np.nonzero(values.T)
    data = named_data(member, names, hyperedge, [sheet.title(i) for i in columns])
    if ((weights := values[member, hyperedge]) != 1).any():
        data.incidence_weight = as_weights(weights, lambda i, text: sheet.error(member[i], text))
    sheet.report("hyperedges", columns)
    return data


def is_matrix(table: Table, **options: Unpack[TableOptions]) -> bool:
    """Whether the first column is as :func:`read_matrix` needs it, and the others are numbers."""
    try:
        options["header"] = True
        sheet = Sheet(table, [Role("node", (), 0)], **options)
        values = _entries(sheet, list(range(1, len(sheet.columns))))
        binary = np.isin(values, (0, 1)).all()  # then the rows may have no names
        return bool(binary) or (values.shape[1] > 1 and len(sheet.names("node")[1]) == len(sheet))
    except InputError:
        return False


def number_columns(sheet: Sheet) -> list[int]:
    """The columns beside the names, without notes, padding and a nameless row counter."""
    names, columns = sheet.roles.get("node", -1), []
    for i, column in enumerate(sheet.columns):
        titled = sheet.header and sheet.header[i]
        if i != names and (titled or (i > names and not pc.all(cells.is_blank(column)).as_py())):
            columns.append(i)
    notes = [i for i in columns if _holds_only_text(sheet.columns[i])]
    if 0 < len(notes) <= len(columns) / 2:
        columns = [i for i in columns if i not in notes]
        logging.getLogger("torch_geometric_hmn").warning(
            "%s: left out, as they hold no number: %.200s",
            *(sheet.source, ", ".join(repr(sheet.title(i)) for i in notes)),
        )
    if not columns:
        raise InputError(f"{sheet.source} has only names: add columns of numbers")
    if len(set(titles := list(map(sheet.title, columns)))) < len(titles):
        name = next(name for name in titles if titles.count(name) > 1)
        raise InputError(f"{sheet.source} has two columns called {name!r}: rename one of them")
    return columns


def refuse_totals(sheet: Sheet, values: np.ndarray) -> None:
    """A last row of totals would pass for a node."""
    name = str(sheet.columns[sheet.roles.get("node", 0)][-1]).casefold()
    if "total" in name and np.allclose(values[:-1].sum(0), values[-1], rtol=0.01):
        raise sheet.error(len(sheet) - 1, "this row holds the totals of the others: remove it")


def named_data(
    node_ids: np.ndarray,
    node_names: pa.Array,
    hyperedge_ids: np.ndarray,
    hyperedge_names: list[str],
) -> IncidenceData:
    """A hypergraph from a node id and a hyperedge id per incidence, and the names of the ids."""
    return IncidenceData(
        hyperedge_index=torch.from_numpy(np.stack([node_ids, hyperedge_ids], dtype=np.int64)),
        num_nodes=len(node_names),
        num_hyperedges=len(hyperedge_names),
        node_names=node_names.to_pylist(),
        hyperedge_names=hyperedge_names,
    )


def _is_narrow_matrix(data: IncidenceData) -> bool:
    """Whether the hyperedges' names may be the entries of a matrix."""
    names, row_per_node = data.hyperedge_names, data.num_nodes == data.num_incidences
    binary = {"0", "1"}.issuperset(names[:3])
    if not binary and not (row_per_node and "0" in names and all(map(cells.looks_numeric, names))):
        return False
    has_zero = data.incidence_weight is not None and not data.incidence_weight.all()
    return has_zero or (binary and row_per_node and len(names) == 2 < data.num_nodes)


def _expand_lists(sheet: Sheet, node: Role, hyperedge: Role, split: lists.Split) -> None:
    first, second = (sheet.roles[role.option] for role in (node, hyperedge))
    stated = node.find([sheet.title(first)], usual=True) or hyperedge.find([sheet.title(second)])
    if not stated and node.choice is None and hyperedge.choice is None:
        listed = [lists.holds_lists(sheet, role, split) for role in ("node", "hyperedge")]
        if listed == [False, True]:
            sheet.roles.update(node=second, hyperedge=first)
    for role in ("node", "hyperedge"):
        lists.expand(sheet, role, split)


def _entries(sheet: Sheet, columns: list[int]) -> np.ndarray:
    """These columns as numbers, with 0 for an empty cell."""
    for i in columns:
        column = sheet.columns[i]
        sheet.columns[i] = pc.if_else(
            cells.is_blank(column), pa.scalar(0).cast(column.type), column
        )
    return sheet.numbers(columns)


def _is_text(cell: str) -> bool:
    return cell.lower() not in ("", "true", "false", "na", "nan") and not cells.looks_numeric(cell)


def _holds_only_text(column: pa.ChunkedArray) -> bool:
    if not any(map(_is_text, cells.sample(column))):
        return False
    return not pc.any(pc.match_substring_regex(column.cast("str"), r"^\W*\d[\d\W]*$")).as_py()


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
    weights = read_weights(sheet, "hyperedge_weight")
    if conflict := cells.first_conflict(ids, weights.numpy(), len(names)):
        row, earlier = conflict
        raise sheet.error(
            row,
            f"hyperedge {names[ids[row]]!r} has weight {weights[row]:g} here but "
            f"{weights[earlier]:g} in {sheet.row(earlier)}: give it one weight, or pass ",
            Option("weight", sheet.title(sheet.roles["hyperedge_weight"])),
            " if it is the node's",
        )
    return weights[cells.first_rows(ids, len(names))]
