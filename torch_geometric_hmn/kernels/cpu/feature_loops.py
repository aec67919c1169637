"""CPU loops that rearrange and gate dense features."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel
from torch_geometric_hmn.kernels.cpu.lanes import BLOCK, transpose_block

Array = np.ndarray


@kernel
def swap_axes(start: int, stop: int, source: Array, out: Array) -> None:
    """``out[start:stop] = source[start:stop].mT``, where one of the two axes has length 2."""
    before, after = source.reshape(-1), out.reshape(-1)  # a view per row is slow for narrow rows
    channels, one, two = np.uint64(source[0].size // 2), np.uint64(1), np.uint64(2)
    for n in range(np.uint64(start), np.uint64(stop)):
        real, imag = two * channels * n, two * channels * n + channels
        if source.shape[1] == 2:
            for c in range(channels):
                after[real + two * c], after[real + two * c + one] = (
                    before[real + c],
                    before[imag + c],
                )
        else:
            for c in range(channels):
                after[real + c], after[imag + c] = (
                    before[real + two * c],
                    before[real + two * c + one],
                )


@kernel
def transpose(start: int, stop: int, source: Array, out: Array) -> None:
    """``out[0] = source[0].T`` for blocks ``start:stop`` of the longer axis."""
    _, rows, columns = source.shape
    for step in range(start, stop):
        for across in range(0, min(rows, columns), BLOCK):
            top, left = (step * BLOCK, across) if rows > columns else (across, step * BLOCK)
            # The last block overlaps the one before.
            transpose_block(source, 0, min(top, rows - BLOCK), min(left, columns - BLOCK), out)


@kernel
def gate(
    start: int, stop: int, values: Array, by: Array, scale: float, p: float, seed: int, out: Array
) -> None:
    """``scale * values`` where ReLU keeps ``by`` and dropout does too, and 0 elsewhere."""
    _, parts, channels = values.shape
    kept, dropped = out.dtype.type(scale), out.dtype.type(0)
    threshold, factor = np.uint32(min(p * 2**32, 2**32 - 1)), np.empty(channels, out.dtype)
    for n in range(start, stop):
        real, imag = by[n, 0], by[n, parts - 1]
        key = np.uint32((np.uint64(seed + n) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))
        for c in range(channels):
            # MurmurHash3's finaliser: a random draw that does not depend on the thread
            z = np.uint32(np.uint32(c * 0x2545F491) ^ key)
            z = np.uint32(np.uint32(z ^ (z >> 16)) * np.uint32(0x85EBCA6B))
            z = np.uint32(np.uint32(z ^ (z >> 13)) * np.uint32(0xC2B2AE35))
            active = (real[c] > 0) | ((real[c] == 0) & (imag[c] < 0))
            factor[c] = kept if active & (np.uint32(z ^ (z >> 16)) >= threshold) else dropped
        for part in range(parts):
            before, after = values[n, part], out[n, part]
            for c in range(channels):
                after[c] = before[c] * factor[c]
