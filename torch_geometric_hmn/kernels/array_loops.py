"""CPU loops that sort, copy and hash arrays faster than torch's general routines."""

import numpy as np

from torch_geometric_hmn.kernels.jit import kernel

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
def take(start: int, stop: int, values: Array, ids: Array, out: Array) -> None:
    for k in range(np.uint64(start), np.uint64(stop)):
        out[k] = values[np.uint64(ids[k])]


@kernel
def checksum(words: Array) -> int:
    total = np.uint64(len(words))
    for position in range(len(words)):
        # splitmix64's mixing, keyed by position so that order counts
        z = np.uint64(words[position]) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        total += z ^ (z >> np.uint64(31))
    return np.int64(total >> np.uint64(1))  # type: ignore[return-value]
