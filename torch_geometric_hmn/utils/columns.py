"""Lines up the features of node types that have different numbers of them."""

import torch
from torch import Tensor


def with_zero_columns(matrix: Tensor, before: int, after: int) -> Tensor:
    """A dense or COO matrix with so many columns of zeros on its left and on its right."""
    if not matrix.is_sparse:
        return torch.nn.functional.pad(matrix, (before, after))
    entries = matrix.coalesce()
    index = entries.indices() + entries.indices().new_tensor([[0], [before]])
    shape = (matrix.size(0), before + matrix.size(1) + after)
    return torch.sparse_coo_tensor(index, entries.values(), shape, check_invariants=False)
