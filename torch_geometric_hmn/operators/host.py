"""Operators and walks as SciPy matrices in double precision, for the solvers on the host."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array, hstack, vstack
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.operators.base import Operator
from torch_geometric_hmn.operators.magnetic import StepOperator
from torch_geometric_hmn.operators.walk import Walk


@dataclass(frozen=True, eq=False)
class HostOperator:
    """The matrix ``spread @ gather + stored``. Either term may be empty."""

    spread: csr_array
    gather: csr_array
    stored: csr_array

    @staticmethod
    def of(operator: Operator) -> "HostOperator":
        count, hops, stored = operator.num_nodes, operator.hops, operator.stored
        spread, gather, entries = map(csr_array, [(count, 0), (0, count), (count, count)])
        if hops is not None:
            left, right = hops.spread.as_matrix(), hops.gather.as_matrix()
            spread, gather = _csr(left.pattern, left.real), _csr(right.pattern, right.real)
            if left.imag is not None and right.imag is not None:  # the product's real part
                spread = hstack([spread, -_csr(left.pattern, left.imag)], format="csr")
                gather = vstack([gather, _csr(right.pattern, right.imag)], format="csr")
        if isinstance(operator, StepOperator):
            angle = np.exp(1j * np.pi * float(operator.q or 0))
            both = [angle * spread, angle.conj() * gather.T], [gather, spread.T]
            spread, gather = hstack(both[0], format="csr"), vstack(both[1], format="csr")
            entries = entries.astype(complex)
        if stored is not None:
            entries = _csr(stored.pattern, stored.real, stored.imag)
        return HostOperator(spread, gather, entries)

    @property
    def num_nodes(self) -> int:
        return self.stored.shape[0]

    @property
    def most_entries(self) -> float:
        """A bound on the size of :meth:`entries`."""
        senders = np.diff(self.gather.indptr).astype(float)
        return self.stored.nnz + senders[self.spread.indices].sum()

    def __matmul__(self, x: np.ndarray) -> np.ndarray:
        out = self.stored @ x
        if np.iscomplexobj(self.spread.data):
            out += self.spread @ (self.gather @ x)
        elif self.gather.nnz:
            out.real += self.spread @ (self.gather @ x.real)
            if np.iscomplexobj(x):  # apart, or SciPy would copy the hops into complex numbers
                out.imag += self.spread @ (self.gather @ x.imag)
        return out

    def entries(self) -> csr_array:
        """The matrix multiplied out, with an entry for every pair that shares a hyperedge."""
        return self.spread @ self.gather + self.stored

    def on_components(self, nodes: np.ndarray) -> "HostOperator":
        """The block of ``nodes``, which are whole components, at a cost that only they set."""
        spread = self.spread[nodes]
        hyperedges = np.unique(spread.indices)
        return HostOperator(
            _narrowed(spread, hyperedges),
            _narrowed(self.gather[hyperedges], nodes),
            _narrowed(self.stored[nodes], nodes),
        )


class HostWalk(NamedTuple):
    """A and the transpose of B, both ``[N, M]`` with an entry, perhaps 0, per membership."""

    pick_hyperedge: csr_array
    pick_node: csr_array
    hyperedge_weight: np.ndarray
    is_directed: bool

    @staticmethod
    def of(walk: Walk) -> "HostWalk":
        layout, weight = walk.layout, walk.hyperedge_weight
        return HostWalk(
            _csr(layout.pattern, layout.merge(walk.pick_hyperedge)),
            _csr(layout.pattern, layout.merge(walk.pick_node)),
            np.ones(layout.num_edges) if weight is None else array(weight).astype(float),
            walk.is_head is not None,
        )


def placement(source: Operator | Walk) -> tuple[torch.device, torch.dtype]:
    """The device and the real type in which results go back."""
    if isinstance(source, Walk):
        return source.pick_node.device, source.dtype
    return source.first_hop.weight.device, source.first_hop.weight.dtype


def _csr(pattern: Pattern, real: Tensor, imag: Tensor | None = None) -> csr_array:
    values = real.detach().cpu().to(torch.float64 if imag is None else torch.complex128, copy=True)
    if imag is not None:
        values.imag.copy_(imag.detach().cpu())
    # Copies, since SciPy sorts and prunes in place.
    parts = array(values), array(pattern.col).copy(), array(pattern.ptr).copy()
    return csr_array(parts, shape=(pattern.num_rows, pattern.num_cols))


def _narrowed(matrix: csr_array, columns: np.ndarray) -> csr_array:
    """``matrix[:, columns]``, where the other columns are empty."""
    position = np.empty(matrix.shape[1], matrix.indices.dtype)
    position[columns] = np.arange(len(columns))
    parts = matrix.data, position.take(matrix.indices), matrix.indptr
    return csr_array(parts, shape=(matrix.shape[0], len(columns)))
