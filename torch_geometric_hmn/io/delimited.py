"""Finds the table in a file of delimited text, and splits it into columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from torch_geometric_hmn.io.files import InputError, UnevenRowsError, decode, read_bytes
from torch_geometric_hmn.io.first_row import is_numbered_like
from torch_geometric_hmn.utils.paths import PathLike

_HEAD_ROWS = 100
_HEAD_BYTES = 1 << 18
_SEPARATORS = "\t;,|"  # in order of preference: a ';' file may have a comma in every number
_LINE_END = re.compile(rb"\r\n?|\n")


class DelimitedFile:
    """The cells of a CSV or TSV file, from the first row of its table on.

    Attributes:
        columns: Every cell as text. A header, if any, is still the first row.
        titles: The line and cells of each row above the table, comments aside.
    """

    def __init__(
        self, path: PathLike, is_header: Callable[[list[str]], bool], sep: str | None, encoding: str
    ) -> None:
        self.path = path
        contents = read_bytes(path)
        if not contents.isascii() or encoding != "utf-8":
            contents = decode(contents, path, encoding).encode()
        self.contents = contents
        if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
            raise InputError(f"{sep!r} cannot separate cells: give one character, as in `sep=';'`")
        self.sep = sep or self._sniff_separator()
        self.first_line, self.width, self.titles = self._find_table(is_header)
        self.columns = self._split()

    def line_of(self, row: int) -> int:
        """The line on which a row of ``columns`` starts. Slow, and meant for messages."""
        lines = (line for line, cells in self._rows(self.first_line) if len(cells) == self.width)
        return next(islice(lines, row, None), self.first_line + row)

    def _lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.BufferReader(self.contents), "utf-8", newline="")

    def _rows(self, line: int = 1) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(islice(self._lines(), line - 1, None), delimiter=self.sep)
        start = line
        try:
            for cells in reader:
                yield line, cells
                line = start + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.path}, row {line}: {error}. Look for a quote that is not closed"
            ) from None

    def _sniff_separator(self) -> str:
        head = self.contents[:_HEAD_BYTES].decode("utf-8", "ignore")
        if not head.strip():
            raise InputError(f"{self.path} is empty: give a table with one row per line")
        unquoted = re.sub(r"\"[^\"]*\"|['\"]", "_", head)
        lines = list(islice(filter(str.strip, io.StringIO(unquoted, newline=None)), _HEAD_ROWS))
        if len(self.contents) > _HEAD_BYTES and len(lines) > 1:
            lines.pop()  # it may be cut short
        sniffer = csv.Sniffer()
        sniffer.preferred = list(_SEPARATORS)
        for separators, count in ((_SEPARATORS, 10), (" ", 10), (_SEPARATORS, 1)):
            for start in range(len(lines)):  # a title or a footer spoils the samples that it is in
                with suppress(csv.Error):
                    return sniffer.sniff(
                        "".join(lines[start : start + count]), separators
                    ).delimiter
        raise InputError(
            f"{self.path} has a single column: give two or more, separated by commas or tabs, "
            "or name the separator, as in `sep=':'`"
        )

    def _find_table(
        self, is_header: Callable[[list[str]], bool]
    ) -> tuple[int, int, list[tuple[int, list[str]]]]:
        head = list(islice((row for row in self._rows() if "".join(row[1]).strip()), _HEAD_ROWS))
        if not head:
            raise InputError(f"{self.path} has only empty rows: give a table with data")
        for position, (line, cells) in enumerate(head):
            if is_header(cells) and not is_numbered_like(cells, (row for _, row in head)):
                return line, len(cells), [row for row in head[:position] if row[1][0][:1] != "#"]
        head = [row for row in head if not row[1][0].startswith(("# ", "% "))] or head
        width = Counter(len(cells) for _, cells in reversed(head)).most_common(1)[0][0]
        for position, (line, cells) in enumerate(head[:-1]):
            if len(cells) == width and "".join(cells[1:]).strip():
                return line, width, [row for row in head[:position] if row[1][0][:1] != "#"]
        return head[0][0], len(head[0][1]), []

    def _split(self) -> list[pa.ChunkedArray]:
        ends = [end.end() for end in islice(_LINE_END.finditer(self.contents), self.first_line - 1)]
        body = pa.py_buffer(self.contents)[ends[-1] if ends else 0 :]
        if not _LINE_END.search(self.contents, len(self.contents) - len(body)):
            body = pa.py_buffer(body.to_pybytes() + b"\n")  # Arrow needs one whole line
        names = [str(i) for i in range(self.width)]
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(body),
                # Wide tables need large blocks, or each column is cut into countless pieces.
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=min(max(4 << 20, self.width << 14), 1 << 28)
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.sep,
                    newlines_in_values=b'"' in self.contents,
                    invalid_row_handler=lambda row: "error" if self._filled(row.text) else "skip",
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            ).columns
        except pa.ArrowInvalid as error:
            raise self._uneven_row() or InputError(f"{self.path}: {error}") from None

    def _filled(self, text: str) -> bool:
        return bool(text.replace(self.sep, "").strip())

    def _uneven_row(self) -> InputError | None:
        for line, cells in self._rows(self.first_line):
            if len(cells) != self.width and self._filled("".join(cells)):
                remedy = (
                    f"put quotes around names or numbers that contain {self.sep!r}"
                    if len(cells) > self.width
                    else "complete or remove the row, or close its quote"
                )
                return UnevenRowsError(
                    f"{self.path}, row {line}: expected {self.width} cells as in row "
                    f"{self.first_line}, found {len(cells)} in {self.sep.join(cells)[:60]!r}: "
                    + remedy
                )
        return None
