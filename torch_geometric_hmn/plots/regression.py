"""The picture of how well numbers are predicted."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from torch_geometric_hmn.plots.figure import (
    Values,
    dot_style,
    finish,
    new_figure,
    shown_names,
    to_array,
)
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PANELS, _PANELS_PER_ROW = 12, 3
_LOGARITHMIC_FROM = 30  # the largest number over the median


def predicted_against_known(
    y: Values,
    predicted: Values,
    target_names: Sequence[str] | None = None,
    *,
    part: str = "",
    path: PathLike | None = None,
) -> "Figure":
    """Draws each node's prediction against its known number, a panel per target, up to twelve.

    Args:
        y: The known numbers, ``[N]`` or ``[N, targets]``. NaN is left out.
        predicted: Of the same shape.
        target_names: The name of each target.
        part: Which nodes these are, such as ``"Validation"``, for the title.
        path: Where to save the picture, if anywhere.
    """
    y, predicted = to_array(y), to_array(predicted)
    if y.ndim not in (1, 2) or not y.size or y.size != predicted.size or len(y) != len(predicted):
        raise ValueError(f"got shapes {y.shape} and {predicted.shape}: give [N] or [N, T] twice")
    y, predicted = y.reshape(len(y), -1), predicted.reshape(len(y), -1)
    count = min(y.shape[1], _MAX_PANELS)
    names = shown_names(target_names, count) if target_names or count > 1 else [""]
    columns, rows = min(count, _PANELS_PER_ROW), -(-count // _PANELS_PER_ROW)
    figure = new_figure(0.6 + 4.2 * columns, 0.6 + 4.0 * rows)
    for index, name in enumerate(names[:count]):
        points = np.c_[y[:, index], predicted[:, index]]
        points = points[np.isfinite(points).all(1)]
        ax = figure.add_subplot(rows, columns, index + 1, xlabel="known", ylabel="predicted")
        ax.set_title(f"{name}\n{len(points):,} nodes".lstrip(), fontsize="medium")
        if not len(points):
            continue
        ax.scatter(*points.T, **dot_style(len(points)))
        ends = [points.min(), points.max()]
        ax.plot(ends, ends, color="0.3", linewidth=1)
        median = np.median(abs(points[:, 0]))
        if abs(points).max() > _LOGARITHMIC_FROM * median > 0:  # or all but a few are one dot
            ax.set_xscale("symlog", linthresh=median / 10)
            ax.set_yscale("symlog", linthresh=median / 10)
    figure.suptitle(f"{part}: a right prediction lies on the line".lstrip(": "))
    return finish(ax, path)
