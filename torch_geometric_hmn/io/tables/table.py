"""Hypergraphs from a table with a row per incidence, or per hyperedge."""

import copy
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.io.files import ColumnError, InputError
from torch_geometric_hmn.io.tables import cells, lists
from torch_geometric_hmn.io.tables.directions import (
    are_directions,
    read_directions,
    signs_as_directions,
)
from torch_geometric_hmn.io.tables.header import Choice, Role, any_cell
from torch_geometric_hmn.io.tables.members import read_members, row_names
from torch_geometric_hmn.io.tables.precision import read_weights
from torch_geometric_hmn.io.tables.role_checks import ask_about_measurements, ask_about_order
from torch_geometric_hmn.io.tables.sheet import Sheet, Table, TableOptions
from torch_geometric_hmn.io.tables.spelling import warn_of_slips
from torch_geometric_hmn.io.tables.times import hyperedge_times, time_role
from torch_geometric_hmn.utils.options import Option

Named = tuple[np.ndarray, pa.Array]  # an id per row, and the names of the ids

NODE_HEADERS = ("node", "nodes", "node_id", "node_name", "vertex")
WEIGHT_HEADERS = ("weight", "weights", "score", "count", "value", "strength", "frequency", "share")
USUAL_NODES, USUAL_HYPEREDGES = (
    tuple(name + end for name in names.split() for end in ("", "_id"))
    for names in (
        "document doc author user member gene protein metabolite",
        "word term paper item group set reaction",
    )
)
_HYPEREDGE_HEADERS = (
    *("hyperedge", "hyperedges", "hyperedge_id", "hyperedge_name"),
    *("edge", "edges", "edge_id"),
)
_HYPEREDGE_WEIGHT_HEADERS = ("hyperedge_weight", "edge_weight")
_EDVW_HEADERS = (
    "incidence_weight",
    "edvw",
    *WEIGHT_HEADERS,
    "tfidf",
    "coefficient",
    "stoichiometry",
)


def read_table(
    table: Table,
    *,
    node: Choice = None,
    hyperedge: Choice | Sequence[str | int] = None,
    weight: Choice = None,
    direction: Choice = None,
    hyperedge_weight: Choice = None,
    split: lists.Split = None,
    signed: bool = False,
    member: Sequence[str | int] | None = None,
    member_type: str | Sequence[str] | None = None,
    time: Choice = None,
    **options: Unpack[TableOptions],
) -> IncidenceData:
    """Reads a hypergraph from a table with a row per (node, hyperedge, weight, direction).

    A column is found by a known header. To choose one, pass its name or its position from 0; to
    leave an optional one out, pass ``False``. Position serves only if there is no header, or
    just the two required columns are left. Nodes and hyperedges are numbered in order of first
    appearance, and keep their names in ``node_names`` and ``hyperedge_names``.

    Args:
        table: The path of a CSV, TSV, Excel or Parquet file, or a pandas data frame.
        node: The column of node names.
        hyperedge: The column of hyperedge names, or a list of columns that together name one.
        weight: The optional column of the node's weight in the hyperedge (the EDVW).
        direction: The optional column that says ``tail`` or ``head``, or the like.
        hyperedge_weight: The optional column of the hyperedge's weight, equal in all its rows.
        split: The text between the names in cells such as ``A;B;C``. They are a hyperedge's
            members, unless a header or a choice says that the other column holds the nodes.
            ``False`` takes each cell as one name.
        signed: Take the weights as coefficients: negative for a tail, positive for a head.
        member: For a table with a row per hyperedge instead, the columns of its members. The
            result has ``node_type`` and ``node_type_names``, and node names such as ``user:7``.
        member_type: The type of each of those columns, or one for all. By default it is the
            header, without a counter that alone tells it from another, as in ``drug_a,drug_b``.
        time: The optional column of numbers or dates that gives ``hyperedge_time``: the earliest
            in a hyperedge's rows. ``True`` also takes one headed ``time``, ``date`` or the like.
        **options: See :class:`TableOptions`.

    Raises:
        InputError: If the table is malformed or ambiguous.
    """
    if member is not None:
        _refuse_beside_members(node=node, weight=weight, direction=direction, signed=signed)
        return _read_rows(
            table, member, member_type, hyperedge, hyperedge_weight, time, split, options
        )
    if member_type is not None:
        raise InputError(Option("member_type"), " is for member columns: pass ", Option("member"))
    node_role = Role("node", (*NODE_HEADERS, "members", "genes"), node, usual=USUAL_NODES)
    key_roles = Role("hyperedge", _HYPEREDGE_HEADERS, usual=USUAL_HYPEREDGES).for_each(hyperedge)
    roles = [
        node_role,
        *key_roles,
        Role("weight", _EDVW_HEADERS, weight, False, any_cell(cells.looks_numeric)),
        Role("direction", ("direction",), direction, False, are_directions),
        Role("hyperedge_weight", _HYPEREDGE_WEIGHT_HEADERS, hyperedge_weight, False),
        time_role(time),
    ]
    sheet = Sheet(table, roles, **options)
    (node_ids, node_names), (hyperedge_ids, hyperedge_names) = _names(
        sheet, node_role, key_roles, split
    )
    per_hyperedge = None
    if "hyperedge_weight" in sheet:
        per_hyperedge = _hyperedge_weights(sheet, hyperedge_ids, hyperedge_names)
    times = hyperedge_times(sheet, hyperedge_ids, hyperedge_names) if "time" in sheet else None
    ids = sheet.drop_missing(np.concatenate([node_ids, hyperedge_ids])).reshape(2, -1)
    data = named_data(ids[0], node_names, ids[1], hyperedge_names.to_pylist())
    data.hyperedge_weight, data.hyperedge_time = per_hyperedge, times
    if "weight" in sheet:
        data.incidence_weight = read_weights(sheet, "weight")
    if hyperedge is None and not roles[1].find(sheet.header or []) and _is_narrow_matrix(data):
        called = " and ".join(data.hyperedge_names[:2])
        problem = f"{sheet.source}: hyperedges would be called {called}. If they are, pass "
        raise ColumnError(problem, Option("hyperedge", sheet.roles["hyperedge"]))
    if "direction" in sheet and (incidence_role := read_directions(sheet)).any():
        data.incidence_role = incidence_role
    if signed:
        _use_signs(sheet, data)
    sheet.report()
    return data


def _refuse_beside_members(**given: Choice) -> None:
    for name, value in given.items():
        if value is not None and value is not False:
            problem = " is for a table with a row per incidence: drop it, or "
            raise InputError(Option(name, value), problem, Option("member"))


def _read_rows(
    table: Table,
    member: Sequence[str | int],
    member_type: str | Sequence[str] | None,
    hyperedge: Choice | Sequence[str | int],
    hyperedge_weight: Choice,
    time: Choice,
    split: lists.Split,
    options: TableOptions,
) -> IncidenceData:
    """Each row is a hyperedge, unless ``hyperedge`` chooses a key that several rows share."""
    if isinstance(member, str | int | Mapping) or len(member) < 2:
        raise InputError(
            *("list two or more columns with ", Option("member")),
            *(", and any types with ", Option("member_type")),
        )
    member_roles = Role("member", ()).for_each(list(member))
    is_keyed = hyperedge is not None and hyperedge is not False
    key_roles = Role("hyperedge", ()).for_each(hyperedge) if is_keyed else []
    weight_headers = (*_HYPEREDGE_WEIGHT_HEADERS, "weight")
    weight_role = Role("hyperedge_weight", weight_headers, hyperedge_weight, required=False)
    sheet = Sheet(table, [*member_roles, *key_roles, weight_role, time_role(time)], **options)
    members = read_members(sheet, [role.name for role in member_roles], member_type, split)
    if key_roles:
        ids, names = _joined_key([sheet.names(role.name) for role in key_roles])
    else:
        ids, names = np.arange(len(sheet)), row_names(members, len(sheet))
    hyperedges = ids[members.rows]
    is_known = hyperedges >= 0
    nodes, hyperedges = members.nodes[is_known], hyperedges[is_known]
    data = named_data(nodes, members.node_names, hyperedges, names.to_pylist())
    data.node_type, data.node_type_names = torch.from_numpy(members.node_type), members.type_names
    if "hyperedge_weight" in sheet:
        data.hyperedge_weight = _hyperedge_weights(sheet, ids, names)
    if "time" in sheet:
        data.hyperedge_time = hyperedge_times(sheet, ids, names)
    sheet.report()
    return data


def named_data(
    node_ids: np.ndarray,
    node_names: pa.Array,
    hyperedge_ids: np.ndarray,
    hyperedge_names: list[str],
) -> IncidenceData:
    """A hypergraph from a node id and a hyperedge id per incidence, and the names of the ids."""
    return IncidenceData(
        hyperedge_index=torch.from_numpy(np.stack([node_ids, hyperedge_ids], dtype=np.int64)),
        num_nodes=len(node_names),
        num_hyperedges=len(hyperedge_names),
        node_names=node_names.to_pylist(),
        hyperedge_names=hyperedge_names,
    )


def _is_narrow_matrix(data: IncidenceData) -> bool:
    """Whether the hyperedges' names may be the entries of a matrix."""
    names, row_per_node = data.hyperedge_names, data.num_nodes == data.num_incidences
    binary = {"0", "1"}.issuperset(names[:3])
    if not binary and not (row_per_node and "0" in names and all(map(cells.looks_numeric, names))):
        return False
    has_zero = data.incidence_weight is not None and not data.incidence_weight.all()
    return has_zero or (binary and row_per_node and len(names) == 2 < data.num_nodes)


def _names(sheet: Sheet, node: Role, keys: list[Role], split: lists.Split) -> tuple[Named, Named]:
    """The nodes and the hyperedges, with a row per member. Asks where they are in doubt."""
    roles = {"node": node, "hyperedge": keys[0]}
    titles = {name: [sheet.title(sheet.roles[name])] for name in roles}
    stated = {
        name for name, role in roles.items() if role.choice is not None or role.find(titles[name])
    }
    splittable = ["node"] if len(keys) > 1 else ["node", "hyperedge"]
    listed = [name for name in splittable if lists.holds_lists(sheet, name, split)]
    if listed == ["hyperedge"] and not stated and not node.find(titles["node"], usual=True):
        sheet.roles.update(node=sheet.roles["hyperedge"], hyperedge=sheet.roles["node"])
        listed, stated = ["node"], set(roles)
    for name in listed or splittable:
        lists.expand(sheet, name, split)
    with ThreadPoolExecutor(min(2, torch.get_num_threads())) as pool:
        found = pool.map(partial(sheet.names, blank=True), ["node", *(key.name for key in keys)])
        nodes, *parts = found
    hyperedges = _joined_key(parts)
    for (name, role), (_, names) in zip(roles.items(), (nodes, hyperedges)):
        if name not in stated and not role.find(titles[name], usual=True):
            ask_about_measurements(sheet, name, names)
    for own, other in ((nodes, hyperedges), (hyperedges, nodes))[: len(splittable)]:
        if split is None:
            lists.ask_about_lists(sheet, "name", *own, len(other[1]) == len(sheet), ";|,/ ")
    for role, (ids, names) in zip([node, *keys], [nodes, *parts]):
        sheet.refuse_empty(ids, names, role.option)
        warn_of_slips(names, sheet.source)
    if not stated and not listed:
        ask_about_order(sheet)
    return nodes, hyperedges


def _joined_key(parts: list[Named]) -> Named:
    """Names such as ``ann, monday``. A part with a comma is quoted, so that no two keys merge."""
    if len(parts) == 1:
        return parts[0]
    columns = []
    for ids, names in parts:
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(names, '"', '""'), '"', "")
        written = pc.if_else(pc.match_substring_regex(names, '[,"]'), quoted, names)
        columns.append(written.take(pa.array(ids, mask=ids < 0)))
    encoded = pc.dictionary_encode(pc.binary_join_element_wise(*columns, ", "))
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def _use_signs(sheet: Sheet, data: IncidenceData) -> None:
    """Where a column of directions is there too, it holds, but no head may be negative."""
    stated = data.incidence_role
    if stated is None and "weight" not in sheet:
        raise InputError(
            f"{sheet.source} has no weights, so no signs: drop ", Option("signed", True)
        )
    signs_as_directions(data)
    if stated is not None:
        if (rows := ((stated == HEAD) & (data.incidence_role == TAIL)).nonzero()).numel():
            raise sheet.error(int(rows[0]), "a head has a negative weight: correct one of the two")
        data.incidence_role = torch.where(stated == 0, data.incidence_role, stated)
    is_member = data.incidence_weight != 0  # as in a matrix
    for name in ("hyperedge_index", "incidence_weight", "incidence_role"):
        data[name] = data[name][..., is_member]


def _hyperedge_weights(sheet: Sheet, ids: np.ndarray, names: pa.Array) -> Tensor:
    """From every row that names a hyperedge, also one that has no members."""
    sheet = copy.copy(sheet)
    ids = sheet.drop_missing(ids)
    weights = read_weights(sheet, "hyperedge_weight")
    if conflict := cells.first_conflict(ids, weights.numpy(), len(names)):
        row, earlier = conflict
        raise sheet.error(
            row,
            f"hyperedge {names[ids[row]].as_py()!r} has weight {weights[row]:g} here but "
            f"{weights[earlier]:g} in {sheet.row(earlier)}: give it one weight, or pass ",
            Option("weight", sheet.title(sheet.roles["hyperedge_weight"])),
            " if it is the node's",
        )
    return weights[cells.first_rows(ids, len(names))]
