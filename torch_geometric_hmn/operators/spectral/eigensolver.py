"""The eigenpairs at one end of the spectrum of one large component, repeated ones included.

Lanczos (ARPACK) sees one vector of each eigenspace. So what it finds is set aside, and it runs
again from a new start until nothing lower is left. Where eigenvalues crowd, as on chains and
grids, it runs on the inverse of the matrix, shifted to just below them.
"""

import numpy as np
from scipy.linalg import qr
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from torch_geometric_hmn.operators.spectral.elimination import Factor, plan_elimination
from torch_geometric_hmn.operators.spectral.host import HostOperator
from torch_geometric_hmn.utils.memory import bytes_available

_RADIUS = 3.0  # beyond the spectrum of a Laplacian whose diagonal is at most 1
_BELOW_ZERO = -1e-6  # leaves room for entries that were rounded to float32
_TIGHT, _ROUGH, _LOOSE = 4e-10, 1e-6, 1e-2  # ARPACK's relative tolerances
_MOST_RESIDUAL = 1e-8
_SAME_WITHIN = 1e-10
# A rough eigenvalue rules out lower ones only when this many times its error away from them.
_SAFETY = 1e3
# Before an inverse is planned. That takes the longer, the more entries a row has.
_PRODUCTS, _PRODUCTS_PER_ROW_ENTRY = 150, 15
_EFFORTS = 1, 8, 64  # the longer Lanczos has run, the more the inverse may cost
_RESTARTS, _RESTARTS_PER_SHIFT, _MOST_SETBACKS = 3000, 8, 40
_PAIRS_PER_ENTRY, _BYTES_PER_PAIR = 200, 160


def extreme_eigenpairs(
    operator: HostOperator, k: int, largest: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` smallest or largest eigenvalues of ``I - operator``, and their eigenvectors."""
    unit = max(1.0, abs(1 - operator.stored.diagonal()).max()) * (-1 if largest else 1)
    search = _Search(operator, unit, k)
    # Each round adds an eigenpair or meets a setback.
    for _ in range(2 * k + _MOST_SETBACKS):
        try:
            if search.advance():
                return unit * search.values, search.vectors
        except _InverseIsFaster:
            search.shift_to(_BELOW_ZERO, -_RADIUS)
        except ArpackError as error:
            if not search.recover(error):
                break
    raise RuntimeError(
        f"The eigensolver did not converge on a component of {operator.num_nodes:,} nodes: its "
        "eigenvalues lie too close together. Ask for fewer with k, or use a part of the hypergraph."
    )


class _InverseIsFaster(Exception):
    """Stops a run that is slow, on a matrix that can be factored."""


class _Search:
    """The lowest ``k`` eigenpairs found so far of ``(I - operator) / unit``."""

    def __init__(self, operator: HostOperator, unit: float, k: int) -> None:
        self.operator, self.unit, self.k = operator, unit, k
        self.values = np.empty(0)
        self.vectors = np.empty((operator.num_nodes, 0), operator.stored.dtype)
        self.random = np.random.default_rng(0)
        row_length = int(operator.most_entries / operator.num_nodes)
        self.patience = _PRODUCTS + _PRODUCTS_PER_ROW_ENTRY * row_length
        self.products = 0
        self.planned: tuple[csr_array, np.ndarray] | None = None
        # Every eigenvalue below the shift is among those found.
        self.shift = -_RADIUS
        self.factor: Factor | None = None

    def advance(self) -> bool:
        """Looks for more eigenpairs, and tells whether those found are the lowest."""
        if len(self.values) < self.k:
            self._keep(self._lanczos(self.k - len(self.values), _TIGHT, self._random_start())[1])
            return len(self.values) == self.k == 1
        found = self._random_start()
        for tolerance, margin in ((_ROUGH, _SAFETY * _ROUGH), (_TIGHT, 0)):
            peaks, found = self._lanczos(1, tolerance, found)
            if self._eigenvalue(peaks[0] * (1 + margin)) >= self.values[-1] - _SAME_WITHIN:
                return True
        self._keep(found)
        return False

    def recover(self, error: ArpackError) -> bool:
        """After a run that failed: keeps what it found, and tells whether to try again."""
        found = getattr(error, "eigenvectors", None)
        if found is None:  # a breakdown, which another start avoids
            return True
        self._keep(found)
        if self.factor is None:
            return found.size > 0
        peaks, _ = self._lanczos(1, _LOOSE, self._random_start())
        distance = self._eigenvalue(peaks[0]) - self.shift
        self.shift_to(self.shift + (1 - 2 * _LOOSE) * distance, self.shift + distance / 2)
        return True

    def shift_to(self, *shifts: float) -> None:
        """Factors the matrix at the first of these shifts that passes no unknown eigenvalue."""
        assert self.planned is not None
        matrix, order = self.planned
        for shift in shifts:
            factor = Factor(matrix - shift * eye_array(len(order), format="csr"), order)
            if factor.num_negative() == (self.values < shift).sum():
                self.shift, self.factor = shift, factor
                return

    def _plan(self, effort: int) -> tuple[csr_array, np.ndarray] | None:
        """The matrix and an order of elimination, unless either would be too large."""
        operator = self.operator
        room = _PAIRS_PER_ENTRY * (operator.gather.nnz + operator.stored.nnz)
        if operator.most_entries > min(room, bytes_available() / _BYTES_PER_PAIR):
            return None
        matrix = csr_array(eye_array(operator.num_nodes) - operator.entries()) / self.unit
        plan = plan_elimination(matrix, effort)
        return None if plan is None else (matrix, plan.order)

    def _multiply(self, x: np.ndarray) -> np.ndarray:
        return (x - self.operator @ x) * (1 / self.unit)

    def _remainder(self, x: np.ndarray) -> np.ndarray:
        """``x`` less its part along the eigenvectors found."""
        return x - self.vectors @ (x.conj() @ self.vectors).conj() if len(self.values) else x

    def _transformed(self, x: np.ndarray) -> np.ndarray:
        """The product with a matrix whose largest eigenvalues stand for the lowest not found."""
        if self.factor is not None:
            return self._remainder(self.factor.solve(self._remainder(x)))
        self.products += 1
        if self.products / self.patience in _EFFORTS:
            self.planned = self._plan(self.products // self.patience)
            if self.planned is not None:
                raise _InverseIsFaster
        return self._remainder(_RADIUS * x - self._multiply(x))

    def _eigenvalue(self, transformed: float) -> float:
        return _RADIUS - transformed if self.factor is None else self.shift + 1 / transformed

    def _random_start(self) -> np.ndarray:
        numbers = self.random.standard_normal(len(self.vectors) * self.vectors.itemsize // 8)
        return self._remainder(numbers.view(self.vectors.dtype))

    def _lanczos(
        self, count: int, tolerance: float, start: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        dtype = self.vectors.dtype
        # As pairs of reals each eigenvalue doubles, which does no harm to one and is faster.
        start = np.ascontiguousarray(start).ravel().view(float if count == 1 else dtype)
        problem = LinearOperator(
            (len(start), len(start)),
            lambda x: self._transformed(x.view(dtype)).view(start.dtype),
            dtype=start.dtype,
        )
        restarts = _RESTARTS if self.factor is None else _RESTARTS_PER_SHIFT
        room = max(2 * count + 1, count + 20)
        peaks, found = eigsh(
            problem, count, which="LA", v0=start, ncv=room, tol=tolerance, maxiter=restarts
        )
        return peaks, np.ascontiguousarray(found.T).view(dtype).T

    def _keep(self, found: np.ndarray) -> None:
        """Merges new vectors with the old, and keeps the lowest true eigenpairs in their span."""
        if not found.size:
            return
        # For complex input ARPACK does not promise orthogonal vectors.
        basis = qr(np.hstack([self.vectors, found]), mode="economic")[0]
        image = self._multiply(basis)
        values, rotation = np.linalg.eigh(basis.conj().T @ image)
        vectors = basis @ rotation
        residuals = np.linalg.norm(image @ rotation - vectors * values, axis=0)
        kept = np.flatnonzero(residuals <= _MOST_RESIDUAL)[: self.k]
        self.values, self.vectors = values[kept], np.asfortranarray(vectors[:, kept])
