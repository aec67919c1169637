"""Whole networks."""

from torch_geometric_hmn.nn.models.hgnn import HGNN
from torch_geometric_hmn.nn.models.hypermagnet import HyperMagNet

__all__ = ["HGNN", "HyperMagNet"]
