"""A map of the nodes, from the magnetic Laplacian's lowest eigenvectors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import MagneticOperator, Walk, components, eigenpairs
from torch_geometric_hmn.operators.spectral.clustering import unit_points, without_self_steps
from torch_geometric_hmn.operators.spectral.plane import in_plane
from torch_geometric_hmn.operators.spectral.spectra import hermitian_on_host, lowest_eigenpairs
from torch_geometric_hmn.plots.figure import (
    GREY,
    MAX_COLOURS,
    MAX_DOT_COLOURS,
    Values,
    as_map,
    dot_colours,
    dot_style,
    draw_dots,
    finish,
    largest,
    new_figure,
    shown_names,
    side_legend,
    to_array,
)
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_VECTORS = 16
_COMPONENTS, _SMALL_COMPONENT = 20, 0.1  # at most so many, of over this share of the largest
_LEAST_PHASE = 0.05  # of that of one step which cannot be retraced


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
    """Draws the large components as a map, on which closely tied nodes lie together.

    The map is t-SNE of the lowest eigenvectors. If the walk has a net flow, a second panel orders
    the nodes along it, by the lowest eigenvector's phase.

    Args:
        data: The hypergraph.
        y: What to colour the nodes by: class ids, negative for none, or floats, NaN for none.
        class_names: The name of each class id.
        q: The charge.
        tolerance: The largest error allowed in the Laplacian; 0 is exact.
        legend_title: What the colours are.
        path: Where to save the picture, if anywhere.
    """
    data = IncidenceData.from_data(data)
    y = np.full(data.num_nodes, -1) if y is None else to_array(y)
    if y.shape != (data.num_nodes,):
        raise ValueError(f"y has shape {y.shape}: give one class id or number per node")
    parts = _large_components(data)
    operators = [
        MagneticOperator.from_incidence(q=q, tolerance=tolerance, **data.subgraph(ids).structure())
        for ids in parts
    ]
    panels = [in_plane(block_diag(*map(_points, operators)))]
    # With neither direction nor EDVW the walk is reversible, and its phase only mirrors degrees.
    if q and (data.incidence_role is not None or data.incidence_weight is not None):
        lowest = np.concatenate([to_array(eigenpairs(own, 1)[1][:, 0]) for own in operators])
        low, high = np.quantile(np.angle(lowest), [0.02, 0.98])
        if high - low > _LEAST_PHASE * 2 * np.pi * abs(q):
            panels.append(np.c_[np.angle(lowest), abs(lowest) / abs(lowest).max()])

    y = y[to_array(torch.cat(parts))]
    figure = new_figure(2.4 + 4.8 * len(panels), 5.2)
    axes = figure.subplots(1, len(panels), squeeze=False)[0]
    if y.dtype.kind == "f":
        _draw_numbers(axes, panels, y, legend_title)
    else:
        _draw_classes(axes, panels, y.astype(int), class_names, legend_title)
    as_map(axes[0])
    for ax in axes[1:]:
        side = "left" if q > 0 else "right"
        ax.set_xlabel(f"phase of the lowest eigenvector, in radians; the flow is to the {side}")
        ax.set(ylabel="its magnitude", ylim=(0, 1.05))
    title = f"Magnetic eigenmap at q = {q:g}" + "; no net flow to draw" * (len(panels) == 1)
    if len(y) < data.num_nodes:
        title += f"\n{len(y):,} of {data.num_nodes:,} nodes; the others are in smaller components"
    figure.suptitle(title, fontsize="medium")
    return finish(axes[0], path)


def _large_components(data: IncidenceData) -> list[Tensor]:
    component = components(Walk.from_incidence(**data.structure()).operator())
    sizes = to_array(component.bincount(minlength=1))
    if sizes.max() < 2:
        raise ValueError("no hyperedge joins two nodes, so there is nothing to map")
    is_large = sizes > max(_SMALL_COMPONENT * sizes.max(), 1)
    return [(component == k).nonzero()[:, 0] for k in largest(sizes * is_large, _COMPONENTS)]


def _points(operator: MagneticOperator) -> np.ndarray:
    """Of one component. The last column sets it apart from the others."""
    links = without_self_steps(hermitian_on_host(operator))
    values, vectors = lowest_eigenpairs(links, _VECTORS)
    # The lowest eigenvector holds only the degrees and the flow, so its phase is taken out.
    turned = vectors[:, 1:] * np.exp(-1j * np.angle(vectors[:, :1]))
    after_two_steps = turned * (1 - values[1:]).clip(min=1e-3) ** 2
    return np.c_[unit_points(after_two_steps), np.full(len(vectors), 2.0)]


def _draw_classes(
    axes: Sequence["Axes"],
    panels: list[np.ndarray],
    y: np.ndarray,
    class_names: Sequence[str] | None,
    title: str | None,
) -> None:
    sizes = np.bincount(y[y >= 0])
    names, coloured = shown_names(class_names, len(sizes)), largest(sizes, MAX_DOT_COLOURS)
    colours = dot_colours(len(coloured))
    if len(coloured) > MAX_COLOURS:  # the pale ones go to the small classes
        colours = colours[(-sizes[coloured]).argsort().argsort()]
    rest, style = ~np.isin(y, coloured), dot_style(len(y))
    for ax, points in zip(axes, panels):
        ax.scatter(*points[rest].T, color=GREY if len(coloured) else "C0", **style)
        if len(coloured):
            draw_dots(ax, points[~rest], colours[np.searchsorted(coloured, y[~rest])], **style)
    if len(coloured):
        for colour, i in zip(colours, coloured):
            ax.scatter([], [], color=colour, label=names[i])
        if rest.any():
            ax.scatter([], [], color=GREY, label="others" if (y[rest] >= 0).any() else "no label")
        side_legend(ax, title)


def _draw_numbers(
    axes: Sequence["Axes"], panels: list[np.ndarray], y: np.ndarray, title: str | None
) -> None:
    known, style = np.isfinite(y), dot_style(len(y))
    # A few extreme numbers must not take the whole range of colours.
    low, high = np.quantile(y[known], [0.05, 0.95]) if known.any() else (0, 1)
    for ax, points in zip(axes, panels):
        ax.scatter(*points[~known].T, color=GREY, **style)
        dots = draw_dots(ax, points[known], y[known], vmin=low, vmax=high, **style)
    ax.figure.colorbar(dots, ax=ax, label=title, extend="both")
