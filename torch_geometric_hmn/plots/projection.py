"""The picture of HoMCat's projection and its decision line."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from torch_geometric_hmn.hopfield.calls import best_nodes
from torch_geometric_hmn.hopfield.projection import Projection
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.plots.figure import (
    finish,
    largest,
    new_figure,
    shown_names,
    to_array,
    wrapped,
)
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_PANELS = 6
_PANELS_PER_ROW = 3
_NUM_NAMED = 8
_LEAST_WIDTH = 0.002  # of the height
# sign, name, colour, marker; later ones are drawn on top
_GROUPS = ((-1, "negative", "0.6", "o"), (0, "unlabelled", "C0", "x"), (1, "positive", "C3", "o"))


def hopfield_projection(
    model: HopfieldMultiCategory,
    index: int = 0,
    class_names: Sequence[str] | None = None,
    category_names: Sequence[str] | None = None,
    *,
    node_names: Sequence[str] | None = None,
    path: PathLike | None = None,
) -> "Figure":
    """Draws each node's evidence for a class against its evidence against, a panel per category.

    A node above the line starts the dynamics with a positive field. A labelled node's own label
    plays no part in its place. Beyond six categories, the largest are drawn.

    Args:
        model: A fitted model.
        index: The class.
        class_names: The name of each class.
        category_names: The name of each category id.
        node_names: The name of each node. With them the best candidates are named.
        path: Where to save the picture, if anywhere.
    """
    projection, named = model.project(index), {}
    if node_names is not None:
        field = to_array(projection.support - projection.opposition - projection.threshold)
        candidates = np.where(to_array(projection.sign) > 0, -np.inf, field)
        named = {int(i): node_names[i] for i in best_nodes(candidates, _NUM_NAMED)}
    name = f"class {index}" if class_names is None else str(class_names[index])
    return draw_projection(projection, name, category_names, named, path=path)


def draw_projection(
    projection: Projection,
    name: str,
    category_names: Sequence[str] | None = None,
    named: Mapping[int, str] | None = None,
    *,
    path: PathLike | None = None,
) -> "Figure":
    """As :func:`hopfield_projection`, from a model's ``project``, with ``named`` nodes marked."""
    support, opposition, threshold, sign, category = map(to_array, projection)
    ids, sizes = np.unique(category, return_counts=True)
    shown = ids[largest(sizes, _MAX_PANELS)]
    if category_names is None:
        titles = [f"category {k}" for k in shown]
    else:
        names = shown_names(category_names, ids[-1] + 1)
        titles = [names[k] for k in shown]

    rows = -(-len(shown) // _PANELS_PER_ROW)
    columns = -(-len(shown) // rows)
    figure = new_figure(2.4 + 3.0 * columns, 1.0 + 3.2 * rows)
    for place, (k, title) in enumerate(zip(shown, titles), 1):
        ax, own = figure.add_subplot(rows, columns, place), category == k
        cut = np.median(threshold[own])
        height = support - (threshold - cut)  # a panel may mix thresholds
        for value, group, colour, marker in _GROUPS:
            nodes = own & (sign == value)
            ax.scatter(
                opposition[nodes],
                height[nodes],
                s=14,
                c=colour,
                marker=marker,
                linewidths=0.7 * (marker == "x"),
                alpha=0.7,
                label=group,
                rasterized=True,
            )
        # If every node gets the same from the negatives, the axis must not magnify rounding.
        room = _LEAST_WIDTH * (np.ptp(height[own]) or 1)
        ends = np.array([opposition[own].min() - room, opposition[own].max() + room])
        line, (bottom, top) = ends + cut, ax.get_ylim()
        ax.plot(ends, line, "k", linewidth=1.2, label="decision line")
        ax.set_ylim(min(bottom, line[1]), max(top, line[0]))  # the points, and some of the line
        _name(ax, [(opposition[i], height[i], text) for i, text in (named or {}).items() if own[i]])
        ax.set(xlabel="input from negatives", title=title if len(ids) > 1 else "")
        if (place - 1) % columns == 0:
            ax.set_ylabel("input from positives")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.suptitle(wrapped(f"Projection for {name}", 25 + 30 * columns))
    return finish(ax, path)


def _name(ax: "Axes", points: list[tuple[float, float, str]]) -> None:
    """Names in a column at the right, in the points' order from the top, so that none overlap."""
    if points:
        left, right = ax.get_xlim()
        ax.set_xlim(left, right + 0.35 * (right - left))
        xs, ys, _ = zip(*points)
        ax.scatter(xs, ys, s=40, facecolors="none", edgecolors="k", linewidths=0.8)
    for row, (x, y, text) in enumerate(sorted(points, key=lambda point: -point[1])):
        ax.annotate(
            shown_names([text], 1)[0],
            (x, y),
            (0.98, 0.95 - 0.07 * row),
            textcoords="axes fraction",
            ha="right",
            va="center",
            fontsize="small",
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "color": "0.3", "relpos": (0, 0.5)},
        )
