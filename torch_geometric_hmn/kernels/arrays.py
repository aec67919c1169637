"""Sorting, comparing and hashing of plain tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.cpu.buffers import empty

_MANY = 1 << 15  # values, from which a compiled comparison pays


def uses_loops(tensor: Tensor) -> bool:
    """Whether compiled loops serve this tensor. On other devices torch's own kernels do."""
    return tensor.is_cpu and not (torch.compiler.is_compiling() or torch.jit.is_tracing())


def array(tensor: Tensor) -> np.ndarray:
    """A view for one call's use. Never keep it: pickling moves a tensor to shared memory."""
    return modes.unwrapped_array(tensor) if modes.is_transformed() else tensor.numpy(force=True)


def group(keys: Tensor, num_groups: int) -> tuple[Tensor, Tensor]:
    """Where each key's run starts in a stable sort of ``keys``, and that sort's order."""
    if not uses_loops(keys):
        ordered, order = keys.sort(stable=True)
        bounds = torch.arange(num_groups + 1, device=keys.device, dtype=keys.dtype)
        return torch.searchsorted(ordered, bounds, out_int32=True), order.int()
    from torch_geometric_hmn.kernels.cpu import array_loops

    ptr, places = np.zeros(num_groups + 1, np.int32), np.empty(len(keys), np.int32)
    array_loops.counting_sort(array(keys.int().contiguous()), ptr, places)
    return torch.from_numpy(ptr), torch.from_numpy(places)


def coalesce(row: Tensor, col: Tensor, used: Tensor, shape: tuple[int, int]) -> tuple[Tensor, ...]:
    """The ptr, rows and columns of the distinct used entries in order, and which each entry is.

    An entry that is not used gets the number after the last.
    """
    num_rows, num_cols = shape
    if uses_loops(row):
        from torch_geometric_hmn.kernels.cpu import array_loops

        entries = map(array, (row.int().contiguous(), col.int().contiguous(), used.contiguous()))
        found = array_loops.coalesce(*entries, num_rows, num_cols)
        return tuple(map(torch.from_numpy, found))
    width = max(num_cols, 1)
    past_all = num_rows * width
    keys = torch.where(used, torch.add(col, row.long(), alpha=width), past_all)
    # With one more such key, the last distinct key is always the one to drop.
    keys, slot = torch.nn.functional.pad(keys, (0, 1), value=past_all).unique(return_inverse=True)
    row = (keys[:-1] // width).int()
    col = (keys[:-1] % width).int()
    bounds = torch.arange(num_rows + 1, device=row.device, dtype=torch.int32)
    return torch.searchsorted(row, bounds, out_int32=True), row, col, slot[:-1].int()


def row_ids(ptr: Tensor, count: int) -> Tensor:
    """The row of each of the ``count`` entries that ``ptr`` divides into rows."""
    if not uses_loops(ptr):
        starts = ptr.new_zeros(count + 1).scatter_add(0, ptr[1:].long(), torch.ones_like(ptr[1:]))
        return starts[:-1].cumsum(0).to(ptr.dtype)
    from torch_geometric_hmn.kernels.cpu import array_loops

    out = empty((count,), ptr)
    array_loops.row_ids(array(ptr), array(out))
    return out


def are_equal(pairs: Sequence[tuple[Tensor, Tensor]]) -> bool:
    """Whether both tensors of each pair, alike in shape, hold the same numbers. One wait."""
    if not pairs[0][0].is_cpu:
        differences = [first != second for first, second in pairs]
        return not torch.cat(differences).any()
    from torch_geometric_hmn.kernels.cpu import array_loops

    for first, second in pairs:
        if first.dtype.itemsize == 2:  # neither NumPy nor numba has every such type
            first, second = first.float(), second.float()
        equal = array_loops.are_equal if first.size(0) > _MANY else np.array_equal
        if not equal(first.numpy(force=True), second.numpy(force=True)):
            return False
    return True


def checksum(tensor: Tensor) -> int:
    """A 63-bit hash of a vector of integers, the same on every machine."""
    from torch_geometric_hmn.kernels.cpu import array_loops

    return int(array_loops.checksum(np.ascontiguousarray(array(tensor))))
