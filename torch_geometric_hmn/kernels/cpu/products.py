"""Sparse products on the CPU, without autograd. Shapes are those of ``messages``."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels.cpu import buffers, threads
from torch_geometric_hmn.kernels.cpu.dense import matmul
from torch_geometric_hmn.kernels.messages import in_parts
from torch_geometric_hmn.kernels.pattern import Pattern

# Features larger than this miss the cache often enough for prefetching to pay.
_CACHED_BYTES = 1 << 23


def _real_products(matrix_part: int, x_parts: int, out_parts: int) -> list[tuple[int, int, int]]:
    """The real products that one part of a matrix is in: input part, output part and sign."""
    every = [(0, 1, 1), (1, 0, -1)] if matrix_part else [(0, 0, 1), (1, 1, 1)]
    return [product for product in every if product[0] < x_parts and product[1] < out_parts]


@cache
def _tile_width(channels: int, element_size: int, parts: int) -> int:
    """The power of two that covers the channels most cheaply, with sums that fit in registers."""
    register_bytes = 1024 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 256
    most = min(channels, min(register_bytes // parts, 512) // element_size)
    widths = [1 << power for power in range(most.bit_length())]
    return min(widths, key=lambda width: -(-channels // width) * (width + 32))


def _rows(features: Tensor) -> np.ndarray:
    """``[rows, parts, channels]``, where a vector is one real row."""
    values = np.ascontiguousarray(features.numpy(force=True))
    if values.ndim == 1:
        return values.reshape(1, 1, -1)
    return values if values.ndim == 3 else values.reshape(len(values), 1, values.shape[1])


def product(
    pattern: Pattern,
    values: Tensor,
    dense: Tensor | None,
    x: Tensor,
    plus: Tensor | None,
    is_complex: bool,
    out_parts: int,
    scale: float,
) -> Tensor:
    """``plus + scale * matrix @ x``, or its real part if ``out_parts`` is 1.

    ``dense``, if given, is the same matrix as ``[parts, rows, columns]``.
    """
    from torch_geometric_hmn.kernels.cpu import product_loops

    ptr, col = pattern.ptr.numpy(), pattern.col.numpy()
    num_rows, channels = len(ptr) - 1, x.size(-1)
    shape = (num_rows, channels) if x.dim() == 2 else (num_rows, out_parts, channels)
    out = buffers.empty(shape, x)
    if out.numel() == 0:
        return out
    # A dense product would take a NaN to every row, through the entries that are not there.
    if dense is not None and math.isfinite(x.sum()):
        _dense_product(dense, in_parts(x), plus, scale, in_parts(out))
        return out
    features = _rows(x)
    heads = 1 if is_complex or values.dim() == 1 else values.size(1)
    width = _tile_width(channels // heads, features.itemsize, out_parts)
    threads.over_rows(
        product_loops.product(width, heads, is_complex, features.shape[1] == 2, out_parts == 2),
        ptr,
        (len(col) + num_rows) * (1 + out_parts * channels / 32),
        ptr,
        col,
        values.numpy(force=True).ravel(),
        features,
        np.empty((0, 0, 0), features.dtype) if plus is None else _rows(plus),
        float(scale),
        out.numpy().reshape(num_rows, out_parts, channels),
        features.nbytes > _CACHED_BYTES,
    )
    return out


def joined_width(channels: int, element_size: int) -> int:
    """The tile of :func:`joined_product`, or 0 if no tile gives each thread a share."""
    for size in (256, 128, 64):
        width = size // element_size
        if channels % width == 0 and channels // width >= torch.get_num_threads():
            return width
    return 0


def joined_product(
    pattern: Pattern, there: Tensor, back: Tensor, x: Tensor, plus: Tensor | None, scale: float
) -> Tensor:
    """``plus + scale * Re(back^H @ there @ x)`` for two complex matrices with one pattern."""
    from torch_geometric_hmn.kernels.cpu import product_loops

    out = buffers.empty(x.shape, x)
    features = _rows(x)
    offset = np.empty((0, 0, 0), features.dtype) if plus is None else _rows(plus)
    channels = x.size(-1)
    width = joined_width(channels, x.element_size()) or math.gcd(channels, 16)
    matrices = (part.numpy() for part in (pattern.ptr, pattern.col, there, back))
    operands = *matrices, features, offset, float(scale), _rows(out)
    steps = pattern.num_entries * channels / 8
    threads.over_range(product_loops.joined_product(width), channels // width, steps, *operands)
    return out


def _dense_product(
    dense: Tensor, x: Tensor, plus: Tensor | None, scale: float, out: Tensor
) -> None:
    out.zero_()
    if plus is not None:
        plus = plus[None, None] if plus.dim() == 1 else in_parts(plus)
        out[:, : plus.size(1)] = plus
    for part, matrix in enumerate(dense):
        if not (products := _real_products(part, x.size(1), out.size(1))):
            continue
        first = products[0][0]
        with torch.autocast("cpu", enabled=False):
            results = matmul(matrix, x[:, first : first + len(products)].flatten(1))
        for (_, out_part, sign), result in zip(products, results.chunk(len(products), dim=1)):
            out[:, out_part].add_(result, alpha=sign * scale)


def entry_gradients(
    pattern: Pattern, grad: Tensor, x: Tensor, is_complex: bool, heads: int, is_dense: bool
) -> Tensor:
    """The gradient of :func:`product` for its values: ``[entries, 2 or heads]``."""
    from torch_geometric_hmn.kernels.cpu import product_loops

    out = buffers.empty((pattern.num_entries, 2 if is_complex else heads), x)
    channels = x.size(-1) // heads
    if out.numel() == 0 or channels == 0:
        return out.zero_()
    if is_dense:
        for part, target in enumerate(out.unbind(1)):
            _dense_entry_gradients(pattern, in_parts(grad), in_parts(x), part, target)
        return out
    ptr, grads, features = pattern.ptr.numpy(), _rows(grad), _rows(x)
    width = min(channels & -channels, 64 // x.element_size())
    flags = is_complex, features.shape[1] == 2, grads.shape[1] == 2
    loop = product_loops.entry_gradients(width, heads, *flags)
    per_entry = out.numpy().reshape(-1, 2 if is_complex else 1)
    steps = len(per_entry) * (4 + channels / 16)
    threads.over_rows(loop, ptr, steps, ptr, pattern.col.numpy(), grads, features, per_entry)
    return out


def _dense_entry_gradients(
    pattern: Pattern, grad: Tensor, x: Tensor, part: int, out: Tensor
) -> None:
    from torch_geometric_hmn.kernels.cpu import array_loops

    if not (products := _real_products(part, x.size(1), grad.size(1))):
        out.zero_()
        return
    left = torch.cat([sign * grad[:, out_part] for _, out_part, sign in products], dim=1)
    right = torch.cat([x[:, x_part] for x_part, _, _ in products], dim=1).t()
    step = max(_CACHED_BYTES // (2 * right.size(1) * right.element_size()), 256)
    for start in range(0, len(left), step):
        with torch.autocast("cpu", enabled=False):
            block = matmul(left[start : start + step], right).detach()
        operands = pattern.ptr.numpy()[start:], pattern.col.numpy(), block.numpy(), out.numpy()
        threads.over_range(array_loops.gather_rows, len(block), block.numel(), *operands)


def densify(ptr: Tensor, col: Tensor, values: Tensor, num_cols: int) -> Tensor:
    """A matrix without heads as ``[parts, rows, columns]``."""
    from torch_geometric_hmn.kernels.cpu import array_loops

    parts = values.numpy(force=True).reshape(len(col), -1).T
    out = buffers.empty((len(parts), len(ptr) - 1, num_cols), values)
    for part, target in zip(parts, out.numpy()):
        operands = ptr.numpy(), col.numpy(), part, target
        threads.over_rows(array_loops.scatter_rows, ptr.numpy(), len(col), *operands)
    return out
