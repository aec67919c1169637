"""CPU loops that sample around seed nodes: paths of node, hyperedge, node, or single incidences.

On a large hypergraph nearly every read waits for memory. So each loop takes one step for many
draws, and asks for what a later draw will read.
"""

import numpy as np

from torch_geometric_hmn.kernels.cpu.array_loops import mixed
from torch_geometric_hmn.kernels.cpu.jit import kernel
from torch_geometric_hmn.kernels.cpu.lanes import prefetch_item
from torch_geometric_hmn.kernels.cpu.table_loops import A, B, G

Array = np.ndarray
_AHEAD = 16
_GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio, which spreads any regular run of ids
_FEW_MEMBERS = 32


@kernel
def _first_above(values: Array, begin: int, end: int, point: float) -> int:
    """The first place in the ascending ``begin:end`` whose value exceeds ``point``, or the last."""
    span = end - begin
    while span > 1:
        half = span >> 1
        begin += half * (values[begin + half - 1] <= point)
        span -= half
    return begin


@kernel
def _interval(bounds: Array, begin: int, k: int) -> tuple[float, float]:
    """Where entry ``k`` starts, and its width, from the running sums of a row."""
    low = bounds[k - 1] if k > begin else 0.0
    return low, bounds[k] - low


@kernel
def _home(key: int, size: int, num_keys: int) -> int:
    """Where a key's search starts. If there is a slot for every key, none need be shared."""
    if size == num_keys:
        return key
    spread = (np.int64(key) * _GOLDEN) & 0xFFFFFFFF
    return np.int64(np.uint64(spread) * np.uint64(size) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def number(keys: Array, num_keys: int, slots: Array, ids: Array, count: int, out: Array) -> int:
    """Writes each key's place in ``ids[:count]`` to ``out``, appends new keys, and counts them all.

    ``slots`` is a hash table whose rows are a key plus 1, and its place. It needs room to spare,
    or a row for each of the ``num_keys`` that there can be.
    """
    size, last = len(slots), len(keys) - 1
    for k in range(len(keys)):
        prefetch_item(slots, _home(keys[min(k + 2 * _AHEAD, last)], size, num_keys))
        key = keys[k]
        slot = _home(key, size, num_keys)
        # One test, since whether a key is new cannot be predicted.
        while np.int64(slots[slot, 0]) * (slots[slot, 0] - key - 1) != 0:
            slot = slot + 1 if slot + 1 < size else 0
        is_new = slots[slot, 0] == 0
        place = slots[slot, 1] + is_new * count
        slots[slot, 0], slots[slot, 1] = key + 1, place
        ids[count], out[k] = key, place
        count += is_new
    return count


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

    A node with more paths than room takes them evenly spaced along its running sums, from a
    random offset, and divides their weights by their expected counts.
    """
    ptr, hyperedge, twin, bounds = by_node
    member_ptr, member, factors, member_bounds = by_hyperedge
    first, count = path_ptr[start], path_ptr[stop] - path_ptr[start]
    # Per path: its hyperedge, its two members, how often it counts, and where its draw fell.
    through, left = np.empty(count, np.int32), np.empty(count, np.int32)
    right = np.full(count, -1, np.int32)
    times, fraction = np.ones(count), np.empty(count)

    for row in range(start, stop):
        prefetch_item(ptr, nodes[min(row + _AHEAD // 2, stop - 1)])
        soon = ptr[nodes[min(row + _AHEAD // 4, stop - 1)]]
        prefetch_item(hyperedge, soon)
        prefetch_item(twin, soon)
        prefetch_item(bounds, soon)
        begin, end = ptr[nodes[row]], ptr[nodes[row] + 1]
        path, room = path_ptr[row] - first, path_ptr[row + 1] - path_ptr[row]
        if num_paths[row] == room:
            for m in range(begin, end):
                for k in range(member_ptr[hyperedge[m]], member_ptr[hyperedge[m] + 1]):
                    if k != twin[m]:
                        through[path], left[path], right[path] = hyperedge[m], twin[m], k
                        path += 1
            continue
        spacing = bounds[end - 1] / room
        for draw in range(room):
            point = spacing * (draw + offsets[row])
            m = _first_above(bounds, begin, end, point)
            low, share = _interval(bounds, begin, m)
            through[path + draw], left[path + draw] = hyperedge[m], twin[m]
            times[path + draw], fraction[path + draw] = spacing / share, (point - low) / share

    for path in range(count):
        prefetch_item(member_ptr, through[min(path + _AHEAD, count - 1)])
        soon = through[min(path + _AHEAD // 2, count - 1)]
        last = min(member_ptr[soon + 1], member_ptr[soon] + _FEW_MEMBERS)
        for k in range(member_ptr[soon], last, 2):
            prefetch_item(member_bounds, k)
        if right[path] >= 0:
            continue
        # Where the draw fell within the hyperedge's share picks a member other than the node.
        begin, end = member_ptr[through[path]], member_ptr[through[path] + 1]
        own_low, own = _interval(member_bounds, begin, left[path])
        others = member_bounds[end - 1] - own
        point = others * fraction[path]
        right[path] = _first_above(member_bounds, begin, end, point + own * (point >= own_low))
        times[path] *= others / _interval(member_bounds, begin, right[path])[1]

    for path in range(count):
        prefetch_item(member, left[min(path + _AHEAD, count - 1)])
        prefetch_item(member, right[min(path + _AHEAD, count - 1)])
        m, k = left[path], right[path]
        # Rounding, or a node whose paths all weigh nothing, can leave a draw that cannot happen.
        scale = times[path] if k != m and np.isfinite(times[path]) else 0.0
        both = factors[m, A] * factors[k, B] + factors[m, B] * factors[k, A]
        ends[first + path] = member[k]
        weights[first + path, 0] = both * scale
        weights[first + path, 1] = factors[m, G] * factors[k, G] * scale


@kernel
def merge_paths(
    first: int, num_nodes: int, path_ptr: Array, ends: Array, path_weights: Array, diagonal: Array
) -> tuple[Array, Array, Array]:
    """A row of pairs for each node from ``first`` on: the rows' sizes, columns and weights."""
    num_rows, size = len(path_ptr) - 1, 0
    sizes, col = np.empty(num_rows, np.int32), np.empty(len(ends) + num_rows, np.int32)
    weights = np.zeros((len(col), 2), path_weights.dtype)
    latest = np.full(num_nodes, -1, np.int32)  # each column's last entry
    for row in range(num_rows):
        row_start = latest[first + row] = size
        col[size], weights[size] = first + row, diagonal[row]
        size += 1
        for path in range(path_ptr[row], path_ptr[row + 1]):
            v = ends[path]
            if latest[v] < row_start:
                latest[v], col[size] = size, v
                size += 1
            weights[latest[v], 0] += path_weights[path, 0]
            weights[latest[v], 1] += path_weights[path, 1]
        sizes[row] = size - row_start
    return sizes, col[:size], weights[:size]


@kernel
def row_extents(ptr: Array, rows: Array) -> tuple[Array, Array]:
    """Where each of these rows begins, and its size."""
    begins, sizes = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    for k in range(len(rows)):
        prefetch_item(ptr, rows[min(k + _AHEAD, len(rows) - 1)])
        begins[k], sizes[k] = ptr[rows[k]], ptr[rows[k] + 1] - ptr[rows[k]]
    return begins, sizes


@kernel
def draw_entries(
    start: int,
    stop: int,
    begins: Array,
    sizes: Array,
    drawn_ptr: Array,
    seed: int,
    table: tuple[Array, ...],
    out: tuple[Array, ...],
) -> None:
    """Fills each row's range of ``drawn_ptr`` with distinct entries, all equally likely, in order.

    A row is cut into equal runs from a random start, and each run gives one.
    """
    other, place = table
    out_row, out_other, out_place = out
    for row in range(start, stop):
        soon = begins[min(row + _AHEAD, stop - 1)]
        for entry in (soon, soon + sizes[min(row + _AHEAD, stop - 1)] - 1):
            prefetch_item(other, entry)
            prefetch_item(place, entry)
        first, size = drawn_ptr[row], sizes[row]
        count = drawn_ptr[row + 1] - first
        if count == size:
            for k in range(count):
                entry, drawn = np.uint64(begins[row] + k), np.uint64(first + k)
                out_row[drawn], out_other[drawn], out_place[drawn] = row, other[entry], place[entry]
            continue
        # The output holds the work: `out_place` each draw's offset, then `out_other` them in order.
        turn, num_wrapped = int(size * _uniform(seed, 2 * first + 1)), 0
        for k in range(count):
            low, high = k * size // count, (k + 1) * size // count
            out_place[first + k] = turn + low + int((high - low) * _uniform(seed, 2 * (first + k)))
            num_wrapped += out_place[first + k] >= size
        for k in range(count):
            target = k + num_wrapped if k + num_wrapped < count else k + num_wrapped - count
            offset = out_place[first + k]
            out_other[first + target] = offset - size * (offset >= size)
        for k in range(first, first + count):
            entry = begins[row] + out_other[k]
            out_row[k], out_other[k], out_place[k] = row, other[entry], place[entry]


@kernel
def _uniform(seed: int, position: int) -> float:
    """A number in [0, 1) that does not depend on how threads share the rows."""
    return (mixed(seed, position) >> np.uint64(11)) * 2.0**-53


@kernel
def mark_ends(rows: Array, first: int, ends: Array) -> int:
    """Writes where each of these ascending rows ends, counting from ``first``, and the last end."""
    for k in range(len(rows)):
        ends[np.uint64(rows[k])] = first + k + 1
    return first + len(rows)


@kernel
def are_absent(ptr: Array, values: Array, rows: Array, sought: Array) -> Array:
    """Whether each value is missing from its row, which is ascending."""
    absent, last = np.ones(len(rows), np.bool_), len(rows) - 1
    for k in range(len(rows)):
        prefetch_item(ptr, rows[min(k + _AHEAD, last)])
        prefetch_item(values, ptr[rows[min(k + _AHEAD // 2, last)]])
        begin, end = ptr[rows[k]], ptr[rows[k] + 1]
        if begin < end:
            absent[k] = values[_first_above(values, begin, end, sought[k] - 1)] != sought[k]
    return absent
