"""Finds the table in delimited text, and splits it into a header and columns."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from torch_geometric_hmn.io.files import (
    MAX_COLUMNS,
    InputError,
    LayoutError,
    SingleColumnError,
    check_size,
)
from torch_geometric_hmn.io.tables.header import Role, is_header, is_named, recurs
from torch_geometric_hmn.io.tables.quotes import has_open_quote, mend_quotes, swallowing_cell
from torch_geometric_hmn.utils.options import Option

COMMENT = re.compile(r"[#%]([^,;\t|]* |#|$)|```|sep=.?$")  # but `#node` may be a header
NOT_DATA = ("# ", "```")  # a comment, and the fence of a block that was copied from a page
_HEAD_ROWS = 100
_MAX_ARROW_WIDTH = 20_000  # its reader takes over 10 KB a column, however short
_MAX_ARROW_FILLERS = 20_000  # the csv module skips blank rows ten times as fast
_COLUMN_BYTES = 1000  # what any column counts for against the size limit


@contextmanager
def long_cells() -> Iterator[None]:
    """Lifts the csv module's limit on a cell, which a list of 20,000 members is past."""
    earlier = csv.field_size_limit((1 << 31) - 1)
    try:
        yield
    finally:
        csv.field_size_limit(earlier)


class DelimitedText:
    """UTF-8 text with a table in it, perhaps below comments and titles."""

    def __init__(self, text: bytes, source: str, sep: str | None) -> None:
        self.text, self.source = text, source
        self.sep = sep or self._find_separator()
        if self.sep == " " and (b"  " in text or b" \n" in text or b" \r" in text):  # aligned
            self.text = re.sub(rb'("[^"\n]*")|(?<![^ \r\n]) +| +(?![^\r\n])', rb"\1", text)
        self.has_open_quote = has_open_quote(self.text, self.sep)
        if self.has_open_quote:
            self.text = mend_quotes(self.text, self.sep, source)

    @long_cells()
    def read(
        self, roles: Sequence[Role], known: Collection[str], header: bool | None
    ) -> tuple[list[str] | None, list[pa.ChunkedArray]]:
        head = dict(islice((row for row in self._rows(1) if "".join(row[1]).strip()), _HEAD_ROWS))
        rows = {n: row for n, row in head.items() if not COMMENT.match(self.sep.join(row))} or head
        if not rows:
            raise InputError(f"{self.source} is empty: give a table with one row per line")
        width = Counter(map(len, reversed(rows.values()))).most_common(1)[0][0]
        wide = [n for n, row in head.items() if len(row) == width]
        wide = [n for n in wide if header is False or "".join(head[n][1:]).strip()]  # no titles
        named = (n for n in wide if header is not False and is_named(head[n], head.values(), roles))
        plain = (n for n in wide if n in rows or (self.sep == "\t" and head[n][0][1:2].isalpha()))
        self.start = next(named, next((n for n in plain if n < max(rows)), min(rows)))
        self.width = len(head[self.start])
        columns = self._split(self.width, least=2 if roles else 1)
        top = [cell.strip() for cell in head[self.start][: len(columns)]]
        self.headed, above = 0, rows.get(self.start - 1, [])
        short = 1 < len(above) == width - 1 and above[0] not in known
        short = short and (len(roles) == 1 or is_named(above, [], roles))
        if short and header is not False and not is_header(columns, roles, known):
            return ["", *above], columns  # R writes no header above the names of rows
        header = is_header(columns, roles, known) if header is None else header
        for line, row in ((n, row) for n, row in head.items() if n < self.start):
            alike = len(row) == width > 1 and all(row[:2]) and not row[0].startswith("# ")
            if alike and recurs(row, columns, known):
                raise self._error(line, row, "looks like data: put a header in the first row")
            if not header and line in rows and row[0][:1] != "#" and row[0].strip() not in known:
                if len(row) == width:
                    problem = "may be a title: remove it, or if it is data pass "
                    raise self._error(line, row, problem, Option("header", False))
                raise self._error(line, row, f"does not match the {width} cells below: correct it")
        if header is None:
            answers = Option("header", True), " or ", Option("header", False)
            raise self._error(self.start, top, "may be a header or data. Pass ", *answers)
        self.headed = int(header)
        if self.has_open_quote:
            self._warn_of_swallowed_rows(columns)
        return top if header else None, [column[self.headed :] for column in columns]

    @long_cells()
    def __getitem__(self, row: int) -> int:
        """The line on which a row of data starts. Slow, and meant for messages."""
        lines = (line for line, cells in self._rows(self.start) if len(cells) == self.width)
        return next(islice(lines, row + self.headed, None), self.start + row)

    def _warn_of_swallowed_rows(self, columns: list[pa.ChunkedArray]) -> None:
        """It is valid CSV all the same, and may be meant so."""
        if (row := swallowing_cell(columns, self.sep, self.width)) is not None:
            logging.getLogger("torch_geometric_hmn").warning(
                "%s, row %d: a quoted cell takes in the lines below, which look like rows. If they "
                "are, remove its quote.",
                *(self.source, self[max(row - self.headed, 0)]),
            )

    def _error(self, line: int, row: list[str], *problem: str | Option) -> LayoutError:
        return LayoutError(f"{self.source}, row {line}: {self.sep.join(row)!r:.60} ", *problem)

    def _lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.BufferReader(self.text), "utf-8", newline="")

    def _rows(self, start: int) -> Iterator[tuple[int, list[str]]]:
        reader, line = csv.reader(islice(self._lines(), start - 1, None), delimiter=self.sep), start
        for cells in reader:
            yield line, cells
            line = start + reader.line_num

    def _find_separator(self) -> str:
        """The mark that gives the most rows the same number of cells; a blank if none does."""
        head = "".join(islice(self._lines(), _HEAD_ROWS))
        head = re.sub(r'"[^"]*"|(?<=;)[ +-]*\d+,\d', "_", head)  # quoted, or a decimal comma
        lines = [line.strip() for line in head.splitlines() if not COMMENT.match(line)]
        counts = {m: Counter(line.count(m) for line in lines if m in line) for m in "\t;,|"}
        even = {m: (max(found.values(), default=0), found.total()) for m, found in counts.items()}
        best, second = sorted(even, key=even.__getitem__, reverse=True)[:2]
        if 2 * even[best][1] <= sum(" " in line and best not in line for line in lines):
            return " "
        if best != "\t" and even[best] == even[second]:
            problem = f"{self.source}: {best!r} or {second!r} may separate the cells. Choose with "
            raise InputError(problem, Option("sep"))
        return best

    def _split(self, width: int, least: int) -> list[pa.ChunkedArray]:
        if width > MAX_COLUMNS:
            raise InputError(
                f"{self.source} is over the limit of {MAX_COLUMNS:,} columns: give a row per entry"
            )
        if width < least:
            problem = f"{self.source} has a single column: give two, or name their separator with "
            raise SingleColumnError(problem, Option("sep"))
        if width <= _MAX_ARROW_WIDTH:
            with suppress(pa.ArrowInvalid):  # a row is uneven, or longer than Arrow's blocks
                return self._split_with_arrow(width)
        cells, pieces = chain.from_iterable(self._even_rows(width)), []
        while piece := list(islice(cells, 1 << 18)):
            pieces.append(pa.array(piece, pa.string()))
        by_row = pa.concat_arrays(pieces)
        starts = np.arange(0, len(by_row), width)
        is_filled = pc.binary_length(by_row).to_numpy().reshape(-1, width).any(axis=0)
        width = max(len(np.trim_zeros(is_filled, "b")), least)  # without the padding at the end
        check_size(self.source, width * _COLUMN_BYTES)
        return [pa.chunked_array([by_row.take(starts + column)]) for column in range(width)]

    def _split_with_arrow(self, width: int) -> list[pa.ChunkedArray]:
        above = "".join(islice(self._lines(), self.start - 1)).encode()
        text = self.text if self.text.endswith(b"\n") else self.text + b"\n"
        body = pa.BufferReader(pa.py_buffer(text)[len(above) :])
        names = list(map(str, range(width)))
        block = min(max(4 << 20, width << 14), 1 << 28)  # or wide tables fall into tiny pieces
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=block)
        parsing = pyarrow.csv.ParseOptions(delimiter=self.sep, newlines_in_values=b'"' in text)
        fillers = count()
        parsing.invalid_row_handler = lambda row: (
            "skip" if self._is_filler(row.text) and next(fillers) < _MAX_ARROW_FILLERS else "error"
        )
        types = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, "str"), check_utf8=False
        )
        return pyarrow.csv.read_csv(body, reading, parsing, types).columns

    def _even_rows(self, width: int) -> Iterator[list[str]]:
        for line, row in self._rows(self.start):
            if len(row) == width:
                yield row
            elif not self._is_filler(self.sep.join(row)):
                raise LayoutError(
                    f"{self.source}, row {line}: expected {width} cells as in row "
                    f"{self.start}, found {len(row)} in {self.sep.join(row)[:60]!r}: complete "
                    f"the row, close its quote, or quote cells that contain {self.sep!r}"
                )

    def _is_filler(self, line: str) -> bool:
        return line.startswith(NOT_DATA) or not line.replace(self.sep, "").strip()
