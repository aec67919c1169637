"""The picture of a clustering."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from torch_geometric_hmn.plots.figure import (
    MAX_DOT_COLOURS,
    Values,
    as_map,
    dot_colours,
    dot_style,
    draw_dots,
    finish,
    largest,
    new_axes,
    shown_names,
    side_legend,
    to_array,
)
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_NUMBERED = 60
_DESCRIPTION_LENGTH = 40


def cluster_map(
    cluster: Values,
    coordinates: Values,
    descriptions: Sequence[str] | None = None,
    *,
    path: PathLike | None = None,
) -> "Figure":
    """Draws each node at its coordinates, and each cluster's number amid its nodes.

    Args:
        cluster: A cluster per node, from 0.
        coordinates: ``[N, 2]``, as :func:`~torch_geometric_hmn.operators.cluster_nodes` gives.
        descriptions: A few words per cluster for the legend, such as its markers.
        path: Where to save the picture, if anywhere.
    """
    cluster, points = to_array(cluster), to_array(coordinates)
    if points.shape != (len(cluster), 2):
        raise ValueError(f"coordinates have shape {points.shape}: give two per node")
    sizes = np.bincount(cluster)
    colours = dot_colours(len(sizes))
    texts = shown_names(descriptions or [""] * len(sizes), len(sizes), _DESCRIPTION_LENGTH)
    ax = new_axes(width=7.4 + 0.06 * max(map(len, texts)), height=5.4)
    is_placed = points.any(1)
    draw_dots(ax, points[is_placed], colours[cluster[is_placed]], **dot_style(len(points)))
    for k in largest(sizes, _MAX_NUMBERED):
        _number(ax, k, points[is_placed & (cluster == k)])
    listed = largest(sizes, MAX_DOT_COLOURS)
    for k in listed:
        label = f"{k} ({sizes[k]:,} nodes)  {texts[k]}"
        ax.scatter([], [], color=colours[k], label=label.rstrip())
    count = int(np.count_nonzero(sizes))
    side_legend(ax, f"the {len(listed)} largest" if len(listed) < count else None)
    as_map(ax)
    title = f"{count:,} cluster{'s' * (count > 1)}"
    if not is_placed.all():
        title += f"; {(~is_placed).sum():,} nodes in small components are not drawn"
    ax.set_title(title, fontsize="medium")
    return finish(ax, path)


def _number(ax: "Axes", cluster: int, points: np.ndarray) -> None:
    """At the node nearest to the median, which may itself lie between two parts."""
    if len(points):
        middle = points[abs(points - np.median(points, axis=0)).sum(1).argmin()]
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.7, "linewidth": 0}
        ax.annotate(str(cluster), middle, (4, 4), textcoords="offset points", bbox=box)
