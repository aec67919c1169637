"""Prediction intervals, from the errors on held-out nodes whose predictions were alike."""

import numpy as np
import scipy.stats

_IN_EACH_TAIL = 15  # errors; a window holds enough nodes for so many
_LEAST_REACH = 1e-6


def error_bounds(
    predicted: np.ndarray, held_out: np.ndarray, errors: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """How far below and above each prediction its interval reaches.

    Args:
        predicted: ``[N]``, for one target.
        held_out: The predictions for held-out nodes.
        errors: Those nodes' targets, less their predictions.
        level: The share of targets that the intervals should hold.
    """
    if not len(errors):  # a rare target, of which the folds held out no node
        return np.full(len(predicted), -np.inf), np.full(len(predicted), np.inf)
    tail, order = (1 - level) / 2, held_out.argsort(kind="stable")
    num_windows = max(int(len(errors) * tail / _IN_EACH_TAIL), 1)
    windows = np.array_split(order, num_windows)
    centers = [np.median(held_out[window]) for window in windows]
    bounds = np.array([_quantiles(errors[window], tail) for window in windows])

    def around(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        below, above = (np.interp(values, centers, side) for side in bounds.T)
        return below.clip(max=-_LEAST_REACH), above.clip(min=_LEAST_REACH)

    # Between a narrow window and a wide one the bounds hold too much, so all are scaled back.
    needed = np.max([errors / bound for bound in around(held_out)], axis=0)
    factor = min(np.quantile(needed, level, method="weibull"), 1) if num_windows > 1 else 1
    below, above = around(predicted)
    return factor * below, factor * above


def _quantiles(errors: np.ndarray, tail: float) -> np.ndarray:
    """A new error lies below the k-th of n with probability k / (n + 1)."""
    count = len(errors)
    if tail * (count + 1) < 1:  # too few to reach so far, so they are taken to be normal
        reach = scipy.stats.t.isf(tail, count) * np.sqrt(np.mean(errors**2))
        return np.array([min(-reach, errors.min()), max(reach, errors.max())])
    return np.quantile(errors, [tail, 1 - tail], method="weibull")
