"""CPU loops over the pairs of nodes that share a hyperedge."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel
from torch_geometric_hmn.kernels.cpu.lanes import prefetch_item

Array = np.ndarray
# A binary search costs about this many steps of a straight walk.
_SEARCH_COST = 16
_AHEAD = 8
# A node marks its hyperedges in a table of at most this size, whatever the hypergraph's.
_MOST_MARKS = 1 << 18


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
def _mark(marks: Array, hyperedge: Array, begin: int, end: int) -> bool:
    """Enters 1 + each membership at its hyperedge's low bits. Returns whether none collided."""
    collides = False
    for m in range(np.uint64(begin), np.uint64(end)):
        slot = np.uint64(hyperedge[m]) & np.uint64(_MOST_MARKS - 1)
        collides |= marks[slot] > 0
        marks[slot] = m + 1
    return not collides


@kernel
def _find_marked(
    marks: Array, hyperedge: Array, begin: int, end: int, in_marked: Array, in_row: Array
) -> int:
    """Lists the memberships in ``begin:end`` that meet a mark, and the marked ones, and counts."""
    found = np.uint64(0)
    for n in range(np.uint64(begin), np.uint64(end)):
        mark = marks[np.uint64(hyperedge[n]) & np.uint64(_MOST_MARKS - 1)]
        in_marked[found], in_row[found] = mark - 1, n
        found += np.uint64(mark > 0)
    return np.int64(found)  # type: ignore[return-value]


@kernel
def _search(
    hyperedge: Array, few: tuple[int, int], many: tuple[int, int], in_few: Array, in_many: Array
) -> int:
    """Seeks each hyperedge of a short row in a long one. Lists where both have it, and counts."""
    found = 0
    for m in range(*few):
        low, span = np.int64(many[0]), many[1] - many[0]
        while span > 1:
            half = span >> 1
            low += half * (hyperedge[np.uint64(low + half)] <= hyperedge[m])
            span -= half
        in_few[found], in_many[found] = m, low
        found += hyperedge[low] == hyperedge[m]
    return found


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
    gradients from ``pairs`` and adds those of u's entries of A and B to ``grads``. A pair
    whose ``v`` is negative is passed over.
    """
    marks = np.zeros(min(num_hyperedges, _MOST_MARKS), np.uint32)
    at_u, at_v = np.empty(0, np.uint32), np.empty(0, np.uint32)
    for position in range(start, stop):
        if pair_ptr[position] == pair_ptr[position + 1]:
            continue
        u_begin, u_end = ptr[rows[position]], ptr[rows[position] + 1]
        room = max(u_end - u_begin, _SEARCH_COST * min(u_end - u_begin, _MOST_MARKS)) + 1
        if room > len(at_u):
            at_u, at_v = np.empty(2 * room, np.uint32), np.empty(2 * room, np.uint32)
        first, last = pair_ptr[position], pair_ptr[position + 1]
        # Marking a hub's hyperedges for a few pairs would cost more than searching them.
        num_marked = u_end - u_begin if u_end - u_begin <= _SEARCH_COST**2 * (last - first) else 0
        is_marked = num_marked > 0 and _mark(marks, hyperedge, u_begin, u_end)
        for k in range(first, last):
            # On a large hypergraph every one of these reads would wait for memory.
            prefetch_item(ptr, other[min(k + 2 * _AHEAD, len(other) - 1)])
            soon = ptr[other[min(k + _AHEAD, len(other) - 1)]]
            prefetch_item(hyperedge, soon)
            prefetch_item(a, soon)
            prefetch_item(b, soon)
            if other[k] < 0:
                continue
            v_begin, v_end = ptr[other[k]], ptr[other[k] + 1]
            if is_marked and v_end - v_begin <= _SEARCH_COST * (u_end - u_begin):
                found = _find_marked(marks, hyperedge, v_begin, v_end, at_u, at_v)
                if num_hyperedges > _MOST_MARKS:  # then a mark may be another hyperedge's
                    num_met, found = found, 0
                    for i in range(num_met):
                        at_u[found], at_v[found] = at_u[i], at_v[i]
                        found += hyperedge[at_u[i]] == hyperedge[at_v[i]]
            elif u_end - u_begin <= v_end - v_begin:  # walking a hub's would be quadratic on a star
                found = _search(hyperedge, (u_begin, u_end), (v_begin, v_end), at_u, at_v)
            else:
                found = _search(hyperedge, (v_begin, v_end), (u_begin, u_end), at_v, at_u)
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
        for marked in hyperedge[u_begin : u_begin + num_marked]:
            marks[np.uint64(marked) & np.uint64(_MOST_MARKS - 1)] = 0
