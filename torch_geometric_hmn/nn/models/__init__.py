"""Whole networks."""

from torch_geometric_hmn.nn.models.hgnn import HGNN
from torch_geometric_hmn.nn.models.hopfield import HopfieldMultiCategory
from torch_geometric_hmn.nn.models.hopfield_evaluation import cross_validate, rank_candidates
from torch_geometric_hmn.nn.models.hypermagnet import HyperMagNet

__all__ = ["HGNN", "HopfieldMultiCategory", "HyperMagNet", "cross_validate", "rank_candidates"]
