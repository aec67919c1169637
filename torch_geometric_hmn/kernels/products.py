"""Picks the sparse products for a tensor, and shows them to ``torch.compile`` as opaque steps."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import device_products
from torch_geometric_hmn.kernels.cpu import products as cpu_products
from torch_geometric_hmn.kernels.pattern import Pattern


class Products(NamedTuple):
    """The two functions of ``cpu.products`` that every device has."""

    product: Callable[..., Tensor]
    entry_gradients: Callable[..., Tensor]


def products_for(x: Tensor) -> Products:
    if torch.compiler.is_compiling():
        return _OPAQUE
    return _ON_CPU if x.is_cpu else _ON_DEVICE


def arranged(values: Tensor, is_complex: bool) -> Tensor:
    """The values in the order of memory that their device reads: off the CPU, head by head."""
    return values if values.is_cpu or is_complex else values.t().contiguous().t()


def densify(pattern: Pattern, values: Tensor) -> Tensor:
    """The matrix as ``[parts, rows, columns]``."""
    function = _densify if torch.compiler.is_compiling() else cpu_products.densify
    return function(pattern.ptr, pattern.col, values, pattern.num_cols)


@torch.library.custom_op("hmn::product", mutates_args=())
def _product(
    ptr: Tensor,
    col: Tensor,
    values: Tensor,
    dense: Tensor | None,
    x: Tensor,
    plus: Tensor | None,
    is_complex: bool,
    out_parts: int,
    scale: float,
) -> Tensor:
    product = (_ON_CPU if x.is_cpu else _ON_DEVICE).product
    return product(Pattern(ptr, col, len(x)), values, dense, x, plus, is_complex, out_parts, scale)


@torch.library.custom_op("hmn::entry_gradients", mutates_args=())
def _entry_gradients(
    ptr: Tensor, col: Tensor, grad: Tensor, x: Tensor, is_complex: bool, heads: int, is_dense: bool
) -> Tensor:
    gradients = (_ON_CPU if x.is_cpu else _ON_DEVICE).entry_gradients
    return gradients(Pattern(ptr, col, len(x)), grad, x, is_complex, heads, is_dense).contiguous()


_densify = torch.library.custom_op("hmn::densify", cpu_products.densify, mutates_args=())

# What torch.compile needs to know of each step: the shape of its result.
_product.register_fake(
    lambda ptr, col, values, dense, x, plus, is_complex, out_parts, scale: x.new_empty(
        ptr.size(0) - 1, *([] if x.dim() == 2 else [out_parts]), x.size(-1)
    )
)
_entry_gradients.register_fake(
    lambda ptr, col, grad, x, is_complex, heads, is_dense: x.new_empty(
        col.size(0), 2 if is_complex else heads
    )
)
_densify.register_fake(
    lambda ptr, col, values, num_cols: values.new_empty(values.dim(), ptr.size(0) - 1, num_cols)
)

_ON_CPU = Products(cpu_products.product, cpu_products.entry_gradients)
_ON_DEVICE = Products(device_products.product, device_products.entry_gradients)
_OPAQUE = Products(
    lambda pattern, *rest: _product(pattern.ptr, pattern.col, *rest),
    lambda pattern, *rest: _entry_gradients(pattern.ptr, pattern.col, *rest),
)
