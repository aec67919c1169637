"""Finds quotes that were never closed, and would swallow the rows below them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.files import InputError

_INSIDE = rb'(?:[^"]++|"")*+'
_INSIDE_A_LINE = rb'(?:[^"\r\n]++|"")*+'
_INSIDE_A_CELL = rb'(?:[^"\t]++|"")*+'


def has_open_quote(text: bytes, sep: str) -> bool:
    """Whether some line ends within a quoted cell. It is quick, and spares most files the rest."""
    if b'"' not in text:
        return False
    pattern = rf'(^|[\x{ord(sep):02x}\r\n])"([^"\r\n]|"")*([\r\n]|$)'
    return pc.match_substring_regex(pa.array([text], pa.large_binary()), pattern)[0].as_py()


def swallowing_cell(columns: list[pa.ChunkedArray], sep: str, width: int) -> int | None:
    """The row of a cell that holds whole rows, as if a later quote had closed a stray one."""
    for column in columns:
        breaks = pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
        marks = pc.count_substring(column, sep).to_numpy()
        rows = np.flatnonzero(breaks)
        if len(rows) and width > 1 and (marks[rows] == breaks[rows] * (width - 1)).all():
            return int(rows[0])
    return None


def mend_quotes(text: bytes, sep: str, source: str) -> bytes:
    """Between tabs, where few programs quote, such a quote is text. Elsewhere it is an error."""
    ends = rb"\x%02x\r\n" % ord(sep)
    closed = rb'"%%s"(?= *(?:[%s]|\Z))' % ends
    over_lines = closed % (_INSIDE_A_CELL if sep == "\t" else _INSIDE)
    sound = re.compile(rb'(?:[^"]++|(?<=[^%s])"|"%s"|%s)*+' % (ends, _INSIDE_A_LINE, over_lines))
    quoted, bare = re.compile(closed % _INSIDE), re.compile(rb"[^%s]*" % ends)
    pieces, done, start = [], 0, _end(sound, text, 0)
    while start < len(text):
        if sep != "\t":
            row = len(text[: start + 1].splitlines())
            raise InputError(
                f"{source}, row {row}: a cell runs over the following rows: close its quote"
            )
        stop = _end(quoted, text, start)
        if stop == start or _are_whole_rows(text, start, stop):
            stop = _end(bare, text, start)
            pieces += [text[done:start], b'"', text[start:stop].replace(b'"', b'""'), b'"']
            done = stop
        start = _end(sound, text, stop)
    return b"".join([*pieces, text[done:]])


def _end(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _are_whole_rows(text: bytes, start: int, stop: int) -> bool:
    """Whether the lines that this stretch touches all have one number of tabs."""
    first, last = text.rfind(b"\n", 0, start) + 1, text.find(b"\n", stop) + 1 or len(text)
    return len({line.count(b"\t") for line in text[first:last].splitlines() if line}) == 1
