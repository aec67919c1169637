"""Estimates how many of a pool's candidates are true, from where hidden hyperedges rank in it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri
from scipy.stats import rankdata

MOST_TRUE, _LEAST_TRUE = 0.7, 0.005
_DEVIATIONS = 4.0  # by which the hidden ones must beat chance
_LEVELS = np.linspace(0.05, 0.95, 19)


@dataclass(frozen=True)
class Mixture:
    """A pool as true and false candidates whose scores, on some scale, are two bell curves.

    The true ones score as hidden hyperedges do. So if the best hidden hyperedges still have much
    of the pool above them, that part of it is true.

    Args:
        true_share: Of the pool. It is 0 if hidden hyperedges do not stand out, as it is unknown.
        distance: Between the curves, in standard deviations.
    """

    true_share: float
    distance: float

    @staticmethod
    def fit(hidden: np.ndarray, pool: np.ndarray, pool_size: int) -> "Mixture":
        """From their scores. ``pool_size`` counts the distinct candidates behind ``pool``."""
        ordered = np.sort(pool)
        beaten = (ordered.searchsorted(hidden) + ordered.searchsorted(hidden, "right")) / 2
        above = 1 - beaten / len(pool)
        error = ((1 / len(hidden) + 1 / min(pool_size, len(pool))) / 12) ** 0.5
        if above.mean() > 0.5 - _DEVIATIONS * error:
            return Mixture(0.0, 0.0)
        seen = np.quantile(above, _LEVELS)
        share, distance = np.meshgrid(np.linspace(0, MOST_TRUE, 141), np.linspace(0, 6, 121))
        expected = _above(share[..., None], distance[..., None], -ndtri(_LEVELS))
        best = np.square(np.sqrt(expected) - np.sqrt(seen)).sum(-1).argmin()
        return Mixture(max(float(share.flat[best]), _LEAST_TRUE), float(distance.flat[best]))

    def against_false(self, auc: float) -> float:
        """The AUC against the false candidates alone, from that against the whole pool."""
        return float(np.clip((auc - self.true_share / 2) / (1 - self.true_share), 0, 1))

    def probabilities(self, pool: np.ndarray) -> np.ndarray:
        """That each of the pool's candidates is true, from their scores."""
        share, grid = max(self.true_share, _LEAST_TRUE), np.linspace(5, -11, 500)
        above = (rankdata(-pool) - 0.5) / len(pool)
        place = np.interp(above, _above(share, self.distance, grid), grid)
        return expit(logit(share) + self.distance * (place + self.distance / 2))


def _above(
    share: np.ndarray | float, distance: np.ndarray | float, place: np.ndarray
) -> np.ndarray:
    """The share of the pool above a place on the true candidates' curve."""
    return share * ndtr(-place) + (1 - share) * ndtr(-place - distance)
