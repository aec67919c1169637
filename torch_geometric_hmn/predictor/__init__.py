"""Scores, completes and proposes hyperedges in one call."""

from torch_geometric_hmn.predictor.members import RankedMembers
from torch_geometric_hmn.predictor.predictor import HyperedgePredictor

__all__ = ["HyperedgePredictor", "RankedMembers"]
