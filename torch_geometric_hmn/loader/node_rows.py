"""Reads some rows from a tensor, a sparse matrix or a memory-mapped array."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data.storage import STRUCTURE_KEYS, as_tensor, structure_tensor, unnested
from torch_geometric_hmn.data.subsets import select_rows
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.segments import take
from torch_geometric_hmn.loader.file_view import for_pickling
from torch_geometric_hmn.operators.checks import is_matrix, matrix_entries

_FLOATS = np.float32, np.float64


class NodeRows:
    """``NodeRows(value)[ids]`` costs only as much as the rows that it returns."""

    def __init__(self, value: object, is_structure: bool = False) -> None:
        """Weights and roles are structure: their rows get a type that layers can compute with."""
        if is_matrix(value):
            index, values, shape = matrix_entries(value)
            entries = np.ones(index.size(1), np.float32) if values is None else array(values)
            value = scipy.sparse.csr_array((entries, tuple(array(index))), shape=shape)
        self.value, self.is_structure = value, is_structure

    @staticmethod
    def of(data: Data, key: str) -> "NodeRows":
        value = unnested(data[key]) if key.endswith("_names") else data[key]
        return NodeRows(value, is_structure=key in STRUCTURE_KEYS)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "value": for_pickling(self.value)}

    def __getitem__(self, ids: Tensor) -> Any:
        value = self.value
        if isinstance(value, np.ndarray) and value.dtype in _FLOATS and value.flags.c_contiguous:
            value = as_tensor(value)
        if isinstance(value, Tensor):
            ids = ids.to(value.device)
            return take(value, ids) if value.is_contiguous() else value.index_select(0, ids)
        rows = select_rows(value, ids)
        if scipy.sparse.issparse(rows):
            ptr, col, values = map(torch.from_numpy, (rows.indptr, rows.indices, rows.data))
            return torch.sparse_csr_tensor(ptr, col, values, rows.shape, check_invariants=False)
        return structure_tensor(rows) if self.is_structure else tensor_if_numeric(rows)


def tensor_if_numeric(rows: Any) -> Any:
    """An array of numbers as a tensor, and anything else, such as names, as it is."""
    if not isinstance(rows, np.ndarray) or rows.dtype.kind not in "biufc":
        return rows
    return as_tensor(np.asarray(rows, rows.dtype.newbyteorder("=")))
