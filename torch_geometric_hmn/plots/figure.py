"""What the pictures share: making a figure without a window, colours, and saving."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from torch_geometric_hmn.io.optional import import_extra
from torch_geometric_hmn.utils.paths import PathLike, atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection
    from matplotlib.figure import Figure

Values = Tensor | ArrayLike
MAX_COLOURS = 10
MAX_DOT_COLOURS = 18
GREY = "0.8"
_MAX_NAME_LENGTH = 28


def new_figure(width: float = 6.4, height: float = 4.4) -> "Figure":
    """A figure that needs no display and that pyplot does not keep alive."""
    return import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained")


def new_axes(ax: "Axes | None" = None, width: float = 6.4, height: float = 4.4) -> "Axes":
    """``ax``, or else the axes of a new figure."""
    return new_figure(width, height).add_subplot() if ax is None else ax


def finish(ax: "Axes", path: PathLike | None) -> "Figure":
    """The figure that ``ax`` is in, saved if there is a path."""
    figure: Any = ax.figure.figure
    if path is not None:
        save_figure(figure, path)
    return figure


def save_figure(figure: "Figure", path: PathLike) -> None:
    """Writes the figure atomically, in the format that the name ends in (PNG if none)."""
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower() or "png", dpi=150)


def draw_curve(
    ax: "Axes", truth: np.ndarray, scores: np.ndarray, label: str, after: str = ""
) -> None:
    """One class's precision-recall curve. Its area goes between ``label`` and ``after``."""
    from sklearn.metrics import precision_recall_curve

    precision, recall, _ = precision_recall_curve(truth, scores)
    area = -np.diff(recall) @ precision[:-1]
    ax.step(recall, precision, where="post", label=f"{label}{area:.2f}{after}")


def dot_style(count: int) -> dict[str, Any]:
    """For a scatter plot of so many nodes."""
    return {"s": np.clip(12_000 / count, 2, 36), "alpha": 0.8, "linewidths": 0, "rasterized": True}


def side_legend(ax: "Axes", title: str | None = None) -> None:
    ax.legend(
        title=title, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small"
    )


def dot_colours(count: int) -> np.ndarray:
    """``[count, 3]``: the usual colours and then paler ones, but no grey. Past 18 they recur."""
    colours = import_extra("matplotlib", "plot").colormaps["tab20"].colors
    coloured = [rgb for rgb in colours[::2] + colours[1::2] if len(set(rgb)) > 1]
    return np.resize(coloured, (count, 3))


def draw_dots(
    ax: "Axes", points: np.ndarray, colours: np.ndarray, **style: Any
) -> "PathCollection":
    """A dot per node, in shuffled order so that no class covers the others."""
    order = np.random.default_rng(0).permutation(len(points))
    return ax.scatter(points[order, 0], points[order, 1], c=colours[order], **style)


def as_map(ax: "Axes") -> None:
    """For a plane whose axes mean nothing."""
    ax.set(xticks=[], yticks=[], xlabel="nodes that are closely tied lie together")


def to_array(values: Values) -> np.ndarray:
    """A tensor, or a list of numbers or of tensors such as a training loop's losses."""
    if isinstance(values, list | tuple) and any(isinstance(value, Tensor) for value in values):
        return np.array([to_array(value) for value in values])
    if not isinstance(values, Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def shown_names(
    names: Sequence[str] | None, count: int, length: int = _MAX_NAME_LENGTH
) -> list[str]:
    """Class names, short enough to fit, and safe from being read as formulas or hidden."""
    if names is not None and len(names) < count:
        raise ValueError(f"got {len(names)} class names for {count} classes: give one per class")
    shown = []
    for name in map(str, range(count) if names is None else names):
        name = name if len(name) <= length else name[: length - 1] + "…"
        shown.append((" " if name.startswith("_") else "") + name.replace("$", r"\$"))
    return shown


def wrapped(text: str, width: int) -> str:
    """A long name on up to three lines, safe from being read as a formula."""
    return textwrap.fill(text, width, max_lines=3, placeholder="…").replace("$", r"\$")


def largest(sizes: np.ndarray, limit: int) -> np.ndarray:
    """The ids of up to ``limit`` of the largest classes that are not empty, in order."""
    ranked = np.argsort(-sizes, kind="stable")[:limit]
    return np.sort(ranked[sizes[ranked] > 0])
