"""CPU loops that build the samplers' tables, a block of rows at a time.

A *member* is a node in a hyperedge, with its repeats merged. Its three *factors* are its parts of
the walk's A and B, and of HGNN's G. Each pass needs totals that the pass before has collected.
"""

import numpy as np

from torch_geometric_hmn.kernels.cpu.array_loops import counting_sort
from torch_geometric_hmn.kernels.cpu.jit import kernel
from torch_geometric_hmn.kernels.cpu.lanes import prefetch_item

Array = np.ndarray
_AHEAD = 16
# The columns of the factors and of a hyperedge's totals, and those of the sums per node.
A, B, G, SIZE = range(4)
LEAVING, ARRIVING, HGNN_DEGREE, LATEST_MEMBER = range(4)


@kernel
def deal(
    keys: Array, others: Array, first: int, shift: int, free: Array, out: tuple[Array, ...]
) -> None:
    """Appends each entry to the bucket of its key's high bits: its key, other end and place."""
    out_key, out_other, out_place = out
    low_bits = (1 << shift) - 1
    for k in range(len(keys)):
        bucket = keys[k] >> shift
        slot = np.uint64(free[bucket])
        out_key[slot], out_other[slot], out_place[slot] = keys[k] & low_bits, others[k], first + k
        free[bucket] += 1


@kernel
def sort_buckets(
    start: int, stop: int, bucket_ptr: Array, shift: int, dealt: tuple[Array, ...], ptr: Array
) -> None:
    """Sorts these buckets by key, in place, and writes where each of their keys' runs ends."""
    key, other, place = dealt
    for bucket in range(start, stop):
        begin, end = bucket_ptr[bucket], bucket_ptr[bucket + 1]
        ends = ptr[(bucket << shift) + 1 : ((bucket + 1) << shift) + 1]
        own_ptr, order = np.zeros(len(ends) + 1, np.int32), np.empty(end - begin, np.int32)
        counting_sort(key[begin:end], own_ptr, order)
        ends[:] = begin + own_ptr[1:]
        other[begin:end] = other[begin:end][order]
        place[begin:end] = place[begin:end][order]


@kernel
def merge_members(
    start: int,
    incidences: tuple[Array, ...],
    weight: Array,
    has_edvw: bool,
    by_hyperedge: tuple[Array, ...],
    sums: Array,
) -> None:
    """Lists the members of the hyperedges from ``start`` on, and adds them to their nodes' sums.

    B is then final. A is 1 where the walk enters. G is the bare EDVW, since a partly scaled one
    could underflow. A hyperedge without weight, or without EDVW, gets no members.
    """
    ptr, node, edvw, is_tail, is_head = incidences
    member_ptr, member, factors, _ = by_hyperedge
    merged = np.empty((np.diff(ptr).max(), 3))
    for row in range(len(weight)):
        first, size = member_ptr[start + row], 0
        counts = weight[row] > 0 and edvw[ptr[row] : ptr[row + 1]].any()
        for k in range(ptr[row], ptr[row + 1] if counts else 0):
            prefetch_item(sums, node[min(k + 2 * _AHEAD, len(node) - 1)])
            place = int(sums[node[k], LATEST_MEMBER]) - 1 - first
            if place < 0:
                place, size = size, size + 1
                sums[node[k], LATEST_MEMBER] = first + size
                member[first + place] = node[k]
                merged[place, A] = merged[place, B] = merged[place, G] = 0.0
            merged[place, A] = max(merged[place, A], 1.0 * is_tail[k])
            if has_edvw:
                merged[place, B] += edvw[k] * is_head[k]
                merged[place, G] += edvw[k]
            else:  # a member counts once, however often it is listed
                merged[place, B] = max(merged[place, B], 1.0 * is_head[k])
                merged[place, G] = 1.0
        member_ptr[start + row + 1] = first + size

        tails, heads, _ = _totals(merged, 0, size)
        is_walked = tails > 0 and heads > 0
        for place in range(size):
            m, u = first + place, member[first + place]
            factors[m, A] = merged[place, A] if is_walked else 0.0
            factors[m, B] = merged[place, B] / heads if is_walked else 0.0
            factors[m, G] = merged[place, G]
            sums[u, LEAVING] += factors[m, A] * weight[row]
            sums[u, HGNN_DEGREE] += merged[place, G] * weight[row]


@kernel
def _totals(factors: Array, begin: int, end: int) -> tuple[float, float, float]:
    a = b = g = 0.0
    for m in range(begin, end):
        a, b, g = a + factors[m, A], b + factors[m, B], g + factors[m, G]
    return a, b, g


@kernel
def _ratio(part: float, total: float) -> float:
    return part / total if total > 0 else 0.0


@kernel
def walk_once(start: int, weight: Array, by_hyperedge: tuple[Array, ...], sums: Array) -> None:
    """Makes A and G final, and adds up what arrives at each node if one walk leaves every node."""
    ptr, member, factors, _ = by_hyperedge
    last = ptr[-1] - 1
    for row in range(start, start + len(weight)):
        _, _, total = _totals(factors, ptr[row], ptr[row + 1])
        scale = np.sqrt(weight[row - start]) / np.sqrt(total)
        entering = 0.0
        for m in range(ptr[row], ptr[row + 1]):
            prefetch_item(sums, member[min(m + _AHEAD, last)])
            a = _ratio(factors[m, A] * weight[row - start], sums[member[m], LEAVING])
            factors[m, A] = a
            factors[m, G] = _ratio(factors[m, G] * scale, np.sqrt(sums[member[m], HGNN_DEGREE]))
            entering += a
        for m in range(ptr[row], ptr[row + 1]):
            sums[member[m], ARRIVING] += factors[m, B] * entering


@kernel
def weigh_members(
    start: int, stop: int, by_hyperedge: tuple[Array, ...], scale: Array, totals: Array
) -> None:
    """Scales A and B by their node, and gives each member its share of its hyperedge's draws.

    ``totals`` gets each hyperedge's sums of the factors, and its size.
    """
    ptr, member, factors, bounds = by_hyperedge
    last = ptr[-1] - 1
    for row in range(start, stop):
        for m in range(ptr[row], ptr[row + 1]):
            prefetch_item(scale, member[min(m + _AHEAD, last)])
            factors[m, A] *= scale[member[m]]
            factors[m, B] *= scale[member[m]]
        a, b, g = _totals(factors, ptr[row], ptr[row + 1])
        totals[row, A], totals[row, B], totals[row, G] = a, b, g
        totals[row, SIZE] = ptr[row + 1] - ptr[row]
        running = 0.0
        for m in range(ptr[row], ptr[row + 1]):
            running += _ratio(factors[m, A], a) + _ratio(factors[m, B], b)
            running += _ratio(factors[m, G], g)
            bounds[m] = running


@kernel
def weigh_memberships(
    start: int,
    stop: int,
    by_node: tuple[Array, ...],
    factors: Array,
    totals: Array,
    scale: Array,
    out: tuple[Array, ...],
) -> None:
    """Gives each of a node's hyperedges its share of the node's draws.

    That is the weight of the paths through it to other nodes, in S and in HGNN alike. ``out``
    gets A and B unscaled, and per node its number of paths and its own entries of S, HGNN and P.
    """
    ptr, hyperedge, twin, bounds = by_node
    pick_hyperedge, pick_node, num_paths, diagonal = out
    in_hgnn = np.empty(np.diff(ptr[start : stop + 1]).max() if stop > start else 0)
    last = ptr[-1] - 1
    for u in range(start, stop):
        walk_mass = hgnn_mass = own_walk = own_hgnn = 0.0
        paths = 0
        for m in range(ptr[u], ptr[u + 1]):
            prefetch_item(factors, twin[min(m + _AHEAD, last)])
            prefetch_item(totals, hyperedge[min(m + _AHEAD, last)])
            e, k = hyperedge[m], twin[m]
            a = np.float64(factors[k, A])
            b = np.float64(factors[k, B])
            g = np.float64(factors[k, G])
            pick_hyperedge[m], pick_node[m] = _ratio(a, scale[u]), _ratio(b, scale[u])
            bounds[m] = a * max(totals[e, B] - b, 0.0) + b * max(totals[e, A] - a, 0.0)
            in_hgnn[m - ptr[u]] = g * max(totals[e, G] - g, 0.0)
            walk_mass += bounds[m]
            hgnn_mass += in_hgnn[m - ptr[u]]
            own_walk += 2 * a * b
            own_hgnn += g * g
            paths += int(totals[e, SIZE]) - 1
        num_paths[u], diagonal[u, 0], diagonal[u, 1] = paths, own_walk, own_hgnn
        running = 0.0
        for m in range(ptr[u], ptr[u + 1]):
            running += _ratio(bounds[m], walk_mass) + _ratio(in_hgnn[m - ptr[u]], hgnn_mass)
            bounds[m] = running
