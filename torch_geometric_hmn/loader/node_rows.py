"""Reads some rows from a tensor, a sparse matrix or a memory-mapped array."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data.storage import unnested
from torch_geometric_hmn.data.subsets import select_rows
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.loader.file_view import for_pickling
from torch_geometric_hmn.operators.checks import is_matrix, matrix_entries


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
        return {"value": for_pickling(self.value)}

    def __getitem__(self, ids: Tensor) -> Any:
        if isinstance(self.value, Tensor):
            return self.value.index_select(0, ids.to(self.value.device))
        rows = select_rows(self.value, ids)
        if scipy.sparse.issparse(rows):
            ptr, col, values = map(torch.from_numpy, (rows.indptr, rows.indices, rows.data))
            return torch.sparse_csr_tensor(ptr, col, values, rows.shape, check_invariants=False)
        is_numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in "biufc"
        return torch.from_numpy(np.asarray(rows)) if is_numeric else rows
