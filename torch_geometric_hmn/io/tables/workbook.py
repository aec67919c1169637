"""One sheet of an Excel workbook as tab-separated text, so that it is read as any other table."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from xml.etree.ElementTree import Element

import openpyxl
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import MAX_COLUMN, MAX_ROW

from torch_geometric_hmn.io import files
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import marks
from torch_geometric_hmn.utils.paths import PathLike

_HEAD_ROWS = 100
_CELL_BYTES = 2  # what any cell counts for against the size limit
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits

Row = dict[int, str]  # the filled cells, by their columns from 1


class _Parser(WorkSheetParser):
    """openpyxl's own parser, as its rows hide merges and formulas, and are padded without limit."""

    def __init__(self, page: ReadOnlyWorksheet, is_computed: bool) -> None:
        book, self.is_computed = page.parent, is_computed
        super().__init__(
            page._get_source(),
            page._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )

    def parse_cell(self, element: Element) -> tuple[int, str]:
        cell = super().parse_cell(element)
        value = cell["value"]
        if cell["data_type"] == "s" and value is not None:  # the usual case first, for speed
            return cell["column"], value
        formula = element.find(FORMULA_TAG)
        # A program that cannot compute stores nothing or 0. An empty text is a real result.
        is_absent = value is None and element.get("t") != "str"
        if formula is not None and (is_absent or (value == 0 and not self.is_computed)):
            return cell["column"], f"{marks.FORMULA}={formula.text or ''}"
        if cell["data_type"] == "e":
            return cell["column"], f"{marks.ERROR}{value}"
        if isinstance(value, int | float) and abs(value) >= _EXACT_BELOW:
            return cell["column"], f"{marks.ROUNDED}{value}"
        return cell["column"], marks.as_text(value)

    def rows(self) -> Iterator[tuple[int, Row]]:
        """The rows that hold anything, by their numbers from 1."""
        for number, found in self.parse():
            row = {column: text for column, text in found if text.strip()}
            if not 0 < number <= MAX_ROW or max(row, default=0) > MAX_COLUMN:
                raise ValueError(f"row {number:,} is past the limits of a sheet")
            if row:
                yield number, row

    def has_table(self) -> bool:
        """Whether the sheet has two columns, as one of notes has not."""
        return any(len(row) > 1 for _, row in islice(self.rows(), _HEAD_ROWS))


def read_workbook(contents: bytes, path: PathLike, sheet: str | None) -> bytes:
    """Line i of the text is row i of the sheet, and cells have their kinds in front."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(contents))
        size = sum(part.file_size for part in archive.infolist())
        files.check_size(path, size, packed=len(contents))
        is_computed = not re.search(rb'fullCalcOnLoad="(1|true)', archive.read("xl/workbook.xml"))
        with warnings.catch_warnings(action="ignore"):  # about styles and the like
            book = openpyxl.load_workbook(io.BytesIO(contents), read_only=True, keep_links=False)
            pages = book.worksheets
            tables = [page.title for page in pages if _Parser(page, is_computed).has_table()]
            tables = tables or [page.title for page in pages if any(_Parser(page, True).rows())]
            parser = _Parser(book[files.choose(tables, sheet, path)], is_computed)
            rows = dict(parser.rows())
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error class of its own
        raise InputError(f"{path} is a damaged workbook ({error}): save it again") from error
    merges = parser.merged_cells.mergeCell if parser.merged_cells else []
    width = max(map(max, rows.values()))
    num_merged = sum(_area(merge, len(rows), width) for merge in merges)
    size = _CELL_BYTES * max(width * len(rows), num_merged)
    filled = f"{path}, filled up to column {get_column_letter(width)},"
    files.check_size(filled, size, packed=len(contents))
    for merge in merges:
        _fill(rows, merge, width)
    size = sum(len(text) for row in rows.values() for text in row.values())
    files.check_size(path, size, packed=len(contents))  # cells may share one long text
    return _as_lines(rows, width)


def _area(merge: CellRange, height: int, width: int) -> int:
    return min(merge.size["rows"], height) * min(merge.size["columns"], width)


def _fill(rows: dict[int, Row], merge: CellRange, width: int) -> None:
    """Gives each merged cell the value, unless that is a title across rows of its own."""
    top = rows.get(merge.min_row, {})
    columns = range(merge.min_col, min(merge.max_col, width) + 1)
    if merge.min_col not in top or (len(top) == 1 and len(columns) > 1):
        return
    for number in filter(rows.__contains__, range(merge.min_row, merge.max_row + 1)):
        rows[number].update(dict.fromkeys(columns, top[merge.min_col]))


def _as_lines(rows: dict[int, Row], width: int) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t")
    for number in range(1, max(rows) + 1):
        line = [""] * width if number in rows else []
        for column, cell in rows.get(number, {}).items():
            line[column - 1] = cell.replace("\r", "").replace("\n", marks.LINE_BREAK)
        writer.writerow(line)
    return text.getvalue().encode()
