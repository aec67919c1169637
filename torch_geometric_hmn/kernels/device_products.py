"""Sparse products off the CPU, without autograd. Shapes are those of ``messages``.

Each is one of torch's CSR products, for all heads and both parts. Apple's GPUs and XLA have
none, so there the messages are formed, a bounded number at a time.
"""

import warnings
from collections.abc import Iterator

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.messages import finished, in_parts, weighted
from torch_geometric_hmn.kernels.pattern import Pattern

_NUMBERS_AT_ONCE = 1 << 22

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", module=__name__)


def _has_csr(x: Tensor) -> bool:
    return not (x.is_mps or x.device.type == "xla")


def _csr(pattern: Pattern, values: Tensor) -> Tensor:
    shape = pattern.num_rows, pattern.num_cols
    values = values.contiguous().view(-1)
    return torch.sparse_csr_tensor(pattern.ptr, pattern.col, values, shape, check_invariants=False)


def _as_complex(parts: Tensor, conjugated: bool = False) -> Tensor:
    if parts.size(1) == 1:
        return parts[:, 0].to(parts.dtype.to_complex())
    return torch.complex(parts[:, 0], -parts[:, 1] if conjugated else parts[:, 1])


def _by_head(parts: Tensor, heads: int) -> Tensor:
    """``[rows, heads, numbers]``. Without heads, the parts are just more numbers."""
    return parts.reshape(len(parts), heads, parts.size(1) * parts.size(2) // heads)


def _chunks(pattern: Pattern, x: Tensor) -> Iterator[slice]:
    step = max(_NUMBERS_AT_ONCE // x[0].numel(), 1)
    return (slice(start, start + step) for start in range(0, pattern.num_entries, step))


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
    """``plus + scale * matrix @ x``. Only the CPU has a ``dense`` form."""
    parts = in_parts(x)
    with torch.autocast(x.device.type, enabled=False):
        total = _sums(pattern, values, parts, is_complex)
    out = finished(total, plus, out_parts, scale).contiguous()
    # Detached, since autograd lets nobody edit a view that one of its functions returns.
    return (out if x.dim() == 3 else out.squeeze(1)).detach()


def _sums(pattern: Pattern, values: Tensor, x: Tensor, is_complex: bool) -> Tensor:
    shape = pattern.num_rows, 2 if is_complex else x.size(1), x.size(2)
    if not (_has_csr(x) and x.numel() and values.numel()):
        total = x.new_zeros(shape)
        for chunk in _chunks(pattern, x) if x.numel() else ():
            sent = weighted(x.index_select(0, pattern.col[chunk]), values[chunk], is_complex)
            total.index_add_(0, pattern.row[chunk], sent)
        return total
    if is_complex:
        matrix = _csr(pattern, torch.view_as_complex(values.contiguous()))
        return torch.view_as_real(matrix @ _as_complex(x)).mT
    heads = values[0].numel()
    if heads == 1:
        return (_csr(pattern, values) @ x.flatten(1)).reshape(shape)
    total = _csr(pattern.for_heads(heads), values.T) @ _by_head(x, heads).flatten(0, 1)
    return total.unflatten(0, (heads, pattern.num_rows)).transpose(0, 1).reshape(shape)


def entry_gradients(
    pattern: Pattern, grad: Tensor, x: Tensor, is_complex: bool, heads: int, is_dense: bool
) -> Tensor:
    """The gradient of :func:`product` for its values: ``[entries, 2 or heads]``."""
    grad, x = in_parts(grad), in_parts(x)
    if pattern.num_entries == 0 or x.numel() == 0:
        return x.new_zeros(pattern.num_entries, 2 if is_complex else heads)
    if is_complex:
        left = _as_complex(grad).unsqueeze(1)
        right = _as_complex(x, conjugated=True).unsqueeze(1)
    else:
        parts = min(grad.size(1), x.size(1))
        left, right = _by_head(grad[:, :parts], heads), _by_head(x[:, :parts], heads)
    with torch.autocast(x.device.type, enabled=False):
        dots = _dot_products(pattern, left, right)
    return torch.view_as_real(dots.squeeze(1)) if is_complex else dots


def _dot_products(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """Per entry and head, the dot product of its row of ``left`` and its column's of ``right``."""
    if not _has_csr(left):
        pieces = []
        for chunk in _chunks(pattern, right):
            products = left[pattern.row[chunk]] * right[pattern.col[chunk]]
            pieces.append(products.sum(2))
        return torch.cat(pieces)
    heads = left.size(1)
    stacked = pattern if heads == 1 else pattern.for_heads(heads)
    places = _csr(stacked, left.new_zeros(stacked.num_entries))
    left = left.transpose(0, 1).flatten(0, 1).contiguous()
    right = right.flatten(0, 1).contiguous()
    dots = torch.sparse.sampled_addmm(places, left, right.T).values().detach()
    return dots.view(heads, -1).T
