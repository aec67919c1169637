"""Hypergraph layers."""

from torch_geometric_hmn.nn.conv.allset_transformer_conv import AllSetTransformerConv
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.conv.edhnn_conv import EDHNNConv
from torch_geometric_hmn.nn.conv.hgnn_conv import HGNNConv
from torch_geometric_hmn.nn.conv.hnhn_conv import HNHNConv
from torch_geometric_hmn.nn.conv.hypergcn_conv import HyperGCNConv
from torch_geometric_hmn.nn.conv.hypermag_conv import HyperMagConv
from torch_geometric_hmn.nn.conv.unigcnii_conv import UniGCNIIConv
from torch_geometric_hmn.nn.conv.unigin_conv import UniGINConv

__all__ = [
    "AllSetTransformerConv",
    "EDHNNConv",
    "HGNNConv",
    "HNHNConv",
    "HyperGCNConv",
    "HyperMagConv",
    "HypergraphLayer",
    "UniGCNIIConv",
    "UniGINConv",
]
