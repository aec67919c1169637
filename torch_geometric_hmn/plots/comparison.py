"""The result of ``compare_layers`` as a picture."""

from typing import TYPE_CHECKING

import pandas as pd

from torch_geometric_hmn.plots.figure import finish, new_figure
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {
    "accuracy": "test accuracy, %",
    "ms per step": "training step, ms",
    "MiB": "peak memory, MiB",
}


def layer_comparison(table: pd.DataFrame, *, path: PathLike | None = None) -> "Figure":
    """Accuracy, time and memory side by side, with a bar per model. Baselines are grey."""
    panels = new_figure(11, 1.2 + 0.35 * len(table)).subplots(1, len(_TITLES), sharey=True)
    colours = ["C7" if name.startswith(("PyG", "MLP")) else "C0" for name in table.index]
    for ax, (column, title) in zip(panels, _TITLES.items()):
        spread = table.deviation.fillna(0) if column == "accuracy" else None
        bars = ax.barh(table.index, table[column].fillna(0), xerr=spread, color=colours)
        labels = ["failed" if pd.isna(value) else f"{value:,.1f}" for value in table[column]]
        ax.bar_label(bars, labels, padding=3, fontsize="small")
        ax.set(title=title, xmargin=0.2)
    panels[0].invert_yaxis()
    return finish(panels[0], path)
