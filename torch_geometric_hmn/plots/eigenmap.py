"""The nodes in the plane of the magnetic Laplacian's lowest eigenvectors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.atomic import PathLike
from torch_geometric_hmn.operators import MagneticOperator, Walk, components, eigenpairs
from torch_geometric_hmn.plots.figure import (
    MAX_COLOURS,
    finish,
    largest,
    new_figure,
    shown_names,
    side_legend,
    to_array,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def magnetic_eigenmap(
    data: Data,
    y: Any = None,
    class_names: Sequence[str] | None = None,
    *,
    q: float = 0.25,
    tolerance: float = 0.0,
    path: PathLike | None = None,
) -> "Figure":
    """Draws the largest component twice: by the lowest eigenvector, and by the next two.

    The lowest eigenvector's phase orders the nodes along the walk's net flow. The next two,
    divided by it to cancel the degrees and that phase, set clusters apart.

    Args:
        data: The hypergraph.
        y: A class id per node to colour it by, negative for none.
        class_names: The name of each class id.
        q: The charge.
        tolerance: The largest error allowed in the Laplacian; 0 is exact.
        path: Where to save the picture, if anywhere.
    """
    data = IncidenceData.from_data(data)
    y = np.full(data.num_nodes, -1) if y is None else to_array(y)
    if y.shape != (data.num_nodes,):
        raise ValueError(f"y has shape {y.shape}: give one class id per node")
    figure = new_figure(10.5 if (y >= 0).any() else 9.2, 4.4)
    component = components(Walk.from_incidence(**data.structure()).operator())
    shown = component == component.bincount(minlength=1).argmax()
    structure = data.subgraph(shown).structure()
    operator = MagneticOperator.from_incidence(q=q, tolerance=tolerance, **structure)
    vectors = to_array(eigenpairs(operator, 3)[1])
    lowest, others = vectors[:, :1], np.pad(vectors[:, 1:], ((0, 0), (0, 3 - vectors.shape[1])))
    ratios = (others * lowest.conj()).real / np.maximum(abs(lowest) ** 2, 1e-6 / len(lowest))
    panels = {
        ("phase of eigenvector 1, in radians", "its magnitude"): np.c_[
            np.angle(lowest), abs(lowest)
        ],
        ("eigenvector 2", "eigenvector 3"): ratios,
    }

    y = y[to_array(shown)]
    sizes = np.bincount(y[y >= 0])
    names, coloured = shown_names(class_names, len(sizes)), largest(sizes, MAX_COLOURS)
    rest = ~np.isin(y, coloured)
    groups = [(rest, "0.7", "others" if (y[rest] >= 0).any() else "no label")] * bool(rest.any())
    groups += [(y == i, f"C{colour}", names[i]) for colour, i in enumerate(coloured)]
    style = {"s": np.clip(8000 / len(y), 2, 36), "alpha": 0.8, "linewidths": 0, "rasterized": True}
    for ax, (labels, points) in zip(figure.subplots(1, 2), panels.items()):
        for members, colour, name in groups:
            ax.scatter(*points[members].T, color=colour, label=name, **style)
        ax.set(xlabel=labels[0], ylabel=labels[1])
        ax.locator_params(nbins=6)
    if len(coloured):
        side_legend(ax, markerscale=(36 / style["s"]) ** 0.5)
    part = "" if len(y) == data.num_nodes else f": the largest component, {len(y):,} nodes"
    figure.suptitle(f"Magnetic eigenmap at q = {q:g}{part}")
    return finish(ax, path)
