"""Builds the tables from which paths are drawn: the walk and HGNN, by node and by hyperedge."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.cpu import buffers, threads
from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.loader.source import BLOCK, Entries, Source, as_ids, grouped, row_blocks
from torch_geometric_hmn.loader.tables import Allocate, Arrays
from torch_geometric_hmn.operators.checks import HEAD, TAIL

# A node's hyperedges in order, with its place among the members, and their running shares.
BY_NODE = "node_ptr", "node_other", "node_place", "node_bounds"
PATH_TABLES = (
    *BY_NODE,
    *("member_ptr", "members"),
    *("pick_hyperedge", "pick_node", "num_paths", "diagonal", "scales"),
)
ByHyperedge = tuple[np.ndarray, ...]


def by_hyperedge(member_ptr: np.ndarray, members: np.ndarray) -> ByHyperedge:
    """A hyperedge's nodes, their factors and their running shares, as the loops take them."""
    return member_ptr, members["node"], members["factors"], members["bound"]


def build_path_tables(source: Source, allocate: Allocate) -> Arrays:
    from torch_geometric_hmn.kernels.cpu import table_loops

    real = buffers.TYPES[source.dtype]
    # One record a member, since a draw reads all of it from a place of its own.
    record = np.dtype([("bound", np.float64), ("node", np.int32), ("factors", real, 3)], align=True)
    tables = {
        "member_ptr": allocate("member_ptr", source.num_edges + 1, np.int32),
        "members": allocate("members", source.size, record),
        "scales": allocate("scales", (source.num_nodes, 3), real),
    }
    members = by_hyperedge(tables["member_ptr"], tables["members"])
    member_ptr, _, factors, _ = members
    scale = _normalise(source, members, tables["scales"], allocate)
    size = int(member_ptr[-1])
    totals = np.empty((source.num_edges, 4))
    threads.over_rows(table_loops.weigh_members, member_ptr, size, members, scale, totals)

    ptr, hyperedge, twin = grouped(
        lambda: _memberships(members), source.num_nodes, allocate, "node"
    )
    by_node = ptr, hyperedge, twin, allocate("node_bounds", size, np.float64)
    filled = {
        "pick_hyperedge": allocate("pick_hyperedge", size, real),
        "pick_node": allocate("pick_node", size, real),
        "num_paths": allocate("num_paths", source.num_nodes, np.int64),
        "diagonal": allocate("diagonal", (source.num_nodes, 2), real),
    }
    operands = by_node, factors, totals, scale, tuple(filled.values())
    threads.over_rows(table_loops.weigh_memberships, ptr, size, *operands)
    return {**tables, **dict(zip(BY_NODE, by_node)), **filled}


def _normalise(
    source: Source, members: ByHyperedge, scales: np.ndarray, allocate: Allocate
) -> np.ndarray:
    """Fills in the members, and ``SampledPairs.scales``. Returns ``Walk.entry_scale``."""
    from torch_geometric_hmn.kernels.cpu import table_loops

    sums = np.zeros((source.num_nodes, 4))
    _merge(source, members, sums, allocate)
    for start, stop in row_blocks(members[0]):
        weight = _values(source.hyperedge_weight, np.arange(start, stop))
        table_loops.walk_once(start, weight, members, sums)

    entry_scale = np.empty(source.num_nodes)
    for start in range(0, source.num_nodes, BLOCK):
        nodes = slice(start, start + BLOCK)
        leaving, arriving, hgnn_degree, _ = torch.from_numpy(sums[nodes]).T
        degree = ((leaving > 0) + arriving) / 2
        columns = hgnn_degree.sqrt(), degree.sqrt(), inverse_power(arriving, 0.5)
        # An infinite scale would make NaN of the zeros that it multiplies.
        scales[nodes] = array(torch.stack(columns, dim=1)).clip(max=np.finfo(scales.dtype).max)
        entry_scale[nodes] = array(inverse_power(2 * degree, 0.5))
    return entry_scale


def _merge(source: Source, members: ByHyperedge, sums: np.ndarray, allocate: Allocate) -> None:
    from torch_geometric_hmn.kernels.cpu import table_loops

    def incidences() -> Entries:
        for block in source.blocks():
            yield as_ids(source.hyperedge[block]), as_ids(source.node[block])

    ptr, node, place = grouped(incidences, source.num_edges, allocate, "incidence")
    has_edvw = source.incidence_weight is not None
    for start, stop in row_blocks(ptr):
        block = slice(ptr[start], ptr[stop])
        edvw = _values(source.incidence_weight, place[block])
        is_tail = is_head = np.ones(len(edvw), bool)
        if source.role is not None:
            role = _values(source.role, place[block])
            is_tail, is_head = role == TAIL, role == HEAD
        listed = ptr[start : stop + 1] - ptr[start], node[block], edvw, is_tail, is_head
        weight = _values(source.hyperedge_weight, np.arange(start, stop))
        table_loops.merge_members(start, listed, weight, has_edvw, members, sums)


def _values(values: Tensor | None, ids: np.ndarray) -> np.ndarray:
    """Those values in double precision, or ones."""
    if values is None:
        return np.ones(len(ids))
    return array(values[torch.from_numpy(ids)].double())


def _memberships(members: ByHyperedge) -> Entries:
    ptr, node, *_ = members
    for start, stop in row_blocks(ptr):
        hyperedge = np.arange(start, stop).repeat(np.diff(ptr[start : stop + 1]))
        yield node[ptr[start] : ptr[stop]].astype(np.int64), hyperedge
