"""The steps of a sparse product in ordinary torch operations, around any aggregation.

Features are ``[rows, parts, channels]``: one part if real, and the real and imaginary parts if
complex. A weight is ``[E]``; or ``[E, heads]``, for so many equal ranges of channels; or, if it is
complex, ``[E, 2]``.
"""

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.cpu import buffers


def in_parts(features: Tensor) -> Tensor:
    """``[rows, channels]`` as ``[rows, 1, channels]``. Features with parts stay as they are."""
    return features if features.dim() == 3 else features.unsqueeze(1)


def with_imaginary_part(x: Tensor) -> Tensor:
    """``[rows, parts, ...]`` with two parts, the second zero if ``x`` is real."""
    return x if x.size(1) == 2 else torch.cat([x, torch.zeros_like(x)], dim=1)


def complex_weight(real: Tensor, imag: Tensor) -> Tensor:
    """Two vectors as ``[E, 2]``."""
    if not modes.is_eager():  # exporters have no complex numbers
        return torch.stack([real, imag], dim=1)
    # Several times as fast as a stack. Without autograd it can fill a buffer, too.
    is_followed = modes.is_learned(real) or modes.is_learned(imag)
    out = None if is_followed else torch.view_as_complex(buffers.empty((real.size(0), 2), real))
    return torch.view_as_real(torch.complex(real, imag, out=out))


def conjugate(weight: Tensor) -> Tensor:
    return complex_weight(weight[:, 0], -weight[:, 1])


def complex_product(weight: Tensor, x: Tensor) -> Tensor:
    """The product of two tensors that each hold a real and an imaginary part along dimension 1."""
    (a, b), (c, d) = weight.unbind(1), x.unbind(1)
    return torch.stack([a * c - b * d, a * d + b * c], dim=1)


def weighted(x_j: Tensor, weight: Tensor, is_complex: bool) -> Tensor:
    """Each row of ``x_j`` times its weight."""
    if is_complex:
        return complex_product(weight.unsqueeze(2), with_imaginary_part(x_j))
    if weight.dim() == 1:
        return x_j * weight[:, None, None]
    heads = weight.size(1)
    per_head = x_j.unflatten(2, (heads, x_j.size(2) // heads))
    return (per_head * weight[:, None, :, None]).flatten(2)


def finished(total: Tensor, plus: Tensor | None, out_parts: int, scale: float) -> Tensor:
    """``plus + scale * total``, with ``out_parts`` parts. A vector is added to each real part."""
    total = total[:, :1] if out_parts == 1 else with_imaginary_part(total)
    if plus is None:
        return total if scale == 1 else scale * total
    if plus.dim() < 3:
        plus = plus.unsqueeze(-2) if plus.dim() == 2 else plus[None, None]
    if out_parts == 2:
        plus = with_imaginary_part(plus)
    return torch.add(plus, total, alpha=scale)
