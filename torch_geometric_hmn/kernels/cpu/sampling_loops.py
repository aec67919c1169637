"""CPU loops that sample node, hyperedge, node paths around seed nodes."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel
from torch_geometric_hmn.kernels.cpu.lanes import prefetch_item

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
def draw_paths(
    start: int,
    stop: int,
    nodes: Array,
    path_ptr: Array,
    offsets: Array,
    num_paths: Array,
    by_node: tuple[Array, ...],
    by_hyperedge: tuple[Array, ...],
    ends: Array,
    weights: Array,
) -> None:
    """Fills each node's range of ``path_ptr`` with where its paths end, and their two weights.

    ``by_node`` and ``by_hyperedge`` list the memberships: ptr, the other end's id, running
    sampling weights, and three factors (A, B and HGNN's). ``by_node`` also has each membership's
    place in ``by_hyperedge``. A node with more paths than room takes them evenly spaced along its
    sampling weights from a random offset, and divides their weights by their expected counts.
    """
    ptr, hyperedge, bounds, factors, twin = by_node
    member_ptr, member, member_bounds, member_factors = by_hyperedge
    longest = 0
    for row in range(start, stop):
        longest = max(longest, path_ptr[row + 1] - path_ptr[row])
    left, right, scale = np.empty(longest, np.int64), np.empty(longest, np.int64), np.empty(longest)
    for row in range(start, stop):
        u, room, size = nodes[row], path_ptr[row + 1] - path_ptr[row], 0
        if num_paths[u] == room:
            for m in range(ptr[u], ptr[u + 1]):
                for k in range(member_ptr[hyperedge[m]], member_ptr[hyperedge[m] + 1]):
                    if k != twin[m]:
                        left[size], right[size], scale[size] = m, k, 1.0
                        size += 1
        else:
            # Two passes, so that what a draw reads is on its way before it is needed.
            low, spacing = bounds[ptr[u]], (bounds[ptr[u + 1]] - bounds[ptr[u]]) / room
            for draw in range(room):
                scale[draw] = low + spacing * (draw + offsets[row])
                m = left[draw] = _interval(bounds, ptr[u], ptr[u + 1], scale[draw])
                prefetch_item(member_ptr, hyperedge[m])
                prefetch_item(member_bounds, twin[m])
            for draw in range(room):
                m = left[draw]
                begin, end = member_ptr[hyperedge[m]], member_ptr[hyperedge[m] + 1]
                share = bounds[m + 1] - bounds[m]
                # Where the draw falls within the hyperedge's share picks a member other than u.
                own = member_bounds[twin[m] + 1] - member_bounds[twin[m]]
                others = member_bounds[end] - member_bounds[begin] - own
                point = member_bounds[begin] + others * (scale[draw] - bounds[m]) / share
                k = _interval(
                    member_bounds, begin, end, point + own * (point >= member_bounds[twin[m]])
                )
                chance = share * (member_bounds[k + 1] - member_bounds[k])
                prefetch_item(member, k)
                left[size], right[size], scale[size] = m, k, spacing * others / chance
                size += (chance > 0) & (k != twin[m])
        for path in range(size):
            m, k, entry = left[path], right[path], path_ptr[row] + path
            both = factors[m, 0] * member_factors[k, 1] + factors[m, 1] * member_factors[k, 0]
            ends[entry], weights[entry, 0] = member[k], both * scale[path]
            weights[entry, 1] = factors[m, 2] * member_factors[k, 2] * scale[path]
        ends[path_ptr[row] + size : path_ptr[row + 1]] = -1


@kernel
def merge_paths(
    nodes: Array,
    first: int,
    local: Array,
    path_ptr: Array,
    ends: Array,
    path_weights: Array,
    diagonal: Array,
) -> tuple[int, Array, Array, Array]:
    """One row of pairs for each node from ``first`` on. Newly met nodes are appended to ``nodes``.

    Returns the new number of nodes, the rows' sizes, their columns, and their weights.
    """
    num_rows = len(path_ptr) - 1
    count, size = first + num_rows, 0
    sizes, col = np.empty(num_rows, np.int32), np.empty(len(ends) + num_rows, np.int32)
    weights = np.zeros((len(col), 2), path_weights.dtype)
    latest = np.full(len(nodes), -1, np.int32)  # each column's last entry
    for row in range(num_rows):
        row_start = size
        col[size], weights[size] = first + row, diagonal[nodes[first + row]]
        size += 1
        for path in range(path_ptr[row], path_ptr[row + 1]):
            v = ends[path]
            if v < 0:
                break
            if local[v] < 0:
                local[v], nodes[count] = count, v
                count += 1
            if latest[local[v]] < row_start:
                latest[local[v]], col[size] = size, local[v]
                size += 1
            weights[latest[local[v]], 0] += path_weights[path, 0]
            weights[latest[local[v]], 1] += path_weights[path, 1]
        sizes[row] = size - row_start
    return count, sizes, col[:size], weights[:size]
