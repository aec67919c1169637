"""The symmetric weights W of a Hopfield network, from a graph or a hypergraph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.input_checks import (
    check_ids,
    checked_edges,
    positions,
    symmetrized,
)
from torch_geometric_hmn.hopfield.recipe import MAX_PAIRED_KINDS, OVERLAP_SAMPLE
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.operators.checks import IndexLike
from torch_geometric_hmn.operators.hgnn import HGNNOperator
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.operator import Operator
from torch_geometric_hmn.operators.term import Term

# The kinds of edge that categories imply. Given kinds are never negative.
WITHIN, BETWEEN = -2, -1
MAX_KINDS = 32


@dataclass(frozen=True, eq=False, repr=False)
class Links:
    """A symmetric matrix with a zero diagonal, on the CPU.

    Args:
        matrix: In float64: the matrix itself, or its ``[N, M]`` factor G.
        is_factor: Whether the matrix is ``G @ G.T`` less its diagonal.
    """

    matrix: scipy.sparse.csr_array
    is_factor: bool = False

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """What the loops in ``hopfield.loops`` take."""
        matrix = self.matrix
        ptr, index = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return ptr, index, matrix.data, matrix.shape[1] if self.is_factor else -1

    @cached_property
    def operator(self) -> Operator:
        """For products with float32 features."""
        hop = _as_hop(self.matrix)
        if not self.is_factor:
            return Operator.of(hop)
        diagonal = scipy.sparse.diags(-(self.matrix**2).sum(1), format="csr")
        chains = (hop.reversed(), hop), (_as_hop(diagonal),)
        return Operator(terms=tuple(Term(hops, is_real=True) for hops in chains), is_hermitian=True)

    @cached_property
    def degree(self) -> np.ndarray:
        """Each node's total absolute weight."""
        matrix = self.matrix
        weight = np.abs(matrix.data)
        if self.is_factor:
            weight *= matrix.sum(0)[matrix.indices] - weight
        return self._with(weight).matrix @ np.ones(matrix.shape[1])

    def scaled(self, scale: np.ndarray) -> "Links":
        """``diag(scale) @ self @ diag(scale)``."""
        factor = np.repeat(scale, np.diff(self.matrix.indptr))
        if not self.is_factor:
            factor *= scale[self.matrix.indices]
        return self._with(self.matrix.data * factor)

    def normalized(self) -> "Links":
        """:math:`D^{-1/2} W D^{-1/2}`."""
        return self.scaled(1 / np.sqrt(np.where(self.degree > 0, self.degree, np.inf)))

    def by_overlap(self) -> "Links":
        """Each edge of a graph, times the cosine between its two ends' neighbourhoods."""
        from torch_geometric_hmn.hopfield.loops.neighbours import half_overlaps

        if self.is_factor:
            return self
        matrix = self.matrix
        overlap = half_overlaps(matrix.indptr, matrix.indices, OVERLAP_SAMPLE)
        half = self._with(matrix.data * overlap).matrix
        return Links(half + half.T)

    def _with(self, values: np.ndarray) -> "Links":
        matrix = self.matrix
        parts = values, matrix.indices, matrix.indptr
        return Links(scipy.sparse.csr_array(parts, matrix.shape), self.is_factor)


def _as_hop(matrix: scipy.sparse.csr_array) -> Hop:
    ptr, col = torch.from_numpy(matrix.indptr).int(), torch.from_numpy(matrix.indices).int()
    wiring = Wiring.along(Pattern(ptr, col, matrix.shape[1]))
    return Hop(wiring, torch.from_numpy(matrix.data).float())


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """W as the sum of its kinds of edge.

    Args:
        kinds: The weights of each kind.
        kind_ids: Their ``edge_type`` values, ascending, or :data:`WITHIN` and :data:`BETWEEN`.
        max_paired: With more kinds than this, the second hop of a walk pools them.
    """

    kinds: tuple[Links, ...]
    kind_ids: np.ndarray
    max_paired: int = MAX_PAIRED_KINDS

    @cached_property
    def total(self) -> Links:
        if len(self.kinds) == 1:
            return self.kinds[0]
        return Links(reduce(add, (kind.matrix for kind in self.kinds)))

    @property
    def num_nodes(self) -> int:
        return self.kinds[0].matrix.shape[0]

    @staticmethod
    def from_edges(
        edge_index: IndexLike | None,
        edge_weight: Tensor | None,
        edge_type: Tensor | None,
        category: np.ndarray,
        *,
        normalize: bool,
        kind_ids: np.ndarray | None = None,
    ) -> "Network":
        """Checks a graph, drops its self-loops and adds up repeated edges.

        Args:
            edge_index: ``[2, E]`` with both directions, or an ``[N, N]`` matrix.
            edge_weight: ``[E]``.
            edge_type: ``[E]``. By default edges within a category are one kind and edges
                between categories another.
            category: ``[N]``.
            normalize: Whether to normalise each kind by its own degrees.
            kind_ids: The kinds to expect, if they are known already.
        """
        num_nodes = len(category)
        row, col, weight = checked_edges(edge_index, edge_weight, edge_type, num_nodes, normalize)
        if edge_type is not None:
            kind = check_ids(edge_type, "edge_type", len(row), "edge")
        elif category.any():
            kind = np.where(category[row] == category[col], WITHIN, BETWEEN)
        else:
            kind = np.full(len(row), WITHIN)
        if not (kept := (row != col) & (weight != 0)).all():
            row, col, weight, kind = row[kept], col[kept], weight[kept], kind[kept]

        present = _distinct(kind)
        if kind_ids is None:
            kind_ids = present if len(present) else np.array([WITHIN])
        positions(present, kind_ids, "kind of edge", "Pass 'edge_type' and 'category' as in fit.")
        if len(kind_ids) > MAX_KINDS:
            raise ValueError(
                f"'edge_type' has {len(kind_ids)} kinds, past the limit of {MAX_KINDS}. "
                "Merge kinds that are alike."
            )
        kinds = []
        for kind_id in kind_ids:
            own = slice(None) if len(kind_ids) == 1 else np.flatnonzero(kind == kind_id)
            matrix = scipy.sparse.csr_array((weight[own], (row[own], col[own])), (num_nodes,) * 2)
            links = Links(symmetrized(matrix, int(kind_id)))
            kinds.append(links.normalized() if normalize else links)
        return Network(tuple(kinds), kind_ids)

    @staticmethod
    def from_operator(operator: HGNNOperator) -> "Network":
        """HGNN's operator less its diagonal, which is never multiplied out."""
        factor = operator.factor
        if not operator.is_hermitian:
            raise ValueError("The operator is not symmetric. Build it with normalization='sym'.")
        pattern = factor.pattern
        parts = array(factor.real).astype(np.float64), array(pattern.col), array(pattern.ptr)
        matrix = scipy.sparse.csr_array(parts, (pattern.num_rows, pattern.num_cols), copy=True)
        return Network((Links(matrix, is_factor=True),), np.array([WITHIN]))

    def only(self, kinds: Sequence[int]) -> "Network":
        """The kinds at these positions."""
        kept = tuple(self.kinds[kind] for kind in kinds)
        return Network(kept, self.kind_ids[list(kinds)], self.max_paired)

    def check_kinds_like(self, fitted: np.ndarray) -> None:
        """Kinds are normalised apart, so given ones and implied ones make different weights."""
        several = len(fitted) and max(len(fitted), len(self.kind_ids)) > 1
        if several and (fitted[0] < 0) != (self.kind_ids[0] < 0):
            raise ValueError(
                f"The model was fitted {'without' if fitted[0] < 0 else 'with'} 'edge_type', so on "
                "another kind of edge. Pass 'edge_type' and 'category' as in fit."
            )

    def at_unit_degree(self) -> "Network":
        """W times the one number that makes the mean degree of its connected nodes 1."""
        degree = self.total.degree
        mean = degree[degree > 0].mean() if degree.any() else 1.0
        scale = np.full(self.num_nodes, mean**-0.5)
        return Network(tuple(kind.scaled(scale) for kind in self.kinds), self.kind_ids)


def _distinct(ids: np.ndarray) -> np.ndarray:
    """``np.unique``, quick for long runs of few values."""
    return np.unique(np.r_[ids[:1], ids[1:][ids[1:] != ids[:-1]]])
