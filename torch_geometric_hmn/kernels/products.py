"""The raw sparse products, without autograd, on any device.

Features are ``[rows, parts, channels]``: one part if real, and the real and imaginary parts if
complex. A matrix is CSR with its two parts apart; ``dense``, if given, is the same matrix as
``[parts, rows, columns]`` and is used in its place.
"""

import warnings
from functools import cache

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels import arrays, buffers, threads
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.dense import matmul

# Features larger than this miss the cache often enough for prefetching to pay.
_CACHED_BYTES = 1 << 23


def _terms(matrix_part: int, in_parts: int, out_parts: int) -> list[tuple[int, int, int]]:
    """The real products that one part of a matrix is in: input part, output part and sign."""
    terms = [(0, 1, 1), (1, 0, -1)] if matrix_part else [(0, 0, 1), (1, 1, 1)]
    return [term for term in terms if term[0] < in_parts and term[1] < out_parts]


def _torch_csr(ptr: Tensor, col: Tensor, values: Tensor, columns: int) -> Tensor:
    with warnings.catch_warnings(action="ignore"):  # torch calls CSR a beta feature
        shape = len(ptr) - 1, columns
        return torch.sparse_csr_tensor(ptr, col, values, shape, check_invariants=False)


@cache
def _tile_width(channels: int, element_size: int, parts: int) -> int:
    """The power of two that covers the channels most cheaply, with sums that fit in registers."""
    register_bytes = 1024 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 256
    most = min(channels, min(register_bytes // parts, 512) // element_size)
    widths = [1 << power for power in range(most.bit_length())]
    return min(widths, key=lambda width: -(-channels // width) * (width + 32))


def _rows(features: Tensor) -> np.ndarray:
    return np.ascontiguousarray(array(features))


def product(
    ptr: Tensor,
    col: Tensor,
    real: Tensor,
    imag: Tensor | None,
    dense: Tensor | None,
    x: Tensor,
    base: Tensor | None,
    bias: Tensor | None,
    out_parts: int,
    scale: float,
) -> Tensor:
    """``base + bias + scale * matrix @ x``, or its real part if ``out_parts`` is 1."""
    values = [real] if imag is None else [real, imag]
    num_rows, (_, in_parts, channels) = ptr.size(0) - 1, x.shape
    out = buffers.empty((num_rows, out_parts, channels), x)
    if num_rows * channels == 0:
        return out
    if dense is None and arrays.uses_loops(x):
        from torch_geometric_hmn.kernels import product_loops

        width = _tile_width(channels, x.element_size(), out_parts)
        loop = product_loops.product(width, imag is not None, in_parts == 2, out_parts == 2)
        result, starts, columns, features = out.numpy(), array(ptr), array(col), _rows(x)
        reals = array(real)
        nothing = np.empty((0, 0, 0), result.dtype)
        threads.over_rows(
            loop,
            starts,
            (len(columns) + num_rows) * (1 + out_parts * channels / 32),
            starts,
            columns,
            reals,
            reals if imag is None else array(imag),
            features,
            nothing if base is None else _rows(base),
            nothing if bias is None else _rows(bias).reshape(1, 1, -1),
            float(scale),
            result,
            features.nbytes > _CACHED_BYTES,
        )
        return out
    out.zero_()
    if base is not None:
        out[:, : base.size(1)] = base
    if bias is not None:
        out[:, 0] += bias
    with torch.autocast(x.device.type, enabled=False):
        for part, entries in enumerate(values):
            terms = _terms(part, x.size(1), out_parts)
            if not terms:
                continue
            first = terms[0][0]
            inputs = x[:, first : first + len(terms)].flatten(1)
            if dense is None:
                results = _torch_csr(ptr, col, entries, len(x)) @ inputs
            else:
                results = matmul(dense[part], inputs)
            for (_, out_part, sign), term in zip(terms, results.chunk(len(terms), dim=1)):
                out[:, out_part].add_(term, alpha=sign * scale)
    return out


def entry_gradients(
    ptr: Tensor, col: Tensor, grad: Tensor, x: Tensor, matrix_parts: int, dense: bool
) -> Tensor:
    """The gradient of :func:`product` for the stored entries, ``[matrix_parts, entries]``."""
    out = buffers.empty((matrix_parts, len(col)), x)
    channels = x.size(2)
    if out.numel() == 0 or channels == 0:
        return out.zero_()
    if not dense and arrays.uses_loops(x):
        from torch_geometric_hmn.kernels import product_loops

        width = min(channels & -channels, 64 // x.element_size())
        flags = matrix_parts == 2, x.size(1) == 2, grad.size(1) == 2
        loop = product_loops.entry_gradients(width, *flags)
        operands = array(ptr), array(col), _rows(grad), _rows(x), array(out)
        threads.over_rows(loop, array(ptr), len(col) * (4 + channels / 16), *operands)
        return out
    for part, target in enumerate(out):
        terms = _terms(part, x.size(1), grad.size(1))
        if not terms:
            target.zero_()
            continue
        left = torch.cat([sign * grad[:, out_part] for _, out_part, sign in terms], dim=1)
        right = torch.cat([x[:, in_part] for in_part, _, _ in terms], dim=1).t()
        with torch.autocast(x.device.type, enabled=False):
            if arrays.uses_loops(x):
                _sample_dense_product(ptr, col, left, right, target)
            elif dense:
                target.copy_((left @ right)[arrays.row_ids(ptr, len(col)), col])
            else:
                pattern = _torch_csr(ptr, col, target.zero_(), len(x))
                target.copy_(torch.sparse.sampled_addmm(pattern, left, right).values())
    return out


def _sample_dense_product(
    ptr: Tensor, col: Tensor, left: Tensor, right: Tensor, out: Tensor
) -> None:
    from torch_geometric_hmn.kernels import array_loops

    step = max(_CACHED_BYTES // (2 * right.size(1) * right.element_size()), 256)
    for start in range(0, len(left), step):
        block, starts = matmul(left[start : start + step], right), array(ptr)[start:]
        operands = starts, array(col), array(block), array(out)
        threads.over_range(array_loops.gather_rows, len(block), block.numel(), *operands)


def densify(ptr: Tensor, col: Tensor, real: Tensor, imag: Tensor | None, columns: int) -> Tensor:
    """The matrix as ``[parts, rows, columns]``."""
    values = [real] if imag is None else [real, imag]
    out = buffers.empty((len(values), len(ptr) - 1, columns), real)
    for part, target in zip(values, out):
        if arrays.uses_loops(real):
            from torch_geometric_hmn.kernels import array_loops

            operands = array(ptr), array(col), array(part), array(target)
            threads.over_rows(array_loops.scatter_rows, array(ptr), len(col), *operands)
        else:
            rows = arrays.row_ids(ptr, len(col))
            target.zero_().index_put_((rows, col), part, accumulate=True)
    return out


# torch.compile sees the three as opaque operations. Eager calls skip the dispatcher.
product_op = torch.library.custom_op("hmn::product", product, mutates_args=())
entry_gradients_op = torch.library.custom_op("hmn::entry_grads", entry_gradients, mutates_args=())
densify_op = torch.library.custom_op("hmn::densify", densify, mutates_args=())

product_op.register_fake(
    lambda ptr, col, real, imag, dense, x, base, bias, out_parts, scale: x.new_empty(
        ptr.size(0) - 1, out_parts, x.size(2)
    )
)
entry_gradients_op.register_fake(
    lambda ptr, col, grad, x, matrix_parts, dense: x.new_empty(matrix_parts, col.size(0))
)
densify_op.register_fake(
    lambda ptr, col, real, imag, columns: real.new_empty(
        1 if imag is None else 2, ptr.size(0) - 1, columns
    )
)
