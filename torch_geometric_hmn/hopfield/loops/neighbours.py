"""Loops over the neighbours in a graph, given as a CSR matrix."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel


@kernel
def half_overlaps(ptr: np.ndarray, index: np.ndarray, sample: int) -> np.ndarray:
    """The cosine between the neighbourhoods of each edge's ends, which count as their own.

    It is written at the end with more neighbours, and the other direction is 0.
    """
    num_nodes = len(ptr) - 1
    overlap, beside = np.zeros(len(index)), np.full(num_nodes, -1, np.int32)
    for i in range(num_nodes):
        size = ptr[i + 1] - ptr[i]
        for p in range(ptr[i], ptr[i + 1]):
            beside[index[p]] = i
        for p in range(ptr[i], ptr[i + 1]):
            j = index[p]
            other = ptr[j + 1] - ptr[j]
            if other < size or (other == size and j < i):
                shared = tried = 0
                for q in range(ptr[j], ptr[j + 1], 1 + other // sample):
                    shared += beside[index[q]] == i
                    tried += 1
                common = 2 + shared * other / max(tried, 1)
                overlap[p] = common / np.sqrt((size + 1.0) * (other + 1.0))
    return overlap


@kernel
def supporters(
    ptr: np.ndarray,
    index: np.ndarray,
    value: np.ndarray,
    positives: np.ndarray,
    nodes: np.ndarray,
    count: np.ndarray,
    strongest: np.ndarray,
    via: np.ndarray,
) -> None:
    """For each of ``nodes``: the ``count`` of its neighbours in ``positives``, and the strongest.

    A node with none gets the positive at the end of its strongest two-hop walk, and in ``via``
    the node between them. Places that are not needed keep their values.
    """
    num_nodes, width = len(ptr) - 1, strongest.shape[1]
    row_of = np.full(num_nodes, -1, np.int32)
    for row in range(len(nodes)):
        row_of[nodes[row]] = row
    best, best_weight = np.empty(num_nodes, np.int32), np.zeros(num_nodes)
    weights = np.zeros((len(nodes), width))
    for j in positives:
        for p in range(ptr[j], ptr[j + 1]):
            i, weight = index[p], value[p]
            row = row_of[i]
            if weight > best_weight[i]:
                best[i], best_weight[i] = j, weight
            if row >= 0:
                count[row] += 1
                source = j
                for place in range(width):
                    if weight > weights[row, place]:
                        weight, weights[row, place] = weights[row, place], weight
                        source, strongest[row, place] = strongest[row, place], source
    for row in range(len(nodes)):
        if count[row] == 0:
            most = 0.0
            for p in range(ptr[nodes[row]], ptr[nodes[row] + 1]):
                walk = value[p] * best_weight[index[p]]
                if walk > most:
                    most, strongest[row, 0], via[row] = walk, best[index[p]], index[p]
