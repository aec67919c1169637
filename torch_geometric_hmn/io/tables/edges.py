"""Ordinary networks from an edge list."""

from typing import Literal, Unpack

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells, lists
from torch_geometric_hmn.io.tables.biogrid import name_genes_apart
from torch_geometric_hmn.io.tables.header import Choice, Role, any_cell
from torch_geometric_hmn.io.tables.precision import read_weights
from torch_geometric_hmn.io.tables.role_checks import ask_about_measurements
from torch_geometric_hmn.io.tables.sheet import Sheet, Table, TableOptions
from torch_geometric_hmn.io.tables.spelling import check_spelling, warn_of_slips
from torch_geometric_hmn.io.tables.table import WEIGHT_HEADERS
from torch_geometric_hmn.utils.options import Option

# After the first three come the headers of STRING's and BioGRID's downloads.
_ENDS = (
    *("node", "protein", "gene", "stringId"),
    *("Official Symbol Interactor", "Official Symbol", "ID Interactor"),
)
_SOURCE_HEADERS = ("source", "src", "from", *(end + n for end in _ENDS for n in "1a"))
_TARGET_HEADERS = ("target", "dst", "to", *(end + n for end in _ENDS for n in "2b"))
_KIND_HEADERS = ("kind", "edge_kind", "edge_type", "type", "relation", "interaction")
_BIOGRID = "#BioGRID Interaction ID"  # its scores are signed, mostly missing, and differ by study
_STRING = "preferredName_A", "node1_string_id"  # its columns of text are further names


def read_edges(
    table: Table,
    *,
    source: Choice = None,
    target: Choice = None,
    weight: Choice = None,
    kind: Choice = None,
    repeats: Literal["error", "max", "sum"] = "error",
    exact: bool = False,
    split: lists.Split = None,
    **options: Unpack[TableOptions],
) -> Data:
    """Reads an undirected network from a table with a row per (source, target, weight, kind).

    An edge may be listed once or in both directions. Columns are chosen as in :func:`read_table`.
    In BioGRID's tables, genes that share a symbol or have none are told apart by their ids.

    Args:
        table: The path of a CSV, TSV, Excel or Parquet file, or a pandas data frame.
        source: The column of one end.
        target: The column of the other end.
        weight: The optional column of weights.
        kind: The optional column of edge kinds, such as interaction and homology.
        repeats: What to do with rows of the same ends and kind. By default they are one edge if
            their weights agree and an error if not; ``'max'`` and ``'sum'`` combine them.
        exact: Take kinds such as ``Binds`` and ``binds`` as two kinds, not as a slip.
        split: The text between several targets in one cell; ``False`` for one name a cell.
        **options: See :class:`TableOptions`.

    Returns:
        A ``Data`` with ``node_names`` and ``edge_index`` in both directions and, if the table has
        them, ``edge_weight``, and ``edge_type`` with its ``kind_names``.
    """
    if repeats not in ("error", "max", "sum"):
        raise InputError(f"repeats is {repeats!r}: use 'error', 'max' or 'sum'")
    weight_headers = ("edge_weight", "combined_score", *WEIGHT_HEADERS)
    roles = [
        Role("source", _SOURCE_HEADERS, source),
        Role("target", _TARGET_HEADERS, target),
        Role(
            "weight",
            weight_headers,
            weight,
            False,
            any_cell(cells.looks_numeric),
            unless=(_BIOGRID,),
        ),
        Role("kind", _KIND_HEADERS, kind, False, any_cell(_is_word), unless=(_BIOGRID, *_STRING)),
    ]
    sheet = Sheet(table, roles, **options)
    name_genes_apart(sheet)
    lists.expand(sheet, "source", split)
    lists.expand(sheet, "target", split)
    ids, names = sheet.names("source", "target")
    ids = sheet.drop_missing(ids)
    if target is None and not roles[1].find(sheet.header or []):
        ask_about_measurements(sheet, "target", names.take(np.unique(ids[len(sheet) :])))
    if split is None:
        row_per_source = np.bincount(ids[: len(sheet)]).max() == 1
        lists.ask_about_lists(sheet, "name", ids, names, row_per_source)
    warn_of_slips(names, sheet.source)
    ends = np.sort(ids.reshape(2, -1).astype(np.int64), axis=0)
    data = Data(num_nodes=len(names), node_names=names.to_pylist())
    keys = ends[0] * len(names) + ends[1]
    per_edge = {}
    if "kind" in sheet:
        kinds, kind_names = sheet.names("kind")
        if kinds.min() < 0:
            problem = "the kind is missing: fill it in, or do without kinds by passing "
            raise sheet.error(int(kinds.argmin()), problem, Option("kind", False))
        keys = np.unique(keys, return_inverse=True)[1] * len(kind_names) + kinds
        data.kind_names = kind_names.to_pylist()
        if not exact:
            check_spelling(sheet, "kind", kinds, data.kind_names)
    _, rows, edge_of = np.unique(keys, return_index=True, return_inverse=True)
    if "kind" in sheet:
        per_edge["edge_type"] = torch.from_numpy(kinds[rows]).long()
    if "weight" in sheet or repeats == "sum":
        weights = read_weights(sheet, "weight") if "weight" in sheet else torch.ones(len(sheet))
        conflict = repeats == "error" and cells.first_conflict(edge_of, weights.numpy(), len(rows))
        if conflict:
            row, earlier = conflict
            one, other = (data.node_names[end] for end in ends[:, row])
            raise sheet.error(
                row,
                f"the edge between {one!r} and {other!r} has weight {weights[row]:g} here but "
                f"{weights[earlier]:g} in {sheet.row(earlier)}: keep one, or pass ",
                *(Option("repeats", "max"), " or ", Option("repeats", "sum")),
            )
        per_edge["edge_weight"] = weights.new_zeros(len(rows)).scatter_reduce_(
            0,
            torch.from_numpy(edge_of),
            weights,
            "sum" if repeats == "sum" else "amax",
            include_self=False,
        )
    one_way = torch.from_numpy(ends[:, rows])
    not_loop = one_way[0] != one_way[1]
    data.edge_index = torch.cat([one_way, one_way[:, not_loop].flip(0)], dim=1)
    for name, values in per_edge.items():
        data[name] = torch.cat([values, values[not_loop]])
    sheet.report()
    return data


def _is_word(cell: str) -> bool:
    return bool(cell) and not cells.looks_numeric(cell)
