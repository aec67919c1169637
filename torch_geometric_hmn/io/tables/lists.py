"""Cells that list several names, such as ``A;B;C``."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.files import InputError, check_size
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.marks import EMPTY_LIST, LIST_MARK, NULL
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.options import Option

# The text between the names in a cell; False if each cell is one name; None to ask if in doubt.
Split: TypeAlias = str | Literal[False] | None
_NULLS = ("None", "null", "nan", "NaN", "<NA>")
_ITEM = rf"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|{"|".join(_NULLS)}|-?\d+(?:\.0)?"""
_ITEMS = rf"\s*(({_ITEM})[,\s]*)*"
_PRINTED = rf"^(\[{_ITEMS}\]|\({_ITEMS}\)|\{{{_ITEMS}\}}|set\(\))$"  # as pandas and JSON write it


def holds_lists(sheet: Sheet, role: str, split: Split) -> bool:
    """Whether the column has real lists, as a data frame can, or cells to be split."""
    column = sheet.columns[sheet.roles[role]]
    if column.type != pa.string() or (sheet.text and not split):
        return False
    signs = {LIST_MARK, split or LIST_MARK, *(("['", '["') if split == "," else ())}
    return any(pc.any(pc.match_substring(column, sign)).as_py() for sign in signs)


def expand(sheet: Sheet, role: str, split: Split) -> None:
    """Gives each name of a list a row of its own. An empty list keeps its row, with no name."""
    position = sheet.roles[role]
    column = sheet.columns[position]
    if column.type != pa.string() or not (split or holds_lists(sheet, role, split)):
        return
    lists = pc.split_pattern(_with_list_marks(column.combine_chunks(), split), LIST_MARK)
    names, rows = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    is_filled = ~cells.is_blank(names).to_numpy(zero_copy_only=False)
    is_first = np.diff(rows, prepend=-1) > 0
    is_empty_list = is_first & (np.bincount(rows, is_filled)[rows] == 0)
    is_kept = is_filled | is_empty_list
    names = pc.if_else(is_empty_list, EMPTY_LIST, names).filter(is_kept)
    _repeat_rows(sheet, rows[is_kept], position)
    sheet.columns[position] = pa.chunked_array([names])


def _with_list_marks(column: pa.Array, split: Split) -> pa.Array:
    """The cells with one mark between their names, and without brackets or quotes around them."""
    if not split:
        return column
    is_printed = pc.and_(pc.match_substring_regex(column, _PRINTED), split.strip() in ("", ","))
    is_special = pc.or_(pc.match_substring(column, '"'), is_printed)
    special = zip(column.filter(is_special).to_pylist(), is_printed.filter(is_special).to_pylist())
    parsed = [
        LIST_MARK.join(_printed_items(cell) if printed else _quoted_items(cell, split))
        for cell, printed in special
    ]
    marked = pc.replace_substring(column, split, LIST_MARK)
    return pc.replace_with_mask(marked, is_special, pa.array(parsed, pa.string()))


def _printed_items(cell: str) -> Iterator[str]:
    for item in re.findall(_ITEM, cell):
        if item in _NULLS:
            yield NULL + "None"
        elif item[0] not in "'\"":
            yield item.removesuffix(".0")
        else:
            yield _unescaped(item) if "\\" in item else item[1:-1]


def _unescaped(item: str) -> str:
    with suppress(ValueError):
        return json.loads(item)
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(item)
    return item[1:-1]


def _quoted_items(cell: str, split: str) -> Iterator[str]:
    """A name that is wholly between double quotes may hold the mark."""
    end = f"(?:{re.escape(split)}|\\Z)"
    for quoted, bare in re.findall(f'(?s) *"((?:[^"]|"")*+)"{end}|(.*?){end}', cell):
        yield bare or quoted.replace('""', '"')


def _repeat_rows(sheet: Sheet, rows: np.ndarray, listed: int) -> None:
    """Repeats only the other columns in use: a copy of each list per member would be quadratic."""
    repeated, size = set(sheet.roles.values()) - {listed}, 0
    for position, column in enumerate(sheet.columns):
        if position not in repeated:
            sheet.columns[position] = pa.chunked_array([pa.nulls(len(column))])
        elif column.type == pa.string():
            size += int(pc.binary_length(column).to_numpy()[rows].sum(dtype=np.int64))
    check_size(f"{sheet.source}, with a row for each name of its lists,", size, len(rows))
    sheet.take(rows)


def ask_about_lists(
    sheet: Sheet, role: str, ids: np.ndarray, names: pa.Array, row_per_key: bool, marks: str = ";|,"
) -> None:
    """Raises if the names may be lists.

    The signs are quotes in brackets; a part that is also a whole name; or, where the other column
    has each name once (``row_per_key``), brackets, any semicolon or bar, and a part between other
    marks that recurs.
    """
    marked = names.filter(pc.match_substring_regex(names, rf"[{marks}]|^\["))
    bracketed = marked.filter(pc.match_substring_regex(marked, r"""^\[['"].*['"]\]$"""))
    if len(bracketed):
        raise _question(sheet, role, ids, names, bracketed[0], ",")
    for mark in marks if row_per_key else ";|":
        listed = marked.filter(pc.match_substring(marked, mark))
        if not len(listed) or (mark == " " and pc.max(pc.count_substring(listed, " ")).as_py() < 2):
            continue  # two words are more often one name than a list
        parts = pc.utf8_trim_whitespace(pc.split_pattern(listed, mark).flatten())
        whole = pc.any(pc.is_in(parts, names)).as_py()
        recurs = whole or len(pc.unique(parts)) < len(parts)
        printed = mark == "," and pc.any(pc.match_substring_regex(listed, _PRINTED)).as_py()
        if (row_per_key or whole) if mark in ";|" else (recurs or printed):
            raise _question(sheet, role, ids, names, listed[0], mark)


def _question(
    sheet: Sheet, role: str, ids: np.ndarray, names: pa.Array, name: pa.Scalar, mark: str
) -> InputError:
    position = int(np.argmax(ids == pc.index(names, name).as_py())) % len(sheet)
    return sheet.error(
        position,
        f"the {role} {name.as_py()!r:.60} may be a list. Pass ",
        *(Option("split", mark), " if it is, or ", Option("split", False), " if not"),
    )
