"""Moves what is made of tensors to another device, or to another precision."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.wiring import Wiring

T = TypeVar("T")
Target = torch.device | str | torch.dtype


def moved(value: T, target: Target) -> T:
    """A copy of tensors in tuples and dataclasses. What they share, the copies share."""
    lacks_float64 = False
    if not isinstance(target, torch.dtype):
        lacks_float64 = torch.empty(0, dtype=torch.float32, device=target).is_mps
    done: dict[int, object] = {}

    def move(item: Any) -> Any:
        if id(item) not in done:
            done[id(item)] = copy_of(item)
        return done[id(item)]

    def copy_of(item: Any) -> object:
        if isinstance(item, Tensor):
            if isinstance(target, torch.dtype) and not item.is_floating_point():
                return item
            narrows = lacks_float64 and item.dtype == torch.float64
            return (item.float() if narrows else item).to(target)
        if isinstance(item, torch.dtype):
            if isinstance(target, torch.dtype):
                return target
            return torch.float32 if lacks_float64 else item
        if isinstance(item, tuple):
            return tuple(map(move, item))
        if isinstance(item, Wiring) and item.is_sorted:  # its order is its pattern's
            return Wiring.along(move(item.pattern))
        if isinstance(item, dict):  # holds what can be derived again
            return {}
        if not is_dataclass(item) or isinstance(item, type):
            return item
        changes = {part.name: move(getattr(item, part.name)) for part in fields(item) if part.init}
        return item._with(**changes) if hasattr(item, "_with") else replace(item, **changes)

    return move(value)
