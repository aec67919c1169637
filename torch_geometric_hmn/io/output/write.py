"""Writes tables that are safe to open in a spreadsheet."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from torch import Tensor

from torch_geometric_hmn.io.files import write_bytes
from torch_geometric_hmn.utils.paths import PathLike

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".feather", ".json", ".zip", ".bz2", ".xz")
_FORMULA = r"^[\s\p{Z}]*[=+\-@＝＋－＠]|^[\t\r]"
_SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"
_NEEDS_QUOTES = r'[",;\t\r\n]'


def write_csv(table: Mapping[str, Iterable[object]] | pd.DataFrame, path: PathLike) -> None:
    """Writes a table atomically, as UTF-8: with tabs for ``.tsv``, and gzipped for ``.gz``.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, in the header too.

    Args:
        table: A pandas data frame, whose index is left out, or a mapping from column names to
            lists, arrays or tensors.
        path: The file to write.
    """
    name = Path(path).name.lower().removesuffix(".gz")
    if name.endswith(_OTHER_FORMATS):
        raise ValueError(f"{path} would hold CSV text: end its name in .csv, .tsv or .csv.gz")
    names = _as_text(pa.array(list(map(str, table)), pa.string()))
    columns = []
    for _, values in table.items():
        column = _to_arrow(values)
        plain = pa.types.is_primitive(column.type) or pa.types.is_null(column.type)
        columns.append(column if plain else _as_text(column))
    separator = "\t" if name.endswith((".tsv", ".tab")) else ","
    with write_bytes(path) as file:
        for part in ([names[i : i + 1] for i in range(len(names))], columns):
            texts = [getattr(column, "dictionary", column) for column in part]
            texts = [column for column in texts if column.type == pa.string()]
            quote = any(pc.any(pc.match_substring_regex(t, _NEEDS_QUOTES)).as_py() for t in texts)
            options = pyarrow.csv.WriteOptions(
                include_header=False,
                delimiter=separator,
                quoting_style="needed" if quote else "none",
            )
            pyarrow.csv.write_csv(pa.table(part, names.to_pylist()), file, options)


def list_cell(names: Iterable[str]) -> str:
    """The names between bars, as ``split="|"`` reads them back."""
    return "|".join(map(list_item, names))


def list_item(name: str) -> str:
    """A name that has a bar, or starts with a quote, goes between quotes as in CSV."""
    if "|" in name or name.startswith('"'):
        return '"' + name.replace('"', '""') + '"'
    return name


def _to_arrow(values: Iterable[object]) -> pa.Array:
    if isinstance(values, Tensor):
        is_half = values.is_floating_point() and values.itemsize < 4
        return pa.array((values.float() if is_half else values).numpy(force=True))
    try:
        return pa.array(values)
    except pa.ArrowException:  # mixed types
        return pa.array([None if cell is None else str(cell) for cell in values], pa.string())


def _as_text(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.DictionaryArray):  # each distinct text once
        return pa.DictionaryArray.from_arrays(column.indices, _as_text(column.dictionary))
    column = column.cast(pa.string())
    risky = pc.and_not(
        pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _SIGNED_NUMBER)
    )
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)
