"""Opens what holds a table: delimited text, an Excel workbook, Parquet or a data frame."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io import files
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.kinds import refuse_other_kinds
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from pandas import DataFrame, Index

LIST_MARK = "\x1f"  # joins the items of a cell that is a real list
_HEAD_ROWS = 100
_CELL_BYTES = 8  # what any cell counts for against the size limit


def open_table(
    path: PathLike, sep: str | None, encoding: str, sheet: str | None
) -> "tuple[bytes | DataFrame, str | None]":
    """A data frame or UTF-8 text, and the text's separator if that is known."""
    contents = files.read_bytes(path, files.MAX_BYTES, sheet)
    if contents.startswith(files.ZIP_START):
        return _read_excel(contents, path, sheet), "\t"
    if contents.startswith(b"PAR1\x15"):
        return _read_parquet(contents, path), None
    files.refuse_binary(contents, path)
    if not contents.isascii() or encoding != "utf-8":
        contents = files.decode(contents, path, encoding).encode()
    refuse_other_kinds(path, contents[:200].decode(errors="ignore"), "a table")
    return contents, files.check_separator(sep)


def _read_excel(contents: bytes, path: PathLike, sheet: str | None) -> bytes:
    """One sheet as tab-separated text, so that it is read by the rules of any other table."""
    import openpyxl

    rows, width, size = [], 0, 0
    try:
        parts = zipfile.ZipFile(io.BytesIO(contents)).infolist()
        if sum(part.file_size for part in parts) > files.MAX_BYTES:
            raise files.too_large(path, files.MAX_BYTES)
        with warnings.catch_warnings(action="ignore"):  # about styles and the like
            book = openpyxl.load_workbook(io.BytesIO(contents), read_only=True, data_only=True)
            for page in book.worksheets:
                page.reset_dimensions()  # many programs state them wrongly
            tables = [page.title for page in book.worksheets if _has_table(page.values)]
            for values in book[files.choose(tables, sheet, path)].values:
                rows.append(["" if value is None else str(value) for value in values])
                width, size = max(width, len(values)), size + sum(map(len, rows[-1]))
                if size + _CELL_BYTES * width * len(rows) > files.MAX_BYTES:
                    raise files.too_large(path, files.MAX_BYTES)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error class of its own
        raise InputError(f"{path} is a damaged workbook ({error}): save it again") from error
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _has_table(rows: Iterable[tuple[object, ...]]) -> bool:
    """Whether a sheet has two columns, as one of notes has not."""
    return any(len(row) - row.count(None) > 1 for row in islice(rows, _HEAD_ROWS))


def _read_parquet(contents: bytes, path: PathLike) -> "DataFrame":
    import pyarrow.parquet as pq

    try:
        layout = pq.read_metadata(pa.BufferReader(contents))
        groups = map(layout.row_group, range(layout.num_row_groups))
        chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
        size = sum(max(c.total_uncompressed_size, _CELL_BYTES * c.num_values) for c in chunks)
        if size > files.MAX_BYTES:
            raise files.too_large(path, files.MAX_BYTES)
        # A name that many rows share is stored once, and is measured before it is copied out.
        shared = [chunk.path_in_schema for chunk in chunks]
        table = pq.ParquetFile(pa.BufferReader(contents), read_dictionary=shared).read()
        if sum(_text_bytes(part) for column in table for part in column.chunks) > files.MAX_BYTES:
            raise files.too_large(path, files.MAX_BYTES)
        return table.to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is cut off or damaged ({error}): copy it again") from error


def _text_bytes(values: pa.Array) -> int:
    if isinstance(values, pa.ListArray | pa.LargeListArray):
        return _text_bytes(values.flatten())
    if not isinstance(values, pa.DictionaryArray):
        return 0
    return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0


def split_frame(frame: "DataFrame") -> "tuple[list[str] | None, list[pa.ChunkedArray], Index]":
    """The header, the columns and the index of a data frame or a series."""
    import pandas as pd

    if isinstance(frame, pd.Series):
        frame = frame.reset_index(allow_duplicates=True)
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"expected a path or a pandas DataFrame, got {type(frame).__name__}")
    index, unnamed = frame.index, isinstance(frame.columns, pd.RangeIndex)
    if index.name is not None or not pd.api.types.is_integer_dtype(index):
        frame = frame.reset_index(allow_duplicates=True)  # the index holds names
    columns = []
    for _, series in frame.items():
        try:
            column = pa.array(series, from_pandas=True)
            if not pd.api.types.is_numeric_dtype(series):
                column = column.cast(pa.string()).fill_null("")
        except (pa.ArrowException, OverflowError):  # mixed types, or lists
            texts = series.astype(object).where(series.notna(), "").map(_as_text)
            column = pa.array(texts.tolist(), pa.string())
        columns.append(pa.chunked_array([column]) if isinstance(column, pa.Array) else column)
    return None if unnamed else [str(name) for name in frame.columns], columns, index


def _as_text(cell: object) -> str:
    if isinstance(cell, set | frozenset):
        cell = sorted(cell, key=str)
    return LIST_MARK.join(map(str, cell)) if isinstance(cell, list | np.ndarray) else str(cell)
