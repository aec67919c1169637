"""Plans a sparse elimination, so that none starts unless its time and memory are known to fit."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array
from scipy.sparse.linalg import spilu, splu

from torch_geometric_hmn.utils.memory import bytes_available

# Pivots stay on the diagonal, so the fill is that of the plan.
_NO_PIVOTING = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
# Takes as long as some thousand products. Grids of a million nodes need less.
_WORK_PER_ENTRY = 20_000
# Two complex factors, SuperLU's spare room, and the copy from which the pivots are read.
_BYTES_PER_FILL = 160


class Plan(NamedTuple):
    """An order of elimination and, in that order, the tree and the factor's column counts."""

    order: np.ndarray
    parent: np.ndarray
    counts: np.ndarray


def plan_elimination(matrix: csr_array, effort: int = 1) -> Plan | None:
    """A plan for a square matrix, or ``None`` if it would fill in too much for the effort."""
    from torch_geometric_hmn.kernels.cpu.elimination_loops import fill_pattern

    links = csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), shape=matrix.shape)
    links = links + links.T
    # SciPy gives its ordering only with a factor, so ask for one that drops every entry.
    dominant = _for_superlu(links + diags_array(1 + links.sum(axis=1)))
    order = spilu(dominant, drop_tol=1, fill_factor=1, **_NO_PIVOTING).perm_c.argsort()
    links, most_work = links[order][:, order], float(effort * _WORK_PER_ENTRY * links.nnz)
    parent, counts, work = fill_pattern(links.indptr, links.indices, most_work)
    fits = work <= most_work and counts.sum() * _BYTES_PER_FILL <= bytes_available()
    return Plan(order, parent, counts) if fits else None


class Factor:
    """The LU factors of a matrix, eliminated in an order whose fill the caller knows."""

    def __init__(self, matrix: csr_array, order: np.ndarray) -> None:
        self._order, self._back = order, order.argsort()
        ordered = _for_superlu(matrix[order][:, order])
        self._factors = splu(ordered, permc_spec="NATURAL", **_NO_PIVOTING)

    def solve(self, x: np.ndarray) -> np.ndarray:
        return self._factors.solve(x[self._order])[self._back]

    def num_negative(self) -> int:
        """Of a Hermitian matrix's eigenvalues: by Sylvester's law, one per negative pivot."""
        return int((self._factors.U.diagonal().real < 0).sum())


def _for_superlu(matrix: csr_array) -> csc_array:
    """It takes columns, with 32-bit indices only."""
    out = matrix.tocsc()
    out.indices, out.indptr = out.indices.astype("i4"), out.indptr.astype("i4")
    return out
