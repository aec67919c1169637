"""How a candidate fits in: the gaps that it would close, and the hyperedges most like it."""

import numpy as np

from torch_geometric_hmn.kernels.cpu import threads
from torch_geometric_hmn.operators.member_sets import IS_BOTH, IS_HEAD, IS_TAIL, MemberSets
from torch_geometric_hmn.predictor.overlap_loops import find_most_alike


def possible_roles(sets: MemberSets) -> np.ndarray:
    """Each member's role, which in a reversible set is both."""
    return np.where(sets.reversible[sets.owner], IS_BOTH, sets.role)


def side_degrees(known: MemberSets) -> np.ndarray:
    """``[2, N]``: in how many hyperedges each node can be a tail, and a head."""
    roles = possible_roles(known)
    sides = (known.node[roles & side > 0] for side in (IS_TAIL, IS_HEAD))
    return np.stack([np.bincount(nodes, minlength=known.num_nodes) for nodes in sides])


def closes_gap(known: MemberSets, sets: MemberSets) -> np.ndarray:
    """Whether each member is a dead end of ``known``, and with its set would be none.

    A dead end is a node that is not a head of one hyperedge and a tail of another. Without
    directions, it is a node in fewer than two hyperedges.
    """
    (tails, heads), degree = side_degrees(known)[:, sets.node], known.degree[sets.node]
    is_dead_end = (tails == 0) | (heads == 0) | (degree < 2)
    roles = possible_roles(sets)
    leads_on = (heads > 0) & (roles & IS_TAIL > 0)
    leads_in = (tails > 0) & (roles & IS_HEAD > 0)
    return is_dead_end & (leads_on | leads_in)


def most_alike(known: MemberSets, sets: MemberSets) -> tuple[np.ndarray, np.ndarray]:
    """``[K, 2]``: each set's two likest known hyperedges (-1 for none), and how alike, from 0 to 1.

    That is the share of their members that both have. A member counts one over the root of its
    degree, so two hyperedges that differ only in hubs are nearly the same.
    """
    node_weight = (known.degree + 1.0) ** -0.5
    weights = node_weight, np.bincount(known.owner, node_weight[known.node], len(known))
    node_ptr, order = known.by_node
    best, likeness = np.full((len(sets), 2), -1), np.zeros((len(sets), 2))
    hyperedges = known.ptr, known.node, node_ptr, known.owner[order]
    operands = (sets.ptr, sets.node), hyperedges, weights, best, likeness
    threads.over_rows(find_most_alike, sets.ptr, 500 * len(sets.node), *operands)
    return best, likeness
