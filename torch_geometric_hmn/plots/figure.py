"""What the pictures share: making a figure without a window, colours, and saving."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from torch_geometric_hmn.io.optional import require
from torch_geometric_hmn.utils.paths import PathLike, atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Values = Tensor | ArrayLike
MAX_COLOURS = 10
_MAX_NAME_LENGTH = 28


def new_figure(width: float = 6.4, height: float = 4.4) -> "Figure":
    """A figure that needs no display and that pyplot does not keep alive."""
    return require("matplotlib.figure", "plot").Figure((width, height), layout="constrained")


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


def to_array(values: Values) -> np.ndarray:
    """A tensor, or a list of numbers or of tensors such as a training loop's losses."""
    if isinstance(values, list | tuple) and any(isinstance(value, Tensor) for value in values):
        return np.array([to_array(value) for value in values])
    if not isinstance(values, Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def shown_names(names: Sequence[str] | None, count: int) -> list[str]:
    """Class names, short enough to fit, and safe from being read as formulas or hidden."""
    if names is not None and len(names) < count:
        raise ValueError(f"got {len(names)} class names for {count} classes: give one per class")
    shown = []
    for name in map(str, range(count) if names is None else names):
        name = name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"
        shown.append((" " if name.startswith("_") else "") + name.replace("$", r"\$"))
    return shown


def wrapped(text: str, width: int) -> str:
    """A long name on up to three lines, safe from being read as a formula."""
    return textwrap.fill(text, width, max_lines=3, placeholder="…").replace("$", r"\$")


def largest(sizes: np.ndarray, limit: int) -> np.ndarray:
    """The ids of up to ``limit`` of the largest classes that are not empty, in order."""
    ranked = np.argsort(-sizes, kind="stable")[:limit]
    return np.sort(ranked[sizes[ranked] > 0])
