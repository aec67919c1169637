"""The two halves of a sparse product in ordinary torch operations, around any aggregation."""

import torch
from torch import Tensor


def with_imaginary_part(x: Tensor) -> Tensor:
    """``[rows, parts, ...]`` with two parts, the second zero if ``x`` is real."""
    return x if x.size(1) == 2 else torch.cat([x, torch.zeros_like(x)], dim=1)


def complex_product(weight: Tensor, x: Tensor) -> Tensor:
    """The product of two tensors that each hold a real and an imaginary part along dimension 1."""
    (a, b), (c, d) = weight.unbind(1), x.unbind(1)
    return torch.stack([a * c - b * d, a * d + b * c], dim=1)


def weighted(x_j: Tensor, real: Tensor, imag: Tensor | None) -> Tensor:
    """Each row of ``x_j`` times its entry of a matrix, with the shapes of ``products.product``."""
    if imag is not None:
        return complex_product(torch.stack([real, imag], 1).unsqueeze(2), with_imaginary_part(x_j))
    heads = real.unsqueeze(1) if real.dim() == 1 else real
    per_head = x_j.reshape(*x_j.shape[:-1], heads.size(1), x_j.size(-1) // heads.size(1))
    factor = heads[:, :, None] if x_j.dim() == 2 else heads[:, None, :, None]
    return (per_head * factor).flatten(-2)


def shifted(
    total: Tensor, base: Tensor | None, bias: Tensor | None, out_parts: int, scale: float
) -> Tensor:
    """``base + bias + scale * total``, with ``out_parts`` parts unless ``total`` is a matrix."""
    total = total if scale == 1 else scale * total
    if total.dim() == 3:
        total = total[:, :1] if out_parts == 1 else with_imaginary_part(total)
    if total.dim() == 3 and out_parts == 2:
        base = None if base is None else with_imaginary_part(base)
        bias = None if bias is None else torch.stack([bias, torch.zeros_like(bias)])
    total = total if base is None else total + base
    return total if bias is None else total + bias
