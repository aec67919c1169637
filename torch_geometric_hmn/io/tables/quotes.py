"""Finds quotes that were never closed, and would swallow the rows below them."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.files import InputError

_INSIDE = rb'(?:[^"]++|"")*+'
_INSIDE_A_LINE = rb'(?:[^"\r\n]++|"")*+'
_INSIDE_A_CELL = rb'(?:[^"\t]++|"")*+'


def mend_quotes(text: bytes, sep: str, source: str) -> bytes:
    """Between tabs, where few programs quote, such a quote is text. Elsewhere it is an error."""
    if b'"' not in text:
        return text
    ends = rb"\x%02x\r\n" % ord(sep)
    open_at_line_end = rb'(^|[%s])"([^"\r\n]|"")*([\r\n]|$)' % ends
    whole = pa.array([text], pa.large_binary())
    if not pc.match_substring_regex(whole, open_at_line_end.decode())[0].as_py():  # the quick way
        return text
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
