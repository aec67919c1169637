"""Labels, categories and features, joined to nodes by name."""

import os
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, Unpack

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.io.files import InputError, SingleColumnError, check_label_size
from torch_geometric_hmn.io.formats import benson
from torch_geometric_hmn.io.tables import cells, lists
from torch_geometric_hmn.io.tables.features import declared_categories, encode_all, encode_chosen
from torch_geometric_hmn.io.tables.header import Choice, Role
from torch_geometric_hmn.io.tables.joining import JoinedSheet, Nodes, node_names
from torch_geometric_hmn.io.tables.label_checks import (
    LABEL_HEADERS,
    refuse_false_classes,
    refuse_label_leak,
)
from torch_geometric_hmn.io.tables.matrix import refuse_totals
from torch_geometric_hmn.io.tables.sheet import Table, TableOptions
from torch_geometric_hmn.io.tables.spelling import check_spelling
from torch_geometric_hmn.utils.options import Option

_CATEGORY_HEADERS = ("category", "species", "taxon", "organism", "group")
_GROUP_HEADERS = ("group", "groups", "group_id", "pair", "family", "subject")


class Labels(NamedTuple):
    """Labels by node.

    Attributes:
        y: Class ids ``[N]``, -1 outside the mask; for multiple labels, booleans ``[N, C]``.
        mask: Which nodes are labelled, ``[N]``.
        class_names: The name of each class id, sorted.
    """

    y: Tensor
    mask: Tensor
    class_names: list[str]


class Categories(NamedTuple):
    """A category id per node, ``[N]``, and the name of each id."""

    category: Tensor
    names: list[str]


class Features(NamedTuple):
    """The matrix ``x``, ``[N, F]``, with the names of its columns and its rows."""

    x: Tensor
    feature_names: list[str]
    node_names: list[str]


def read_labels(
    table: Table,
    nodes: Nodes,
    *,
    node: Choice = None,
    label: Choice = None,
    multi_label: bool = False,
    unknown: Literal["error", "ignore"] = "error",
    exact: bool = False,
    split: lists.Split = None,
    **options: Unpack[TableOptions],
) -> Labels:
    """Reads a table with a row per (node, label). A node with no row or an empty label has none.

    Where the nodes are numbered, it also reads a file with one label a line in their order.

    Args:
        table: The path of a CSV, TSV, Excel or Parquet file, or a pandas data frame.
        nodes: Data with ``node_names``, or those names.
        node: The column of node names, chosen as in :func:`read_table`.
        label: The column of labels.
        multi_label: Let a node have several rows, each a class that it belongs to.
        unknown: Whether a row for a node outside ``nodes`` is an error or is ignored.
        exact: Take labels such as ``Sport`` and ``sport`` as two classes, not as a slip, and
            ``a|b``, ``-1``, ``N/A`` or ``1.37`` as a class like any other.
        split: The text between several labels in one cell; ``False`` for one label a cell.
        **options: See :class:`TableOptions`.

    Raises:
        InputError: With the row, for an unknown node or two conflicting labels; or if one
            of the data's named features is the label itself.
    """
    names = node_names(nodes)
    sheet = open_pairs(table, nodes, node, Role("label", LABEL_HEADERS, label), options)
    node_ids, class_ids, classes = _read_pairs(sheet, "label", multi_label, unknown, exact, split)
    mask = torch.zeros(len(names), dtype=torch.bool).index_fill_(0, node_ids, True)
    if multi_label:
        check_label_size(len(names), len(classes), "keep fewer classes in the table")
        y = torch.zeros(len(names), len(classes), dtype=torch.bool)
        y[node_ids, class_ids] = True
    else:
        y = torch.full((len(names),), -1).index_put_((node_ids,), class_ids)
    if isinstance(nodes, Data) and "x" in nodes and "feature_names" in nodes:
        header = sheet.title(sheet.roles["label"])
        refuse_label_leak(nodes.x, nodes.feature_names, y, [header], classes)
    return Labels(y, mask, classes)


def read_label_pairs(
    table: Table,
    names: list[str],
    *,
    node: Choice = None,
    label: Choice = None,
    unknown: Literal["error", "ignore"] = "error",
    exact: bool = False,
    split: lists.Split = None,
    **options: Unpack[TableOptions],
) -> tuple[Tensor, Tensor, list[str]]:
    """As :func:`read_labels` with several labels, but sparse: node ids, class ids, class names."""
    sheet = open_pairs(table, names, node, Role("label", LABEL_HEADERS, label), options)
    return _read_pairs(sheet, "label", True, unknown, exact, split)


def read_categories(
    table: Table,
    nodes: Nodes,
    *,
    node: Choice = None,
    category: Choice = None,
    unknown: Literal["error", "ignore"] = "error",
    exact: bool = False,
    split: lists.Split = None,
    **options: Unpack[TableOptions],
) -> Categories:
    """Reads a table that gives every node one category, such as its species.

    The arguments are those of :func:`read_labels`, with ``category`` for ``label``.
    """
    names = node_names(nodes)
    sheet = open_pairs(table, nodes, node, Role("category", _CATEGORY_HEADERS, category), options)
    node_ids, ids, categories = _read_pairs(sheet, "category", False, unknown, exact, split)
    result = torch.full((len(names),), -1).index_put_((node_ids,), ids)
    _check_complete(result.numpy() < 0, names, "category", sheet.source)
    return Categories(result, categories)


def read_groups(
    table: Table,
    nodes: Nodes,
    *,
    node: Choice = None,
    group: Choice = None,
    unknown: Literal["error", "ignore"] = "error",
    **options: Unpack[TableOptions],
) -> Tensor:
    """Reads a table of related nodes as a group id per node. A node with no row is on its own.

    The arguments are those of :func:`read_labels`, with ``group`` for ``label``.
    """
    names = node_names(nodes)
    sheet = open_pairs(table, nodes, node, Role("group", _GROUP_HEADERS, group), options)
    node_ids, ids, groups = _read_pairs(sheet, "group", False, unknown, False, False)
    return (len(groups) + torch.arange(len(names))).index_put_((node_ids,), ids)


def read_features(
    table: Table,
    nodes: Nodes,
    *,
    node: Choice = None,
    columns: Sequence[str] | None = None,
    unknown: Literal["error", "ignore", "append"] = "error",
    **options: Unpack[TableOptions],
) -> Features:
    """Reads a table with a row per node: its name, then numbers or categories.

    A column of categories gives a 0/1 feature per value, named as in ``colour=red``. An empty cell
    among numbers is NaN, which the models take as a gap. ``x`` has torch's default type, or is
    float64 if that type would blur a feature. If the data has a ``y``, a column that is the label
    itself is refused.

    Args:
        table: The path of a CSV, TSV, Excel or Parquet file, or a pandas data frame.
        nodes: Data with ``node_names``, or those names. Each needs a row.
        node: The column of node names, chosen as in :func:`read_table`.
        columns: The columns or features to take, by name and in this order, such as a model's
            ``feature_names``. By default all, but for columns of names or prose.
        unknown: Whether a row for a node outside ``nodes`` is an error, is ignored, or is
            appended to the result, where it can stand for a node in no hyperedge.
        **options: See :class:`TableOptions`.
    """
    names = node_names(nodes)
    sheet = JoinedSheet(table, nodes, node, **options)
    node_ids, appended = sheet.join(unknown, ("error", "ignore", "append"))
    names += appended
    if columns is None:
        encoded = encode_all(sheet, declared_categories(table))
    else:
        encoded = encode_chosen(sheet, columns)
    if appended:
        refuse_totals(sheet, encoded.numbers())
    rows = np.flatnonzero(node_ids >= 0)
    first = cells.first_rows(node_ids[rows], len(names))
    _check_complete(first == len(rows), names, "features", sheet.source)
    source_rows = rows[first]
    repeats = np.setdiff1d(rows, source_rows, assume_unique=True)
    x, earlier = encoded.x, source_rows[node_ids[repeats]]
    are_same = torch.isclose(x[repeats], x[earlier], rtol=0, atol=0, equal_nan=True).all(1)
    for row in repeats[~are_same.numpy()][:1]:
        raise sheet.error(
            row,
            f"node {names[node_ids[row]]!r} has other features in "
            f"{sheet.row(source_rows[node_ids[row]])}: keep one row per node",
        )
    features = Features(x[source_rows], encoded.names, names)
    if isinstance(nodes, Data) and isinstance(y := nodes.get("y"), Tensor):
        refuse_label_leak(features.x[: len(y)], encoded.names, y, (), nodes.get("class_names"))
    sheet.report("features", encoded.columns)
    return features


def open_pairs(
    table: Table, nodes: Nodes, node: Choice, role: Role, options: TableOptions
) -> JoinedSheet:
    """A table of nodes and values, or a file whose line i holds the value of node i."""
    if not isinstance(table, str | os.PathLike):
        return JoinedSheet(table, nodes, node, role, **options)
    names = node_names(nodes)
    if not benson.is_label_file(table):
        try:
            return JoinedSheet(table, nodes, node, role, **options)
        except SingleColumnError:
            if not benson.has_line_per_node(table, names, options.get("encoding", "utf-8")):
                raise
    frame = benson.label_frame(table, names, role.option, options.get("encoding", "utf-8"))
    return JoinedSheet(frame, names, None, Role(role.option, (role.option,)))


def _read_pairs(
    sheet: JoinedSheet, role: str, several: bool, unknown: str, exact: bool, split: lists.Split
) -> tuple[Tensor, Tensor, list[str]]:
    """A node id and a value id per usable row, and the values' names."""
    lists.expand(sheet, role, split)
    if exact and sheet.missing is None:
        sheet.missing = False
    ids, encoded = sheet.names(role, blank=True)
    values = [*encoded.to_pylist(), ""]  # the last is for the id -1
    if not exact and role != "group":  # a group may be called anything, and have one member
        refuse_false_classes(sheet, ids, values, several)
        check_spelling(sheet, role, ids, values[:-1])
        if split is None:
            lists.ask_about_lists(
                sheet, role, ids, encoded, len(sheet.names("node")[1]) == len(ids)
            )
    filled = np.array(list(map(bool, values)))[ids]
    node_ids, _ = sheet.join(unknown, ("error", "ignore"), filled)
    rows = np.flatnonzero(filled & (node_ids >= 0))
    if not len(rows):
        raise InputError(f"{sheet.source} has no {role} for any node: check the names")
    node_ids, ids = node_ids[rows], ids[rows]
    used = np.unique(ids).tolist()
    if not several and (conflict := cells.first_conflict(node_ids, ids, len(sheet.nodes))):
        here, before = conflict
        raise sheet.error(
            rows[here],
            f"node {sheet.nodes[node_ids[here]].as_py()!r} has the {role} {values[ids[here]]!r} "
            f"here but {values[ids[before]]!r} in {sheet.row(rows[before])}: keep one",
            *((", or pass ", Option("multi_label", True)) if role == "label" else ()),
        )
    whole_numbers = all(re.fullmatch(r"-?\d{1,18}", values[value]) for value in used)
    used.sort(key=lambda value: int(values[value]) if whole_numbers else values[value])
    rank = np.zeros(len(values), np.int64)
    rank[used] = np.arange(len(used))
    sheet.report()
    return torch.from_numpy(node_ids), torch.from_numpy(rank[ids]), [values[i] for i in used]


def _check_complete(missing: np.ndarray, names: list[str], what: str, source: str) -> None:
    if missing.any():
        others = f" and {missing.sum() - 1:,} more" if missing.sum() > 1 else ""
        raise InputError(
            f"{source} has no {what} for node {names[missing.argmax()]!r}{others}: "
            "add a row for every node"
        )
