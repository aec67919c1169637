"""A CPU loop that finds the known hyperedges most like a candidate."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel

Array = np.ndarray

_MAX_COMPARED, _MAX_SCANNED = 400, 64


@kernel
def _overlap(members: Array, asked: Array, asked_weight: Array) -> float:
    """The weight of the asked nodes among a hyperedge's ascending ``members``."""
    total = 0.0
    if len(members) <= _MAX_SCANNED:
        for u in members:
            total += asked_weight[u]
        return total
    for u in asked:
        place = min(int(np.searchsorted(members, u)), len(members) - 1)
        total += asked_weight[u] * (members[place] == u)
    return total


@kernel
def find_most_alike(
    start: int,
    stop: int,
    candidates: tuple[Array, ...],
    known: tuple[Array, ...],
    weights: tuple[Array, ...],
    best: Array,
    likeness: Array,
) -> None:
    """Fills each candidate's row with its two likest hyperedges and their weighted Jaccard index.

    It compares the hyperedges of the candidate's rarest members first, up to a limit.
    """
    set_ptr, node = candidates
    ptr, member, node_ptr, hyperedge = known
    node_weight, hyperedge_weight = weights
    asked_weight, seen_by = np.zeros(len(node_weight)), np.full(len(ptr), -1, np.int64)
    for row in range(start, stop):
        asked, room, total = node[set_ptr[row] : set_ptr[row + 1]], _MAX_COMPARED, 0.0
        for u in asked:
            asked_weight[u] = node_weight[u]
            total += node_weight[u]
        for k in np.argsort(-node_weight[asked], kind="mergesort"):
            own = hyperedge[node_ptr[asked[k]] : node_ptr[asked[k] + 1]][:room]
            room -= len(own)
            for e in own:
                if seen_by[e] == row:
                    continue
                seen_by[e] = row
                shared = _overlap(member[ptr[e] : ptr[e + 1]], asked, asked_weight)
                jaccard = shared / (total + hyperedge_weight[e] - shared)
                if jaccard > likeness[row, 0]:
                    best[row, 1], likeness[row, 1] = best[row, 0], likeness[row, 0]
                    best[row, 0], likeness[row, 0] = e, jaccard
                elif jaccard > likeness[row, 1]:
                    best[row, 1], likeness[row, 1] = e, jaccard
        for u in asked:
            asked_weight[u] = 0
