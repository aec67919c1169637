"""CPU loops that gather and reduce rows by id. Rows are ``width`` values of a flat array."""

from functools import cache
from typing import Any

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel

Array = np.ndarray


@cache
def take(width: int) -> Any:
    def loop(start: int, stop: int, values: Array, ids: Array, out: Array) -> None:
        for k in range(start, stop):
            source = np.int64(ids[np.uint64(k)]) * width
            for c in range(width):
                out[np.uint64(k * width + c)] = values[np.uint64(source + c)]

    return kernel(loop)


@cache
def reduce(width: int, largest: bool) -> Any:
    def loop(values: Array, ids: Array, out: Array) -> None:
        for k in range(len(ids)):
            target = np.int64(ids[np.uint64(k)]) * width
            for c in range(width):
                place, value = np.uint64(target + c), values[np.uint64(k * width + c)]
                out[place] = max(out[place], value) if largest else out[place] + value

    return kernel(loop)


@kernel
def winners(
    start: int,
    stop: int,
    ptr: Array,
    order: Array,
    source: Array,
    x: Array,
    weight: Array,
    out: Array,
) -> None:
    """Which message is the largest, per target and channel; ``len(order)`` if there is none."""
    _, heads, channels = x.shape
    best = np.empty(channels, x.dtype)
    for target in range(start, stop):
        for head in range(heads):
            winner = out[target, head]
            winner[:], best[:] = len(order), -np.inf
            for k in range(ptr[target + 1] - 1, ptr[target] - 1, -1):  # so that the first wins ties
                message = order[k]
                row, factor = x[source[message], head], weight[message, head]
                for c in range(channels):
                    value = row[c] * factor
                    wins = (value >= best[c]) | (value != value)
                    best[c] = value if wins else best[c]
                    winner[c] = message if wins else winner[c]
