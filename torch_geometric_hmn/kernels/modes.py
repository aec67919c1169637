"""Tells when torch runs in a mode that compiled loops and kept results must respect."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor

P = ParamSpec("P")
T = TypeVar("T")

# Were this private name to go, torch.func would refuse our autograd functions, not miscompute.
is_transformed: Callable[[], bool] = getattr(
    torch._C, "_are_functorch_transforms_active", lambda: False
)


# Up to torch 2.10, torch.compile takes is_exporting() for true unless it is really called.
@torch.compiler.assume_constant_result
def _is_exporting() -> bool:
    return torch.compiler.is_exporting()


def is_traced() -> bool:
    """Whether an exporter or ``jit.trace`` is recording, so that no value may be read."""
    return torch.jit.is_tracing() or _is_exporting()


def is_plain() -> bool:
    """Whether only ordinary torch operations will do: under a tracer, or ``torch.func``."""
    return is_traced() or is_transformed()


def can_fuse(tensor: Tensor) -> bool:
    """Whether the sparse kernels serve this tensor. Apple's GPUs and XLA have no CSR product."""
    return (tensor.is_cpu or not (tensor.is_mps or tensor.device.type == "xla")) and not is_plain()


def widest_float(like: Tensor) -> torch.dtype:
    """float64, unless the tensor's device has none."""
    return torch.float32 if like.is_mps else torch.float64


def carries_derivatives(tensor: Tensor) -> bool:
    """Whether autograd, in either mode, is following this tensor."""
    if not tensor.is_floating_point():
        return False
    is_dual = torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    return is_dual or (tensor.requires_grad and torch.is_grad_enabled())


def readable(tensor: Tensor) -> Tensor:
    """The tensor for a check of its values, which ``torch.vmap`` would otherwise hide."""
    return torch.func.debug_unwrap(tensor) if is_transformed() else tensor


class _Unwrapped(torch.autograd.Function):
    """``torch.func`` hands an autograd function the tensor inside its wrappers."""

    @staticmethod
    def forward(tensor: Tensor, found: Callable[[np.ndarray], None]) -> Tensor:
        found(tensor.numpy(force=True))
        return tensor.new_empty(0)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def vmap(*_: Any) -> Any:
        raise NotImplementedError(
            "vmap cannot batch the hypergraph or its weights here, because the pairs of nodes to "
            "store depend on their values. Batch the hypergraphs with PyG's DataLoader."
        )


def unwrapped_array(tensor: Tensor) -> np.ndarray:
    """The values of a tensor under ``torch.func``."""
    found: list[np.ndarray] = []
    _Unwrapped.apply(tensor.detach(), found.append)
    return found[0]


def builder(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a function that builds lasting structure.

    It is hidden from ``torch.compile``, and its result can be trained on even if it was called
    under ``inference_mode``.
    """

    @torch.compiler.disable
    def eager(*args: Any, **kwargs: Any) -> T:
        if not torch.is_inference_mode_enabled():
            return function(*args, **kwargs)
        with torch.inference_mode(False), torch.no_grad():
            return function(*args, **kwargs)

    @wraps(function)
    def build(*args: Any, **kwargs: Any) -> T:
        return function(*args, **kwargs) if is_traced() else eager(*args, **kwargs)

    return build


class lazy(Generic[T]):
    """Like ``cached_property``, for structure. A tracer's stand-in tensors are never kept."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        self.function, self.name = builder(function), function.__name__
        self.__doc__ = function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = self.function(instance)
        if not is_plain():
            instance.__dict__[self.name] = value
        return value
