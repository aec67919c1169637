"""Tables with a row per node: an incidence matrix, and the checks that all such tables share."""

import logging
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells, marks
from torch_geometric_hmn.io.tables.directions import (
    signs_as_directions,
)
from torch_geometric_hmn.io.tables.header import Choice, Role, any_cell
from torch_geometric_hmn.io.tables.precision import as_weights
from torch_geometric_hmn.io.tables.sheet import Sheet, Table, TableOptions
from torch_geometric_hmn.io.tables.table import NODE_HEADERS, USUAL_NODES, named_data
from torch_geometric_hmn.utils.options import Option


def read_matrix(
    table: Table, *, node: Choice = None, signed: bool = False, **options: Unpack[TableOptions]
) -> IncidenceData:
    """Reads an incidence matrix with a row per node and a column per hyperedge.

    A 0 or an empty cell is no incidence. The other numbers, unless all 1, are the EDVW.

    Args:
        table: As in :func:`read_table`.
        node: The column of node names, the first by default. ``False`` numbers the rows from 1.
        signed: Take the numbers as coefficients: negative for a tail, positive for a head.
        **options: See :class:`TableOptions`.
    """
    usual = (*NODE_HEADERS, "id", "name", *USUAL_NODES)  # any may also be a hyperedge's name
    role = Role("node", (), node, node is not False, any_cell(_is_text), usual)
    sheet = Sheet(table, [role], **options)
    ids = np.arange(len(sheet))
    ids, names = sheet.names("node") if "node" in sheet else (ids, pa.array(ids + 1).cast("str"))
    ids = sheet.drop_missing(ids)
    if node is None:
        column = sheet.roles["node"]
        title = sheet.header[column] if sheet.header else "?"
        headed = not title or bool(role.find([title], usual=True))
        first = not any((sheet.header or [])[:column]) and (headed or _is_text(names[0].as_py()))
        if not (first or (headed and column == len(sheet.columns) - 1)):
            problem = f"{sheet.source}: no column is known to hold the nodes' names. Pass "
            raise InputError(problem, Option("node"), ", or ", Option("node", False), " for none")
    refuse_repeated_nodes(sheet, ids, names)
    columns = number_columns(sheet)
    sheet.check_titles(columns, are_names=True)
    values = _entries(sheet, columns)
    refuse_totals(sheet, values)
    hyperedge, member = np.nonzero(values.T)
    data = named_data(member, names, hyperedge, [sheet.title(i) for i in columns])
    if ((weights := values[member, hyperedge]) != 1).any():
        data.incidence_weight = as_weights(weights, lambda i, text: sheet.error(member[i], text))
    if signed:
        signs_as_directions(data)
    sheet.report("hyperedges", columns)
    return data


def looks_like_matrix(table: Table, **options: Unpack[TableOptions]) -> bool:
    """Whether the first column is as :func:`read_matrix` needs it, and the others are numbers."""
    try:
        options["header"] = True
        sheet = Sheet(table, [Role("node", (), 0)], **options)
        values = _entries(sheet, list(range(1, len(sheet.columns))))
        binary = np.isin(values, (0, 1)).all()  # then the rows may have no names
        return bool(binary) or (values.shape[1] > 1 and len(sheet.names("node")[1]) == len(sheet))
    except InputError:
        return False


def number_columns(sheet: Sheet, with_text: bool = False) -> list[int]:
    """The columns beside the names, without notes, padding and a nameless row counter."""
    names, columns = sheet.roles.get("node", -1), []
    for i, column in enumerate(sheet.columns):
        titled = sheet.header and sheet.header[i]
        if i != names and (titled or (i > names and not pc.all(cells.is_blank(column)).as_py())):
            columns.append(i)
    notes = [i for i in columns if not with_text and _holds_only_text(sheet.columns[i])]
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
    sheet.check_titles(columns)
    return columns


def refuse_repeated_nodes(
    sheet: Sheet, ids: np.ndarray, names: pa.Array, *advice: str | Option
) -> None:
    if len(names) < len(sheet):
        row = int(np.argmax(ids != np.arange(len(ids))))
        problem = f"node {names[ids[row]].as_py()!r} has a row already: keep one"
        raise sheet.error(row, problem, *advice)


def refuse_totals(sheet: Sheet, values: np.ndarray) -> None:
    """A last row of totals would pass for a node."""
    name = str(sheet.columns[sheet.roles.get("node", 0)][-1]).casefold()
    if "total" not in name:
        return
    is_sum = np.isclose(np.nansum(values[:-1], 0), values[-1], rtol=0.01)
    if is_sum.any() and (is_sum | np.isnan(values[-1])).all():
        raise sheet.error(len(sheet) - 1, "this row holds the totals of the others: remove it")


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
    if not any(_is_text(marks.as_evidence(cell)) for cell in set(cells.sample(column))):
        return False
    return not pc.any(pc.match_substring_regex(column.cast("str"), r"^\W*\d[\d\W]*$")).as_py()
