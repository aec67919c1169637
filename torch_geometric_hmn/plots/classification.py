"""Pictures of how a classifier trained and how well it does."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from torch_geometric_hmn.io.optional import import_extra
from torch_geometric_hmn.plots.figure import (
    MAX_COLOURS,
    Values,
    draw_curve,
    finish,
    largest,
    new_axes,
    new_figure,
    shown_names,
    side_legend,
    to_array,
)
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_MATRIX_CLASSES = 40
_MAX_CLASSES_WITH_COUNTS = 20


def training_curves(
    history: Mapping[str, Sequence[float]], *, path: PathLike | None = None
) -> "Figure":
    """Draws each series against the epoch: losses in one panel, and scores in another.

    Args:
        history: Series by name, such as a classifier's ``history``. Names that contain ``loss``
            are losses. A series called ``epoch`` gives the epochs, which are otherwise 1, 2, ...
        path: Where to save the picture, if anywhere.
    """
    panels: dict[str, list[str]] = {}
    for name, series in history.items():
        if len(series) and name != "epoch":
            panels.setdefault("loss" if "loss" in name else "score", []).append(name)
    if not panels:
        raise ValueError("the history is empty: fit a model first")
    colours: dict[str, str] = {}
    figure = new_figure(4.6 * len(panels), 3.6)
    for ax, (quantity, names) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items()
    ):
        for name in names:
            values = to_array(history[name])
            epochs = history.get("epoch", range(1, len(values) + 1))[: len(values)]
            # One colour per model, whose name comes before "train" or "validation".
            model = re.split(r"train|val|loss", name)[0]
            colour = colours.setdefault(model, f"C{len(colours)}")
            line = "--" if "train" in name else "-"
            ax.plot(epochs, values, f"{colour}.{line}", markersize=3, label=name.replace("_", " "))
        ax.set(xlabel="epoch", ylabel=quantity)
        ax.locator_params(axis="x", integer=True)
        ax.grid(alpha=0.3)
        ax.legend(frameon=False, fontsize="small")
    return finish(ax, path)


def confusion_matrix(
    y: Values,
    predicted: Values,
    class_names: Sequence[str] | None = None,
    *,
    part: str = "",
    ax: "Axes | None" = None,
    path: PathLike | None = None,
) -> "Figure":
    """Draws how often each class was taken for each other, shaded by its share of the row.

    Beyond 40 classes, the smallest are drawn as one.

    Args:
        y: True class ids ``[N]``. Nodes with a negative id are left out.
        predicted: Predicted class ids ``[N]``.
        class_names: The name of each class id.
        part: Which nodes these are, such as ``"Validation"``, for the title.
        ax: Axes to draw in. A new figure by default.
        path: Where to save the picture, if anywhere.
    """
    y, predicted = to_array(y), to_array(predicted)
    if y.ndim != 1 or y.shape != predicted.shape or not (y >= 0).any():
        raise ValueError(
            f"got shapes {y.shape} and {predicted.shape}: give two class ids per node, or for "
            "scores [N, C] their argmax(1)"
        )
    y, predicted = y[y >= 0], predicted[y >= 0]
    if (predicted < 0).any() or (y % 1).any() or (predicted % 1).any():
        raise ValueError(
            "classes must be whole numbers from 0: for the probability p of class 1, pass p > 0.5"
        )
    y, predicted = y.astype(int), predicted.astype(int)
    sizes = np.bincount(np.concatenate([y, predicted]))
    kept = largest(sizes, _MAX_MATRIX_CLASSES)
    all_names = shown_names(class_names, len(sizes))
    names = [all_names[i] for i in kept]
    if len(kept) < np.count_nonzero(sizes):
        names.append("others")
    place = np.full(len(sizes), len(kept))
    place[kept] = np.arange(len(kept))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (place[y], place[predicted]), 1)
    shares = counts / counts.sum(1, keepdims=True).clip(1)

    side = 3.2 + 0.22 * len(names) + 0.06 * max(map(len, names))
    ax = new_axes(ax, side + 1, side)
    roots = import_extra("matplotlib.colors", "plot").PowerNorm(0.5, 0, 1)  # or errors are too pale
    image = ax.imshow(shares, cmap="Blues", norm=roots)
    ax.figure.colorbar(image, ax=ax, label="share of the true class", shrink=0.8)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, **(slant if max(map(len, names)) > 2 else {}))
    ax.set_yticks(range(len(names)), names)
    accuracy = (y == predicted).mean()
    title = f"{part} accuracy {accuracy:.1%} on {len(y):,} nodes"
    ax.set(xlabel="predicted", ylabel="true")
    ax.set_title(_as_sentence(title), fontsize="medium")
    if len(names) <= _MAX_CLASSES_WITH_COUNTS:
        for row, column in zip(*counts.nonzero()):
            colour = "white" if shares[row, column] > 0.35 else "black"
            text = str(counts[row, column])
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")
    return finish(ax, path)


def precision_recall(
    y: Values,
    scores: Values,
    class_names: Sequence[str] | None = None,
    *,
    part: str = "",
    ax: "Axes | None" = None,
    path: PathLike | None = None,
) -> "Figure":
    """Draws a precision-recall curve per class, with its AUPRC. It ends at the class's share.

    Of more than ten classes it draws ten of the larger half, at even steps from best to worst.

    Args:
        y: Class ids ``[N]``, of which negative ones are left out, or 0/1 labels ``[N, C]``.
        scores: ``[N, C]``, higher for likelier.
        class_names: The name of each class.
        part: Which nodes these are, such as ``"Validation"``, for the title.
        ax: Axes to draw in. A new figure by default.
        path: Where to save the picture, if anywhere.
    """
    y, scores = to_array(y), to_array(scores)
    if scores.ndim != 2 or y.shape not in (scores.shape, scores.shape[:1]):
        raise ValueError(f"got shapes {y.shape} and {scores.shape}: give [N] or [N, C], and [N, C]")
    if y.ndim == 1:
        y, scores = y[y >= 0, None] == np.arange(scores.shape[1]), scores[y >= 0]
    sizes = (y > 0).sum(0)
    if not sizes.any():
        raise ValueError("no class has a positive node: give labelled nodes")
    names = shown_names(class_names, len(sizes))
    ax = new_axes(ax, 7.4)
    for i in _from_best_to_worst(y > 0, scores):
        draw_curve(ax, y[:, i] > 0, scores[:, i], f"{names[i]} (", ")")
    present = np.count_nonzero(sizes)
    which = (
        f"\n{MAX_COLOURS} of {present:,} classes, from best to worst"
        if present > MAX_COLOURS
        else ""
    )
    ax.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    ax.set_title(_as_sentence(f"{part} precision and recall (AUPRC){which}"))
    ax.grid(alpha=0.3)
    side_legend(ax)
    return finish(ax, path)


def _from_best_to_worst(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The classes to draw. The largest alone are mostly the easiest, and would flatter."""
    from sklearn.metrics import average_precision_score

    sizes = truth.sum(0)
    candidates = largest(sizes, max(int(np.count_nonzero(sizes)) // 2, MAX_COLOURS))
    if np.count_nonzero(sizes) <= MAX_COLOURS:
        return candidates
    areas = np.array([average_precision_score(truth[:, i], scores[:, i]) for i in candidates])
    steps = np.linspace(0, len(candidates) - 1, MAX_COLOURS).round().astype(int)
    return candidates[np.argsort(-areas, kind="stable")[steps]]


def _as_sentence(title: str) -> str:
    title = title.lstrip()
    return title[0].upper() + title[1:]
