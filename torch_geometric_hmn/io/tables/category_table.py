"""A table with a row per node and a column per property, as a hypergraph."""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.categories import EMPTY, RARE, category_columns
from torch_geometric_hmn.io.tables.features import declared_categories, encode_all, encode_chosen
from torch_geometric_hmn.io.tables.header import Choice, Role, assign, key
from torch_geometric_hmn.io.tables.joining import NAME_HEADERS
from torch_geometric_hmn.io.tables.marks import MAY_MEAN_NONE
from torch_geometric_hmn.io.tables.matrix import refuse_repeated_nodes, refuse_totals
from torch_geometric_hmn.io.tables.node_tables import read_labels
from torch_geometric_hmn.io.tables.sheet import Sheet, Table, TableOptions
from torch_geometric_hmn.io.tables.table import NODE_HEADERS, USUAL_NODES, named_data
from torch_geometric_hmn.utils.options import Option

_LABEL_HEADERS = ("label", "class", "target")  # a "term" or a "y" may well be something else
_MOST_CODES = 10  # whole numbers that take so few values are taken for categories
_WIDEST_INCIDENCES = 4  # columns, as in user, film, rating and time
_ENOUGH_ROWS = 20  # in fewer, cells that all differ may be so by chance


class SplitTable(NamedTuple):
    """The hypergraph, a frame of the nodes and their labels, and the column of nodes, if any."""

    data: IncidenceData
    labels: pd.DataFrame
    node: Choice


def read_category_table(
    table: Table,
    *,
    node: Choice = None,
    label: Choice = None,
    columns: Sequence[str] | None = None,
    **options: Unpack[TableOptions],
) -> IncidenceData:
    """Reads a table with a row per node. Each category, such as ``colour=red``, is a hyperedge.

    The same columns, and those of numbers, are also the features ``x``, as :func:`read_features`
    gives them. Here a column of up to ten different whole numbers counts as categories.

    Args:
        table: The path of a CSV, TSV, Excel or Parquet file, or a pandas data frame.
        node: The column of node names. By default one that is headed so, or a first column whose
            cells all differ. Without one, or with ``False``, the rows are numbered from 1.
        label: A column of classes. It gives ``y``, ``train_mask`` and ``class_names``, and neither
            hyperedges nor features. A row whose cell is empty has no label.
        columns: As in :func:`read_features`.
        **options: See :class:`TableOptions`.
    """
    chosen = [] if label is None or label is False else [label]
    data, labels, _ = split_table(table, node=node, labels=chosen, columns=columns, **options)
    if chosen:
        missing = options.get("missing")
        data.y, data.train_mask, data.class_names = read_labels(
            labels, data, node=0, label=1, missing=missing
        )
    return data


def split_table(
    table: Table,
    *,
    node: Choice = None,
    labels: Sequence[Choice] = (),
    columns: Sequence[str] | None = None,
    **options: Unpack[TableOptions],
) -> SplitTable:
    """Parts the labels from the rest. A label of None is the column that is headed like one."""
    roles = [Role("label", _LABEL_HEADERS, choice, part=i) for i, choice in enumerate(labels)]
    roles += [Role("node", (), node)] * (node is not None and node is not False)
    if columns and options.get("header") is None:
        options["header"] = not all(name.startswith("#") for name in columns)
    # Columns that are chosen by name show which row is the header.
    by_name = [role for role in roles if isinstance(role.choice, str)]
    sheet = Sheet(table, by_name or [Role("node", (), False, required=False)], **options)
    sheet.roles = _places(sheet, roles, node is None, columns)
    names = _node_names(sheet)
    if columns is None:
        encoded = encode_all(sheet, [*declared_categories(table), *_coded_columns(sheet)])
    else:
        encoded = encode_chosen(sheet, columns)
    refuse_totals(sheet, encoded.numbers())

    values = [i for own in category_columns(encoded.x, encoded.names).values() for i in own]
    values = [i for i in values if not encoded.names[i].endswith((f"={EMPTY}", f"={RARE}"))]
    hyperedge, member = np.nonzero(encoded.x.numpy().T[values])
    data = named_data(member, names, hyperedge, [encoded.names[i] for i in values])
    data.x, data.feature_names = encoded.x, encoded.names
    sheet.report("features", encoded.columns)
    node = sheet.choice("node") if "node" in sheet else False
    return SplitTable(data, _label_frame(sheet, names), node)


def looks_like_categories(table: Table, **options: Unpack[TableOptions]) -> bool:
    """Whether some values recur, and yet the rows can hardly be incidences."""
    try:
        sheet = Sheet(table, [Role("node", (), 0)], **options | TableOptions(header=True))
    except InputError:
        return False
    first, *others = (len(pc.unique(column)) for column in sheet.columns)
    has_row_per_node = first == len(sheet) or len(sheet.columns) > _WIDEST_INCIDENCES
    recurs = any(2 * count <= len(sheet) for count in others)
    return len(sheet) >= _ENOUGH_ROWS and has_row_per_node and recurs


def _places(
    sheet: Sheet, roles: list[Role], finds_nodes: bool, columns: Sequence[str] | None
) -> dict[str, int]:
    if any(role.choice is None and not role.find(sheet.header or []) for role in roles):
        raise InputError(
            f"{sheet.source}: no column is known to be the label. Pass ",
            *(Option("label"), ", or give the labels in a file of their own"),
        )
    starts = list(map(cells.sample, sheet.columns))
    found = assign(sheet.header or [], starts, roles, sheet.source)
    if finds_nodes:
        features = {key(name.partition("=")[0]) for name in columns or ()}
        free = [i for i in range(len(starts)) if key(sheet.title(i)) not in features]
        named = (i for i in free if i not in found.values() and _holds_names(sheet, i))
        if (column := next(named, None)) is not None:
            found = {"node": column} | found
    return found


def _holds_names(sheet: Sheet, column: int) -> bool:
    """Whether its header says so; or its cells all differ, and its header or place suggests it."""
    title, values = key(sheet.title(column)), sheet.columns[column]
    if title in map(key, (*NODE_HEADERS, "id")):
        return True
    headers = (*NAME_HEADERS, *USUAL_NODES, "index", "Unnamed: 0")
    is_headed = title in map(key, headers) or (column == 0 and title.endswith(("id", "name")))
    if not (is_headed or (column == 0 and len(sheet) >= _ENOUGH_ROWS)):
        return False
    _, names = cells.to_ids(values)
    if len(names) < len(sheet) or pc.any(pc.equal(names, "")).as_py():
        return False
    if is_headed or not all(map(cells.looks_numeric, cells.sample(values))):
        return True
    return _are_whole(names) and np.ptp(names.cast(pa.int64()).to_numpy()) < 2 * len(names)


def _are_whole(names: pa.Array) -> bool:
    return pc.all(pc.match_substring_regex(names, r"^(-?\d{1,18})?$")).as_py()


def _node_names(sheet: Sheet) -> pa.Array:
    if "node" not in sheet:
        return pa.array(np.arange(1, len(sheet) + 1)).cast(pa.string())
    ids, names = sheet.names("node")
    ids = sheet.drop_missing(ids)
    refuse_repeated_nodes(sheet, ids, names, ", or to number the rows pass ", Option("node", False))
    return names


def _coded_columns(sheet: Sheet) -> list[str]:
    titles = []
    for column, values in enumerate(sheet.columns):
        if len(pc.unique(values)) <= min(_MOST_CODES + 1, len(sheet) / 2):
            names = pc.replace_substring_regex(cells.to_ids(values)[1], r"^\D*$|\.0$", "")
            titles += [sheet.title(column)] * _are_whole(names)
    return titles


def _without_marks(sheet: Sheet, labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """``?`` is no label. Nor is a mark such as ``NA`` that the table also has among numbers."""
    if labels.type != pa.string() or sheet.missing is False:
        return labels
    labels = pc.utf8_trim_whitespace(labels)
    found = pc.unique(labels.filter(pc.match_substring_regex(labels, f"^({MAY_MEAN_NONE})$")))
    gaps = ["?"]
    for values in sheet.columns if len(found) else ():
        if values.type == pa.string() and any(map(cells.looks_numeric, cells.sample(values))):
            gaps += found.filter(pc.is_in(found, values.combine_chunks())).to_pylist()
    return pc.if_else(pc.is_in(labels, pa.array(gaps)), "", labels)


def _label_frame(sheet: Sheet, names: pa.Array) -> pd.DataFrame:
    labels = [column for role, column in sheet.roles.items() if role != "node"]
    first = sheet.title(sheet.roles["node"]) if "node" in sheet else "the row's number"
    titles = [first, *map(sheet.title, labels)]
    columns = [_without_marks(sheet, sheet.columns[i]) for i in labels]
    frame = pa.table([names, *columns], titles).to_pandas()
    if sheet.text:  # so that an error names the row of the file
        frame.index += sheet.text[0]
    frame.attrs["source"] = sheet.source
    return frame
