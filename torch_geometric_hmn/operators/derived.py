"""What an ``Incidence`` keeps of the results that are derived from it."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.nn import Module

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.utils.memory import OperatorTooLargeError

T = TypeVar("T")

_MOST_KEPT = 6
_HOLDS_NO_GRADIENT = type(None), int, float, str, torch.dtype, Wiring, Pattern


class Derived:
    """Results by function and settings: the last few, and any that a cached layer still holds.

    What could change behind its key is never kept: a result that carries a gradient, or one
    whose function was handed a tensor or a module.
    """

    def __init__(self) -> None:
        self._recent: dict[Hashable, Any] = {}
        self._alive: Mapping[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Derived, ()

    @torch.compiler.disable
    def get(self, build: Callable[..., T], source: Any, settings: dict[str, object]) -> T:
        """``build(source, **settings)``."""
        handed = [getattr(build, "__self__", None), *settings.values()]
        handed += getattr(build, "__defaults__", None) or ()
        for cell in getattr(build, "__closure__", None) or ():
            with suppress(ValueError):  # not assigned yet
                handed.append(cell.cell_contents)
        for value in handed:
            if isinstance(value, (Tensor, Module)):
                return build(source, **settings)
        key = build, *settings.items()
        result = self._recent.get(key, self._alive.get(key))
        if result is not None:
            return result
        if source.is_learned:
            return build(source, **settings)

        # With gradients on, the result shows whether it read a parameter.
        with modes.for_keeps(), torch.enable_grad():
            try:
                result = build(source, **settings)
            except OperatorTooLargeError:
                if not self._recent:
                    raise
                self._recent = {}
                result = build(source, **settings)
        if not _may_carry_gradient(result):
            # Replaced whole, so that threads need no lock.
            self._recent = dict([*self._recent.items(), (key, result)][-_MOST_KEPT:])
            with suppress(TypeError):  # a tuple cannot be watched
                self._alive = WeakValueDictionary({**self._alive, key: result})
        return result


def _may_carry_gradient(result: object) -> bool:
    pending, seen = [result], set()
    while pending:
        value = pending.pop()
        if isinstance(value, _HOLDS_NO_GRADIENT) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, Tensor):
            if value.requires_grad or unpack_dual(value).tangent is not None:
                return True
        elif isinstance(value, Mapping):
            pending += value.values()
        elif isinstance(value, (tuple, list, set)):
            pending += value
        elif callable(value) and not is_dataclass(value):  # it could read anything later
            return True
        elif not isinstance(value, Derived):
            pending += getattr(value, "__dict__", {}).values()
            pending += map(value.__getattribute__, getattr(value, "__slots__", ()))
    return False
