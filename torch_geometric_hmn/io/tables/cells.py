"""Turns columns of text into ids and numbers."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.utils.options import Option

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_NUMBER_LIKE = re.compile(r"[+\N{MINUS SIGN}-]?[.,]?\d[\d.,\s]*([eE][+-]?\d+)?")

# Builds the error for the cell at a position, given what is wrong with it.
Blame = Callable[..., Exception]


def looks_numeric(cell: str) -> bool:
    """Whether a person would take the cell for a number, in any locale."""
    return _NUMBER_LIKE.fullmatch(cell.strip()) is not None


def is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string():
        return pc.is_null(column)
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))


def sample(column: pa.ChunkedArray) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in column[:30].to_pylist()]


def tidy(names: pa.Array) -> pa.Array:
    """Makes names that look the same equal: no outer blanks, plain spaces, composed accents."""
    unusual = pc.invert(pc.string_is_ascii(names))
    if pc.any(unusual).as_py():
        composed = [
            unicodedata.normalize("NFC", name).replace("\xa0", " ").lstrip("\ufeff")
            for name in names.filter(unusual).to_pylist()
        ]
        names = pc.replace_with_mask(names, unusual, pa.array(composed, pa.string()))
    return pc.utf8_trim_whitespace(pc.ascii_rtrim(names, "\0"))


def to_ids(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Numbers the names in order of first appearance. Returns an id per cell, and the names."""
    if (numbered := _small_numbers_to_ids(column)) is not None:
        return numbered
    if pa.types.is_floating(column.type):  # pandas makes ids floats once one is missing
        with suppress(pa.ArrowException):
            column = column.cast(pa.int64())
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    if not len(encoded):
        return np.zeros(0, np.int32), pa.array([], pa.string())
    ids = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    names = encoded.chunks[-1].dictionary.cast(pa.string()).fill_null("")
    tidied = tidy(names)  # once per name, not once per cell
    if tidied.equals(names):
        return ids, names
    merged = pc.dictionary_encode(tidied)
    return merged.indices.to_numpy()[ids], merged.dictionary


def _small_numbers_to_ids(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array] | None:
    """Names that are all plain small numbers index a table, which is far quicker than hashing."""
    if column.type != pa.string() or not all(
        pc.all(pc.ascii_is_decimal(part)).as_py() for part in (column[:100], column)
    ):
        return None
    lengths = pc.binary_length(column)
    padded = pc.and_(pc.starts_with(column, "0"), pc.greater(lengths, 1))  # 007 is not 7
    if pc.max(lengths).as_py() > 9 or pc.any(padded).as_py():
        return None
    values = column.cast(pa.int32()).to_numpy()
    if (count := int(values.max()) + 1) > 4 * len(values):
        return None
    rows = first_rows(values, count)
    in_order = values[np.sort(rows[rows < len(values)])]
    id_of = np.empty(count, np.int32)
    id_of[in_order] = np.arange(len(in_order))
    return id_of[values], pa.array(in_order).cast(pa.string())


def to_numbers(column: pa.ChunkedArray, decimal: str | None, blame: Blame) -> np.ndarray:
    """Parses numbers that all have the same decimal mark, or true and false, as float64."""
    if column.type != pa.string():
        return column.cast(pa.float64(), safe=False).to_numpy()
    for kind in (pa.float64(), pa.bool_()) if decimal != "," else ():
        with suppress(pa.ArrowInvalid):
            return column.cast(kind).cast(pa.float64()).to_numpy()
    text = pc.replace_substring(pc.utf8_trim_whitespace(column), "\N{MINUS SIGN}", "-")
    commas, point = pc.match_substring(text, ","), first(pc.match_substring(text, "."))
    if decimal == "," or (decimal is None and first(commas) is not None):
        if point is not None:
            problem = "is among numbers with both '.' and ',': use one mark, for decimals only"
            raise blame(point if decimal else first(commas), problem)
        if decimal is None and pc.match_substring_regex(text, _THOUSANDS).equals(commas):
            problem = "may have a decimal comma or a thousands separator: remove separators, or "
            raise blame(
                first(commas), problem + "for a decimal comma pass ", Option("decimal", ",")
            )
        text = pc.replace_substring(text, ",", ".")
    if (position := first(pc.invert(pc.match_substring_regex(text, f"^{NUMBER}$")))) is not None:
        raise blame(position, "is not a plain number: correct or remove it")
    return text.cast(pa.float64()).to_numpy()


def ask_about_points(column: pa.ChunkedArray, blame: Blame) -> None:
    """Where semicolons separate the cells, 1.200 is as often 1200 as it is 1.2."""
    for part in (column[:100], column):
        pointed = pc.match_substring(part, ".")
        if not pc.match_substring_regex(part, _THOUSANDS).equals(pointed):
            return
    if (position := first(pointed)) is not None:
        problem = "may have a decimal point or a thousands separator: remove separators, or pass "
        raise blame(position, problem, Option("decimal", "."))


def first(flags: pa.Array | pa.ChunkedArray) -> int | None:
    """The position of the first true flag."""
    position = pc.index(flags, True).as_py()
    return None if position < 0 else position


def first_rows(ids: np.ndarray, count: int) -> np.ndarray:
    """For each id below ``count``, the first position that holds it, or ``len(ids)``."""
    rows = np.full(count, len(ids), np.int32)
    np.minimum.at(rows, ids, np.arange(len(ids), dtype=np.int32))
    return rows


def first_conflict(ids: np.ndarray, values: np.ndarray, count: int) -> tuple[int, int] | None:
    """The first position whose value differs from an earlier one of its id, and that one."""
    earlier = first_rows(ids, count)[ids]
    differing = np.flatnonzero(values != values[earlier])
    return (int(differing[0]), int(earlier[differing[0]])) if len(differing) else None
