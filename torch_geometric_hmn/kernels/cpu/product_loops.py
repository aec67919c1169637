"""CPU loops for a sparse matrix, real or complex, times dense ``[rows, parts, channels]``."""

from functools import cache
from typing import Any

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel
from torch_geometric_hmn.kernels.cpu.lanes import (
    lane_sum,
    load,
    multiply_add,
    prefetch,
    store,
    zeros,
)

Array = np.ndarray
_PREFETCH_DISTANCE = 6


@cache
def product(
    width: int, heads: int, complex_matrix: bool, complex_in: bool, complex_out: bool
) -> Any:
    """The loop for ``out = plus + scale * matrix @ x``, ``width`` channels at a time.

    Each neighbour's row is read once for both parts. Without ``complex_out`` the result is the
    real part. An entry has a value for each of the ``heads`` equal ranges of channels, or
    else two parts. A ``plus`` of one row is added to every row.
    """
    reads_imag = complex_in and (complex_matrix or complex_out)
    stride = 2 if complex_matrix else heads

    def loop(
        start: int,
        stop: int,
        ptr: Array,
        col: Array,
        values: Array,
        x: Array,
        plus: Array,
        scale: float,
        out: Array,
        far: bool,
    ) -> None:
        zero = zeros(x, width)
        channels, last = x.shape[2] // heads, len(col) - 1
        one, plus_step = np.uint64(1), int(len(plus) > 1)
        tiles = -(-channels // width)
        for row in range(start, stop):
            head, tile = 0, 0
            while head < heads:
                # A head's last tile overlaps the one before.
                c = head * channels + min(tile * width, channels - width)
                re, im = zero, zero
                for k in range(ptr[row], ptr[row + 1]):
                    if far:
                        ahead = col[np.uint64(min(k + _PREFETCH_DISTANCE, last))]
                        prefetch(x, ahead, 0, c, zero)
                        if reads_imag:
                            prefetch(x, ahead, 1, c, zero)
                    # Unsigned, which spares the check for a negative index.
                    source, entry = col[np.uint64(k)], np.uint64(k * stride + head)
                    x_re = load(x, source, 0, c, zero)
                    re = multiply_add(values[entry], x_re, re)
                    if complex_matrix and complex_out:
                        im = multiply_add(values[entry + one], x_re, im)
                    if reads_imag:
                        x_im = load(x, source, 1, c, zero)
                        if complex_matrix:
                            re = multiply_add(-values[entry + one], x_im, re)
                        if complex_out:
                            im = multiply_add(values[entry], x_im, im)
                offset = load(plus, row * plus_step, 0, c, zero) if plus.shape[1] > 0 else zero
                store(out, row, 0, c, multiply_add(scale, re, offset))
                if complex_out:
                    offset = load(plus, row, 1, c, zero) if plus.shape[1] > 1 else zero
                    store(out, row, 1, c, multiply_add(scale, im, offset))
                head, tile = (head + 1, 0) if tile + 1 == tiles else (head, tile + 1)

    return kernel(loop)


@cache
def joined_product(width: int) -> Any:
    """The loop for ``out = plus + scale * Re(back^H @ there @ x)``, ``width`` channels a tile.

    A row's sum goes straight back to its columns, so only the tile has to stay in the cache.
    """

    def loop(
        start: int,
        stop: int,
        ptr: Array,
        col: Array,
        there: Array,
        back: Array,
        x: Array,
        plus: Array,
        scale: float,
        out: Array,
    ) -> None:
        zero, plus_step = zeros(x, width), int(len(plus) > 1)
        # Each node's input beside its sum, aligned to the cache's lines.
        raw = np.empty(2 * len(x) * width + 16, x.dtype)
        first = (64 - raw.ctypes.data % 64) % 64 // x.itemsize
        tile = raw[np.int64(first) :][: 2 * len(x) * width].reshape(len(x), 2, width)
        for c in range(start * width, stop * width, width):
            for node in range(len(x)):
                store(tile, node, 0, 0, load(x, node, 0, c, zero))
                store(tile, node, 1, 0, zero)
            for row in range(len(ptr) - 1):
                begin, end = np.uint64(ptr[row]), np.uint64(ptr[row + 1])
                re, im = zero, zero
                for k in range(begin, end):
                    source = load(tile, col[k], 0, 0, zero)
                    re = multiply_add(there[k, 0], source, re)
                    im = multiply_add(there[k, 1], source, im)
                for k in range(begin, end):
                    total = multiply_add(back[k, 0], re, load(tile, col[k], 1, 0, zero))
                    store(tile, col[k], 1, 0, multiply_add(back[k, 1], im, total))
            for node in range(len(x)):
                total = load(tile, node, 1, 0, zero)
                offset = load(plus, node * plus_step, 0, c, zero) if plus.shape[1] > 0 else zero
                store(out, node, 0, c, multiply_add(scale, total, offset))

    return kernel(loop)


@cache
def entry_gradients(
    width: int, heads: int, complex_matrix: bool, complex_in: bool, complex_out: bool
) -> Any:
    """The loop for ``grad @ x^H`` at the stored entries; ``width`` divides a head's channels."""

    def loop(
        start: int, stop: int, ptr: Array, col: Array, grad: Array, x: Array, out: Array
    ) -> None:
        zero = zeros(x, width)
        channels, last = x.shape[2] // heads, len(col) - 1
        for row in range(start, stop):
            for k in range(np.int64(ptr[row]) * heads, np.int64(ptr[row + 1]) * heads):
                entry, number = np.uint64(k), np.uint64(k) // np.uint64(heads)
                source, first = col[number], (k - np.int64(number) * heads) * channels
                ahead = col[np.uint64(np.minimum(np.int64(number) + _PREFETCH_DISTANCE, last))]
                re_re, im_im, im_re, re_im = zero, zero, zero, zero
                for c in range(first, first + channels, width):
                    prefetch(x, ahead, 0, c, zero)
                    g_re, x_re = load(grad, row, 0, c, zero), load(x, source, 0, c, zero)
                    g_im = load(grad, row, 1, c, zero) if complex_out else zero
                    x_im = load(x, source, 1, c, zero) if complex_in else zero
                    re_re = multiply_add(g_re, x_re, re_re)
                    if complex_in and complex_out:
                        im_im = multiply_add(g_im, x_im, im_im)
                    if complex_matrix and complex_out:
                        im_re = multiply_add(g_im, x_re, im_re)
                    if complex_matrix and complex_in:
                        re_im = multiply_add(g_re, x_im, re_im)
                out[entry, 0] = lane_sum(multiply_add(1.0, im_im, re_re))
                if complex_matrix:
                    out[entry, 1] = lane_sum(multiply_add(-1.0, re_im, im_re))

    return kernel(loop)
