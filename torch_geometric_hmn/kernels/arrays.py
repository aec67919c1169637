"""Sorting and hashing of plain tensors."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.buffers import empty


def uses_loops(tensor: Tensor) -> bool:
    """Whether compiled loops serve this tensor. On other devices torch's own kernels do."""
    return tensor.is_cpu and not modes.is_traced()


def loops_run_eagerly(tensor: Tensor) -> bool:
    """:func:`uses_loops`, for a loop that neither ``torch.compile`` nor ``torch.func`` can see."""
    return tensor.is_cpu and not (torch.compiler.is_compiling() or modes.is_plain())


def array(tensor: Tensor) -> np.ndarray:
    """A view for one call's use. Never keep it: pickling moves a tensor to shared memory."""
    return modes.unwrapped_array(tensor) if modes.is_transformed() else tensor.numpy(force=True)


def group(keys: Tensor, num_groups: int) -> tuple[Tensor, Tensor]:
    """Where each key's run starts in a stable sort of ``keys``, and that sort's order."""
    if not uses_loops(keys):
        ordered, order = keys.sort(stable=True)
        bounds = torch.arange(num_groups + 1, device=keys.device, dtype=keys.dtype)
        return torch.searchsorted(ordered, bounds, out_int32=True), order.int()
    from torch_geometric_hmn.kernels.loops import array_loops

    ptr, places = np.zeros(num_groups + 1, np.int32), np.empty(len(keys), np.int32)
    array_loops.counting_sort(_ids(keys), ptr, places)
    return torch.from_numpy(ptr), torch.from_numpy(places)


def coalesce(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple[Tensor, ...]:
    """The ptr, rows and columns of the distinct entries in order, and which each entry is."""
    if not uses_loops(row):
        keys, slot = (row.long() * shape[1] + col).unique(return_inverse=True)
        row, col = (keys // max(shape[1], 1)).int(), (keys % max(shape[1], 1)).int()
        return group(row, shape[0])[0], row, col, slot.int()
    from torch_geometric_hmn.kernels.loops import array_loops

    return tuple(map(torch.from_numpy, array_loops.coalesce(_ids(row), _ids(col), *shape)))


def _ids(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(array(tensor), np.int32)


def row_ids(ptr: Tensor, count: int) -> Tensor:
    """The row of each of the ``count`` entries that ``ptr`` divides into rows."""
    if not uses_loops(ptr):
        starts = ptr.new_zeros(count + 1).scatter_add(0, ptr[1:].long(), torch.ones_like(ptr[1:]))
        return starts[:-1].cumsum(0).to(ptr.dtype)
    from torch_geometric_hmn.kernels.loops import array_loops

    out = empty((count,), ptr)
    array_loops.row_ids(array(ptr), array(out))
    return out


def checksum(tensor: Tensor) -> int:
    """A 63-bit hash of the values, the same on every machine."""
    from torch_geometric_hmn.kernels.loops import array_loops

    if tensor.dtype not in (torch.long, torch.int32, torch.float32, torch.float64):
        tensor = tensor.detach().contiguous().reshape(-1).view(torch.uint8)
    values = np.ascontiguousarray(array(tensor)).reshape(-1)
    return int(array_loops.checksum(values.view(f"i{values.itemsize}")))
