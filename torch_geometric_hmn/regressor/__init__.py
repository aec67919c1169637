"""Predicts numbers for nodes, from the classifier's sources and blend."""

from torch_geometric_hmn.regressor.regressor import HyperMagRegressor

__all__ = ["HyperMagRegressor"]
