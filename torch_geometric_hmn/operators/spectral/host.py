"""Operators and walks as SciPy matrices in double precision, for the solvers on the host."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array, hstack, vstack
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.operators.checks import storage_dtype
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.operator import Operator
from torch_geometric_hmn.operators.walk import Walk


@dataclass(frozen=True, eq=False)
class HostOperator:
    """The matrix ``spread @ gather + stored``. Either term may be empty."""

    spread: csr_array
    gather: csr_array
    stored: csr_array

    @staticmethod
    def of(operator: Operator) -> "HostOperator":
        count = operator.num_nodes
        spreads, gathers = [csr_array((count, 0))], [csr_array((0, count))]
        stored = csr_array((count, count))
        for term in operator.terms:
            *gather, spread = (_of_hop(hop) for hop in term.hops)
            if not gather:
                stored = spread
            elif term.is_real and np.iscomplexobj(spread.data):  # the product's real part
                spreads += [spread.real, -spread.imag]
                gathers += [gather[0].real, gather[0].imag]
            else:
                spreads.append(spread)
                gathers += gather
        spread, gather = hstack(spreads, format="csr"), vstack(gathers, format="csr")
        return HostOperator(
            spread, gather, stored.astype(np.result_type(spread.dtype, stored.dtype))
        )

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
        incidence = walk.incidence
        counted, weight = incidence.counted, incidence.hyperedge_weight
        return HostWalk(
            _csr(counted.pattern, counted.merge(walk.pick_hyperedge)),
            _csr(counted.pattern, counted.merge(walk.pick_node)),
            np.ones(incidence.num_edges) if weight is None else array(weight).astype(float),
            incidence.is_head is not None,
        )


def placement(source: Operator | Walk) -> tuple[torch.device, torch.dtype]:
    """The device and the real type in which results go back."""
    if isinstance(source, Walk):
        return source.pick_node.device, source.dtype
    return source.first_hop.weight.device, source.first_hop.weight.dtype


def _of_hop(hop: Hop) -> csr_array:
    pattern, values, _ = hop.stored(storage_dtype(hop.weight))
    return _csr(pattern, values)


def _csr(pattern: Pattern, values: Tensor) -> csr_array:
    """From real values, or from complex ones as ``[E, 2]``."""
    values = values.detach().cpu().to(torch.float64, copy=True)
    if values.dim() == 2:
        values = torch.view_as_complex(values.contiguous())
    # Copies, since SciPy sorts and prunes in place.
    parts = array(values), array(pattern.col).copy(), array(pattern.ptr).copy()
    return csr_array(parts, shape=(pattern.num_rows, pattern.num_cols))


def _narrowed(matrix: csr_array, columns: np.ndarray) -> csr_array:
    """``matrix[:, columns]``, where the other columns are empty."""
    position = np.empty(matrix.shape[1], matrix.indices.dtype)
    position[columns] = np.arange(len(columns))
    parts = matrix.data, position.take(matrix.indices), matrix.indptr
    return csr_array(parts, shape=(matrix.shape[0], len(columns)))
