"""How a regressor did on labelled nodes that it was not trained on."""

import textwrap
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.stats
from torch import Tensor

from torch_geometric_hmn.utils.text import format_table

LEVEL = 0.9  # of the intervals in reports and tables


class NumberEvaluation(NamedTuple):
    """A regressor's figures. Print it for a summary.

    Attributes:
        method: Which nodes were scored, in a sentence.
        table: A row per ``target``: its ``nodes``, ``r2`` and mean absolute ``error``, each with
            the ``_low`` and ``_high`` end of its 95% interval, and ``error_of_mean`` for always
            guessing the mean. A test also has the ``coverage`` of the 90% intervals.
    """

    method: str
    table: pd.DataFrame

    def __str__(self) -> str:
        table, rows = self.table, []
        for row in table.itertuples():
            r2 = _shown(".3f", row.r2), _shown(".3f", row.r2_low, row.r2_high)
            error = _shown(".4g", row.error), _shown(".4g", row.error_low, row.error_high)
            rows.append(
                [row.target, f"{row.nodes:,}", *r2, *error, _shown(".4g", row.error_of_mean)]
            )
        header = ["target", "nodes", "R2", "95% interval", "mean error", "95% interval", "by mean"]
        notes = ["R2 is 1 if there is no error, and 0 for always guessing the mean."]
        notes += ["'by mean' is the mean error of that guess."]
        if "coverage" in table:
            header.append("covered")
            rows = [[*row, _shown(".1%", share)] for row, share in zip(rows, table.coverage)]
            notes.append(f"'covered' is the share of nodes within their {LEVEL:.0%} interval.")
        parts = [textwrap.fill(self.method, 100), format_table(header, rows)]
        parts.append(textwrap.fill(" ".join(notes), 100))
        if unskilled := list(table.target[(table.nodes > 0) & ~(table.r2_low > 0)]):
            names = ", ".join(map(repr, unskilled))
            parts.append(
                textwrap.fill(f"No skill is shown, as the mean may do as well: {names}", 100)
            )
        return "\n".join(parts)

    def in_full(self) -> str:
        return str(self)


def _shown(style: str, *figures: float) -> str:
    """A figure or an interval; a dash if there were too few nodes for it."""
    return " to ".join(format(f, style) for f in figures) if np.isfinite(figures).all() else "-"


def evaluate(
    method: str,
    titles: list[str],
    y: Tensor,
    predicted: Tensor,
    groups: Tensor | None,
    worth: float,
) -> NumberEvaluation:
    """Of ``[nodes, T]``. A node or a group counts as ``worth`` independent observations."""
    group = np.arange(len(y)) if groups is None else groups.numpy(force=True)
    rows = []
    for title, actual, said in zip(titles, y.t().double().numpy(), predicted.t().double().numpy()):
        given = ~np.isnan(actual)
        figures = _figures(actual[given], said[given], group[given], worth) if given.any() else {}
        rows.append({"target": title, "nodes": int(given.sum()), **figures})
    return NumberEvaluation(method, pd.DataFrame(rows))


@np.errstate(divide="ignore", invalid="ignore")  # a single node or value has no R²
def _figures(y: np.ndarray, said: np.ndarray, group: np.ndarray, worth: float) -> dict[str, float]:
    errors, spread = np.abs(y - said), np.abs(y - y.mean())
    unexplained, least, most = _ratio(errors**2, spread**2, group, worth)
    error, error_low, error_high = _ratio(errors, np.ones_like(errors), group, worth)
    return {
        "r2": 1 - unexplained,
        "r2_low": 1 - most,
        "r2_high": 1 - least,
        "error": error,
        "error_low": error_low,
        "error_high": error_high,
        "error_of_mean": spread.mean(),
    }


def _ratio(
    above: np.ndarray, below: np.ndarray, group: np.ndarray, worth: float
) -> tuple[float, float, float]:
    """The ratio of two sums, and its 95% interval by the jackknife on its logarithm."""
    ids = np.unique(group, return_inverse=True)[1]
    above, below = np.bincount(ids, above), np.bincount(ids, below)
    ratio, freedom = above.sum() / below.sum(), len(above) - 1
    without_each = np.log((above.sum() - above) / (below.sum() - below))
    deviation = np.sqrt(freedom * without_each.var() / worth) if ratio else 0.0
    factor = np.exp(scipy.stats.t.isf(0.025, freedom) * deviation)
    return ratio, ratio / factor, ratio * factor
