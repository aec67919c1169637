"""Sparse elimination: how much it fills in, and a form of it that never subtracts."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel


@kernel
def fill_pattern(
    ptr: np.ndarray, col: np.ndarray, most_work: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The elimination tree of a symmetric pattern, its factor's column counts, and the work.

    The work is the sum of the counts' squares. Counting stops once it passes ``most_work``.
    """
    size = len(ptr) - 1
    parent, seen = np.full(size, -1), np.full(size, -1)
    counts, work = np.zeros(size, np.int64), 0.0
    for row in range(size):
        seen[row] = row
        for at in col[ptr[row] : ptr[row + 1]]:
            while at < row and seen[at] != row:
                if parent[at] < 0:
                    parent[at] = row
                seen[at] = row
                work += 2 * float(counts[at]) + 1
                counts[at] += 1
                at = parent[at]
        if work > most_work:
            break
    return parent, counts, work


@kernel
def reduce_states(
    ptr: np.ndarray, col: np.ndarray, chance: np.ndarray, parent: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The logarithm of a chain's stationary weights, which are 1 at each root of the tree.

    This is the elimination of Grassmann, Taksar and Heyman: a pivot is the sum of the chances of
    going on, not 1 less that of staying, so even the smallest weight keeps its digits. The
    pattern is symmetric, with zeros where a step cannot be retraced.
    """
    size = len(parent)
    start = np.cumsum(counts) - counts
    stop = start.copy()
    later = np.empty(counts.sum(), np.int32)
    seen = np.full(size, -1)
    for row in range(size):
        for at in col[ptr[row] : ptr[row + 1]]:
            while at < row and seen[at] != row:
                seen[at], later[stop[at]] = row, row
                stop[at] += 1
                at = parent[at]

    # Per state and later neighbour, the chances of going there and of coming from there.
    going, coming = np.zeros(len(later)), np.zeros(len(later))
    for row in range(size):
        for entry in range(ptr[row], ptr[row + 1]):
            low, high = min(row, col[entry]), max(row, col[entry])
            place = start[low] + np.searchsorted(later[start[low] : stop[low]], high)
            (going if row == low else coming)[place] = chance[entry]

    # Each eliminated state waits in a list for the next later neighbour that it adds detours to.
    first, following, cursor = np.full(size, -1), np.full(size, -1), start.copy()
    pivots, out, back = np.zeros(size), np.zeros(size), np.zeros(size)
    for state in range(size):
        following[state], earlier = first[state], state
        while earlier >= 0:
            waiting = following[earlier]
            if earlier != state:
                place = cursor[earlier]
                there, here = coming[place], going[place]
                for other in range(place + 1, stop[earlier]):
                    out[later[other]] += there * going[other]
                    back[later[other]] += coming[other] * here
                cursor[earlier] += 1
            if cursor[earlier] < stop[earlier]:
                target = later[cursor[earlier]]
                following[earlier], first[target] = first[target], earlier
            earlier = waiting
        for place in range(start[state], stop[state]):
            going[place] += out[later[place]]
            coming[place] += back[later[place]]
            out[later[place]] = back[later[place]] = 0
            pivots[state] += going[place]
        going[start[state] : stop[state]] /= pivots[state]

    logs = np.where(parent < 0, 0, -np.inf)
    for state in range(size - 1, -1, -1):
        for place in range(start[state], stop[state]):
            inflow = logs[later[place]] + np.log(coming[place] / pivots[state])
            logs[state] = np.logaddexp(logs[state], inflow)
    return logs
