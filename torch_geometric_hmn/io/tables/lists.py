"""Cells that list several names, such as ``A;B;C``."""

from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.containers import LIST_MARK
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.options import Option

# The text between the names in a cell; False if each cell is one name; None to ask if in doubt.
Split: TypeAlias = str | Literal[False] | None
_PRINTED = r"""^[\[({](['"].*['"],?|[\d, ]*)[\])}]$"""  # as pandas and JSON write a list


def holds_lists(sheet: Sheet, role: str, split: Split) -> bool:
    """Whether the column has real lists, as a data frame can, or cells to be split."""
    column = sheet.columns[sheet.roles[role]]
    if column.type != pa.string() or (sheet.text and not split):
        return False
    return any(
        pc.any(pc.match_substring(column, m)).as_py() for m in {split or LIST_MARK, LIST_MARK}
    )


def expand(sheet: Sheet, role: str, split: Split) -> None:
    """Gives each name of a list a row of its own."""
    if not holds_lists(sheet, role, split):
        return
    column = sheet.columns[sheet.roles[role]].combine_chunks()
    if pc.any(printed := pc.match_substring_regex(column, _PRINTED)).as_py():
        bare = pc.replace_substring_regex(column, r"""^.['"]?|['"]?.$|['"]?(,) ?['"]?""", r"\1")
        column = pc.if_else(printed, bare, column)
    lists = pc.split_pattern(pc.replace_substring(column, split or LIST_MARK, LIST_MARK), LIST_MARK)
    names, rows = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    filled = ~cells.is_blank(names).to_numpy(zero_copy_only=False)
    kept = filled | (np.bincount(rows, filled)[rows] == 0)  # an empty cell stays one
    sheet.take(rows[kept])
    sheet.columns[sheet.roles[role]] = pa.chunked_array([names.filter(kept)])


def ask_about_lists(
    sheet: Sheet, role: str, ids: np.ndarray, names: pa.Array, row_per_key: bool, marks: str = ";|,"
) -> None:
    """Raises if the names may be lists.

    The signs are a part that is also a whole name; or, where the other column has each name once
    (``row_per_key``), brackets, any semicolon or bar, and a part between other marks that recurs.
    """
    marked = names.filter(pc.match_substring_regex(names, f"[{marks}]"))
    for mark in marks if row_per_key else ";|":
        listed = marked.filter(pc.match_substring(marked, mark))
        if not len(listed) or (mark == " " and pc.max(pc.count_substring(listed, " ")).as_py() < 2):
            continue  # two words are more often one name than a list
        parts = pc.utf8_trim_whitespace(pc.split_pattern(listed, mark).flatten())
        whole = pc.any(pc.is_in(parts, names)).as_py()
        recurs = whole or len(pc.unique(parts)) < len(parts)
        printed = mark == "," and pc.any(pc.match_substring_regex(listed, _PRINTED)).as_py()
        if (row_per_key or whole) if mark in ";|" else (recurs or printed):
            position = int(np.argmax(ids == pc.index(names, listed[0]).as_py())) % len(sheet)
            raise sheet.error(
                position,
                f"the {role} {listed[0].as_py()!r:.60} may be a list. Pass ",
                *(Option("split", mark), " if it is, or ", Option("split", False), " if not"),
            )
