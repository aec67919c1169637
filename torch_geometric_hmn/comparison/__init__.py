"""Compares this package's layers with PyG's baselines on one hypergraph."""

from torch_geometric_hmn.comparison.compare import compare_layers
from torch_geometric_hmn.comparison.measuring import COLUMNS
from torch_geometric_hmn.comparison.networks import MODELS

__all__ = ["COLUMNS", "MODELS", "compare_layers"]
