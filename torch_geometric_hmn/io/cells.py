"""Turns columns of text into ids and numbers."""

import difflib
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_NUMBER_LIKE = re.compile(r"[+-]?[.,]?\d[\d.,\s]*([eE][+-]?\d+)?")
_MAX_NAMES_SEARCHED = 20_000

# Builds the error for the cell at a position, given what is wrong with it.
Blame = Callable[[int, str], Exception]


def looks_numeric(cell: str) -> bool:
    """Whether a person would take the cell for a number, in any locale."""
    return _NUMBER_LIKE.fullmatch(cell.strip()) is not None


def is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string():
        return pc.is_null(column)
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))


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


def spelling(word: str) -> str:
    """What is left of a word without the usual slips: letter case, a full stop, ``1.0`` for 1."""
    plain = unicodedata.normalize("NFKC", word)
    return re.sub(r"(?<=\d)\.0$|(?<=\w)\.$", "", plain.casefold() if len(plain) > 1 else plain)


def closest(name: str, names: pa.Array, cutoff: float = 0.6) -> str | None:
    """The most similar of the names, if any is similar."""
    close = difflib.get_close_matches(
        name[:200], names[:_MAX_NAMES_SEARCHED].to_pylist(), 1, cutoff
    )
    return close[0] if close else None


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
    """Parses numbers that all have the same decimal mark, as float64."""
    if column.type != pa.string():
        return column.cast(pa.float64(), safe=False).to_numpy()
    if decimal != ",":
        try:
            return column.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            pass
    text = pc.utf8_trim_whitespace(column)
    has_comma = pc.match_substring(text, ",")
    if decimal == "," or (decimal is None and pc.any(has_comma).as_py()):
        if (position := first(pc.match_substring(text, "."))) is not None:
            if decimal is None:
                position = first(has_comma) or 0
            raise blame(
                position,
                "is among numbers with both '.' and ',': use one decimal mark and no thousands "
                "separator",
            )
        if decimal is None and pc.match_substring_regex(text, _THOUSANDS).equals(has_comma):
            raise blame(
                first(has_comma) or 0,
                "may have a decimal comma or a thousands separator: pass `decimal=','` or "
                "remove the separators",
            )
        text = pc.replace_substring(text, ",", ".")
    position = first(pc.invert(pc.match_substring_regex(text, f"^{_NUMBER}$")))
    if position is not None:
        raise blame(position, "is not a plain number: correct it or remove the row")
    return text.cast(pa.float64()).to_numpy()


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
