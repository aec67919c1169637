"""One of each kind of layer, all from 3 channels to 4 and all called alike."""

import pytest
import torch

from torch_geometric_hmn.nn import (
    AllSetTransformerConv,
    EDHNNConv,
    HGNNConv,
    HNHNConv,
    HyperGCNConv,
    HyperMagConv,
    UniGCNIIConv,
    UniGINConv,
)


class Called(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, x, hyperedge_index, hyperedge_weight=None, **structure):
        if getattr(self.conv, "use_attention", False):
            structure["hyperedge_attr"] = "mean"
        return self.conv(x, hyperedge_index, hyperedge_weight, **structure)


HOPS_ALONE = {
    "hgnn": lambda: Called(HGNNConv(3, 4)),
    "hgnn rw": lambda: Called(HGNNConv(3, 4, normalization="rw", cached=True)),
    "attention": lambda: Called(HGNNConv(3, 2, use_attention=True, heads=2)),
    "edge attention": lambda: Called(HGNNConv(3, 4, True, "edge", 3, concat=False)),
    "no charge": lambda: Called(HyperMagConv(3, 4, 0.0)),
    "step": lambda: Called(HyperMagConv(3, 4, phase="step")),
    "step attention": lambda: Called(HyperMagConv(3, 4, phase="step", use_attention=True)),
    "hnhn": lambda: Called(HNHNConv(3, 4, -1.5, -0.5)),
    "unigin": lambda: Called(UniGINConv(3, 4, 0.1, train_eps=True)),
    "allset": lambda: Called(AllSetTransformerConv(3, 4, heads=2)),
    "root": lambda: Called(HGNNConv(3, 4, root_weight=True)),
    "edhnn": lambda: Called(EDHNNConv(3, 4, 2)),
    "linear edhnn": lambda: Called(EDHNNConv(3, 4, 2, 1, 0, aggr="sum")),
    "unigcnii": lambda: Called(UniGCNIIConv(3, 4)),
    "hypergcn": lambda: Called(HyperGCNConv(3, 4)),
}
LAYERS = {
    **HOPS_ALONE,
    "exact": lambda: Called(HyperMagConv(3, 4, lambda_max=1.6)),
    "complex": lambda: Called(HyperMagConv(3, 4, output="complex")),
    "bounded": lambda: Called(HyperMagConv(3, 4, tolerance=0.05)),
    "bounded complex": lambda: Called(HyperMagConv(3, 4, tolerance=0.05, output="complex")),
    "learned edvw": lambda: Called(HyperMagConv(3, 4, use_attention=True)),
}
every_layer = pytest.mark.parametrize("name", LAYERS)
