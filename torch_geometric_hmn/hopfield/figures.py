"""How well held-out scores find a class's positives."""

from typing import NamedTuple

import numpy as np

# The levels at which the whole ranking, or its head, is better than chance. Positives that are
# neighbours lift each other, which widens the second test's tail, so its level is lower.
_WHOLE_LEVEL, _HEAD_LEVEL = 0.005, 0.002


class Figures(NamedTuple):
    """Of one class, or as arrays of many. The areas are NaN without both labels.

    Attributes:
        positives: How many nodes are positive.
        labelled: How many count.
        calls: How many score above 0.
        hits: How many of those are positive.
        auprc: Average precision.
        auroc: The area under the ROC curve.
        surprise: The sum over the positives of minus the log of the share of negatives above each.
    """

    positives: np.ndarray
    labelled: np.ndarray
    calls: np.ndarray
    hits: np.ndarray
    auprc: np.ndarray
    auroc: np.ndarray
    surprise: np.ndarray

    @property
    def f_score(self) -> np.ndarray:
        f_score = 2 * self.hits / np.maximum(self.positives + self.calls, 1)
        return np.where(np.isnan(self.auprc), np.nan, f_score)

    @property
    def beats_chance(self) -> np.ndarray:
        """Whether the positives rank high on the whole, or some of them very high."""
        from scipy.stats import gamma, norm

        pairs = self.positives * (self.labelled - self.positives)
        whole = norm.sf((self.auroc - 0.5) * np.sqrt(12 * pairs / (self.labelled + 1)))
        # Fisher's method. The negatives' order is a sample too, which matters where they are few.
        excess = (self.surprise - self.positives) * np.sqrt(
            1 - self.positives / self.labelled.clip(1)
        )
        head = gamma.sf(self.positives + excess, self.positives)
        return (whole < _WHOLE_LEVEL) | (head < _HEAD_LEVEL)


def measure(score: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """The fields of :class:`Figures` for one class."""
    ones, zeros = np.sort(score[positive]), np.sort(score[~positive])
    hits, calls = np.count_nonzero(ones > 0), np.count_nonzero(score > 0)
    auprc = auroc = surprise = np.nan
    if len(ones) and len(zeros):
        below, not_above = zeros.searchsorted(ones), zeros.searchsorted(ones, "right")
        found = len(ones) - ones.searchsorted(ones)
        auprc = (found / (found + len(zeros) - below)).mean()
        beaten = (below + not_above) / 2
        auroc = beaten.mean() / len(zeros)
        surprise = -np.log1p(-(beaten + 0.5) / (len(zeros) + 1)).sum()
    return np.array([len(ones), len(score), calls, hits, auprc, auroc, surprise])
