"""The picture of a clustering."""

from typing import TYPE_CHECKING

import numpy as np

from torch_geometric_hmn.plots.figure import (
    MAX_COLOURS,
    Values,
    dot_style,
    finish,
    largest,
    new_axes,
    side_legend,
    to_array,
)
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def cluster_map(cluster: Values, coordinates: Values, *, path: PathLike | None = None) -> "Figure":
    """Draws each node at its coordinates. The ten largest clusters get a colour each.

    Args:
        cluster: A cluster per node, from 0.
        coordinates: ``[N, 2]``, as :func:`~torch_geometric_hmn.operators.cluster_nodes` gives.
        path: Where to save the picture, if anywhere.
    """
    cluster, points = to_array(cluster), to_array(coordinates)
    if points.shape != (len(cluster), 2):
        raise ValueError(f"coordinates have shape {points.shape}: give two per node")
    sizes, ax = np.bincount(cluster), new_axes(width=7.2)
    coloured = largest(sizes, MAX_COLOURS)
    style = dot_style(len(points))
    if (rest := ~np.isin(cluster, coloured)).any():
        ax.scatter(*points[rest].T, color="0.8", label="others", **style)
    for k in coloured:
        label = f"{k}: {sizes[k]:,} nodes"
        ax.scatter(*points[cluster == k].T, label=label, **style)
    ax.set(xlabel="x", ylabel="y", title="Clusters in the plane of the lowest eigenvectors")
    side_legend(ax)
    return finish(ax, path)
