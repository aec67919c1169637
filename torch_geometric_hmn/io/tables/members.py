"""Tables with a row per hyperedge and a column per member, such as ``drug_a,drug_b,cell_line``."""

import copy
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.data.node_types import TYPE_MARK
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import lists
from torch_geometric_hmn.io.tables.member_types import given_types, types_by_header
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.io.tables.spelling import warn_of_slips

_TOTAL = re.compile(rf"(?i){TYPE_MARK}(grand )?totals?:?$")


class _Column(NamedTuple):
    """The row and the id of each member in a column, and the names of the ids."""

    rows: np.ndarray
    ids: np.ndarray
    names: pa.Array


class RowMembers(NamedTuple):
    """The row and the node of each member, row by row; and the nodes, type by type."""

    rows: np.ndarray
    nodes: np.ndarray
    node_names: pa.Array
    node_type: np.ndarray
    type_names: list[str]


def read_members(
    sheet: Sheet, roles: list[str], member_type: str | Sequence[str] | None, split: lists.Split
) -> RowMembers:
    columns = [_read_column(sheet, role, split) for role in roles]
    if member_type is None:
        positions = [sheet.roles[role] for role in roles]
        types = types_by_header(sheet, positions, [column.names for column in columns])
    else:
        types = given_types(member_type, len(roles))
    type_names = list(dict.fromkeys(types))

    nodes: dict[int, np.ndarray] = {}
    names_by_type: list[pa.Array] = []
    for type_name in type_names:
        own = [place for place, name in enumerate(types) if name == type_name]
        names = pc.unique(pa.concat_arrays([columns[place].names for place in own]))
        first = sum(map(len, names_by_type))
        for place in own:
            node_of = first + pc.index_in(columns[place].names, names).to_numpy()
            nodes[place] = node_of[columns[place].ids]
        names_by_type.append(pc.binary_join_element_wise(type_name, names, TYPE_MARK))
    node_names = pa.concat_arrays(names_by_type)
    if not len(node_names):
        raise InputError(f"{sheet.source} has no name in any member column: check its columns")
    warn_of_slips(node_names, sheet.source)

    rows = np.concatenate([column.rows for column in columns])
    order = rows.argsort(kind="stable")
    in_order = np.concatenate([nodes[place] for place in range(len(columns))])[order]
    node_type = np.repeat(np.arange(len(type_names)), list(map(len, names_by_type)))
    members = RowMembers(rows[order], in_order, node_names, node_type, type_names)
    _refuse_totals(sheet, members)
    return members


def _refuse_totals(sheet: Sheet, members: RowMembers) -> None:
    """A last row of totals would pass for a hyperedge with one member."""
    last = members.nodes[members.rows == len(sheet) - 1]
    if len(last) == 1 and _TOTAL.search(members.node_names[last[0]].as_py()):
        raise sheet.error(len(sheet) - 1, "this row holds the totals of the others: remove it")


def _read_column(sheet: Sheet, role: str, split: lists.Split) -> _Column:
    """On a copy of the sheet, as lists in one column must not repeat the members of the others."""
    alone = copy.copy(sheet)
    alone.columns = [*sheet.columns, pa.chunked_array([np.arange(len(sheet))])]
    alone.roles = {"member": sheet.roles[role], "row": len(sheet.columns)}
    lists.expand(alone, "member", split)
    ids, names = alone.names("member", blank=True)
    if split is None:
        lists.ask_about_lists(alone, "member", ids, names, row_per_key=True, marks=";|")
    if pc.all(pc.match_substring_regex(names, r"^(\d+\.0)?$")).as_py():
        names = pc.replace_substring(names, ".0", "")  # as pandas writes ids once one is missing
    is_name = pc.not_equal(names, "").to_numpy(zero_copy_only=False)
    is_member = np.append(is_name, False)[ids]  # the last is for the id -1
    new_ids = is_name.cumsum() - 1
    rows = alone.columns[-1].to_numpy()
    return _Column(rows[is_member], new_ids[ids[is_member]], names.filter(is_name))


def row_names(members: RowMembers, count: int) -> pa.Array:
    """Each row's members, which name it alike in any file. A repeat ends in ``(2)`` and so on."""
    bare = pc.list_element(pc.split_pattern(members.node_names, TYPE_MARK, max_splits=1), 1)
    starts = members.rows.searchsorted(np.arange(count + 1)).astype(np.int32)
    names = pc.binary_join(pa.ListArray.from_arrays(starts, bare.take(members.nodes)), ", ")
    ids = pd.Series(pc.dictionary_encode(names).indices.to_numpy())
    turn = ids.groupby(ids, sort=False).cumcount().to_numpy() + 1
    numbered = pc.binary_join_element_wise(names, " (", pa.array(turn).cast(pa.string()), ")", "")
    return pc.if_else(turn > 1, numbered, names)
