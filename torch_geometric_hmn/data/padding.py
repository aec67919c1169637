"""Rows for the nodes or hyperedges that a transform adds, or that lack an attribute."""

import math
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

_LABEL_WORDS = {"y", "label", "labels", "target", "targets", "class", "classes"}
_NEVER_LABELS = ("_mask", "_weight", "_attr")
# What NumPy's arrays of text, objects and times hold where there is no value.
_BLANKS = {"U": "", "S": b"", "O": None, "M": "NaT", "m": "NaT"}


def padded(key: str, value: Any, count: int, fill: float = 0) -> Any:
    """The attribute with ``count`` more rows of ``fill``.

    Labels get -1, or NaN if they are floats, so that the new rows are of no class. Lists get
    ``None``, and sparse matrices empty rows.
    """
    is_label = bool(_LABEL_WORDS & set(key.split("_"))) and not key.endswith(_NEVER_LABELS)
    if isinstance(value, list | tuple):
        return [*value, *[None] * count]
    if scipy.sparse.issparse(value):
        empty = scipy.sparse.csr_array((count, value.shape[1]), dtype=value.dtype)
        return scipy.sparse.vstack([value, empty], "csr")
    if not isinstance(value, Tensor):
        value = np.asarray(value)
        if value.dtype.kind in _BLANKS:
            blank = np.full((count, *value.shape[1:]), _BLANKS[value.dtype.kind], value.dtype)
            return np.concatenate([value, blank])
        return padded(key, torch.tensor(value, device="cpu"), count, fill).numpy()
    if value.layout != torch.strided:
        return _with_empty_rows(value, count)
    if is_label:
        fill = math.nan if value.is_floating_point() else -1
        value = value if value.is_signed() else value.long()
    return torch.cat([value, value.new_full((count, *value.shape[1:]), fill)])


def _with_empty_rows(matrix: Tensor, count: int) -> Tensor:
    entries = matrix.to_sparse_coo().coalesce()
    shape = (matrix.size(0) + count, *matrix.shape[1:])
    grown = torch.sparse_coo_tensor(
        entries.indices(), entries.values(), shape, is_coalesced=True, check_invariants=False
    )
    return grown.to_sparse(layout=matrix.layout)
