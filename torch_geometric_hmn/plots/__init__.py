"""Pictures. Each function returns a matplotlib figure, and needs the ``plot`` extra."""

from torch_geometric_hmn.plots.classification import (
    confusion_matrix,
    precision_recall,
    training_curves,
)
from torch_geometric_hmn.plots.clusters import cluster_map
from torch_geometric_hmn.plots.comparison import layer_comparison
from torch_geometric_hmn.plots.eigenmap import magnetic_eigenmap
from torch_geometric_hmn.plots.figure import save_figure
from torch_geometric_hmn.plots.held_out import held_out_curves
from torch_geometric_hmn.plots.projection import draw_projection, hopfield_projection
from torch_geometric_hmn.plots.regression import predicted_against_known

__all__ = [
    "cluster_map",
    "confusion_matrix",
    "draw_projection",
    "held_out_curves",
    "hopfield_projection",
    "layer_comparison",
    "magnetic_eigenmap",
    "precision_recall",
    "predicted_against_known",
    "save_figure",
    "training_curves",
]
