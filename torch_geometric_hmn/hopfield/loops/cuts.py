"""Thresholds that maximise the F-score. In every array of points the positives come first."""

from typing import Any

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel

MIN_BINS, MAX_BINS = 64, 2**15
# For counters that are passed on: numba compiles each callee once more for a literal 0.
ZERO: Any = np.int64(0)


@kernel
def best_cut(
    value: np.ndarray,
    num_positive: int,
    hits: int,
    base: int,
    floor: float,
    to_beat: float,
) -> tuple[float, float]:
    """Maximises ``2 (hits + TP) / (base + number called)`` over cuts at or above ``floor``.

    Returns that score and the lowest value called, or ``(to_beat, inf)`` if no cut is better.
    The result is that of a sorted scan, but a histogram first bounds the score in each range of
    values, and only the ranges that could win are sorted.
    """
    low, high = np.inf, -np.inf
    for i in range(num_positive):
        low, high = min(low, value[i]), max(high, value[i])
    low = max(low, floor)
    if high < low:
        return to_beat, np.inf

    num_bins = min(max(num_positive, MIN_BINS), MAX_BINS)
    scale = (num_bins - 1) / (high - low) if high > low else 1.0
    bins = np.empty(len(value), np.uint16)
    for i in range(len(value)):
        place = min(max(value[i] - low, 0.0) * scale, num_bins - 1.0)
        bins[i] = (np.int32(place) + 1) * (value[i] >= low)
    counts = np.zeros((2, num_bins + 1), np.int64)
    for i in range(num_positive):
        counts[1, bins[i]] += 1
    for i in range(num_positive, len(value)):
        counts[0, bins[i]] += 1

    reached, tp, size = to_beat, hits, base
    for b in range(num_bins, 0, -1):
        tp, size = tp + counts[1, b], size + counts[1, b] + counts[0, b]
        if counts[1, b]:
            reached = max(reached, 2 * tp / size)

    top = bottom = ZERO
    tp, size = hits, base
    for b in range(num_bins, 0, -1):
        if counts[1, b]:
            bound = 2 * (tp + counts[1, b]) / (size + counts[1, b])
            if bound >= reached and bound > to_beat:
                if top == 0:
                    top, hits, base = b, tp, size
                bottom = b
        tp, size = tp + counts[1, b], size + counts[1, b] + counts[0, b]
    if top == 0:
        return to_beat, np.inf

    positives = _sorted_within(value[:num_positive], bins[:num_positive], bottom, top)
    negatives = _sorted_within(value[num_positive:], bins[num_positive:], bottom, top)
    lowest, j = np.inf, len(negatives)
    for i in range(len(positives) - 1, -1, -1):
        while j > 0 and negatives[j - 1] >= positives[i]:
            j -= 1
        tp = len(positives) - i
        score = 2 * (hits + tp) / (base + tp + len(negatives) - j)
        if score > to_beat and (i == 0 or positives[i - 1] < positives[i]):
            to_beat, lowest = score, positives[i]
    return to_beat, lowest


@kernel
def _sorted_within(value: np.ndarray, bins: np.ndarray, bottom: int, top: int) -> np.ndarray:
    kept, count = np.empty(len(value)), 0
    for i in range(len(value)):
        kept[count] = value[i]
        count += (bottom <= bins[i]) & (bins[i] <= top)
    kept = kept[:count]
    kept.sort()
    return kept


@kernel
def midway_below(value: np.ndarray, lowest: float, margin: float) -> float:
    """Halfway from ``lowest`` to the next value down, or ``margin`` below it if there is none."""
    below = -np.inf
    for x in value:
        below = max(below, x if x < lowest else -np.inf)
    return (lowest + below) / 2 if below > -np.inf else lowest - margin


@kernel
def cut_each_category(
    value: np.ndarray, category: np.ndarray, num_positive: int, margin: float, threshold: np.ndarray
) -> float:
    """Moves one category's ``threshold`` at a time while the pooled F-score rises; returns it.

    At rest every category maximises ``2 TP - F * (number called)``, which is the global optimum.
    """
    own = np.empty(len(value))
    score, improved = 0.0, True
    while improved:
        improved = False
        for k in range(len(threshold)):
            count = own_positive = own_hits = own_called = hits = ZERO
            base, highest = num_positive, -np.inf
            for i in range(len(value)):
                called, positive = value[i] > threshold[category[i]], i < num_positive
                if category[i] == k:
                    own[count], highest = value[i], max(highest, value[i])
                    count, own_positive = count + 1, own_positive + positive
                    own_hits, own_called = own_hits + (called & positive), own_called + called
                else:
                    hits, base = hits + (called & positive), base + called
            score, silent = 2 * (hits + own_hits) / (base + own_called), 2 * hits / base
            best, lowest = best_cut(
                own[:count], own_positive, hits, base, -np.inf, max(score, silent)
            )
            if best > score:
                score, improved = best, True
                calls_none = lowest == np.inf
                threshold[k] = (
                    highest + margin if calls_none else midway_below(own[:count], lowest, margin)
                )
    return score
