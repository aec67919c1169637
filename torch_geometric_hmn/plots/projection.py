"""The picture of HoMCat's projection and its decision line."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.plots.figure import finish, largest, new_figure, shown_names, to_array
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PANELS = 6
_PANELS_PER_ROW = 3
# sign, name, colour, marker; later ones are drawn on top
_GROUPS = ((-1, "negative", "0.6", "o"), (0, "unlabelled", "C0", "x"), (1, "positive", "C3", "o"))


def hopfield_projection(
    model: HopfieldMultiCategory,
    index: int = 0,
    class_names: Sequence[str] | None = None,
    category_names: Sequence[str] | None = None,
    *,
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
        path: Where to save the picture, if anywhere.
    """
    support, opposition, threshold, sign, category = map(to_array, model.project(index))
    ids, sizes = np.unique(category, return_counts=True)
    shown = ids[largest(sizes, _MAX_PANELS)]
    if category_names is None:
        titles = [f"category {k}" for k in shown]
    else:
        names = shown_names(category_names, ids[-1] + 1)
        titles = [names[k] for k in shown]

    columns, rows = min(len(shown), _PANELS_PER_ROW), -(-len(shown) // _PANELS_PER_ROW)
    figure = new_figure(2.4 + 3.0 * columns, 1.0 + 3.2 * rows)
    for place, (k, title) in enumerate(zip(shown, titles), 1):
        ax, own = figure.add_subplot(rows, columns, place), category == k
        for value, name, colour, marker in _GROUPS:
            nodes = own & (sign == value)
            style: dict[str, Any] = {
                "s": 14,
                "linewidths": 0.7 * (marker == "x"),
                "alpha": 0.7,
                "rasterized": True,
            }
            ax.scatter(
                opposition[nodes], support[nodes], c=colour, marker=marker, label=name, **style
            )
        ends = np.array([opposition[own].min(), opposition[own].max()])
        line, (bottom, top) = ends + threshold[own][0], ax.get_ylim()
        ax.plot(ends, line, "k", linewidth=1.2, label="decision line")
        ax.set_ylim(min(bottom, line[1]), max(top, line[0]))  # the points, and some of the line
        ax.set(xlabel="input from negatives", title=title if len(ids) > 1 else "")
        if (place - 1) % columns == 0:
            ax.set_ylabel("input from positives")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    name = f"class {index}" if class_names is None else shown_names(class_names, index + 1)[index]
    figure.suptitle(f"Projection for {name}")
    return finish(ax, path)
