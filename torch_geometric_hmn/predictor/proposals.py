"""New hyperedges that differ little from known ones."""

import numpy as np

from torch_geometric_hmn.operators.member_sets import MemberSets

_DRAWS, _MAX_MEMBERS_DRAWN = 200_000, 2_000_000


def variants(
    sets: MemberSets, count: int, random: np.random.Generator
) -> tuple[MemberSets, np.ndarray]:
    """The ``count`` new sets that swapping a member for a neighbour gives most, and how often."""
    rows = np.flatnonzero(sets.sizes > 1)
    if not len(rows):
        return sets[rows], rows
    draws = min(_DRAWS, max(int(_MAX_MEMBERS_DRAWN / sets.sizes[rows].mean()), 1))
    changed, is_new = sets.falsified(
        np.resize(random.permutation(rows), draws), "neighbours", random
    )
    new = np.flatnonzero(is_new)
    _, first, times = np.unique(changed.keys[new], return_index=True, return_counts=True)
    commonest = np.argsort(-times, kind="stable")[:count]
    return changed[new[first[commonest]]], times[commonest]
