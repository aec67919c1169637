"""What is known of each protein beside its edges: its domains, say, or its expression."""

from typing import Literal, Unpack

import numpy as np
import pyarrow.compute as pc
import torch

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells, lists
from torch_geometric_hmn.io.tables.header import Choice, Role
from torch_geometric_hmn.io.tables.joining import JoinedSheet, Nodes, node_names
from torch_geometric_hmn.io.tables.node_tables import Features, read_features
from torch_geometric_hmn.io.tables.role_checks import ask_about_measurements
from torch_geometric_hmn.io.tables.sheet import Table, TableOptions

_FEATURE_HEADERS = ("feature", "domain", "domains", "domain_id", "pfam", "interpro", "family")


def read_node_features(
    table: Table,
    nodes: Nodes,
    *,
    node: Choice = None,
    feature: Choice = None,
    unknown: Literal["error", "ignore", "append"] = "append",
    split: lists.Split = None,
    **options: Unpack[TableOptions],
) -> Features:
    """Reads features for :func:`~annotation.annotate`. A node need not have a row.

    A table with a row per (node, feature), such as a protein and one of its domains, gives a
    sparse ``x`` of 0 and 1. One with a column per feature is read as by :func:`read_features`,
    and has NaN for the nodes that it lacks.

    Args:
        table: The path of a CSV, TSV, Excel or Parquet file, or a pandas data frame.
        nodes: The network, or the names of its nodes.
        node: The column of node names, chosen as in :func:`read_table`.
        feature: The column of features in a table with a row per (node, feature).
        unknown: Whether a node outside ``nodes`` is appended to the result's ``node_names``, is
            ignored, or is an error.
        split: The text between several features in one cell; ``False`` for one feature a cell.
        **options: See :class:`TableOptions`.
    """
    names = node_names(nodes)
    sheet = JoinedSheet(table, names, node, **options)
    is_long = feature is not None or split is not None or _has_row_per_pair(sheet)
    if is_long:
        role = Role("feature", _FEATURE_HEADERS, feature)
        sheet = JoinedSheet(table, names, node, role, **options)
        lists.expand(sheet, "feature", split)
    node_ids, appended = sheet.join(unknown, ("error", "ignore", "append"))
    if not ((node_ids >= 0) & (node_ids < len(names))).any():
        raise InputError(
            f"{sheet.source} has no row for any node of the network, such as {names[0]!r}: name "
            "them alike"
        )
    names += appended
    if is_long:
        return _from_pairs(sheet, node_ids, names, feature, split)
    present = np.unique(node_ids[node_ids >= 0])
    own_names = [names[i] for i in present]
    wide = read_features(table, own_names, node=node, unknown="ignore", **options)
    x = wide.x.new_full((len(names), wide.x.size(1)), torch.nan)
    x[present] = wide.x
    return Features(x, wide.feature_names, names)


def _has_row_per_pair(sheet: JoinedSheet) -> bool:
    """Whether the names recur beside text, or stand beside one column that is no number each."""
    others = [i for i in sheet.filled_columns() if i != sheet.roles["node"]]
    starts = ([cell for cell in cells.sample(sheet.columns[i]) if cell] for i in others)
    has_text = any(2 * sum(map(cells.looks_numeric, start)) < len(start) for start in starts)
    names_recur = len(pc.unique(sheet.columns[sheet.roles["node"]])) < len(sheet)
    return (has_text or names_recur) if len(others) == 1 else (has_text and names_recur)


def _from_pairs(
    sheet: JoinedSheet, node_ids: np.ndarray, names: list[str], chosen: Choice, split: lists.Split
) -> Features:
    ids, values = sheet.names("feature", blank=True)
    if chosen is None:
        ask_about_measurements(sheet, "feature", values)
    if split is None:
        row_per_node = len(np.unique(node_ids)) == len(node_ids)
        lists.ask_about_lists(sheet, "feature", ids, values, row_per_node)
    feature_names = np.array([*values.to_pylist(), ""], object)  # the last is for the id -1
    kept = (node_ids >= 0) & (feature_names[ids] != "")
    used, columns = np.unique(ids[kept], return_inverse=True)
    index = torch.from_numpy(np.unique(np.stack([node_ids[kept], columns]), axis=1))
    shape = len(names), len(used)
    x = torch.sparse_coo_tensor(index, torch.ones(index.size(1)), shape, check_invariants=True)
    sheet.report()
    return Features(x.coalesce(), feature_names[used].tolist(), names)
