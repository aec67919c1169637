"""The nodes in the plane of the magnetic Laplacian's lowest eigenvectors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import MagneticOperator, Walk, components, eigenpairs
from torch_geometric_hmn.plots.figure import (
    MAX_COLOURS,
    Values,
    dot_style,
    finish,
    largest,
    new_figure,
    shown_names,
    side_legend,
    to_array,
)
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CANDIDATES = 24
_LEAST_SPREAD = 0.3
_GREY = "0.8"


def magnetic_eigenmap(
    data: Data,
    y: Values | None = None,
    class_names: Sequence[str] | None = None,
    *,
    q: float = 0.25,
    tolerance: float = 0.0,
    legend_title: str | None = None,
    path: PathLike | None = None,
) -> "Figure":
    """Draws the largest component twice: by the lowest eigenvector, and by the next two.

    The lowest eigenvector's phase orders the nodes along the walk's net flow. The next two,
    divided by it to cancel the degrees and that phase, set clusters apart. Eigenvectors that
    live on a few nodes, such as a pair of near-duplicates, are passed over.

    Args:
        data: The hypergraph.
        y: A class id per node to colour it by, negative for none.
        class_names: The name of each class id.
        q: The charge.
        tolerance: The largest error allowed in the Laplacian; 0 is exact.
        legend_title: What the colours are.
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
    panels = _coordinates(to_array(eigenpairs(operator, _CANDIDATES)[1]))

    y = y[to_array(shown)]
    sizes = np.bincount(y[y >= 0])
    names, coloured = shown_names(class_names, len(sizes)), largest(sizes, MAX_COLOURS)
    rest = ~np.isin(y, coloured)
    colours = np.char.add("C", np.searchsorted(coloured, y).astype(str))
    # Shuffled, so that no class covers the others.
    order = np.random.default_rng(0).permutation(np.flatnonzero(~rest))
    style = dot_style(len(y))
    for ax, (labels, points) in zip(figure.subplots(1, 2), panels.items()):
        low, high = np.quantile(points, [0.01, 0.99], axis=0)
        drawn = points.clip(low - (high - low) / 2, high + (high - low) / 2)
        ax.scatter(*drawn[rest].T, color=_GREY if len(coloured) else "C0", **style)
        ax.scatter(*drawn[order].T, color=colours[order].tolist() or None, **style)
        ax.set(xlabel=labels[0], ylabel=labels[1])
        ax.locator_params(nbins=6)
        if moved := (drawn != points).any(1).sum():
            ax.set_title(f"outliers drawn at the edge: {moved:,}", fontsize="small", loc="right")
    if len(coloured):
        for colour, i in enumerate(coloured):
            ax.scatter([], [], color=f"C{colour}", label=names[i])
        if rest.any():
            ax.scatter([], [], color=_GREY, label="others" if (y[rest] >= 0).any() else "no label")
        side_legend(ax, legend_title)
    part = "" if len(y) == data.num_nodes else f": the largest component, {len(y):,} nodes"
    figure.suptitle(f"Magnetic eigenmap at q = {q:g}{part}")
    return finish(ax, path)


def _coordinates(vectors: np.ndarray) -> dict[tuple[str, str], np.ndarray]:
    """The points of each panel, by the labels of its axes."""
    vectors = np.pad(vectors, ((0, 0), (0, max(3 - vectors.shape[1], 0))))
    lowest, count = vectors[:, :1], len(vectors)
    spread = abs(vectors[:, 1:]).sum(0) ** 2 / count  # the share of nodes that a vector lives on
    chosen = 1 + np.sort(np.argsort(-spread.clip(max=_LEAST_SPREAD), kind="stable")[:2])
    ratios = (vectors[:, chosen] * lowest.conj()).real / np.maximum(abs(lowest) ** 2, 1e-6 / count)
    return {
        ("phase of eigenvector 1, in radians", "its magnitude"): np.c_[
            np.angle(lowest), abs(lowest)
        ],
        (f"eigenvector {chosen[0] + 1}", f"eigenvector {chosen[1] + 1}"): ratios,
    }
