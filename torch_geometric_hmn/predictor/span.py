"""How much of a candidate the known hyperedges cannot make up between them.

A set is a vector, with -1 at its tails and 1 at its other members. One that is a sum of known
ones, as a shortcut over two steps is, adds nothing to the hypergraph. One that fills a gap does.
"""

import numpy as np
import scipy.sparse

from torch_geometric_hmn.operators.member_sets import IS_TAIL, MemberSets

RIDGE = 0.05
_PROBES, _STEPS, _TINY = 64, 24, 1e-30


def probes(known: MemberSets, count: int = _PROBES) -> np.ndarray:
    """``[N, count]``: random vectors, less nearly all of their part in the known sets' span.

    For the sets as the rows of S, conjugate gradients solve ``(S^T S + ridge) x = ridge * noise``.
    """
    # Nodes that only candidates name stay 0. A database can name ten times the known ones.
    members = np.flatnonzero(known.degree)
    signed = _signed(known)[:, members]
    scale = (1 / (known.degree[members, None] + RIDGE)).astype(np.float32)
    shape = (members.max(initial=0) + 1, count)
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)[members]
    solution, residual = np.zeros_like(noise), RIDGE * noise
    direction = scale * residual
    error = _dot(residual, direction)
    for _ in range(_STEPS):
        image = signed.T @ (signed @ direction) + RIDGE * direction
        length = error / _dot(direction, image)
        solution += length * direction
        residual -= length * image
        scaled = scale * residual
        previous, error = error, _dot(residual, scaled)
        direction = scaled + error / previous * direction
    of_all_nodes = np.zeros((known.num_nodes, count), np.float32)
    of_all_nodes[members] = solution
    return of_all_nodes


def novelty(probes: np.ndarray, sets: MemberSets) -> tuple[np.ndarray, np.ndarray]:
    """Each set's squared length outside the span, and that over the sum of its members' own."""
    signed = _signed(sets)
    outside = np.square(signed @ probes).mean(1)
    of_members = np.bincount(sets.owner, np.square(probes[sets.node]).mean(1), len(sets))
    return outside, outside / (of_members + _TINY)


def _signed(sets: MemberSets) -> scipy.sparse.csr_array:
    signs = np.where(sets.role == IS_TAIL, -1, 1).astype(np.float32)
    return scipy.sparse.csr_array((signs, sets.node, sets.ptr), (len(sets), sets.num_nodes))


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Per column. It is never 0, so a column that is solved already stays as it is."""
    return np.einsum("nk,nk->k", first, second) + _TINY
