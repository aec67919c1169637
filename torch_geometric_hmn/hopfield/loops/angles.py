"""Cost-sensitive learning of the angles and thresholds from projected points.

``plus[k, i]`` and ``minus[k, i]`` are point i's total weight to positives and to negatives of
category k. The positive points come first.
"""

import math
from typing import NamedTuple

import numpy as np

from torch_geometric_hmn.hopfield.loops.cuts import (
    ZERO,
    best_cut,
    cut_each_category,
    midway_below,
)
from torch_geometric_hmn.hopfield.loops.draws import uniform
from torch_geometric_hmn.kernels.cpu.jit import kernel

# Of angles that tie the earliest wins, so the search starts from the neutral one.
GRID = np.arctan(np.r_[np.geomspace(1, 200, 21), 1000, np.geomspace(1, 0.1, 6)[1:]])
ASCENDING = np.sort(GRID)
# One category's angle moves at most this many places along the grid at a time.
REACH = 4
MAX_ANGLE = float(GRID.max())
# Values closer than this share of the largest are equal, so no cut falls in a rounding error.
RESOLUTION = 2.0**-32
START_TEMPERATURE = 0.01


class Points(NamedTuple):
    """The points that the angles are searched on, of which ``some_positive`` are positive."""

    plus: np.ndarray
    minus: np.ndarray
    some_positive: int
    num_positive: int
    floor: float
    unit: float


@kernel
def fit_surface(
    plus: np.ndarray,
    minus: np.ndarray,
    category: np.ndarray,
    num_positive: int,
    per_category: bool,
    anneal_steps: int,
    seed: int,
    angle: np.ndarray,
    threshold: np.ndarray,
) -> float:
    """Fills ``angle`` and ``threshold``, one per category, and returns the training F-score."""
    num_categories, num_points = plus.shape
    reach, size = np.zeros(num_points), np.zeros(num_points)
    signed = False
    for k in range(num_categories):
        for i in range(num_points):
            reach[i] += plus[k, i]
            size[i] += abs(plus[k, i]) + abs(minus[k, i])
            signed |= (plus[k, i] < 0) | (minus[k, i] < 0)
    largest, touched, count, touched_positive = 0.0, np.empty(num_points, np.int64), 0, ZERO
    for i in range(num_points):
        largest = max(largest, size[i])
        touched[count] = i
        count += reach[i] > 0
        if i < num_positive:
            touched_positive = count
    if largest == 0:  # no two labelled nodes are linked: leave it to a vote of the neighbours
        angle[:], threshold[:] = math.pi / 4, 0.0
        return 0.0
    unit = RESOLUTION * largest

    # A rare class leaves most points without a positive neighbour. No cut above 0 calls them,
    # so the angles are searched on the rest; the threshold is then chosen on all.
    some_plus, some_minus, some_positive, floor = plus, minus, num_positive, -np.inf
    if not signed and 2 * count < num_points and touched_positive > 0:
        some_plus, some_minus = _columns(plus, touched[:count]), _columns(minus, touched[:count])
        some_positive, floor = touched_positive, unit
    points = Points(some_plus, some_minus, some_positive, num_positive, floor, unit)
    score = _search(points, angle)
    if anneal_steps > 0:
        _anneal(points, angle, score, anneal_steps, seed)

    value = np.empty(num_points)
    _surface(plus, minus, angle, value)
    for i in range(num_points):
        value[i] = _round(value[i], unit)
    score, lowest = best_cut(value, num_positive, ZERO, num_positive, -np.inf, 0.0)
    margin = 1024 * unit
    threshold[:] = midway_below(value, lowest, margin)
    if per_category:
        score = cut_each_category(value, category, num_positive, margin, threshold)
    return score


@kernel
def _search(points: Points, angle: np.ndarray) -> float:
    """Tries one shared angle, then one category's at a time until nothing improves."""
    plus, minus = points.plus, points.minus
    num_categories, num_points = plus.shape
    rest, all_plus, all_minus = np.zeros(num_points), np.zeros(num_points), np.zeros(num_points)
    for k in range(num_categories):
        _add(all_plus, plus[k], minus[k], 1.0, 0.0)
        _add(all_minus, plus[k], minus[k], 0.0, -1.0)
    score, shared = _best_angle(points, rest, all_plus, all_minus, GRID, 0.0, GRID[0])
    angle[:] = shared

    _surface(plus, minus, angle, rest)
    k, settled = 0, 0 if num_categories > 1 else 1
    while settled < num_categories:
        _add(rest, plus[k], minus[k], -math.sin(angle[k]), -math.cos(angle[k]))
        place = 0
        while ASCENDING[place] < angle[k]:
            place += 1
        trials = ASCENDING[max(place - REACH, 0) : place + REACH + 1]
        best, angle[k] = _best_angle(points, rest, plus[k], minus[k], trials, score, angle[k])
        _add(rest, plus[k], minus[k], math.sin(angle[k]), math.cos(angle[k]))
        score, settled = best, 0 if best > score else settled + 1
        k = (k + 1) % num_categories
    return score


@kernel
def _best_angle(
    points: Points,
    rest: np.ndarray,
    plus: np.ndarray,
    minus: np.ndarray,
    trials: np.ndarray,
    to_beat: float,
    winner: float,
) -> tuple[float, float]:
    """The best score and its angle among ``trials``, or ``to_beat`` and ``winner``."""
    value = np.empty(len(rest))
    for trial in trials:
        up, down = math.sin(trial), math.cos(trial)
        for i in range(len(rest)):
            value[i] = rest[i] + up * plus[i] - down * minus[i]
        score = _score(points, value, to_beat)
        if score > to_beat:
            to_beat, winner = score, trial
    return to_beat, winner


@kernel
def _anneal(points: Points, angle: np.ndarray, score: float, steps: int, seed: int) -> None:
    """Moves all angles at once, off the grid, by simulated annealing; keeps the best seen."""
    random = np.full(1, seed, np.int64)
    value = np.empty(points.plus.shape[1])
    current, trial, best = angle.copy(), angle.copy(), score
    for step in range(steps):
        heat = 0.02 ** (step / steps)
        for k in range(len(angle)):
            moved = current[k] + 0.5 * heat * (2 * uniform(random) - 1)
            trial[k] = min(max(moved, 0.0), MAX_ANGLE)
        _surface(points.plus, points.minus, trial, value)
        needed = score + START_TEMPERATURE * heat * math.log(1 - uniform(random))
        found = _score(points, value, needed)
        if found > needed:
            score, current = found, trial.copy()
            if score > best:
                best = score
                for k in range(len(angle)):
                    angle[k] = trial[k]


@kernel
def _score(points: Points, value: np.ndarray, to_beat: float) -> float:
    for i in range(len(value)):
        value[i] = _round(value[i], points.unit)
    base = points.num_positive
    return best_cut(value, points.some_positive, ZERO, base, points.floor, to_beat)[0]


@kernel
def _surface(plus: np.ndarray, minus: np.ndarray, angle: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0.0
    for k in range(len(angle)):
        _add(out, plus[k], minus[k], math.sin(angle[k]), math.cos(angle[k]))


@kernel
def _add(out: np.ndarray, plus: np.ndarray, minus: np.ndarray, up: float, down: float) -> None:
    for i in range(len(out)):
        out[i] += up * plus[i] - down * minus[i]


@kernel
def _round(value: float, unit: float) -> float:
    return np.rint(value * (1 / unit)) * unit


@kernel
def _columns(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    out = np.empty((len(matrix), len(columns)))
    for k in range(len(matrix)):
        for j in range(len(columns)):
            out[k, j] = matrix[k, columns[j]]
    return out
