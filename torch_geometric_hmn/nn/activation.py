"""Activation and dropout for complex features."""

import torch
from torch import Tensor
from torch.fx import Proxy

from torch_geometric_hmn.kernels import elementwise
from torch_geometric_hmn.utils.dropout import check_probability


def relu_parts(parts: Tensor, dim: int = 1) -> Tensor:
    """:func:`complex_relu` on a real tensor whose two parts lie along ``dim``."""
    real, imag = parts.detach().split(1, dim)
    return parts * ((real > 0) | ((real == 0) & (imag < 0)))


def dropout_parts(parts: Tensor, p: float, training: bool, dim: int = 1) -> Tensor:
    """:func:`complex_dropout` on a real tensor whose parts lie along ``dim``."""
    check_probability(p)
    if not training or p == 0:
        return parts
    kept = torch.rand_like(parts.narrow(dim, 0, 1), memory_format=torch.contiguous_format).ge_(p)
    return parts * kept.mul_(0 if p == 1 else 1 / (1 - p))


def relu_dropout(parts: Tensor, p: float, training: bool) -> Tensor:
    """ReLU and then dropout on real or complex features ``[N, parts, channels]``."""
    if elementwise.suits_loops(parts):
        check_probability(p)
        return elementwise.fused_relu_dropout(parts, p if training else 0.0)
    return dropout_parts(parts.relu() if parts.size(1) == 1 else relu_parts(parts), p, training)


def complex_relu(z: Tensor) -> Tensor:
    r"""Keeps :math:`z` where :math:`-\pi/2 \le \arg z < \pi/2`, and gives 0 elsewhere."""
    if isinstance(z, Proxy):  # to_hetero is recording, and cannot tell yet whether it is complex
        return z.tracer.create_proxy("call_function", complex_relu, (z,), {})
    if not z.is_complex():
        return z.relu()
    return torch.view_as_complex(relu_parts(torch.view_as_real(z.resolve_conj()), -1))


def complex_dropout(z: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Dropout that drops both parts of a number together, so that no phase changes."""
    if not z.is_complex():
        return torch.nn.functional.dropout(z, p, training)
    parts = torch.view_as_real(z.resolve_conj())
    return torch.view_as_complex(dropout_parts(parts, p, training, -1))


class ComplexReLU(torch.nn.Module):
    """:func:`complex_relu` as a module."""

    def forward(self, z: Tensor) -> Tensor:
        return complex_relu(z)


class ComplexDropout(torch.nn.Module):
    """:func:`complex_dropout` as a module.

    Args:
        p: The probability of dropping a number.
    """

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        check_probability(p)
        self.p = p

    def forward(self, z: Tensor) -> Tensor:
        return complex_dropout(z, self.p, self.training)

    def extra_repr(self) -> str:
        return f"p={self.p}"
