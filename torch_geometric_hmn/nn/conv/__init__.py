"""Hypergraph layers."""

from torch_geometric_hmn.nn.conv.hgnn_conv import HGNNConv
from torch_geometric_hmn.nn.conv.hypermag_conv import HyperMagConv

__all__ = ["HGNNConv", "HyperMagConv"]
