"""A plain list of nodes, such as the genes of a disease."""

import warnings
from contextlib import suppress
from typing import Literal, cast

import numpy as np
import pandas as pd

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables.cells import sample
from torch_geometric_hmn.io.tables.header import Choice, key
from torch_geometric_hmn.io.tables.joining import JoinedSheet
from torch_geometric_hmn.io.tables.lists import Split
from torch_geometric_hmn.io.tables.sheet import Sheet, Table, TableOptions
from torch_geometric_hmn.io.tables.spelling import closest
from torch_geometric_hmn.utils.options import Option

_HEADER_STARTS = ("node", "gene", "protein", "symbol", "name", "orf", "id")
_NUM_SHOWN = 5


class LabelOptions(TableOptions, total=False):
    """Those of :func:`read_labels`."""

    node: Choice
    label: Choice
    unknown: Literal["error", "ignore"]
    exact: bool
    split: Split


def read_gene_list(table: Table, nodes: list[str], given: LabelOptions) -> np.ndarray | None:
    """The ids of the nodes in one column or one row. None if the table is no such list."""
    label, unknown = given.get("label"), given.get("unknown")
    written = {name: value for name, value in given.items() if name in TableOptions.__annotations__}
    options = cast(TableOptions, written)
    sheet = _as_plain_list(table, nodes, options) if label is None or label is False else None
    if sheet is None and label is False:
        sheet = JoinedSheet(table, nodes, given.get("node"), **options)
    if sheet is None:
        return None
    names: list[str] = []
    for column in list(sheet.roles.values()):
        sheet.roles = {"node": column}
        names += filter(None, sheet.names("node", blank=True)[1].to_pylist())
    ids = pd.Index(nodes).get_indexer(names)
    strays = [name for name, found in zip(names, ids) if found < 0]
    if strays and strays[0] == names[0] and _is_header(strays[0]):
        del strays[0]
    if not (ids >= 0).any():
        raise InputError(
            f"{sheet.source} lists no node{_shown(strays, nodes)}: name them as the network does, "
            f"such as {nodes[0]!r}"
        )
    problem = f"{sheet.source} lists {len(strays):,} names that are no node{_shown(strays, nodes)}"
    if strays and unknown == "error":
        raise InputError(f"{problem}: correct them, or pass ", Option("unknown", "ignore"))
    if strays and unknown is None:  # a list from a paper seldom fits a network whole
        warnings.warn(f"{problem}. They are left out", stacklevel=4)
    return ids[ids >= 0]


def _as_plain_list(table: Table, nodes: list[str], options: TableOptions) -> Sheet | None:
    """With a role for each column that holds names, if there is just one column or one row."""
    for sep in (None, "\t"):  # in a column, a blank or a comma is part of a title
        reading = TableOptions(sep=sep) | options | TableOptions(header=False)
        with suppress(InputError):
            sheet = Sheet(table, [], set(nodes), **reading)
            filled = sheet.filled_columns()
            sheet.roles = {str(column): column for column in filled}
            is_one_row = len(sheet) == 1 and sheet.header is None
            if len(filled) > 1 and not is_one_row:
                return None
            # A broken table of two columns is no list, though it reads as one column.
            start = sample(sheet.columns[filled[0]])
            if sep is None or 2 * len(set(start) & set(nodes)) > len(start):
                return sheet
    return None


def _is_header(name: str) -> bool:
    return key(name).startswith(_HEADER_STARTS) and key(name).isalpha()


def _shown(strays: list[str], nodes: list[str]) -> str:
    if not strays:
        return ""
    listed = ", ".join(f"{name!r:.40}" for name in strays[:_NUM_SHOWN])
    close = closest(strays[0].upper(), nodes)
    hint = f"; the closest to the first is {close!r}" if close else ""
    return f" ({listed}{', ...' * (len(strays) > _NUM_SHOWN)}{hint})"
