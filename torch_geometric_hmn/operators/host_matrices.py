"""SciPy's sparse matrices, for the transforms that multiply on the host."""

import numpy as np
import scipy.sparse
from torch import Tensor


def scipy_matrix(
    row: Tensor, column: Tensor, values: Tensor, shape: tuple[int, int]
) -> scipy.sparse.csr_array:
    """A CSR matrix on the host. Repeated entries add up."""
    index = row.cpu().numpy(), column.cpu().numpy()
    return scipy.sparse.csr_array((values.numpy(force=True), index), shape)


def product_size(left: scipy.sparse.csr_array, right: scipy.sparse.csr_array) -> int:
    """An upper bound on the entries of ``left @ right``, found without forming it."""
    reach = np.diff(right.indptr).astype(np.float64)
    pattern = scipy.sparse.csr_array((np.ones(left.nnz), left.indices, left.indptr), left.shape)
    return int(np.minimum(pattern @ reach, np.count_nonzero(np.bincount(right.indices))).sum())
