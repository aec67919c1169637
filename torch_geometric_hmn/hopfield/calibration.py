"""From scores to probabilities, by how often held-out nodes with such scores were positive.

Each class has a rising curve of log-odds, given by its values at :data:`KNOTS`. A class of a few
nodes cannot show its own curve, so classes of like size share one, and each adds a small shift.
"""

from typing import NamedTuple

import numpy as np
import scipy.optimize
from scipy.special import expit, logit

KNOTS = np.array([-16, -10, -8, -6, -5, -4, -3, -2, -1, 0, 1.5, 3, 6], float)
NUM_BINS = 110
_BIN_WIDTH = (KNOTS[-1] - KNOTS[0]) / NUM_BINS
# The class sizes at which the shared curve is learned.
_SIZES = np.array([1, 2, 3, 5, 8, 14, 30, 100, 400, 2000, 10_000], float)
# Precisions of the Gaussian priors: on a change to the curves, on its steps from knot to knot and
# from size to size, and on one class's shift.
_CHANGE, _KNOT_STEP, _SIZE_STEP, _SHIFT = 0.2, 4.0, 20.0, 15.0
# A class's shift is for its calls: it grows from nothing to whole between these levels.
_SHIFT_RAMP = (-6.0, -3.0)
# Above this level a small class's log-odds are expected to rise more slowly, by these shares at
# these sizes: its confident calls come from one or two families, which are right or wrong together.
_DOUBT_FROM, _DOUBT, _DOUBT_SIZES = -2.0, (0.45, 0.1), (10, 100)
# Where more of a level's nodes are known positives than the missing share allows, the rest would
# seem certain. It is the share that is wrong there, so they get about this.
_MOST_FOR_NEGATIVES = 0.9
_LEAST_SLOPE = 0.02
_CERTAIN = 1e4


class Curves(NamedTuple):
    """From levels to log-odds, ``[C, knots]``, for nodes without a label and for negatives."""

    unlabelled: np.ndarray
    negative: np.ndarray

    def probability(self, index: int, level: np.ndarray, is_negative: np.ndarray) -> np.ndarray:
        """For some nodes of one class."""
        if_negative = probability_of(level, self.negative[index])
        return np.where(is_negative, if_negative, probability_of(level, self.unlabelled[index]))


def levels(
    scores: np.ndarray,
    sign: np.ndarray,
    f_score: np.ndarray,
    plain: bool,
    fields: np.ndarray | None = None,
) -> np.ndarray:
    """``[N, C]`` scores on one scale for all classes: about the log-odds.

    The best cut for the F-score lies at a probability of half that score. A class that lacks
    positives or negatives lies past an end of the scale. If ``fields``, ``[..., C]``, are given,
    they are put on that scale in place of the scores.
    """
    fields = scores if fields is None else fields
    if plain:  # its field has no unit
        spread = scores.std(0, dtype=np.float64).astype(np.float32)
        fields = 2 * np.arcsinh(fields / np.where(spread > 0, spread, 1))
    cut = logit(np.clip(f_score / 2, 0.02 if plain else 1e-7, 0.5))
    cut[sign.min(0) >= 0] = _CERTAIN
    cut[sign.max(0) <= 0] = -_CERTAIN
    return fields + cut.astype(np.float32)


def count(level: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """``[2, bins]``: one class's negatives and positives by level. Certain ones say nothing."""
    bins = ((level - KNOTS[0]) / _BIN_WIDTH).clip(0, NUM_BINS - 1).astype(np.intp)
    bins = (bins + NUM_BINS * positive)[np.abs(level) < _CERTAIN / 2]
    return np.bincount(bins, minlength=2 * NUM_BINS).reshape(2, NUM_BINS)


def fit_curves(
    counts: np.ndarray, sizes: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """``[C, knots]``: the curves that explain the held-out nodes best.

    Args:
        counts: ``[C, 2, bins]``: held-out negatives and positives by level.
        sizes: ``[C]``: each class's labelled positives.
        start: The curves to expect without evidence. By default a level is the log-odds,
            less some doubt about high ones.
    """
    start = _expected_curves(sizes) if start is None else start
    by_size = _hats(np.log(sizes.clip(1)), np.log(_SIZES))
    by_level = _hats(KNOTS[0] + _BIN_WIDTH * (np.arange(NUM_BINS) + 0.5), KNOTS)
    ramp = np.interp(KNOTS, _SHIFT_RAMP, (0.0, 1.0))
    hits, totals = counts[:, 1], counts.sum(1)
    shape = len(_SIZES), len(KNOTS)
    steps = [np.diff(np.eye(length), axis=0) for length in shape]
    prior = _CHANGE * np.eye(shape[0] * shape[1])
    prior += _SIZE_STEP * np.kron(steps[0].T @ steps[0], np.eye(shape[1]))
    prior += _KNOT_STEP * np.kron(np.eye(shape[0]), steps[1].T @ steps[1])
    size_pairs, level_pairs = _outer(by_size), _outer(by_level)

    def curves(change: np.ndarray) -> np.ndarray:
        return start + by_size @ change.reshape(shape)

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        odds = curves(change) @ by_level.T
        misfit = (totals * np.logaddexp(0, odds) - hits * odds).sum()
        gradient = by_size.T @ (totals * expit(odds) - hits) @ by_level
        return misfit + change @ prior @ change / 2, gradient.ravel() + prior @ change

    def hessian(change: np.ndarray) -> np.ndarray:
        p = expit(curves(change) @ by_level.T)
        pairs = size_pairs.T @ (totals * p * (1 - p)) @ level_pairs
        pairs = pairs.reshape(shape[0], shape[0], shape[1], shape[1]).swapaxes(1, 2)
        return pairs.reshape(prior.shape) + prior

    found = scipy.optimize.minimize(
        loss, np.zeros(len(prior)), jac=True, hess=hessian, method="trust-exact", tol=1e-2
    )
    shared, shift, rise = curves(found.x), np.zeros((len(sizes), 1)), by_level @ ramp
    for _ in range(8):  # Newton's method, in bounded steps
        p = expit((shared + shift * ramp) @ by_level.T)
        slope = (totals * p - hits) @ rise + _SHIFT * shift[:, 0]
        shift[:, 0] -= (slope / ((totals * p * (1 - p)) @ rise**2 + _SHIFT)).clip(-0.5, 0.5)
    tilt = _LEAST_SLOPE * KNOTS
    return np.maximum.accumulate(shared + shift * ramp - tilt, axis=1) + tilt


def fit_missing_curves(
    counts: np.ndarray, sizes: np.ndarray, missing_share: float, start: np.ndarray | None = None
) -> np.ndarray:
    """As :func:`fit_curves`, for the chance that a negative is a positive whose label is missing.

    If a fifth of all positives is missing at random, then at every level one of the negatives is
    a positive for each four known ones.
    """
    missing_per_known = missing_share / (1 - missing_share)
    start = _expected_curves(sizes) + np.log(missing_per_known) if start is None else start
    # In these units each known positive stays one piece of evidence.
    known, negatives = counts[:, 1], counts[:, 0] / missing_per_known
    curves = fit_curves(np.stack([negatives - known, known], axis=1), sizes, start)
    return np.minimum(curves, logit(_MOST_FOR_NEGATIVES) + _LEAST_SLOPE * KNOTS)


def _expected_curves(sizes: np.ndarray) -> np.ndarray:
    doubt = np.interp(np.log(sizes.clip(1)), np.log(_DOUBT_SIZES), _DOUBT)
    return KNOTS - np.outer(doubt, (KNOTS - _DOUBT_FROM).clip(0))


def probability_of(level: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """For one class. Past the last knot the curve keeps rising a little, which keeps the ranks."""
    beyond = _LEAST_SLOPE * (level - level.clip(KNOTS[0], KNOTS[-1]))
    return expit(np.interp(level, KNOTS, curve) + beyond).astype(np.float32)


def _hats(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """``[values, knots]``: the weights of linear interpolation."""
    return np.stack([np.interp(values, knots, unit) for unit in np.eye(len(knots))], axis=1)


def _outer(rows: np.ndarray) -> np.ndarray:
    return (rows[:, :, None] * rows[:, None]).reshape(len(rows), rows.shape[1] ** 2)
