"""Labels, categories and features, joined to nodes by name."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data.storage import unnested
from torch_geometric_hmn.io import cells
from torch_geometric_hmn.io.files import InputError, check_label_size
from torch_geometric_hmn.io.header import Choice, Role
from torch_geometric_hmn.io.headings import key
from torch_geometric_hmn.io.sheet import Sheet, TableOptions, source_name
from torch_geometric_hmn.io.table import NODE_HEADERS

Nodes: TypeAlias = Data | Sequence[str]
_NAME_HEADERS = (*NODE_HEADERS, "id", "name")
LABEL_HEADERS = ("label", "labels", "class", "y", "target", "term")
_CATEGORY_HEADERS = ("category", "species", "taxon", "organism", "group")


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
    table: Any,
    nodes: Nodes,
    *,
    node: Choice = None,
    label: Choice = None,
    multi_label: bool = False,
    unknown: Literal["error", "ignore"] = "error",
    exact: bool = False,
    **options: Unpack[TableOptions],
) -> Labels:
    """Reads a table with a row per (node, label). A node with no row or an empty label has none.

    Args:
        table: The path of a CSV or TSV file, gzipped or not, or a pandas data frame.
        nodes: Data with ``node_names``, or those names.
        node: The column of node names, chosen as in :func:`read_table`.
        label: The column of labels.
        multi_label: Let a node have several rows, each a class that it belongs to.
        unknown: Whether a row for a node outside ``nodes`` is an error or is ignored.
        exact: Take labels such as ``Sport`` and ``sport`` as two classes, not as a slip, and
            ``a|b`` or ``-1`` as a class like any other.
        **options: See :class:`TableOptions`.

    Raises:
        InputError: With the row, for an unknown node or two conflicting labels.
    """
    role = Role("label", LABEL_HEADERS, label)
    names, node_ids, class_ids, classes = _read_pairs(
        table, nodes, node, role, multi_label, unknown, exact, options
    )
    mask = torch.zeros(len(names), dtype=torch.bool).index_fill_(0, node_ids, True)
    if multi_label:
        check_label_size(len(names), len(classes), "keep fewer classes in the table")
        y = torch.zeros(len(names), len(classes), dtype=torch.bool)
        y[node_ids, class_ids] = True
    else:
        y = torch.full((len(names),), -1).index_put_((node_ids,), class_ids)
    return Labels(y, mask, classes)


def read_categories(
    table: Any,
    nodes: Nodes,
    *,
    node: Choice = None,
    category: Choice = None,
    unknown: Literal["error", "ignore"] = "error",
    exact: bool = False,
    **options: Unpack[TableOptions],
) -> Categories:
    """Reads a table that gives every node one category, such as its species.

    The arguments are those of :func:`read_labels`, with ``category`` for ``label``.
    """
    role = Role("category", _CATEGORY_HEADERS, category)
    names, node_ids, ids, categories = _read_pairs(
        table, nodes, node, role, False, unknown, exact, options
    )
    result = torch.full((len(names),), -1).index_put_((node_ids,), ids)
    _check_complete(result.numpy() < 0, names, "category", source_name(table))
    return Categories(result, categories)


def read_features(
    table: Any,
    nodes: Nodes,
    *,
    node: Choice = None,
    columns: Sequence[str] | None = None,
    unknown: Literal["error", "ignore", "append"] = "error",
    **options: Unpack[TableOptions],
) -> Features:
    """Reads a table with a row per node: its name, then a number per feature.

    Args:
        table: The path of a CSV or TSV file, gzipped or not, or a pandas data frame.
        nodes: Data with ``node_names``, or those names. Each needs a row.
        node: The column of node names, chosen as in :func:`read_table`.
        columns: The features to take, by name and in this order. All by default.
        unknown: Whether a row for a node outside ``nodes`` is an error, is ignored, or is
            appended to the result, where it can stand for a node in no hyperedge.
        **options: See :class:`TableOptions`.
    """
    names = node_names(nodes)
    known = cells.tidy(pa.array(names, pa.string()))
    sheet = Sheet(table, [Role("node", _NAME_HEADERS, node)], known, **options)
    node_ids, appended = _join(sheet, known, unknown, ("error", "ignore", "append"))
    names += appended
    chosen = _feature_columns(sheet, columns)
    x = sheet.matrix(chosen)
    rows = np.flatnonzero(node_ids >= 0)
    first = cells.first_rows(node_ids[rows], len(names))
    _check_complete(first == len(rows), names, "features", sheet.source)
    source_rows = rows[first]
    repeats = np.setdiff1d(rows, source_rows, assume_unique=True)
    for row in repeats[(x[repeats] != x[source_rows[node_ids[repeats]]]).any(1).numpy()][:1]:
        raise sheet.error(
            row,
            f"node {names[node_ids[row]]!r} has other features in "
            f"{sheet.row(source_rows[node_ids[row]])}: keep one row per node",
        )
    return Features(x[source_rows], [sheet.title(column) for column in chosen], names)


def node_names(nodes: Nodes) -> list[str]:
    """The names of the nodes, which are their ids if the data has none."""
    if isinstance(nodes, Data):
        nodes = unnested(nodes.node_names) if "node_names" in nodes else range(nodes.num_nodes)
    return list(map(str, nodes))


def _read_pairs(
    table: Any,
    nodes: Nodes,
    node: Choice,
    role: Role,
    several: bool,
    unknown: str,
    exact: bool,
    options: TableOptions,
) -> tuple[list[str], Tensor, Tensor, list[str]]:
    """The node names, a node id and a value id per usable row, and the values' names."""
    names = node_names(nodes)
    known = cells.tidy(pa.array(names, pa.string()))
    sheet = Sheet(table, [Role("node", _NAME_HEADERS, node), role], known, **options)
    ids, encoded = sheet.names(role.option, blank=True)
    values = encoded.to_pylist()
    if role.choice is None:
        _refuse_indicator_columns(sheet, role, values)
    if not exact:
        sheet.check_spelling(role.option, ids, values)
        _refuse_false_classes(sheet, ids, values, several)
    filled = np.array(list(map(bool, values)))[ids]
    node_ids, _ = _join(sheet, known, unknown, ("error", "ignore"), filled)
    rows = np.flatnonzero(filled & (node_ids >= 0))
    if not len(rows):
        raise InputError(f"{sheet.source} has no {role.option} for any node: check the names")
    node_ids, ids = node_ids[rows], ids[rows]
    used = np.unique(ids).tolist()
    if not several and (conflict := cells.first_conflict(node_ids, ids, len(names))):
        here, before = conflict
        raise sheet.error(
            rows[here],
            f"node {names[node_ids[here]]!r} has the {role.option} {values[ids[here]]!r} here but "
            f"{values[ids[before]]!r} in {sheet.row(rows[before])}: keep one"
            + (", or pass `multi_label=True`" if role.option == "label" else ""),
        )
    whole_numbers = all(re.fullmatch(r"-?\d{1,18}", values[value]) for value in used)
    used.sort(key=lambda value: int(values[value]) if whole_numbers else values[value])
    rank = np.zeros(len(values), np.int64)
    rank[used] = np.arange(len(used))
    return names, torch.from_numpy(node_ids), torch.from_numpy(rank[ids]), [values[i] for i in used]


def _refuse_indicator_columns(sheet: Sheet, role: Role, values: list[str]) -> None:
    """With a 0/1 column per class, the first alone would pass for the labels."""
    column = sheet.roles[role.option]
    if role.find([key(sheet.title(column))]) or not _are_flags(values):
        return
    for other in sorted(set(range(len(sheet.columns))) - set(sheet.roles.values()))[:2]:
        if _are_flags(cells.to_ids(sheet.columns[other])[1][:10].to_pylist()):
            raise InputError(
                f"{sheet.source} seems to have a 0/1 column per class, such as "
                f"{sheet.title(column)!r} and {sheet.title(other)!r}. Give a row per (node, "
                f"{role.option}), or choose one column with `{role.option}=NAME`"
            )


def _are_flags(values: list[str]) -> bool:
    return any(values) and {"", "0", "1", "true", "false"}.issuperset(map(cells.spelling, values))


def _refuse_false_classes(sheet: Sheet, ids: np.ndarray, values: list[str], several: bool) -> None:
    """Raises for a list of classes in one cell, and for -1 standing for no class."""
    present = set(values) - {""}
    for position, value in enumerate(values):
        parts = [part.strip() for part in re.split("[|;,]", value)] if several else []
        if len(parts) > 1 and ("|" in value or not present.isdisjoint(parts)):
            problem = "may be several classes: give each a row of its own"
        elif value == "-1" and {"0", "1", "2"} <= present and "-2" not in present:
            problem = "may mean that there is no class: leave such cells empty"
        else:
            continue
        raise sheet.error(
            int(np.argmax(ids == position)),
            f"{value!r:.60} {problem}, or pass `exact=True` if it is one class",
        )


def _join(
    sheet: Sheet,
    known: pa.Array,
    unknown: str,
    allowed: tuple[str, ...],
    needed: np.ndarray | bool = True,
) -> tuple[np.ndarray, list[str]]:
    """Each row's node id, or -1, and the names of the nodes that were appended."""
    if unknown not in allowed:
        raise InputError(f"unknown is {unknown!r}: use one of {allowed}")
    if len(pc.unique(known)) < len(known):
        counts = pc.value_counts(known)
        name = counts.filter(pc.greater(counts.field("counts"), 1))[0]["values"].as_py()
        raise InputError(f"two nodes are named {name!r}, so rows cannot be joined: rename one")
    ids, names = sheet.names("node")
    unescaped = pc.replace_substring_regex(names, r"^'([=+\-@])", r"\1")  # as write_csv wrote it
    found = pc.coalesce(pc.index_in(names, known), pc.index_in(unescaped, known))
    node_of = found.fill_null(-1).to_numpy().astype(np.int64)
    if unknown == "append":
        new = np.flatnonzero(node_of < 0)
        node_of[new] = len(known) + np.arange(len(new))
        return node_of[ids], names.take(new).to_pylist()
    strays = np.flatnonzero((node_of[ids] < 0) & needed)
    if unknown == "error" and len(strays):
        name = names[ids[strays[0]]].as_py()
        close = cells.closest(name, known)
        raise sheet.error(
            strays[0],
            f"there is no node {name!r:.60}"
            + (f" (the closest is {close!r})" if close else "")
            + (f", one of {len(strays):,} such rows" if len(strays) > 1 else "")
            + ": correct the name, or pass `unknown='ignore'`",
        )
    return node_of[ids], []


def _feature_columns(sheet: Sheet, wanted: Sequence[str] | None) -> list[int]:
    free = [i for i in range(len(sheet.columns)) if i != sheet.roles["node"]]
    if wanted is None:
        # A nameless column is padding if it is empty, and a row counter if it leads the names.
        chosen = [
            i
            for i in free
            if (sheet.header and sheet.header[i])
            or not (i < sheet.roles["node"] or pc.all(cells.is_blank(sheet.columns[i])).as_py())
        ]
        wanted = [sheet.title(i) for i in chosen]
        if len(set(wanted)) < len(wanted):
            name = next(name for name in wanted if wanted.count(name) > 1)
            raise InputError(f"{sheet.source} has two columns called {name!r}: rename one of them")
    else:
        by_name = {key(sheet.title(i)): i for i in free} | {sheet.title(i): i for i in free}
        chosen = [by_name.get(name, by_name.get(key(name), -1)) for name in wanted]
        if -1 in chosen:
            raise InputError(
                f"{sheet.source} lacks the feature {wanted[chosen.index(-1)]!r}: add it"
            )
    if not chosen:
        raise InputError(f"{sheet.source} has no features: add a column of numbers per feature")
    return chosen


def _check_complete(missing: np.ndarray, names: list[str], what: str, source: str) -> None:
    if missing.any():
        others = f" and {missing.sum() - 1:,} more" if missing.sum() > 1 else ""
        raise InputError(
            f"{source} has no {what} for node {names[missing.argmax()]!r}{others}: "
            "add a row for every node"
        )
