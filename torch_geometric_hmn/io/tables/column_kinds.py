"""Tells whether a column holds numbers or categories, and which cells are gaps or stray words."""

import copy
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.tables import cells, marks
from torch_geometric_hmn.io.tables.categories import EMPTY
from torch_geometric_hmn.io.tables.sheet import Sheet

_FEW_WORDS, _MOSTLY_NUMBERS = 10, 0.9
# What a person means as a number. One that is not plain is then an error, and no category.
_SIGN, _UNIT = r"[-+\x{2212}]?", r"(\s?[%\p{Sc}]\s?)?"
_DIGITS = r"((\d+|\d{1,3}([.,'\s\x{202f}]\d{2,3})*[.,'\s\x{202f}]\d{3})([.,]\d*)?|[.,]\d+)"
_AMOUNT = rf"\(?{_SIGN}{_UNIT}{_SIGN}({_DIGITS}(e[+-]?\d+)?|inf|infinity){_UNIT}\)?"
_NUMBER = rf"(?i)^({marks.ROUNDED}.*|{_AMOUNT}|true|false)$"
_FULL_WIDTH = r"^[\x{ff0b}-\x{ff19}]+$"


class Cells(NamedTuple):
    """What a column holds.

    Attributes:
        numbers: Its cells, with 0 where there is no number; None in a column of categories.
        gaps: Where there is no number.
        ids: Each cell's place among the ``words``, or -1.
        words: Its categories, or the stray words among its numbers.
    """

    numbers: pa.ChunkedArray | None
    gaps: np.ndarray
    ids: np.ndarray
    words: list[str]


def read_cells(sheet: Sheet, column: int, least_numbers: int | None = None) -> Cells:
    """As numbers if they prevail, or if there are ``least_numbers`` of them; else as categories."""
    values = sheet.columns[column]
    no_words = np.broadcast_to(-1, len(sheet))
    if not sheet.missing and (numbers := _plain_numbers(values)) is not None:
        return Cells(numbers, values.is_null().to_numpy(), no_words, [])

    ids, names = cells.to_ids(values)
    names = pc.if_else(_matches(names, _FULL_WIDTH), pc.utf8_normalize(names, "NFKC"), names)
    is_gap = _is_gap(sheet, names, marks.MAY_MEAN_NONE)
    is_number = _matches(names, _NUMBER) & ~is_gap
    is_fault = _matches(names, marks.ANY_KIND) & ~is_gap & ~is_number
    is_word = ~(is_gap | is_number | is_fault)
    if not is_number.any() and is_fault.any():
        holds_numbers = False
    elif least_numbers is None:
        are_few = is_word.sum() <= _FEW_WORDS and is_number.sum() > 2 * is_word.sum()
        share = is_number[ids].sum() / max((is_number | is_word)[ids].sum(), 1)
        holds_numbers = not is_word.any() or are_few or share >= _MOSTLY_NUMBERS
    else:
        holds_numbers = not is_word.any() or is_number.sum() >= least_numbers
    if not holds_numbers:
        return read_as_categories(sheet, column)
    gaps = is_gap | is_word
    written = pc.if_else(gaps, "0", _truth_as_digits(names)).take(ids)
    places = np.where(is_word, is_word.cumsum() - 1, -1)
    words = names.filter(is_word).to_pylist()
    return Cells(pa.chunked_array([written]), gaps[ids], places[ids], words)


def read_as_categories(sheet: Sheet, column: int) -> Cells:
    """Each value as it is written. ``NA`` may be North America, so only sure marks are empty."""
    ids, names = cells.to_ids(sheet.columns[column])
    names = pc.if_else(_is_gap(sheet, names, marks.MEANS_NONE), EMPTY, names)
    alone = copy.copy(sheet)
    alone.roles, alone.missing = {"category": column}, False
    alone.columns = [*sheet.columns[:column], pa.chunked_array([names.take(ids)])]
    ids, names = alone.names("category")  # which raises for a spreadsheet's errors
    # A data frame writes these otherwise than a file does.
    names = pc.if_else(_matches(names, "(?i)^(true|false)$"), pc.utf8_lower(names), names)
    names = pc.replace_substring_regex(names, r"^(-?\d+)\.0$", r"\1")
    merged = pc.dictionary_encode(pa.array(map(marks.plain, names.to_pylist()), pa.string()))
    ids = np.where(ids < 0, -1, merged.indices.to_numpy()[ids])
    return Cells(None, ids < 0, ids, merged.dictionary.to_pylist())


def _plain_numbers(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column, if one cast shows that it needs no closer look. Most are such."""
    if values.type != pa.string():
        return (values.cast(pa.int8()) if values.type == pa.bool_() else values).fill_null(0)
    with suppress(pa.ArrowInvalid):
        return None if pc.any(pc.is_nan(values.cast(pa.float64()))).as_py() else values
    return None


def _is_gap(sheet: Sheet, names: pa.Array, usual_marks: str) -> np.ndarray:
    shown = pc.replace_substring_regex(names, marks.ANY_KIND, "")
    is_gap = _matches(names, f"^{marks.EMPTY_LIST}?$")
    if sheet.missing is False:
        return is_gap
    chosen = pa.array(marks.chosen_marks(sheet.missing), pa.string())
    is_chosen = pc.is_in(shown, chosen).to_numpy(zero_copy_only=False)
    return is_gap | is_chosen | _matches(names, f"^({usual_marks}|{marks.ERROR}#N/A)$")


def _truth_as_digits(names: pa.Array) -> pa.Array:
    names = pc.replace_substring_regex(names, "(?i)^true$", "1")
    return pc.replace_substring_regex(names, "(?i)^false$", "0")


def _matches(names: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(names, pattern).to_numpy(zero_copy_only=False)
