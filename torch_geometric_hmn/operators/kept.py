"""Keeps the last few results that were derived from one hypergraph."""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.modes import builder
from torch_geometric_hmn.operators.pair_search import OperatorTooLargeError

T = TypeVar("T")

_MOST_KEPT = 4


class Kept:
    """Results by function and settings. What could change behind its key is never kept."""

    def __init__(self) -> None:
        self._results: dict[Any, Any] = {}

    def get(self, build: Callable[..., T], source: Any, settings: dict[str, Any]) -> T:
        """``build(source, **settings)``."""
        owners = getattr(build, "__self__", None), *settings.values()
        if any(isinstance(owner, Tensor | torch.nn.Module) for owner in owners):
            return build(source, **settings)
        key, results = (build, *settings.items()), self._results
        return results[key] if key in results else self._build(key, build, source, settings)

    @builder
    def _build(self, key: Any, build: Callable[..., T], source: Any, settings: dict[str, Any]) -> T:
        # With gradients on, the result shows whether it read a parameter.
        with torch.enable_grad():
            try:
                result = build(source, **settings)
            except OperatorTooLargeError:
                if not self._results:
                    raise
                self._results = {}
                result = build(source, **settings)
        # The source's own weights are fixed copies, even if gradients flow through them.
        weights = source.hyperedge_weight, source.incidence_weight
        if _needs_gradient(weights) or not _needs_gradient(result):
            self._results = dict([*self._results.items(), (key, result)][-_MOST_KEPT:])
        return result


def _needs_gradient(value: object, depth: int = 3) -> bool:
    if isinstance(value, Tensor):
        return value.requires_grad
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    if depth == 0 or not isinstance(value, tuple | list):
        return False
    return any(_needs_gradient(part, depth - 1) for part in value)
