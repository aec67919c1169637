"""CPU loops that describe a candidate by the hyperedges around its members.

Each inner loop has a limit, so a hub or a huge hyperedge costs no more than a modest one. Where
a list is longer, it is read at even steps and its sums are scaled up.

``hyperedges`` is ``(ptr, node, role, strength)``, ``memberships`` is ``(ptr, hyperedge, role,
strength)`` by node, and ``ties`` is ``(ptr, count, neighbour, share)``: each node's strongest
neighbours, with their shares of its ties for the four pairs of roles, and in total.

Saved networks depend on the order of the columns. In them a role is "as asked", the one that the
member has in the candidate, or the opposite. A row of ``pairs``, for member u and partner v:

    0-3    the hyperedges that hold both, by their two roles there
    4-7    the same, by strength
    8-15   the paths of two steps, by u's role, whether the role changes on the way, and v's
    16-18  those paths: counted, over the middle node's neighbours, and by strength
    19-20  v's hyperedges, as asked and opposite
    21-22  the share of u's hyperedges that hold both, and of v's
    23-24  whether any does, and whether the candidate has both on one side

A row of ``members``:

    0-2    the best Jaccard index of a hyperedge with the candidate: in any role, as asked, opposite
    3-5    the sum of those indices' cubes
    6-7    the largest share of its partners that one hyperedge holds, and of those it has room for
    8-9    its strongest tie to a member, and to a node that is none
    10     the share of its hyperedges that hold a partner
    11-13  its hyperedges, as asked and opposite, and the usual size of its side as asked
    14-16  its neighbours, the usual size of its hyperedges, and whether it has none
    17-20  whether it is a tail, and a head; the candidate's size, and that of its side
    21     the paths of two steps back to itself
"""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel
from torch_geometric_hmn.kernels.cpu.lanes import prefetch_item

Array = np.ndarray

MAX_TIES, MAX_PARTNERS, MAX_MEMBERS, _MAX_MEMBERSHIPS = 64, 8, 32, 256
NODE_COLUMNS, TIE_COLUMNS, MEMBER_COLUMNS, PAIR_COLUMNS = 8, 5, 22, 25
# Where a node's profile has these. It starts with its hyperedges as a tail and as a head.
_SIDE_SIZES, _DEGREE, _NEIGHBOURS, _SIZE, _STRENGTH = 2, 4, 5, 6, 7
_TOTAL = 4  # of a tie, after the pairs of roles


@kernel
def _has(role: int, side: int) -> int:
    """Whether the role includes that of a tail (side 0) or a head (side 1)."""
    return (role >> side) & 1


@kernel
def find_ties(
    start: int,
    stop: int,
    hyperedges: tuple[Array, ...],
    memberships: tuple[Array, ...],
    ties: tuple[Array, ...],
    profile: Array,
) -> None:
    """Fills ``ties``, and each node's ``profile``.

    That is its hyperedges as a tail and as a head, the sizes of its own side in either, its
    degree, its neighbours, the mean log size of its hyperedges, and its total strength.
    """
    ptr, member, member_role, member_strength = hyperedges
    node_ptr, hyperedge, own_role, own_strength = memberships
    tie_ptr, tie_count, neighbour, share = ties
    place, found = np.full(len(profile), -1, np.int32), np.empty(len(profile), np.int32)
    sums = np.zeros((len(profile), TIE_COLUMNS), np.float32)
    for u in range(start, stop):
        count, degree = 0, node_ptr[u + 1] - node_ptr[u]
        for m in range(node_ptr[u], node_ptr[u + 1]):
            begin, size = ptr[hyperedge[m]], ptr[hyperedge[m] + 1] - ptr[hyperedge[m]]
            read, alike = min(size, MAX_MEMBERS), 0
            for step in range(read):
                k = begin + (m + step * size // read) % size
                v = member[k]
                alike += member_role[k] == own_role[m]
                if v == u:
                    continue
                if place[v] < 0:
                    place[v], found[count], sums[count] = count, v, 0
                    count += 1
                tie = own_strength[m] * member_strength[k] / (size - 1)
                sums[place[v], _TOTAL] += tie
                for c in range(4):
                    both = _has(own_role[m], c >> 1) * _has(member_role[k], c & 1)
                    sums[place[v], c] += tie * both
            for side in range(2):
                is_on_side = _has(own_role[m], side)
                profile[u, side] += is_on_side
                profile[u, _SIDE_SIZES + side] += is_on_side * np.log1p(alike * size / read)
            profile[u, _SIZE] += np.log(size) / degree
            profile[u, _STRENGTH] += own_strength[m] * (size > 1)
        profile[u, _DEGREE], profile[u, _NEIGHBOURS] = degree, count
        tie_count[u] = min(count, MAX_TIES)
        strongest = np.argsort(-sums[:count, _TOTAL], kind="mergesort")
        strength = max(profile[u, _STRENGTH], 1e-30)
        for k in range(tie_count[u]):
            neighbour[tie_ptr[u] + k] = found[strongest[k]]
            for c in range(TIE_COLUMNS):
                share[tie_ptr[u] + k, c] = sums[strongest[k], c] / strength
        for k in range(count):
            place[found[k]] = -1


@kernel
def _two_steps(
    u: int,
    flip: int,
    place: Array,
    flips: Array,
    ties: tuple[Array, ...],
    profile: Array,
    sums: Array,
) -> tuple[float, float]:
    """Adds up the paths from ``u`` over any node to each member, which has a ``place``.

    A row of ``sums`` becomes columns 8-18 of a pair. Returns the shares of ``u``'s strongest tie
    to a member, and of its strongest to a node that is none.
    """
    tie_ptr, tie_count, neighbour, share = ties
    inside = outside = 0.0
    begin, end = tie_ptr[u], tie_ptr[u] + tie_count[u]
    # In a large hypergraph most of the time would go to waiting for the neighbours' lists.
    for i in range(begin, end):
        prefetch_item(tie_ptr, neighbour[i])
        prefetch_item(tie_count, neighbour[i])
    for i in range(begin, end):
        w, ahead = neighbour[i], tie_ptr[neighbour[min(i + 4, end - 1)]]
        for j in range(ahead, ahead + MAX_TIES, 16):
            prefetch_item(neighbour, j)
        if place[w] >= 0:
            inside = max(inside, share[i, _TOTAL])
            continue
        outside = max(outside, share[i, _TOTAL])
        for j in range(np.uint64(tie_ptr[w]), np.uint64(tie_ptr[w] + tie_count[w])):
            p = place[np.uint32(neighbour[j])]  # unsigned ids spare a test for negative ones
            if p < 0:
                continue
            for c in range(16):
                first, arrives, leaves, last = c >> 3, (c >> 2) & 1, (c >> 1) & 1, c & 1
                column = 4 * (first ^ flip) + 2 * (arrives ^ leaves) + (last ^ flips[p])
                sums[p, column] += share[i, c >> 2] * share[j, c & 3]
            sums[p, 8] += 1
            sums[p, 9] += 1 / profile[w, _NEIGHBOURS]
            sums[p, 10] += share[i, _TOTAL] * share[j, _TOTAL]
    return inside, outside


@kernel
def _shared(
    u: int,
    v: int,
    flips: tuple[int, int],
    memberships: tuple[Array, ...],
    ptr: Array,
    out: Array,
    met: tuple[Array, ...],
    count: int,
) -> int:
    """Adds up the hyperedges that hold both nodes: columns 0-7 of a pair, then their number.

    ``met`` lists the ``count`` hyperedges that ``u`` shares with any partner, and how many
    partners each holds: in all, in their roles, and in the opposite ones.
    """
    node_ptr, hyperedge, role, strength = memberships
    slot, found, tally = met
    swapped = node_ptr[u + 1] - node_ptr[u] > node_ptr[v + 1] - node_ptr[v]
    few, many = (v, u) if swapped else (u, v)
    degree, low, end = node_ptr[few + 1] - node_ptr[few], node_ptr[many], node_ptr[many + 1]
    read = min(degree, _MAX_MEMBERSHIPS)
    for step in range(read):
        m = node_ptr[few] + (step if read == degree else step * degree // read)
        e, reach = hyperedge[m], 4
        while low < end and hyperedge[low] < e:  # gallops, so a hub's list is not read whole
            if low + reach < end and hyperedge[low + reach] < e:
                low, reach = low + reach, 2 * reach
            else:
                low, reach = low + 1, max(reach // 2, 4)
        if low == end:
            break
        if hyperedge[low] != e:
            continue
        own, other = (low, m) if swapped else (m, low)
        tie = strength[own] * degree / read / (ptr[e + 1] - ptr[e] - 1)
        for c in range(4):
            both = _has(role[own], (c >> 1) ^ flips[0]) * _has(role[other], (c & 1) ^ flips[1])
            out[c] += both * degree / read
            out[4 + c] += both * tie
        out[8] += degree / read
        if slot[e] < 0:
            slot[e], found[count] = count, e
            tally[count, 0] = 1
            for side in range(2):
                tally[count, 1 + side] = _has(role[own], side ^ flips[0])
            count += 1
        tally[slot[e], 0] += 1
        for side in range(2):
            tally[slot[e], 1 + side] += _has(role[other], side ^ flips[1])
    return count


@kernel
def describe(
    start: int,
    stop: int,
    candidates: tuple[Array, ...],
    hyperedges: tuple[Array, ...],
    memberships: tuple[Array, ...],
    ties: tuple[Array, ...],
    profile: Array,
    vectors: Array,
    members: Array,
    pairs: Array,
) -> None:
    """Fills a row of ``members`` per member, and one of ``pairs`` for each of its partners.

    Its partners are the members that follow it. ``vectors`` is ``[N, views, width]``, and a pair
    gets a further column per view.
    """
    set_ptr, node, role, true_sizes, pair_ptr = candidates
    ptr, room = hyperedges[0], MAX_PARTNERS * _MAX_MEMBERSHIPS
    place, slot = np.full(len(profile), -1, np.int8), np.full(len(ptr), -1, np.int16)
    found, tally = np.empty(room, np.int32), np.empty((room, 3), np.float32)
    direct = np.empty(9, np.float32)
    likeness = np.empty((vectors.shape[1], MAX_MEMBERS, MAX_MEMBERS), np.float32)
    for row in range(start, stop):
        begin, size, pair = set_ptr[row], set_ptr[row + 1] - set_ptr[row], pair_ptr[row]
        partners, whole = min(size - 1, MAX_PARTNERS), true_sizes[row]
        flips, paths = np.empty(size, np.int64), np.empty((size, 11), np.float32)
        for k in range(size):
            place[node[begin + k]], flips[k] = k, 1 - _has(role[begin + k], 0)
        for view in range(len(likeness)):
            rows = vectors[node[begin : begin + size], view]
            likeness[view, :size, :size] = rows @ rows.T
        for k in range(size):
            u, flip, out, count = node[begin + k], flips[k], members[begin + k], 0
            paths[:] = 0
            inside, outside = _two_steps(u, flip, place, flips, ties, profile, paths)
            for step in range(partners):
                p = (k + 1 + step) % size
                v, about = node[begin + p], pairs[pair]
                direct[:] = 0
                count = _shared(
                    u, v, (flip, flips[p]), memberships, ptr, direct, (slot, found, tally), count
                )
                for c in range(4):
                    about[c], about[4 + c] = direct[c], 10 * direct[4 + c]
                for c in range(8):
                    about[8 + c] = 300 * paths[p, c]
                about[16], about[17], about[18] = paths[p, 8], 30 * paths[p, 9], 3000 * paths[p, 10]
                about[19], about[20] = profile[v, flips[p]], profile[v, 1 - flips[p]]
                for c in range(21):
                    if about[c]:
                        about[c] = np.log1p(about[c])
                about[21] = direct[8] / (profile[u, _DEGREE] + 0.5)
                about[22] = direct[8] / (profile[v, _DEGREE] + 0.5)
                about[23], about[24] = direct[8] > 0, flips[p] == flip
                for view in range(vectors.shape[1]):
                    about[PAIR_COLUMNS + view] = likeness[view, k, p]
                pair += 1

            out[:] = 0
            for c in range(count):
                other, slot[found[c]] = ptr[found[c] + 1] - ptr[found[c]], -1
                for side in range(3):
                    # Partners are a sample of the members.
                    common = min(1 + (tally[c, side] - 1) * (whole - 1) / partners, other)
                    jaccard = max(common, 0) / (whole + other - max(common, 0))
                    out[side] = max(out[side], jaccard)
                    out[3 + side] += jaccard**3
                out[6] = max(out[6], (tally[c, 0] - 1) / partners)
                out[7] = max(out[7], (tally[c, 0] - 1) / min(other - 1, partners))
            for side in range(3):
                out[3 + side] = np.log1p(10 * out[3 + side])
            out[8], out[9], out[10] = inside, outside, count / (profile[u, _DEGREE] + 0.5)
            out[11], out[12] = np.log1p(profile[u, flip]), np.log1p(profile[u, 1 - flip])
            out[13] = profile[u, _SIDE_SIZES + flip] / max(profile[u, flip], 1)
            out[14], out[15] = np.log1p(profile[u, _NEIGHBOURS]), profile[u, _SIZE]
            out[16] = profile[u, _DEGREE] == 0
            out[17], out[18] = _has(role[begin + k], 0), _has(role[begin + k], 1)
            out[19], out[20] = np.log(whole), np.log1p((flips == flip).sum() * whole / size)
            out[21] = np.log1p(paths[k, 10] * 30)
        for k in range(size):
            place[node[begin + k]] = -1


@kernel
def find_nearest(
    start: int,
    stop: int,
    sets: tuple[Array, ...],
    ties: tuple[Array, ...],
    profile: Array,
    nearest: Array,
    scores: Array,
) -> None:
    """Fills each set's row with the nodes that one or two steps from its members lead to most."""
    ptr, node = sets
    tie_ptr, tie_count, neighbour, share = ties
    reach, found = np.zeros(len(profile), np.float32), np.empty(len(profile), np.int32)
    for row in range(start, stop):
        count = 0
        for u in node[ptr[row] : ptr[row + 1]]:
            for i in range(tie_ptr[u], tie_ptr[u] + tie_count[u]):
                w = neighbour[i]
                for j in range(tie_ptr[w] - 1, tie_ptr[w] + tie_count[w]):
                    v, step = (w, 1.0) if j < tie_ptr[w] else (neighbour[j], share[j, _TOTAL])
                    if reach[v] == 0:
                        found[count], count = v, count + 1
                    reach[v] += share[i, _TOTAL] * step + 1e-9
        for u in node[ptr[row] : ptr[row + 1]]:
            reach[u] = 0
        strongest = found[np.argsort(-reach[found[:count]], kind="mergesort")[: nearest.shape[1]]]
        nearest[row, : len(strongest)], scores[row, : len(strongest)] = strongest, reach[strongest]
        reach[found[:count]] = 0
