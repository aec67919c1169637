"""The default form: a logistic surface over walk features, cut at the best expected F-score.

``features`` is ``[num_features, num_nodes, num_classes]``, and the classes at hand start at its
column ``first``. Feature 0 is the log of 1 plus the relative diffusion from the positives.
"""

import math

import numpy as np

from torch_geometric_hmn.hopfield.recipe import (
    CATEGORY_PRECISION,
    LOSS_TOLERANCE,
    MAX_NEWTON_STEPS,
    SAMPLE_PER_POSITIVE,
    SAMPLE_SIZE,
)
from torch_geometric_hmn.kernels.cpu.jit import kernel

_NODES_AT_ONCE = 128
GOLDEN_RATIO = (5**0.5 - 1) / 2


@kernel
def fit_weights(
    features: np.ndarray,
    first: int,
    category: np.ndarray,
    sign: np.ndarray,
    prior: np.ndarray,
    precision: np.ndarray,
    angle: np.ndarray,
    threshold: np.ndarray,
    weight: np.ndarray,
) -> None:
    """Fits the log-odds ``weight @ features - threshold[category]`` under a Gaussian prior.

    The angle makes the labelled nodes' states sum to zero.
    """
    num_features, num_nodes, _ = features.shape
    num_categories = threshold.shape[1]
    # Unknowns: an offset per category, then the weights, then the intercept.
    size = num_categories + num_features + 1
    centre, penalty = np.zeros(size), np.full(size, CATEGORY_PRECISION)
    for f in range(num_features):
        centre[num_categories + f], penalty[num_categories + f] = prior[f], precision[f]
    penalty[-1] = 1e-6

    nodes, share = np.empty(num_nodes, np.int64), np.empty(num_nodes)
    for c in range(len(sign)):
        num_positive, num_negative, count = _sample(
            features[0, :, first + c], sign[c], nodes, share
        )
        if num_positive == 0 or num_negative == 0:
            continue
        angle[c] = math.atan2(num_negative, num_positive)
        x, own_category = np.ones((count, num_features + 1)), np.empty(count, np.int32)
        for j in range(count):
            own_category[j] = category[nodes[j]]
            for f in range(num_features):
                x[j, f] = features[f, nodes[j], first + c]
        theta = _logistic(x, own_category, num_positive, share, centre, penalty)
        for f in range(num_features):
            weight[c, f] = theta[num_categories + f]
        for k in range(num_categories):
            threshold[c, k] = -theta[k] - theta[-1]


@kernel
def _sample(
    diffusion: np.ndarray, sign: np.ndarray, nodes: np.ndarray, share: np.ndarray
) -> tuple[int, int, int]:
    """Lists the positives, then negatives that each stand for ``share`` of their like.

    The nearer a negative is to the positives, the likelier it is kept. Returns the numbers of
    positives, of all negatives and of listed nodes.
    """
    count = num_negative = 0
    for i in range(len(sign)):
        num_negative += sign[i] < 0
        if sign[i] > 0:
            nodes[count], share[count] = i, 1.0
            count += 1
    num_positive = count
    rate = (SAMPLE_SIZE + SAMPLE_PER_POSITIVE * num_positive) / max(num_negative, 1)
    for i in range(len(sign)):
        if sign[i] < 0:
            level = abs(diffusion[i])
            nearness = 0.25 + level * (1 + level * level)  # about exp(level), at less cost
            chance = min(rate * nearness, 1.0) if rate < 1 else 1.0
            draw = i * GOLDEN_RATIO  # evenly spread whatever the order of the nodes
            nodes[count], share[count] = i, 1 / chance
            count += draw - np.floor(draw) < chance
    return num_positive, num_negative, count


@kernel
def _logistic(
    x: np.ndarray,
    category: np.ndarray,
    num_positive: int,
    share: np.ndarray,
    centre: np.ndarray,
    penalty: np.ndarray,
) -> np.ndarray:
    """Newton's method with step halving. The last column of ``x`` is all ones."""
    count, width = x.shape
    size = len(centre)
    first = size - width
    theta, step = centre.copy(), np.zeros(size)
    odds = 0.0
    for j in range(num_positive, count):
        z = 0.0
        for f in range(width):
            z += x[j, f] * theta[first + f]
        odds += share[j] * math.exp(min(z, 10.0))
    theta[-1] = math.log(num_positive / max(odds, 1e-9))

    system = np.empty((size, size + 1))  # the Hessian's upper half, and the gradient beside it
    last_loss = np.inf
    for _ in range(MAX_NEWTON_STEPS):
        system[:] = 0.0
        loss = 0.0
        for a in range(size):
            system[a, a], system[a, size] = penalty[a], penalty[a] * (theta[a] - centre[a])
            loss += penalty[a] * (theta[a] - centre[a]) ** 2 / 2
        for j in range(count):
            k, row = category[j], x[j]
            z = theta[k]
            for f in range(width):
                z += row[f] * theta[first + f]
            small = math.exp(-abs(z))
            p = (1.0 if z > 0 else small) / (1 + small)
            loss += share[j] * (math.log(1 + small) + max(-z if j < num_positive else z, 0.0))
            error, curve = share[j] * (p - (j < num_positive)), share[j] * p * (1 - p)
            system[k, k] += curve
            system[k, size] += error
            for f in range(width):
                at, scaled = np.uint64(first + f), curve * row[f]  # unsigned indices are faster
                system[k, at] += scaled
                system[at, size] += error * row[f]
                for g in range(f, width):
                    system[at, np.uint64(first + g)] += scaled * row[np.uint64(g)]

        if not loss <= last_loss:
            for a in range(size):
                step[a] /= 2
                theta[a] += step[a]
            continue
        last_loss, gain = loss, _solve(system, step)
        for a in range(size):
            theta[a] -= step[a]
        if gain < LOSS_TOLERANCE:
            break
    return theta


@kernel
def _solve(system: np.ndarray, out: np.ndarray) -> float:
    """Solves ``H out = g`` by elimination, skipping the zeros between categories.

    Returns ``g @ out / 2``, the fall in loss that the step promises.
    """
    size, gain = len(out), 0.0
    for a in range(size):
        gain += system[a, size] ** 2 / system[a, a] / 2
        for b in range(a + 1, size):
            if system[a, b] != 0:
                factor = system[a, b] / system[a, a]
                for j in range(b, size + 1):
                    system[b, j] -= factor * system[a, j]
    for a in range(size - 1, -1, -1):
        rest = system[a, size]
        for b in range(a + 1, size):
            rest -= system[a, b] * out[b]
        out[a] = rest / system[a, a]
    return gain


@kernel
def weigh_features(features: np.ndarray, first: int, weight: np.ndarray, field: np.ndarray) -> None:
    """``field[c]`` becomes ``weight[c] @ features``."""
    width = len(field)
    sums = np.empty((_NODES_AT_ONCE, width))
    for start in range(0, field.shape[1], _NODES_AT_ONCE):
        count = min(_NODES_AT_ONCE, field.shape[1] - start)
        sums[:] = 0.0
        for f in range(len(features)):
            own, values = weight[:, f].copy(), features[f, start : start + count]
            for i in range(count):
                for c in range(width):
                    sums[i, c] += own[c] * values[i, np.uint64(first + c)]
        for c in range(width):
            for i in range(count):
                field[c, np.uint64(start + i)] = sums[i, c]


@kernel
def expected_cut(probability: np.ndarray) -> float:
    """The probability above which to call nodes, for the best expected F-score.

    That cut is half the score itself, and iterating so rises to it (Dinkelbach's method).
    """
    total = 0.0
    for p in probability:
        total += p
    cut, count, kept = 0.0, len(probability), probability.copy()
    while True:
        hits, before, count = 0.0, count, 0
        for j in range(before):
            p = kept[count] = kept[j]
            count += p > cut
            hits += p * (p > cut)
        if hits / (count + total) <= cut:
            return cut
        cut = hits / (count + total)


@kernel
def cut_classes(
    field: np.ndarray,
    category: np.ndarray,
    sign: np.ndarray,
    threshold: np.ndarray,
    f_score: np.ndarray,
) -> None:
    """Moves the thresholds from even odds to the cut with the best expected F-score."""
    probability = np.empty(len(category))
    for c in range(len(field)):
        has_positive = has_negative = False
        for i in range(len(category)):
            has_positive, has_negative = (
                has_positive | (sign[c, i] > 0),
                has_negative | (sign[c, i] < 0),
            )
            against = threshold[c, category[i]] - field[c, i]
            probability[i] = 1 / (1 + math.exp(min(against, 50.0)))
        if has_positive and has_negative:
            cut = expected_cut(probability)
            f_score[c] = 2 * cut
            for k in range(threshold.shape[1]):
                threshold[c, k] += math.log(cut / (1 - cut))


@kernel
def subtract_thresholds(field: np.ndarray, category: np.ndarray, threshold: np.ndarray) -> None:
    for c in range(len(field)):
        for i in range(len(category)):
            field[c, i] -= threshold[c, category[i]]
