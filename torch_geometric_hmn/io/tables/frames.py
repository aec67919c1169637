"""Data frames and Parquet files, as columns of numbers or of text."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from torch_geometric_hmn.io import files
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import marks
from torch_geometric_hmn.utils.paths import PathLike

_VALUE_BYTES = 4  # what any value counts for against the size limit
_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType


class RawTable(NamedTuple):
    """A table's header if it has one, its columns, and what its rows are called."""

    header: list[str] | None
    columns: list[pa.ChunkedArray]
    row_names: Sequence[object]


def split_frame(frame: pd.DataFrame | pd.Series) -> RawTable:
    """An index that holds names becomes the first columns."""
    if isinstance(frame, pd.Series):
        frame = frame.reset_index(allow_duplicates=True)
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"expected a path or a pandas DataFrame, got {type(frame).__name__}")
    index, unnamed = frame.index, isinstance(frame.columns, pd.RangeIndex)
    if index.name is not None or not pd.api.types.is_integer_dtype(index):
        frame = frame.reset_index(allow_duplicates=True)
    header = None if unnamed else list(map(marks.as_text, frame.columns))
    return RawTable(header, [_from_series(series) for _, series in frame.items()], index)


def _from_series(series: pd.Series) -> pa.ChunkedArray:
    # Arrow would force mixed types into one, such as a number into a date.
    if not pd.api.types.infer_dtype(series).startswith(("mixed", "interval")):
        with suppress(pa.ArrowException, OverflowError):
            return _from_arrow(pa.array(series, from_pandas=True))
    return pa.chunked_array([list(map(marks.as_text, series))], pa.string())


def read_parquet(contents: bytes, path: PathLike) -> RawTable:
    """The sizes that the file states are checked before any value is unpacked."""
    try:
        layout = pq.read_metadata(pa.BufferReader(contents))
        groups = map(layout.row_group, range(layout.num_row_groups))
        chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
        size = sum(max(c.total_uncompressed_size, _VALUE_BYTES * c.num_values) for c in chunks)
        files.check_size(path, size, layout.num_rows, len(contents))
        # A name that many rows share is stored once, and is measured before it is copied out.
        shared = [chunk.path_in_schema for chunk in chunks]
        table = pq.ParquetFile(pa.BufferReader(contents), read_dictionary=shared).read()
        size = sum(_text_bytes(part) for column in table for part in column.chunks)
        files.check_size(path, size, packed=len(contents))
        table = _with_index_first(table)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is cut off or damaged ({error}): copy it again") from error
    return RawTable(table.column_names, list(map(_from_arrow, table)), range(len(table)))


def _text_bytes(values: pa.Array) -> int:
    if isinstance(values.type, _LISTS):
        return _text_bytes(values.flatten())
    if not isinstance(values, pa.DictionaryArray):
        return 0
    return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0


def _with_index_first(table: pa.Table) -> pa.Table:
    """Treats the index that pandas stored as :func:`split_frame` does."""
    for index in reversed((table.schema.pandas_metadata or {}).get("index_columns", [])):
        if isinstance(index, dict):  # a range, of which only the bounds are stored
            name, values = index["name"], range(index["start"], index["stop"], index["step"])
            if name is not None and len(values) == len(table):
                table = table.add_column(0, str(name), pa.array(np.array(values)))
        elif index in table.column_names:
            column, is_named = table[index], not index.startswith("__index_level_")
            table = table.drop_columns([index])
            if is_named or not pa.types.is_integer(column.type):
                table = table.add_column(0, index if is_named else "index", column)
    return table


def _from_arrow(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers and booleans stay as they are. All else becomes text, with its kind in front."""
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_null(column, nan_is_null=True), None, column)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    if pa.types.is_map(kind) or pa.types.is_struct(kind):
        return pc.if_else(pc.is_null(column), "", marks.UNREAD + "a map or a record")
    if isinstance(kind, _LISTS) and _is_text_or_integer(kind.value_type):
        with suppress(pa.ArrowException):
            lists = column.cast(pa.list_(pa.string()))
            if not pc.list_flatten(lists).null_count:
                joined = pc.binary_join(lists, marks.LIST_MARK)
                return pc.binary_join_element_wise(joined, "", marks.LIST_MARK).fill_null("")
    if not pa.types.is_nested(kind):
        with suppress(pa.ArrowException):  # such as bytes that are no text
            return column.cast(pa.string()).fill_null("")
    has_times = isinstance(kind, _LISTS) and pa.types.is_temporal(kind.value_type)
    values = column.to_numpy() if has_times else column.to_pylist()  # spelled as in a data frame
    return pa.chunked_array([list(map(marks.as_text, values))], pa.string())


def _is_text_or_integer(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string()) or pa.types.is_integer(kind)
