"""Scores, completes and proposes hyperedges in one call."""

from torch_geometric_hmn.predictor.members import RankedMembers
from torch_geometric_hmn.predictor.predictor import HyperedgePredictor
from torch_geometric_hmn.predictor.tables import candidate_table, member_table, proposal_table

__all__ = [
    "HyperedgePredictor",
    "RankedMembers",
    "candidate_table",
    "member_table",
    "proposal_table",
]
