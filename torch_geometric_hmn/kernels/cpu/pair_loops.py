"""CPU loops over the pairs of nodes that share a hyperedge."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel
from torch_geometric_hmn.kernels.cpu.lanes import prefetch_item

Array = np.ndarray
# A binary search costs about this many steps of a straight walk.
_SEARCH_COST = 16
_AHEAD = 8


@kernel
def paths_per_row(ptr: Array, group: Array, starts: Array) -> Array:
    paths = np.zeros(len(ptr) - 1, np.int64)
    for row in range(len(paths)):
        for m in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            paths[row] += starts[np.uint64(group[m] + 1)] - starts[np.uint64(group[m])]
    return paths


@kernel
def accumulate_rows(
    rows: Array,
    ptr: Array,
    group: Array,
    left: Array,
    starts: Array,
    member: Array,
    right: Array,
    floor: Array,
    capacity: int,
    scan: bool,
) -> tuple[Array, Array, Array]:
    """The given rows of a product of non-negative matrices, less entries up to ``floor[row]``.

    The factors are ``ptr, group, left`` and ``starts, member, right`` in CSR form.
    With ``scan`` each row is read off in full, which suits dense rows and sorts their columns.
    """
    num_nodes = len(ptr) - 1
    total = np.full(num_nodes, -0.0)  # adding anything, even 0, clears the sign bit
    bits = total.view(np.int64)
    touched = np.arange(num_nodes + 1).astype(np.uint32)
    counts = np.empty(len(rows), np.int32)
    col, values = np.empty(capacity, np.int32), np.empty(capacity, left.dtype)
    size = 0
    for position, row in enumerate(rows):
        found = num_nodes if scan else 0
        for m in range(ptr[row], ptr[row + 1]):
            prefetch_item(starts, group[min(m + 2 * _AHEAD, len(group) - 1)])
            factor, soon = np.float64(left[m]), starts[group[min(m + _AHEAD, len(group) - 1)]]
            begin, end = np.uint64(starts[group[m]]), np.uint64(starts[group[m] + 1])
            prefetch_item(member, soon)
            prefetch_item(right, soon)
            if scan:
                for k in range(begin, end):
                    total[np.uint32(member[k])] += abs(factor * right[k])
            else:
                for k in range(begin, end):
                    node = touched[np.uint64(found)] = np.uint32(member[k])
                    found += bits[node] < 0
                    total[node] += abs(factor * right[k])
        if size + found > len(col):
            room = len(col) + found
            col = np.concatenate((col, np.empty(room, col.dtype)))
            values = np.concatenate((values, np.empty(room, values.dtype)))
        first, least = size, floor[row]
        for node in touched[:found]:
            col[np.uint64(size)], values[np.uint64(size)] = node, total[node]
            size += (bits[node] >= 0) & (total[node] > least)
            total[node] = -0.0
        counts[position] = size - first
    return counts, col[:size], values[:size]


@kernel
def shared_hyperedges(
    start: int,
    stop: int,
    rows: Array,
    pair_ptr: Array,
    other: Array,
    ptr: Array,
    hyperedge: Array,
    num_hyperedges: int,
    a: Array,
    b: Array,
    pairs: Array,
    grads: Array,
) -> None:
    """For each pair ``(u, v)``, sums over the hyperedges that hold both.

    Writes ``(A B^T)_uv`` and ``(A B^T)_vu`` to ``pairs`` or, if ``grads`` has room, reads their
    gradients from ``pairs`` and adds those of u's entries of A and B to ``grads``.
    """
    own = np.zeros(num_hyperedges, np.uint32)  # 1 + u's membership of each hyperedge
    at_u, at_v = np.empty(0, np.uint32), np.empty(0, np.uint32)
    for position in range(start, stop):
        if pair_ptr[position] == pair_ptr[position + 1]:
            continue
        u_begin, u_end = ptr[rows[position]], ptr[rows[position] + 1]
        if u_end - u_begin >= len(at_u):
            room = 2 * (u_end - u_begin) + 1
            at_u, at_v = np.empty(room, np.uint32), np.empty(room, np.uint32)
        for m in range(u_begin, u_end):
            own[hyperedge[m]] = m + 1
        for k in range(pair_ptr[position], pair_ptr[position + 1]):
            # On a large hypergraph every one of these reads would wait for memory.
            prefetch_item(ptr, other[min(k + 2 * _AHEAD, len(other) - 1)])
            soon = ptr[other[min(k + _AHEAD, len(other) - 1)]]
            prefetch_item(hyperedge, soon)
            prefetch_item(a, soon)
            prefetch_item(b, soon)
            v_begin, v_end = ptr[other[k]], ptr[other[k] + 1]
            found = 0
            if v_end - v_begin <= _SEARCH_COST * (u_end - u_begin):
                for n in range(np.uint64(v_begin), np.uint64(v_end)):
                    match = own[np.uint32(hyperedge[n])]
                    at_u[np.uint64(found)], at_v[np.uint64(found)] = match - 1, n
                    found += match > 0
            else:  # v is a hub: walking its hyperedges would be quadratic on a star
                for m in range(u_begin, u_end):
                    low, span = np.int64(v_begin), v_end - v_begin
                    while span > 1:
                        half = span >> 1
                        low += half * (hyperedge[np.uint64(low + half)] <= hyperedge[m])
                        span -= half
                    at_u[found], at_v[found] = m, low
                    found += hyperedge[low] == hyperedge[m]
            if grads.shape[1]:
                for i in range(found):
                    grads[0, at_u[i]] += pairs[0, k] * b[at_v[i]]
                    grads[1, at_u[i]] += pairs[1, k] * a[at_v[i]]
            else:
                uv, vu = 0.0, 0.0
                for i in range(found):
                    uv += np.float64(a[at_u[i]]) * b[at_v[i]]
                    vu += np.float64(b[at_u[i]]) * a[at_v[i]]
                pairs[0, k], pairs[1, k] = uv, vu
        for m in range(u_begin, u_end):
            own[hyperedge[m]] = 0
