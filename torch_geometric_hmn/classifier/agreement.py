"""Whether other nodes bear out what the fit's labels said of each hyperedge."""

import numpy as np
import scipy.sparse
from torch import Tensor

_SHUFFLES = 200  # so hyperedges that are others pass for the fit's once in 201 times
_DIRECTIONS = 16  # the classes are projected onto so many, which bounds the cost
_MOST_NODES = 5000


def hyperedges_agree(index: Tensor, labelled_index: Tensor, targets: Tensor) -> bool:
    """Whether a node's hyperedges lean to the same classes, more than under any shuffled names.

    Args:
        index: ``[2, I]``: the new data's nodes above their hyperedges' ids in the fit.
        labelled_index: ``[2, I']``: the fit's incidences, by the rows of ``targets``.
        targets: ``[L, C]``: the fit's labels.
    """
    random = np.random.default_rng(0)
    node, hyperedge = index.numpy(force=True)
    owner, old_hyperedge = labelled_index.numpy(force=True)
    nodes = np.unique(node[np.isin(hyperedge, old_hyperedge)])
    nodes = np.sort(random.permutation(nodes)[:_MOST_NODES])
    shared = np.intersect1d(hyperedge[np.isin(node, nodes)], old_hyperedge)
    if not len(shared):
        return False

    classes = targets.numpy(force=True) @ random.normal(size=(targets.size(1), _DIRECTIONS))
    labelled = _membership(owner, old_hyperedge, np.arange(len(classes)), shared)
    leaning = labelled.T @ (classes - classes.mean(0)) / np.sqrt(labelled.sum(0))[:, None]
    members = _membership(node, hyperedge, nodes, shared)
    found = _agreement(members, leaning)
    return all(_agreement(members, random.permutation(leaning)) < found for _ in range(_SHUFFLES))


def _membership(
    node: np.ndarray, hyperedge: np.ndarray, nodes: np.ndarray, hyperedges: np.ndarray
) -> scipy.sparse.csr_array:
    """The 0/1 incidence matrix of the ascending ``nodes`` and ``hyperedges``."""
    kept = np.isin(node, nodes) & np.isin(hyperedge, hyperedges)
    place = np.searchsorted(nodes, node[kept]), np.searchsorted(hyperedges, hyperedge[kept])
    counts = scipy.sparse.csr_array((np.ones(kept.sum()), place), (len(nodes), len(hyperedges)))
    return counts.sign()


def _agreement(members: scipy.sparse.csr_array, leaning: np.ndarray) -> float:
    """How alike two hyperedges lean, times how much they overlap, summed over all pairs."""
    shares = members.sum(0)[:, None] / members.shape[0]
    votes = leaning / np.sqrt(shares)
    with_itself = (votes**2 * shares * (1 - shares)).sum()
    return float((members @ votes).var(0).sum() - with_itself)
