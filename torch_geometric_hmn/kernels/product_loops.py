"""CPU loops for a sparse matrix, real or complex, times dense ``[rows, parts, channels]``."""

from functools import cache
from typing import Any

import numpy as np

from torch_geometric_hmn.kernels.jit import kernel
from torch_geometric_hmn.kernels.lanes import lane_sum, load, multiply_add, prefetch, store, zeros

Array = np.ndarray
_PREFETCH_DISTANCE = 6


@cache
def product(width: int, complex_matrix: bool, complex_in: bool, complex_out: bool) -> Any:
    """The loop for ``out = base + bias + scale * matrix @ x``, ``width`` channels at a time.

    Each neighbour's row is read once for both parts. Without ``complex_out`` the result is the
    real part.
    """
    reads_imag = complex_in and (complex_matrix or complex_out)

    def loop(
        start: int,
        stop: int,
        ptr: Array,
        col: Array,
        real: Array,
        imag: Array,
        x: Array,
        base: Array,
        bias: Array,
        scale: float,
        out: Array,
        far: bool,
    ) -> None:
        zero = zeros(x, width)
        channels, last = x.shape[2], len(col) - 1
        for row in range(start, stop):
            for tile in range(0, channels, width):
                c = min(tile, channels - width)  # the last tile overlaps the one before
                re, im = zero, zero
                for k in range(ptr[row], ptr[row + 1]):
                    if far:
                        ahead = col[np.uint64(min(k + _PREFETCH_DISTANCE, last))]
                        prefetch(x, ahead, 0, c, zero)
                        if reads_imag:
                            prefetch(x, ahead, 1, c, zero)
                    entry = np.uint64(k)  # unsigned: spares the check for a negative index
                    x_re = load(x, col[entry], 0, c, zero)
                    re = multiply_add(real[entry], x_re, re)
                    if complex_matrix and complex_out:
                        im = multiply_add(imag[entry], x_re, im)
                    if reads_imag:
                        x_im = load(x, col[entry], 1, c, zero)
                        if complex_matrix:
                            re = multiply_add(-imag[entry], x_im, re)
                        if complex_out:
                            im = multiply_add(real[entry], x_im, im)
                offset = load(base, row, 0, c, zero) if base.shape[1] > 0 else zero
                if bias.shape[1] > 0:
                    offset = multiply_add(1.0, load(bias, 0, 0, c, zero), offset)
                store(out, row, 0, c, multiply_add(scale, re, offset))
                if complex_out:
                    offset = load(base, row, 1, c, zero) if base.shape[1] > 1 else zero
                    store(out, row, 1, c, multiply_add(scale, im, offset))

    return kernel(loop)


@cache
def entry_gradients(width: int, complex_matrix: bool, complex_in: bool, complex_out: bool) -> Any:
    """The loop for ``grad @ x^H`` at the stored entries; ``width`` must divide the channels."""

    def loop(
        start: int, stop: int, ptr: Array, col: Array, grad: Array, x: Array, out: Array
    ) -> None:
        zero = zeros(x, width)
        for row in range(start, stop):
            for k in range(ptr[row], ptr[row + 1]):
                entry = np.uint64(k)
                re_re, im_im, im_re, re_im = zero, zero, zero, zero
                for c in range(0, x.shape[2], width):
                    g_re, x_re = load(grad, row, 0, c, zero), load(x, col[entry], 0, c, zero)
                    g_im = load(grad, row, 1, c, zero) if complex_out else zero
                    x_im = load(x, col[entry], 1, c, zero) if complex_in else zero
                    re_re = multiply_add(g_re, x_re, re_re)
                    if complex_in and complex_out:
                        im_im = multiply_add(g_im, x_im, im_im)
                    if complex_matrix and complex_out:
                        im_re = multiply_add(g_im, x_re, im_re)
                    if complex_matrix and complex_in:
                        re_im = multiply_add(g_re, x_im, re_im)
                out[0, entry] = lane_sum(multiply_add(1.0, im_im, re_re))
                if complex_matrix:
                    out[1, entry] = lane_sum(multiply_add(-1.0, re_im, im_re))

    return kernel(loop)
