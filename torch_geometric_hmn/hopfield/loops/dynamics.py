"""Asynchronous dynamics of the unlabelled nodes, with the labelled ones clamped."""

import math

import numpy as np

from torch_geometric_hmn.hopfield.loops.draws import shuffle
from torch_geometric_hmn.kernels.cpu.jit import kernel

# The score of a labelled node whose field disagrees with its label.
CLAMPED_SCORE = 1e-6


@kernel
def settle_classes(
    links: tuple,
    category: np.ndarray,
    sign: np.ndarray,
    angle: np.ndarray,
    beta: float,
    seed: int,
    field: np.ndarray,
    energy: np.ndarray,
    sweeps: np.ndarray,
    converged: np.ndarray,
) -> None:
    """Runs :func:`settle` on each row of the per-class arrays."""
    state = np.empty(len(category))
    for c in range(len(sign)):
        sweeps[c], converged[c] = settle(
            links, category, sign[c], angle[c], beta, seed, field[c], state, energy[c]
        )


@kernel
def settle(
    links: tuple,
    category: np.ndarray,
    sign: np.ndarray,
    angle: np.ndarray,
    beta: float,
    seed: int,
    field: np.ndarray,
    state: np.ndarray,
    energy: np.ndarray,
) -> tuple[int, bool]:
    """Updates one node at a time until a sweep changes nothing.

    ``field`` comes in as the clamped nodes' input less the threshold and, at unlabelled nodes,
    goes out as the final field. ``energy[t]`` becomes the energy after ``t`` sweeps, and its
    length limits them. Returns the number of sweeps and whether they converged.
    """
    ptr, index, value, num_hyperedges = links
    free: np.ndarray = np.empty(len(sign), np.int64)
    num_free = num_positive = 0
    for i in range(len(sign)):
        free[num_free] = i
        num_free += sign[i] == 0
        num_positive += sign[i] > 0
        state[i] = 0.0
    free = free[:num_free]
    num_labelled = len(sign) - num_free

    if num_positive == 0 or num_positive == num_labelled:  # nothing to tell apart
        field[:] = 1.0 if num_positive else -1.0
        energy[:] = 0.0
        return 0, True

    up, down, slope = np.empty(len(angle)), np.empty(len(angle)), np.empty(len(angle))
    for k in range(len(angle)):
        up[k], down[k] = math.sin(angle[k]), math.cos(angle[k])
        slope[k] = 1 / (up[k] + down[k])

    # The regulariser holds the count of positives, `surplus` = Z - nu, near zero.
    surplus = -float((num_free * num_positive + num_labelled - 1) // num_labelled)
    undecided = mean_angle = 0.0
    for i in free:
        z = down[category[i]] * slope[category[i]]
        surplus += z
        undecided += z * (1 - z)
        mean_angle += angle[category[i]]
    mean_angle /= max(num_free, 1)
    eta = beta * abs(math.tan(2 * mean_angle - math.pi / 2)) if mean_angle > math.pi / 4 else 0.0

    # On a graph, each node's input from the free nodes; on a hypergraph, each hyperedge's sum.
    sums = np.zeros(len(sign) if num_hyperedges < 0 else num_hyperedges)

    def field_at(i: int) -> float:
        inner = 0.0
        if num_hyperedges < 0:
            inner = sums[i]
        else:
            for p in range(ptr[i], ptr[i + 1]):
                inner += value[p] * (sums[index[p]] - value[p] * state[i])
        k = category[i]
        others = surplus - (state[i] + down[k]) * slope[k]
        return field[i] + inner - eta * (2 * others + 1) * slope[k]

    random = np.full(1, seed, np.int64)
    energy[0] = level = eta * (surplus * surplus + undecided)
    sweeps, moved = 0, num_free > 0
    while moved and sweeps + 1 < len(energy):
        moved = False
        shuffle(free, random)
        for i in free:
            local, k = field_at(i), category[i]
            target = up[k] if local > 0 else -down[k]
            step = target - state[i]
            if step != 0:
                moved = True
                state[i] = target
                level -= step * local
                surplus += step * slope[k]
                for p in range(ptr[i], ptr[i + 1]):
                    sums[index[p]] += value[p] * step
        sweeps += 1
        energy[sweeps] = level
    energy[sweeps:] = level

    for i in free:
        field[i] = field_at(i)
    return sweeps, not moved


@kernel
def write_scores(
    field: np.ndarray, sign: np.ndarray, clamp: bool, out: np.ndarray, first: int
) -> None:
    """Transposes into ``out[:, first:]``. With ``clamp`` a labelled node keeps its sign."""
    for i in range(len(out)):
        row = out[i, first:]
        for c in range(len(field)):
            least = CLAMPED_SCORE if clamp and sign[c, i] > 0 else -np.inf
            most = -CLAMPED_SCORE if clamp and sign[c, i] < 0 else np.inf
            row[c] = min(max(field[c, i], least), most)
