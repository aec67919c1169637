"""The paper's form: the one-hop projection and the field that it induces."""

import math

import numpy as np

from torch_geometric_hmn.hopfield.loops.angles import fit_surface
from torch_geometric_hmn.hopfield.loops.cuts import ZERO
from torch_geometric_hmn.kernels.cpu.jit import kernel


@kernel
def plain_fields(
    links: tuple,
    category: np.ndarray,
    sign: np.ndarray,
    learn: bool,
    per_category: bool,
    anneal_steps: int,
    seed: int,
    angle: np.ndarray,
    threshold: np.ndarray,
    f_score: np.ndarray,
    field: np.ndarray,
) -> None:
    """Fills ``field`` for each class, after learning its parameters if asked."""
    num_categories, num_nodes = angle.shape[1], len(category)
    plus, total = np.empty((num_categories, num_nodes)), np.empty((num_categories, num_nodes))
    labelled = np.empty(num_nodes + 1, np.int64)
    for c in range(len(sign)):
        row, before = sign[c], sign[max(c - 1, 0)]
        num_positive, new_mask = ZERO, c == 0
        for i in range(num_nodes):
            labelled[num_positive] = i
            num_positive += row[i] > 0
            new_mask |= (row[i] == 0) != (before[i] == 0)
        if new_mask:
            project(links, category, np.nonzero(row)[0].copy(), total)
        project(links, category, labelled[:num_positive], plus)

        count = num_positive
        for i in range(num_nodes):
            labelled[count] = i
            count += row[i] < 0
        if learn and 0 < num_positive < count:
            own_plus = np.empty((num_categories, count))
            own_minus = np.empty((num_categories, count))
            own_category = np.empty(count, np.int32)
            for j in range(count):
                i = labelled[j]
                own_category[j] = category[i]
                for k in range(num_categories):
                    own_plus[k, j] = plus[k, i]
                    own_minus[k, j] = total[k, i] - plus[k, i]
            f_score[c] = fit_surface(
                own_plus,
                own_minus,
                own_category,
                num_positive,
                per_category,
                anneal_steps,
                seed,
                angle[c],
                threshold[c],
            )

        out = field[c]
        for i in range(num_nodes):
            out[i] = -threshold[c, category[i]]
        for k in range(num_categories):
            up, down = math.sin(angle[c, k]), math.cos(angle[c, k])
            for i in range(num_nodes):
                out[i] += up * plus[k, i] - down * (total[k, i] - plus[k, i])


@kernel
def project(links: tuple, category: np.ndarray, sources: np.ndarray, out: np.ndarray) -> None:
    """``out[k, i]`` becomes node i's total weight to the ``sources`` of category k."""
    ptr, index, value, num_hyperedges = links
    out[:] = 0.0
    if num_hyperedges < 0:
        for j in sources:
            row = out[category[j]]
            for p in range(ptr[j], ptr[j + 1]):
                row[index[p]] += value[p]
        return

    for k in range(len(out)):
        sums, is_source = np.zeros(num_hyperedges), np.zeros(len(category))
        for j in sources:
            if category[j] == k:
                is_source[j] = 1.0
                for p in range(ptr[j], ptr[j + 1]):
                    sums[index[p]] += value[p]
        for i in range(len(category)):
            weight = 0.0
            for p in range(ptr[i], ptr[i + 1]):
                weight += value[p] * (sums[index[p]] - value[p] * is_source[i])
            out[k, i] = weight
