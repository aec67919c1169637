"""The raw sparse products, without autograd, on any device.

Features are ``[rows, parts, channels]``: one part if real, and the real and imaginary parts if
complex. Real ones may also be ``[rows, channels]``. A matrix is CSR with its two parts apart;
``dense``, if given, is the same matrix as ``[parts, rows, columns]`` and is used in its place.
Values ``[entries, heads]`` are one real matrix for each of so many equal ranges of channels.
"""

import math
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


def _terms(matrix_part: int, x_parts: int, out_parts: int) -> list[tuple[int, int, int]]:
    """The real products that one part of a matrix is in: input part, output part and sign."""
    terms = [(0, 1, 1), (1, 0, -1)] if matrix_part else [(0, 0, 1), (1, 1, 1)]
    return [term for term in terms if term[0] < x_parts and term[1] < out_parts]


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
    values = np.ascontiguousarray(array(features))
    return values if values.ndim == 3 else values.reshape(len(values), 1, values.shape[1])


def in_parts(features: Tensor) -> Tensor:
    """Features of either shape as ``[rows, parts, channels]``."""
    return features if features.dim() == 3 else features.unsqueeze(1)


def _result_shape(ptr: Tensor, x: Tensor, out_parts: int) -> tuple[int, ...]:
    return ptr.size(0) - 1, *(() if x.dim() == 2 else (out_parts,)), x.size(-1)


def _per_head(features: Tensor, heads: int) -> tuple[Tensor, ...]:
    return in_parts(features).chunk(heads, dim=2)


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
    out, heads = buffers.empty(_result_shape(ptr, x, out_parts), x), math.prod(real.shape[1:])
    if out.numel() == 0:
        return out
    if dense is None and arrays.uses_loops(x):
        from torch_geometric_hmn.kernels.loops import product_loops

        result, starts, columns, features = _rows(out), array(ptr), array(col), _rows(x)
        num_rows, _, channels = result.shape
        width = _tile_width(channels // heads, result.itemsize, out_parts)
        flags = imag is not None, features.shape[1] == 2, out_parts == 2
        reals, nothing = array(real).ravel(), np.empty((0, 0, 0), result.dtype)
        threads.over_rows(
            product_loops.product(width, heads, *flags),
            starts,
            (len(columns) + num_rows) * (1 + out_parts * channels / 32),
            starts,
            columns,
            reals,
            reals if imag is None else array(imag).ravel(),
            features,
            nothing if base is None else _rows(base),
            nothing if bias is None else array(bias).ravel().reshape(1, 1, -1),
            float(scale),
            result,
            features.nbytes > _CACHED_BYTES,
        )
        return out
    total = in_parts(out.zero_())
    if base is not None:
        total[:, : in_parts(base).size(1)] = in_parts(base)
    if bias is not None:
        total[:, 0] += bias
    with torch.autocast(x.device.type, enabled=False):
        for head, (own, target) in enumerate(zip(_per_head(x, heads), _per_head(out, heads))):
            for part, values in enumerate([real] if imag is None else [real, imag]):
                if not (terms := _terms(part, own.size(1), out_parts)):
                    continue
                inputs = own[:, terms[0][0] : terms[0][0] + len(terms)].flatten(1)
                if dense is None:
                    entries = values.reshape(-1, heads)[:, head].contiguous()
                    results = _torch_csr(ptr, col, entries, len(x)) @ inputs
                else:
                    results = matmul(dense[part], inputs)
                for (_, out_part, sign), term in zip(terms, results.chunk(len(terms), dim=1)):
                    target[:, out_part].add_(term, alpha=sign * scale)
    return out


def entry_gradients(
    ptr: Tensor, col: Tensor, grad: Tensor, x: Tensor, matrix_parts: int, heads: int, dense: bool
) -> Tensor:
    """The gradient of :func:`product` for the values, ``[matrix_parts, entries * heads]``."""
    out = buffers.empty((matrix_parts, len(col) * heads), x)
    channels = x.size(-1) // heads
    if out.numel() == 0 or channels == 0:
        return out.zero_()
    if not dense and arrays.uses_loops(x):
        from torch_geometric_hmn.kernels.loops import product_loops

        grads, features = _rows(grad), _rows(x)
        width = min(channels & -channels, 64 // x.element_size())
        flags = matrix_parts == 2, features.shape[1] == 2, grads.shape[1] == 2
        loop = product_loops.entry_gradients(width, heads, *flags)
        operands = array(ptr), array(col), grads, features, array(out)
        threads.over_rows(loop, array(ptr), out.size(1) * (4 + channels / 16), *operands)
        return out
    for head, (own_grad, own) in enumerate(zip(_per_head(grad, heads), _per_head(x, heads))):
        for part, target in enumerate(out[:, head::heads]):
            if not (terms := _terms(part, own.size(1), own_grad.size(1))):
                target.zero_()
                continue
            left = torch.cat([sign * own_grad[:, out_part] for _, out_part, sign in terms], dim=1)
            right = torch.cat([own[:, x_part] for x_part, _, _ in terms], dim=1).t()
            with torch.autocast(x.device.type, enabled=False):
                if arrays.uses_loops(x):
                    _sample_dense_product(ptr, col, left, right, target)
                elif dense:
                    target.copy_((left @ right)[arrays.row_ids(ptr, len(col)), col])
                else:
                    pattern = _torch_csr(ptr, col, x.new_zeros(len(col)), len(x))
                    target.copy_(torch.sparse.sampled_addmm(pattern, left, right).values())
    return out


def _sample_dense_product(
    ptr: Tensor, col: Tensor, left: Tensor, right: Tensor, out: Tensor
) -> None:
    from torch_geometric_hmn.kernels.loops import array_loops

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
            from torch_geometric_hmn.kernels.loops import array_loops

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
        _result_shape(ptr, x, out_parts)
    )
)
entry_gradients_op.register_fake(
    lambda ptr, col, grad, x, matrix_parts, heads, dense: x.new_empty(
        matrix_parts, col.size(0) * heads
    )
)
densify_op.register_fake(
    lambda ptr, col, real, imag, columns: real.new_empty(
        1 if imag is None else 2, ptr.size(0) - 1, columns
    )
)
