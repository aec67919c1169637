"""Sparse features, such as a bag of words."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.modes import lazy
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import take
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.operators.hop import Hop


@dataclass(frozen=True, eq=False, repr=False)
class SparseRows:
    """Real rows of which most numbers are 0. A product with them is a hop from their columns.

    Args:
        pattern: Where the entries are.
        real: Their values.
    """

    pattern: Pattern
    real: Tensor

    @staticmethod
    def from_torch(matrix: Tensor) -> "SparseRows":
        """Copies a real sparse tensor of any layout. Gradients flow back to it."""
        if matrix.dense_dim():
            raise ValueError("The tensor is only partly sparse. Pass it dense, or to_sparse(2).")
        if matrix.layout != torch.sparse_csr or matrix.requires_grad:
            entries = matrix.to_sparse_coo().coalesce()
            row, col = entries.indices()
            bounds = torch.arange(len(matrix) + 1, device=row.device)
            ptr, values = torch.searchsorted(row.contiguous(), bounds), entries.values()
        else:
            ptr, col, values = matrix.crow_indices(), matrix.col_indices(), matrix.values()
        # The loops do not check bounds, and torch does not check a sparse tensor by default.
        if col.is_cpu and len(col) and not 0 <= int(col.min()) <= int(col.max()) < matrix.size(1):
            raise ValueError(
                f"The sparse matrix has entries outside its {matrix.size(1)} columns. "
                "Give it the right size."
            )
        ptr, col = (ids.to(torch.int32, copy=True).contiguous() for ids in (ptr, col))
        return SparseRows(Pattern(ptr, col, matrix.size(1)), values.clone())

    def size(self, dim: int) -> int:
        return (self.pattern.num_rows, self.pattern.num_cols)[dim]

    @lazy
    def transposed(self) -> "SparseRows":
        """The transpose, without gradients."""
        pattern, order = self.pattern.transposed
        return SparseRows(pattern, take(self.real.detach(), order))

    @lazy
    def _hop(self) -> Hop:
        return Hop(Wiring.along(self.pattern), self.real)

    def __matmul__(self, x: Tensor) -> Tensor:
        """The product with real ``[columns, channels]``."""
        return self._hop.multiply(x)
