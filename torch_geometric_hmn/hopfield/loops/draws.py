"""Random draws with an explicit state, so that results do not depend on the thread."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel


@kernel
def uniform(state: np.ndarray) -> float:
    """The next draw from [0, 1) of Knuth's 64-bit congruential generator."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return ((state[0] >> 11) & (2**53 - 1)) / 2.0**53


@kernel
def shuffle(items: np.ndarray, state: np.ndarray) -> None:
    for i in range(len(items) - 1, 0, -1):
        j = int(uniform(state) * (i + 1))
        items[i], items[j] = items[j], items[i]


@kernel
def deal(
    ptr: np.ndarray,
    index: np.ndarray,
    weight: np.ndarray,
    order: np.ndarray,
    num_folds: int,
    folds: np.ndarray,
) -> None:
    """Gives each row in ``order`` the fold that holds least of its columns so far, by weight."""
    held, load = np.zeros((len(weight), num_folds)), np.empty(num_folds)
    for row in order:
        load[:] = 0.0
        for p in range(ptr[row], ptr[row + 1]):
            for fold in range(num_folds):
                load[fold] += held[index[p], fold]
        folds[row] = load.argmin()
        for p in range(ptr[row], ptr[row + 1]):
            held[index[p], folds[row]] += weight[index[p]]
