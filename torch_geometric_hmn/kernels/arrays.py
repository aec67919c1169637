"""Sorting, gathering and hashing of plain tensors."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels import threads
from torch_geometric_hmn.kernels.buffers import NUMPY_TYPES, empty

P = ParamSpec("P")
T = TypeVar("T")

_WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def uses_loops(tensor: Tensor) -> bool:
    """Whether compiled loops serve this tensor. On other devices torch's own kernels do."""
    return tensor.is_cpu


def array(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True)


def group(keys: Tensor, num_groups: int) -> tuple[Tensor, Tensor]:
    """Where each key's run starts in a stable sort of ``keys``, and that sort's order."""
    if not uses_loops(keys):
        ordered, order = keys.sort(stable=True)
        bounds = torch.arange(num_groups + 1, device=keys.device, dtype=keys.dtype)
        return torch.searchsorted(ordered, bounds, out_int32=True), order.int()
    from torch_geometric_hmn.kernels import array_loops

    ptr, places = np.zeros(num_groups + 1, np.int32), np.empty(len(keys), np.int32)
    array_loops.counting_sort(_ids(keys), ptr, places)
    return torch.from_numpy(ptr), torch.from_numpy(places)


def coalesce(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple[Tensor, ...]:
    """The ptr, rows and columns of the distinct entries in order, and which each entry is."""
    if not uses_loops(row):
        keys, slot = (row.long() * shape[1] + col).unique(return_inverse=True)
        row, col = (keys // max(shape[1], 1)).int(), (keys % max(shape[1], 1)).int()
        return group(row, shape[0])[0], row, col, slot.int()
    from torch_geometric_hmn.kernels import array_loops

    return tuple(map(torch.from_numpy, array_loops.coalesce(_ids(row), _ids(col), *shape)))


def _ids(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(array(tensor), np.int32)


def row_ids(ptr: Tensor, count: int) -> Tensor:
    """The row of each of the ``count`` entries that ``ptr`` divides into rows."""
    if not uses_loops(ptr):
        return torch.repeat_interleave(ptr.diff(), output_size=count)
    from torch_geometric_hmn.kernels import array_loops

    out = empty((count,), ptr)
    array_loops.row_ids(array(ptr), array(out))
    return out


def carries_derivatives(tensor: Tensor) -> bool:
    """Whether autograd, in either mode, is following this tensor."""
    if not tensor.is_floating_point():
        return False
    is_dual = torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    return is_dual or (tensor.requires_grad and torch.is_grad_enabled())


def take(values: Tensor, ids: Tensor) -> Tensor:
    """``values[ids]`` for vectors and ids known to be in range, on all threads."""
    if torch.compiler.is_compiling() or len(ids) < 1 << 16 or not uses_loops(values):
        return values.index_select(0, ids)
    if values.dtype not in NUMPY_TYPES or carries_derivatives(values):
        return values.index_select(0, ids)
    from torch_geometric_hmn.kernels import array_loops

    out = empty(ids.shape, values)
    operands = array(values.contiguous()), array(ids), array(out)
    threads.over_range(array_loops.take, len(ids), len(ids), *operands)
    return out


def checksum(tensor: Tensor) -> int:
    """A 63-bit hash of the values, the same on every machine."""
    from torch_geometric_hmn.kernels import array_loops

    flat = tensor.detach().reshape(-1).contiguous()
    return int(array_loops.checksum(array(flat.view(_WORDS[flat.element_size()]))))


def builder(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a function that builds lasting structure.

    It is hidden from ``torch.compile``, and its result can be trained on even if it was called
    under ``inference_mode``.
    """

    @wraps(function)
    def build(*args: Any, **kwargs: Any) -> T:
        if not torch.is_inference_mode_enabled():
            return function(*args, **kwargs)
        with torch.inference_mode(False), torch.no_grad():
            return function(*args, **kwargs)

    return torch.compiler.disable(build)
