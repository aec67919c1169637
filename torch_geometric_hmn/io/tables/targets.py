"""Numbers to predict, joined to nodes by name; and whether a table holds those or classes."""

import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.io.files import ColumnError, InputError
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.column_kinds import read_cells
from torch_geometric_hmn.io.tables.features import read_numbers
from torch_geometric_hmn.io.tables.header import Choice, Role, key
from torch_geometric_hmn.io.tables.joining import JoinedSheet, Nodes
from torch_geometric_hmn.io.tables.label_checks import (
    LABEL_HEADERS,
    MANY_CLASSES,
    LabelLeakError,
    refuse_label_leak,
)
from torch_geometric_hmn.io.tables.matrix import number_columns
from torch_geometric_hmn.io.tables.node_tables import Labels, open_pairs, read_labels
from torch_geometric_hmn.io.tables.sheet import Table, TableOptions
from torch_geometric_hmn.utils.options import Option

_MANY_WHOLE_NUMBERS = 50
_HEADERS_OF_CLASSES = ("class", "category", "code", "term", "topic")
_AS_NUMBERS = Option("numbers", True), " to predict them as quantities"


class Targets(NamedTuple):
    """Numbers by node.

    Attributes:
        y: ``[N]`` for one target and ``[N, T]`` for several, with NaN where there is no number.
        mask: Which nodes have at least one, ``[N]``.
        target_names: The header of each target.
    """

    y: Tensor
    mask: Tensor
    target_names: list[str]


def read_targets(
    table: Table,
    nodes: Nodes,
    *,
    node: Choice = None,
    label: Choice | Sequence[str | int] = None,
    unknown: Literal["error", "ignore"] = "error",
    **options: Unpack[TableOptions],
) -> Targets:
    """Reads a table of nodes and numbers for :class:`HyperMagRegressor`. An empty cell is none.

    Args:
        table: The path of a CSV, TSV, Excel or Parquet file, or a pandas data frame.
        nodes: Data with ``node_names``, or those names.
        node: The column of node names, chosen as in :func:`read_table`.
        label: The column of numbers, or a list of several. By default, the one that is headed
            like a label, or else all.
        unknown: Whether a row for a node outside ``nodes`` is an error or is ignored.
        **options: See :class:`TableOptions`.

    Raises:
        InputError: With the row, for an unknown node, a word or two conflicting numbers; or if
            one of the data's named features is the target itself.
    """
    return _targets_in(*_opened(table, nodes, node, label, **options), nodes, unknown)


def read_labels_or_targets(table: Table, nodes: Nodes, **options: Any) -> Labels | Targets:
    """Whichever the values plainly are. If they may be either, it raises and asks."""
    source = os.fspath(table) if isinstance(table, str | os.PathLike) else "the table"
    question = f"{source}: its labels may be classes or quantities. Pass ", *_AS_NUMBERS
    if isinstance(options.get("label"), list):
        doubt = InputError(*question, ", or choose one column of classes")
    else:
        try:
            labels = read_labels(table, nodes, **options)
            if not _may_be_quantities(labels):
                return labels
            doubt = InputError(
                *question, ", or ", Option("exact", True), " to take each as a class"
            )
        except LabelLeakError:
            raise
        except InputError as error:
            doubt = error

    # A pipe cannot be read again.
    is_pipe = (
        isinstance(table, str | os.PathLike) and os.path.exists(table) and not os.path.isfile(table)
    )
    if is_pipe and not isinstance(options.get("label"), list):
        raise doubt
    targets = None if options.pop("split", None) else _targets_if_numbers(table, nodes, **options)
    if targets is None:
        raise doubt
    are_quantities = list(
        map(_are_quantities, targets.y.view(len(targets.y), -1).t(), targets.target_names)
    )
    if all(are_quantities) or (any(are_quantities) and options.get("label") is not None):
        return targets
    remedies = {option.name for option in doubt.options}
    if "numbers" in remedies or remedies.isdisjoint(("exact", "label")):
        raise doubt
    raise InputError(*doubt.parts, ", or ", *_AS_NUMBERS)


def _targets_if_numbers(
    table: Table,
    nodes: Nodes,
    *,
    node: Choice = None,
    label: Choice | Sequence[str | int] = None,
    unknown: str = "error",
    **options: Unpack[TableOptions],
) -> Targets | None:
    sheet, columns = _opened(table, nodes, node, label, **options)
    if any(read_cells(sheet, column).numbers is None for column in columns):
        return None
    return _targets_in(sheet, columns, nodes, unknown)


def _opened(
    table: Table,
    nodes: Nodes,
    node: Choice,
    label: Choice | Sequence[str | int],
    **options: Unpack[TableOptions],
) -> tuple[JoinedSheet, list[int]]:
    """The sheet, and its columns of targets."""
    roles = Role("label", LABEL_HEADERS).for_each(label)
    try:
        if len(roles) > 1:
            sheet = JoinedSheet(table, nodes, node, *roles, **options)
        else:
            sheet = open_pairs(table, nodes, node, roles[0], options)
    except ColumnError as error:
        if label is not None or Option("node") in error.options:
            raise
        sheet = JoinedSheet(table, nodes, node, **options)
        return sheet, number_columns(sheet, with_text=True)
    return sheet, [sheet.roles[role.name] for role in roles]


def _targets_in(sheet: JoinedSheet, columns: list[int], nodes: Nodes, unknown: str) -> Targets:
    contents = {column: read_cells(sheet, column, least_numbers=0) for column in columns}
    for column, found in contents.items():
        if found.words:
            row, word = int(np.argmax(found.ids == 0)), found.words[0]
            raise sheet.error(
                row,
                f"{word!r:.40} in column {sheet.title(column)!r} is no number: correct it, ",
                "or pass ",
                *(Option("missing", word), " if it means that there is none"),
            )
    values = read_numbers(sheet, columns, contents).numpy()
    is_filled = ~np.isnan(values).all(1)
    node_ids, _ = sheet.join(unknown, ("error", "ignore"), is_filled)
    rows = np.flatnonzero(is_filled & (node_ids >= 0))
    if not len(rows):
        raise InputError(f"{sheet.source} has no number for any node: check the names")
    y = np.full((len(sheet.nodes), len(columns)), np.nan, values.dtype)
    for position, own in enumerate(values.T):
        given = rows[~np.isnan(own[rows])]
        if conflict := cells.first_conflict(node_ids[given], own[given], len(y)):
            here, before = given[list(conflict)]
            name = sheet.nodes[node_ids[here]].as_py()
            raise sheet.error(
                here, f"node {name!r} has another number in {sheet.row(before)}: keep one"
            )
        y[node_ids[given], position] = own[given]
    table, titles = torch.from_numpy(y), list(map(sheet.title, columns))
    if isinstance(nodes, Data) and "x" in nodes and "feature_names" in nodes:
        refuse_label_leak(nodes.x, nodes.feature_names, table, titles)
    sheet.report("not used" if "label" in sheet else "targets")
    return Targets(table.squeeze(1), ~table.isnan().all(1), titles)


def _are_quantities(column: Tensor, title: str) -> bool:
    """Whether the numbers could hardly be the codes of classes."""
    values = column[~column.isnan()]
    distinct = values.unique()
    mostly_differ = 2 * len(distinct) > len(values)
    if key(title) in _HEADERS_OF_CLASSES:
        return False
    if bool((distinct % 1).any()):
        return mostly_differ or len(distinct) > MANY_CLASSES
    return mostly_differ and _are_scattered(distinct.numpy())


def _may_be_quantities(labels: Labels) -> bool:
    """Whether classes are nearly all numbers, and many of them have only one node."""
    values = pd.to_numeric(pd.Series(labels.class_names), errors="coerce").dropna().to_numpy(float)
    if len(values) < 0.9 * len(labels.class_names):
        return False
    are_lone = labels.y[labels.mask].bincount() == 1
    has_fractions = len(values) > MANY_CLASSES and bool((values % 1).any())
    return has_fractions or (_are_scattered(values) and 4 * int(are_lone.sum()) > len(values))


def _are_scattered(distinct: np.ndarray) -> bool:
    """Whether whole numbers are many, and leave most of their range out, as codes seldom do."""
    return len(distinct) >= _MANY_WHOLE_NUMBERS and np.ptp(distinct) > 2 * len(distinct)
