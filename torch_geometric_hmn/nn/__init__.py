"""Layers, models, pooling, activations and learned charges."""

from torch_geometric_hmn.nn.activation import (
    ComplexDropout,
    ComplexReLU,
    complex_dropout,
    complex_relu,
)
from torch_geometric_hmn.nn.charge import ChargeMatrix, LearnableCharge
from torch_geometric_hmn.nn.conv import (
    AllSetTransformerConv,
    EDHNNConv,
    HGNNConv,
    HNHNConv,
    HyperGCNConv,
    HypergraphLayer,
    HyperMagConv,
    UniGCNIIConv,
    UniGINConv,
)
from torch_geometric_hmn.nn.conv.arguments import Hypergraph
from torch_geometric_hmn.nn.conv.attention import AttentionWeights
from torch_geometric_hmn.nn.hyperedge_state import HyperedgeState
from torch_geometric_hmn.nn.knn import knn_hypergraph
from torch_geometric_hmn.nn.linear import FeatureLinear, NodeFeatures, as_features, as_output
from torch_geometric_hmn.nn.models import HGNN, HopfieldMultiCategory, HyperMagNet
from torch_geometric_hmn.nn.pool import hyperedge_pool
from torch_geometric_hmn.nn.residual import InitialResidual

__all__ = [
    "HGNN",
    "ChargeMatrix",
    "ComplexDropout",
    "ComplexReLU",
    "HGNNConv",
    "AllSetTransformerConv",
    "HNHNConv",
    "HypergraphLayer",
    "UniGINConv",
    "EDHNNConv",
    "UniGCNIIConv",
    "HyperGCNConv",
    "HyperedgeState",
    "InitialResidual",
    "AttentionWeights",
    "FeatureLinear",
    "HopfieldMultiCategory",
    "HyperMagConv",
    "HyperMagNet",
    "LearnableCharge",
    "Hypergraph",
    "NodeFeatures",
    "as_features",
    "as_output",
    "complex_dropout",
    "complex_relu",
    "hyperedge_pool",
    "knn_hypergraph",
]
