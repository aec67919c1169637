"""Finds the table in delimited text, and splits it into columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from torch_geometric_hmn.io.files import InputError, LayoutError
from torch_geometric_hmn.io.header import Role, is_named
from torch_geometric_hmn.utils.options import Option

_HEAD_ROWS = 100
COMMENT = re.compile(r"[#%]([^,;\t|]* |#|$)")  # but `#node` may be a header, and `#fun` a name


class SingleColumnError(LayoutError):
    """Nothing separates the cells."""


class DelimitedText:
    """The ``columns`` as text, a header included, and the ``titles`` above them by line."""

    def __init__(self, text: bytes, source: str, roles: Sequence[Role], sep: str | None) -> None:
        self.text, self.source = text, source
        self.sep = check_separator(sep) or self._find_separator()
        if self.sep == " " and (b"  " in text or b" \n" in text or b" \r" in text):  # aligned
            self.text = re.sub(rb'("[^"\n]*")|(?<![^ \r\n]) +| +(?![^\r\n])', rb"\1", text)
        head = dict(islice(self._rows(1), _HEAD_ROWS))
        rows = {n: row for n, row in head.items() if not COMMENT.match(self.sep.join(row))} or head
        if not rows:
            raise InputError(f"{source} is empty: give a table with one row per line")
        width = Counter(map(len, reversed(rows.values()))).most_common(1)[0][0]
        wide = [n for n, row in head.items() if len(row) == width and "".join(row[1:]).strip()]
        named = (n for n in wide if is_named(head[n], head.values(), roles))
        self.start = next(named, next((n for n in wide if n in rows and n < max(rows)), min(rows)))
        self.width = len(head[self.start])
        if self.width < 2:
            problem = f"{source} has a single column: give two or more, or name their separator "
            raise SingleColumnError(problem + "with ", Option("sep"))
        above = {n: row for n, row in rows.items() if n < self.start}
        self.titles = {n: row for n, row in above.items() if row[0][:1] != "#"}
        self.columns = self._split()

    def line_of(self, row: int) -> int:
        """The line on which a row of ``columns`` starts. Slow, and meant for messages."""
        lines = (n for n, cells in self._rows(self.start, blank=True) if len(cells) == self.width)
        return next(islice(lines, row, None), self.start + row)

    def _lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.BufferReader(self.text), "utf-8", newline="")

    def _rows(self, start: int, blank: bool = False) -> Iterator[tuple[int, list[str]]]:
        reader, line = csv.reader(islice(self._lines(), start - 1, None), delimiter=self.sep), start
        try:
            for cells in reader:
                if blank or "".join(cells).strip():
                    yield line, cells
                line = start + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.source}, row {line}: {error}: close its quote") from None

    def _find_separator(self) -> str:
        """The mark that gives the most rows the same number of cells; a blank if none does."""
        head = re.sub(r'"[^"]*"', "_", "".join(islice(self._lines(), _HEAD_ROWS))).splitlines()
        lines = [line.strip(" ") for line in head if line.strip() and not COMMENT.match(line)]
        even = {}
        for mark in "\t;,|":  # a decimal comma beside semicolons separates nothing
            plain = (re.sub(r"(?<=;)([ +-]*\d+),(?=\d)", r"\1", line) for line in lines)
            counts = Counter(line.count(mark) for line in plain if mark in line)
            even[mark] = max(counts.values(), default=0), counts.total()
        best, second = sorted(even, key=even.__getitem__, reverse=True)[:2]
        if 2 * even[best][1] <= sum(" " in line and best not in line for line in lines):
            return " "
        if best != "\t" and even[best] == even[second]:
            problem = f"{self.source}: either {best!r} or {second!r} may separate the cells. "
            raise InputError(problem + "Say which with ", Option("sep"))
        return best

    def _split(self) -> list[pa.ChunkedArray]:
        body = pa.py_buffer(self.text)[
            len("".join(islice(self._lines(), self.start - 1)).encode()) :
        ]
        if not self.text.endswith((b"\n", b"\r")):
            body = pa.py_buffer(body.to_pybytes() + b"\n")  # Arrow needs one whole line
        names = list(map(str, range(self.width)))
        # Wide tables need large blocks, or each column is cut into countless pieces.
        block = min(max(4 << 20, self.width << 14), 1 << 28)
        parsing = pyarrow.csv.ParseOptions(delimiter=self.sep, newlines_in_values=b'"' in self.text)
        parsing.invalid_row_handler = lambda row: "error" if self._is_data(row.text) else "skip"
        types = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=block)
        try:
            return pyarrow.csv.read_csv(pa.BufferReader(body), reading, parsing, types).columns
        except pa.ArrowInvalid as error:
            for line, cells in self._rows(self.start):
                if len(cells) != self.width and self._is_data(text := self.sep.join(cells)):
                    raise LayoutError(
                        f"{self.source}, row {line}: expected {self.width} cells as in row "
                        f"{self.start}, found {len(cells)} in {text[:60]!r}: complete the row, "
                        f"close its quote, or put quotes around cells that contain {self.sep!r}"
                    ) from None
            raise InputError(f"{self.source}: {error}") from None

    def _is_data(self, line: str) -> bool:
        return bool(line.replace(self.sep, "").strip()) and not line.startswith("# ")


def check_separator(sep: str | None) -> str | None:
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
        raise InputError(f"{sep!r} cannot separate cells: give one character to ", Option("sep"))
    return sep
