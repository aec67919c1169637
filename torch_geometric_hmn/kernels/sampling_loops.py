"""The CPU loop that samples node, hyperedge, node paths around seed nodes."""

from typing import Any

import numpy as np

from torch_geometric_hmn.kernels.jit import kernel

Array = np.ndarray


@kernel
def _interval(bounds: Array, begin: int, end: int, point: float) -> int:
    """The ``k`` in ``begin:end`` with ``bounds[k] <= point < bounds[k + 1]``, or the nearest."""
    span = end - begin
    while span > 1:
        half = span >> 1
        begin += half * (bounds[begin + half] <= point)
        span -= half
    return begin


@kernel
def sample_hop(
    nodes: Array,
    first: int,
    count: int,
    local: Array,
    fan_out: int,
    offsets: Array,
    capacity: int,
    by_node: Any,
    by_hyperedge: Any,
    num_paths: Array,
    diagonal: Array,
) -> tuple[int, Array, Array, Array]:
    """One row of pairs for each of ``nodes[first:count]``; newly met nodes are appended.

    ``by_node`` and ``by_hyperedge`` list the memberships: ptr, the other end's id, running
    sampling weights, and three factors (A, B and HGNN's). ``by_node`` also has each membership's
    place in ``by_hyperedge``. A node with more than ``fan_out`` paths takes that many, evenly
    spaced along its sampling weights from a random offset, and divides by their expected counts.

    Returns the new count, the rows' sizes, their columns, and ``[pairs, 2]`` weights: S, HGNN.
    """
    ptr, hyperedge, bounds, factors, twin = by_node
    member_ptr, member, member_bounds, member_factors = by_hyperedge
    sizes = np.empty(count - first, np.int32)
    col, weights = np.empty(capacity, np.int32), np.empty((capacity, 2), factors.dtype)
    latest = np.full(len(nodes), -1, np.int64)  # each column's last entry, to merge repeats
    size = 0
    for row in range(first, count):
        u, row_start = nodes[row], size
        col[size], weights[size], latest[row] = row, diagonal[u], size
        size += 1
        low, width = bounds[ptr[u]], bounds[ptr[u + 1]] - bounds[ptr[u]]
        takes_all = fan_out < 0 or num_paths[u] <= fan_out
        for step in range(ptr[u + 1] - ptr[u] if takes_all else fan_out if width > 0 else 0):
            if takes_all:
                m, expected = ptr[u] + step, 1.0
                begin, end = member_ptr[hyperedge[m]], member_ptr[hyperedge[m] + 1]
            else:
                point = low + width * (step + offsets[row - first]) / fan_out
                m = _interval(bounds, ptr[u], ptr[u + 1], point)
                begin, end = member_ptr[hyperedge[m]], member_ptr[hyperedge[m] + 1]
                share = bounds[m + 1] - bounds[m]
                # Where the point falls within the hyperedge's share picks a member other than u.
                own = member_bounds[twin[m] + 1] - member_bounds[twin[m]]
                others = member_bounds[end] - member_bounds[begin] - own
                if not (share > 0 and others > 0):
                    continue
                point = member_bounds[begin] + others * (point - bounds[m]) / share
                point += own * (point >= member_bounds[twin[m]])
                begin = _interval(member_bounds, begin, end, point)
                end = begin + 1
                expected = fan_out * share / width
                expected *= (member_bounds[end] - member_bounds[begin]) / others
            for k in range(begin, end):
                if k == twin[m] or not expected > 0:
                    continue
                v = member[k]
                if local[v] < 0:
                    local[v], nodes[count] = count, v
                    count += 1
                if latest[local[v]] < row_start:
                    latest[local[v]], col[size], weights[size] = size, local[v], 0
                    size += 1
                entry, mine, theirs = latest[local[v]], factors[m], member_factors[k]
                weights[entry, 0] += (mine[0] * theirs[1] + mine[1] * theirs[0]) / expected
                weights[entry, 1] += mine[2] * theirs[2] / expected
        sizes[row - first] = size - row_start
    return count, sizes, col[:size], weights[:size]
