"""How well held-out scores find a class's positives."""

from typing import NamedTuple

import numpy as np


class Figures(NamedTuple):
    """Of one class, or as arrays of many. The areas are NaN without both labels.

    Attributes:
        positives: How many nodes are positive.
        labelled: How many count.
        calls: How many score above 0.
        hits: How many of those are positive.
        auprc: Average precision.
        auroc: The area under the ROC curve.
    """

    positives: np.ndarray
    labelled: np.ndarray
    calls: np.ndarray
    hits: np.ndarray
    auprc: np.ndarray
    auroc: np.ndarray

    @property
    def f_score(self) -> np.ndarray:
        f_score = 2 * self.hits / np.maximum(self.positives + self.calls, 1)
        return np.where(np.isnan(self.auprc), np.nan, f_score)

    @property
    def p_value(self) -> np.ndarray:
        """A bound on the chance that random scores would find as many, or rank as well."""
        from scipy.stats import hypergeom, norm

        found = hypergeom.sf(self.hits - 1, self.labelled, self.positives, self.calls)
        pairs = self.positives * (self.labelled - self.positives)
        ranked = norm.sf((self.auroc - 0.5) * np.sqrt(12 * pairs / (self.labelled + 1)))
        return np.minimum(2 * np.minimum(found, ranked), 1)


def measure(score: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """The fields of :class:`Figures` for one class."""
    ones, zeros = np.sort(score[positive]), np.sort(score[~positive])
    hits, areas = np.count_nonzero(ones > 0), (np.nan, np.nan)
    if len(ones) and len(zeros):
        below, not_above = zeros.searchsorted(ones), zeros.searchsorted(ones, "right")
        found = len(ones) - ones.searchsorted(ones)
        precision = found / (found + len(zeros) - below)
        areas = precision.mean(), (below + not_above).mean() / 2 / len(zeros)
    return np.array([len(ones), len(score), hits + np.count_nonzero(zeros > 0), hits, *areas])
