"""Keeps a layer's operator for as long as its input stays the same."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import carries_derivatives, checksum
from torch_geometric_hmn.operators.checks import is_matrix, matrix_entries


class OperatorCache:
    """Holds the last operator. A plain attribute, since DDP and ``Module.to`` rewrite buffers."""

    def __init__(self) -> None:
        self._entry: tuple[list[Any], Any, Any] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return OperatorCache, ()

    @torch.compiler.disable
    def get(self, build: Callable[..., Any], **arguments: Any) -> Any:
        """``build(**arguments)``, from the cache if they are what they were."""
        values = [part for value in arguments.values() for part in _flatten(value)]
        if any(isinstance(value, Tensor) and carries_derivatives(value) for value in values):
            return build(**arguments)
        key = [_identify(value) for value in values]
        entry = self._entry
        if entry is None or entry[0] != key:
            entry = self._entry = None  # free the old operator before building the new one
            # Holding the device tensors keeps their ids from being reused.
            held = [value for value in values if isinstance(value, Tensor) and not value.is_cpu]
            entry = self._entry = key, held, build(**arguments)
        return entry[2]


def _flatten(value: Any) -> tuple[Any, ...]:
    if not is_matrix(value):
        return (value,)
    if isinstance(value, Tensor) and value.layout == torch.sparse_csr and not value.requires_grad:
        return value.crow_indices(), value.col_indices(), value.values(), value.shape
    return matrix_entries(value)


def _identify(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    # Hashing also sees edits made through NumPy or .data, but on a GPU it would wait for the host.
    by_value = value.is_cpu or value.is_inference()
    content = checksum(value) if by_value else (id(value), value._version)
    return value.shape, value.dtype, value.device, content
