"""Reads some rows from a tensor, a sparse matrix or a memory-mapped array."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data.storage import unnested
from torch_geometric_hmn.data.subsets import select_rows
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.checks import is_matrix, matrix_entries


@dataclass(frozen=True)
class _FileView:
    """Where an array lies in its file."""

    path: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    @staticmethod
    def of(value: object) -> "_FileView | None":
        if not isinstance(value, np.ndarray):
            return None
        whole = value
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        # The edits of a copy-on-write map are not in the file.
        if not isinstance(whole, np.memmap) or whole.mode == "c" or not value.size:
            return None
        if whole.filename is None or not Path(whole.filename).exists():
            return None
        offset = whole.offset + value.ctypes.data - whole.ctypes.data
        return _FileView(str(whole.filename), offset, value.shape, value.strides, value.dtype)

    def opened(self) -> np.ndarray:
        raw = np.memmap(self.path, np.uint8, "r")
        return np.ndarray(self.shape, self.dtype, raw, self.offset, self.strides)


class NodeRows:
    """``NodeRows(value)[ids]`` costs only as much as the rows that it returns."""

    def __init__(self, value: object) -> None:
        if is_matrix(value):
            index, values, shape = matrix_entries(value)
            entries = np.ones(index.size(1), np.float32) if values is None else array(values)
            value = scipy.sparse.csr_array((entries, tuple(array(index))), shape=shape)
        self.value = value

    @staticmethod
    def of(data: Data, key: str) -> "NodeRows":
        return NodeRows(unnested(data[key]) if key.endswith("_names") else data[key])

    def __getstate__(self) -> dict[str, object]:
        """A worker opens a memory-mapped file itself, in place of receiving a copy of it."""
        return {"value": _FileView.of(self.value) or self.value}

    def __setstate__(self, state: dict[str, object]) -> None:
        value = state["value"]
        self.value = value.opened() if isinstance(value, _FileView) else value

    def __getitem__(self, ids: Tensor) -> Any:
        if isinstance(self.value, Tensor):
            return self.value.index_select(0, ids.to(self.value.device))
        rows = select_rows(self.value, ids)
        if scipy.sparse.issparse(rows):
            ptr, col, values = map(torch.from_numpy, (rows.indptr, rows.indices, rows.data))
            return torch.sparse_csr_tensor(ptr, col, values, rows.shape, check_invariants=False)
        is_numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in "biufc"
        return torch.from_numpy(np.asarray(rows)) if is_numeric else rows
