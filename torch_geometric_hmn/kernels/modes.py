"""Tells when torch runs in a mode that compiled loops and kept results must respect."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor

P = ParamSpec("P")
T = TypeVar("T")
# What an autograd function keeps between its passes. torch gives it no type with attributes.
Context: TypeAlias = Any

# Were this private name to go, torch.func would refuse our autograd functions, not miscompute.
is_transformed: Callable[[], bool] = getattr(
    torch._C, "_are_functorch_transforms_active", lambda: False
)


# Up to torch 2.10, torch.compile takes is_exporting() for true unless it is really called.
@torch.compiler.assume_constant_result
def is_traced() -> bool:
    """Whether an exporter or ``jit.trace`` is recording, so that no value may be read."""
    return torch.jit.is_tracing() or torch.compiler.is_exporting()


@torch.compiler.assume_constant_result
def is_plain() -> bool:
    """Whether only ordinary torch operations will do: under a tracer, or ``torch.func``."""
    return torch.jit.is_tracing() or torch.compiler.is_exporting() or is_transformed()


def is_eager() -> bool:
    """Whether Python runs as written: :func:`is_plain` does not hold, and nothing is compiled."""
    return not (torch.compiler.is_compiling() or torch.jit.is_tracing() or is_transformed())


def widest_float(like: Tensor) -> torch.dtype:
    """float64, unless the tensor's device has none."""
    return torch.float32 if like.is_mps else torch.float64


def is_learned(tensor: Tensor | None) -> bool:
    """Whether autograd, in either mode, follows this tensor whenever it is on."""
    if tensor is None or not tensor.is_floating_point():
        return False
    return tensor.requires_grad or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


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
    def setup_context(ctx: Context, inputs: object, output: Tensor) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def vmap(*_: object) -> None:
        raise NotImplementedError(
            "vmap cannot batch the hypergraph or its weights here, because the pairs of nodes to "
            "store depend on their values. Batch the hypergraphs with PyG's DataLoader."
        )


def unwrapped_array(tensor: Tensor) -> np.ndarray:
    """The values of a tensor under ``torch.func``."""
    found: list[np.ndarray] = []
    _Unwrapped.apply(tensor.detach(), found.append)
    return found[0]


@torch.compiler.disable
def _for_keeps(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    with for_keeps():
        return function(*args, **kwargs)


def for_keeps() -> AbstractContextManager[object]:
    """What is made within it can be trained on later, even if ``inference_mode`` is on now."""
    stack = ExitStack()
    if torch.is_inference_mode_enabled():
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
    return stack


def builder(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a function that builds lasting structure: it runs eagerly, and :func:`for_keeps`."""

    @wraps(function)
    def build(*args: P.args, **kwargs: P.kwargs) -> T:
        is_special = torch.compiler.is_compiling() or torch.is_inference_mode_enabled()
        if is_special and not is_traced():
            return _for_keeps(function, *args, **kwargs)
        return function(*args, **kwargs)

    return build


class lazy(Generic[T]):
    """A ``cached_property`` that is a :func:`builder`. A tracer's stand-ins are never kept."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        self.function = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        if is_plain():
            return self.function(instance)
        if torch.compiler.is_compiling() or torch.is_inference_mode_enabled():
            return _for_keeps(self.__get__, instance)
        value = instance.__dict__[self.function.__name__] = self.function(instance)
        return value


def attached(owner: object, name: str, build: Callable[[], T]) -> T:
    """A :class:`lazy` attribute of an immutable object, which its class does not define."""
    if is_plain():
        return build()
    if name not in owner.__dict__:
        owner.__dict__[name] = _for_keeps(build)
    return owner.__dict__[name]
