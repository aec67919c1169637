"""Precision and recall of rare classes, a panel each."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from torch_geometric_hmn.plots.figure import (
    Values,
    draw_curve,
    finish,
    new_figure,
    to_array,
    wrapped,
)
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PANELS, _PANELS_PER_ROW = 24, 3


def held_out_curves(
    y: Values,
    scores: Values,
    class_names: Sequence[str],
    *,
    title: str = "",
    path: PathLike | None = None,
) -> "Figure":
    """Draws each class's precision-recall curve above the precision of guessing.

    Args:
        y: 0/1 labels ``[N, C]``, for up to 24 classes that all have a positive.
        scores: ``[N, C]``, as from ``cross_validate``. Nodes with NaN are left out.
        class_names: The name of each class.
        title: Of the whole picture.
        path: Where to save it, if anywhere.
    """
    y, scores, count = to_array(y) > 0, to_array(scores), len(class_names)
    if not (y.shape == scores.shape and y.shape[1:] == (count,) and 0 < count <= _MAX_PANELS):
        raise ValueError(
            f"got shapes {y.shape} and {scores.shape}, and {count} names: give [N, C] twice and C "
            f"names, for 1 to {_MAX_PANELS} classes"
        )
    columns, rows = min(count, _PANELS_PER_ROW), -(-count // _PANELS_PER_ROW)
    figure = new_figure(max(3.6 * columns, 5.6), 0.6 + 3.2 * rows)
    for index, name in enumerate(class_names):
        counted = ~np.isnan(scores[:, index])
        truth = y[counted, index]
        ax = figure.add_subplot(rows, columns, index + 1)
        draw_curve(ax, truth, scores[counted, index], f"{truth.sum():,} known, AUPRC ")
        ax.axhline(truth.mean(), color="0.3", linestyle="--", label=f"chance {truth.mean():.2g}")
        ax.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(-0.03, 1.03))
        ax.set_title(wrapped(name, 38), fontsize="medium")
        ax.grid(alpha=0.3)
        ax.legend(fontsize="small")
    figure.suptitle(title)
    return finish(ax, path)
