"""Keeps work on the host whatever the default device is, and moves results off it."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
T = TypeVar("T")


def default_device() -> torch.device:
    """Torch 2.8's own ``get_default_device`` raises after ``set_default_device(None)``."""
    return torch.empty(0).device


def on_cpu(function: Callable[P, T]) -> Callable[P, T]:
    """Tensors that the function makes without naming a device are on the CPU."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if default_device().type == "cpu":  # the mode slows each torch call
            return function(*args, **kwargs)
        with torch.device("cpu"):
            return function(*args, **kwargs)

    return call


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """The tensor on ``device``. Apple's has no float64, so there it becomes float32."""
    if tensor.dtype == torch.float64 and torch.empty(0, device=device).is_mps:
        tensor = tensor.float()
    return tensor.to(device)
