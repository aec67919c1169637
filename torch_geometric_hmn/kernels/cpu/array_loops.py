"""CPU loops that sort, copy and hash arrays faster than torch's general routines."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel

Array = np.ndarray


@kernel
def counting_sort(keys: Array, ptr: Array, order: Array) -> None:
    for key in keys:
        ptr[np.uint64(key + 1)] += 1
    for group in range(1, len(ptr)):
        ptr[group] += ptr[group - 1]
    free = ptr[:-1].copy()
    for position in range(len(keys)):
        key = np.uint64(keys[position])
        order[np.uint64(free[key])] = position
        free[key] += 1


@kernel
def coalesce(
    row: Array, col: Array, used: Array, num_rows: int, num_cols: int
) -> tuple[Array, ...]:
    """See ``arrays.coalesce``."""
    by_col, order = np.empty(len(row), np.int32), np.empty(len(row), np.int32)
    starts = np.zeros(num_rows + 1, np.int32)
    counting_sort(col, np.zeros(num_cols + 1, np.int32), by_col)
    counting_sort(row[by_col], starts, order)
    ptr, slot = np.zeros_like(starts), np.empty_like(order)
    rows, cols, size = np.empty_like(order), np.empty_like(order), 0
    are_all_used = used.all()
    for current in range(num_rows):
        previous = -1
        for k in range(np.uint64(starts[current]), np.uint64(starts[current + 1])):
            entry = np.uint64(by_col[np.uint64(order[k])])
            if are_all_used or used[entry]:
                size += col[entry] != previous
                last, previous = np.uint64(size - 1), col[entry]
                rows[last], cols[last], slot[entry] = current, previous, last
        ptr[current + 1] = size
    if not are_all_used:
        for position in range(len(used)):
            slot[position] = slot[position] if used[position] else size
    return ptr, rows[:size], cols[:size], slot


@kernel
def are_equal(first: Array, second: Array) -> bool:
    differs = False
    for position in range(len(first)):
        differs |= first[position] != second[position]
    return not differs


@kernel
def row_ids(ptr: Array, out: Array) -> None:
    for row in range(len(ptr) - 1):
        out[ptr[row] : ptr[row + 1]] = row


@kernel
def scatter_rows(start: int, stop: int, ptr: Array, col: Array, values: Array, out: Array) -> None:
    for row in range(start, stop):
        target = out[row]
        target[:] = 0
        for k in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            target[np.uint64(col[k])] += values[k]


@kernel
def gather_rows(start: int, stop: int, ptr: Array, col: Array, dense: Array, out: Array) -> None:
    for row in range(start, stop):
        source = dense[row]
        for k in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            out[k] = source[np.uint64(col[k])]


@kernel
def mixed(seed: int, position: int) -> np.uint64:
    """The 64 bits at this position of splitmix64's sequence."""
    z = np.uint64(seed) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def checksum(words: Array) -> int:
    total = np.uint64(len(words))
    for position in range(len(words)):
        total += mixed(words[position], position)  # so that order counts
    return np.int64(total >> np.uint64(1))  # type: ignore[return-value]
