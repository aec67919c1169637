"""The networks that are compared: each layer, with its usual self-loops."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import GCNConv, HypergraphConv

from torch_geometric_hmn import nn
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import Incidence
from torch_geometric_hmn.transforms import (
    AddSingletonHyperedges,
    CliqueExpansion,
    HypergraphDiffusion,
)

_Module = Callable[..., torch.nn.Module]  # a class of layer or model
_Network = Callable[[Sequence[int]], torch.nn.Module]  # from (input, hidden, output) sizes
_Recipe = Callable[[IncidenceData], _Network]

_DROPOUT = 0.5
_Linear = partial(nn.FeatureLinear, bias=True)


class _TwoLayers(torch.nn.Module):
    def __init__(self, make: _Module, sizes: Sequence[int], *args: object) -> None:
        super().__init__()
        self.first, self.second, self.args = make(*sizes[:2]), make(*sizes[1:]), args

    def forward(self, x: Tensor) -> Tensor:
        hidden = torch.dropout(self.first(x, *self.args).relu(), _DROPOUT, self.training)
        return self.second(hidden, *self.args)


class _WithReadOut(_TwoLayers):
    """For a layer that ends in a norm, and so gives no logits."""

    def __init__(self, make: _Module, sizes: Sequence[int], *args: object) -> None:
        super().__init__(make, (*sizes[:2], sizes[1]), *args)
        self.lin = torch.nn.Linear(sizes[1], sizes[2])

    def forward(self, x: Tensor) -> Tensor:
        return self.lin(super().forward(x))


class _WithInitialResidual(torch.nn.Module):
    """Steps of one width between two linear maps. ``make`` takes that width."""

    def __init__(self, make: _Module, sizes: Sequence[int], incidence: Incidence) -> None:
        super().__init__()
        self.lin_in, self.lin_out = _Linear(*sizes[:2]), _Linear(*sizes[1:])
        self.steps, self.incidence = make(sizes[1]), incidence

    def forward(self, x: Tensor) -> Tensor:
        x = x_0 = self.lin_in(x).relu()
        for step in self.steps:  # type: ignore[attr-defined]
            x = step(torch.dropout(x, _DROPOUT, self.training), self.incidence, x_0=x_0).relu()
        return self.lin_out(torch.dropout(x, _DROPOUT, self.training))


class _OnFixedFeatures(_TwoLayers):
    def __init__(self, features: Tensor, sizes: Sequence[int]) -> None:
        super().__init__(_Linear, sizes)
        self.features = features

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self.features)


class _Bound(torch.nn.Module):
    def __init__(
        self, kind: _Module, sizes: Sequence[int], incidence: Incidence, **options: Any
    ) -> None:
        super().__init__()
        self.model = kind(*sizes[:2], 2, sizes[2], dropout=_DROPOUT, cached=True, **options)
        self.incidence = incidence

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x, self.incidence)


def _ours(kind: _Module, **options: Any) -> _Recipe:
    return lambda data: partial(_Bound, kind, incidence=data.incidence(), **options)


def _layers(make: _Module, wrapper: _Module = _TwoLayers, self_loops: bool = False) -> _Recipe:
    def bind(data: IncidenceData) -> _Network:
        incidence = (_with_self_loops(data) if self_loops else data).incidence()
        return lambda sizes: wrapper(make, sizes, incidence)

    return bind


def _with_self_loops(data: IncidenceData) -> IncidenceData:
    """A hyperedge of its own for each node, as heavy as a usual hyperedge."""
    weight = data.hyperedge_weight
    usual = 1.0 if weight is None else float(weight[weight > 0].mean())
    return AddSingletonHyperedges(all_nodes=True, weight=usual)(data)


def _edhnn_steps(width: int) -> torch.nn.Module:
    return torch.nn.ModuleList([nn.EDHNNConv(width, width)] * 2)  # they share their weights


def _unigcnii_steps(width: int) -> torch.nn.Module:
    return torch.nn.ModuleList(nn.UniGCNIIConv(width, width, layer=layer) for layer in (1, 2))


def _hypergraph_conv(data: IncidenceData) -> _Network:
    """At unit weights, since it applies no others rightly."""
    ones = data.y.new_ones(data.num_hyperedges).float()
    arguments = data.hyperedge_index, ones, None, data.num_hyperedges
    return lambda sizes: _TwoLayers(HypergraphConv, sizes, *arguments)


def _gcn(data: IncidenceData) -> _Network:
    graph, count = CliqueExpansion()(data), data.num_nodes
    make = partial(GCNConv, cached=True)
    if data.x.is_mps:  # PyG turns any sparse matrix into CSR, which Apple's device lacks
        return lambda sizes: _TwoLayers(make, sizes, graph.edge_index, graph.edge_weight)
    matrix = torch.sparse_coo_tensor(graph.edge_index.flip(0), graph.edge_weight, (count, count))
    adjacency = matrix.coalesce().to_sparse_csr()
    return lambda sizes: _TwoLayers(make, sizes, adjacency)


MODELS: dict[str, _Recipe] = {
    "HGNNConv": _ours(nn.HGNN),
    "HGNNConv, root weight": _ours(nn.HGNN, root_weight=True),
    "HGNNConv, attention": _ours(nn.HGNN, use_attention=True, heads=4),
    "HyperMagConv, pair phase": _ours(nn.HyperMagNet, tolerance=0.01),
    "HyperMagConv, step phase": _ours(nn.HyperMagNet, phase="step"),
    "HNHNConv": _layers(nn.HNHNConv, self_loops=True),
    "UniGINConv": _layers(partial(nn.UniGINConv, train_eps=True, bias=False)),
    "AllSetTransformerConv": _layers(
        partial(nn.AllSetTransformerConv, heads=4), _WithReadOut, self_loops=True
    ),
    "EDHNNConv": _layers(_edhnn_steps, _WithInitialResidual, self_loops=True),
    "UniGCNIIConv": _layers(_unigcnii_steps, _WithInitialResidual, self_loops=True),
    "HyperGCNConv": _layers(nn.HyperGCNConv),
    "HypergraphDiffusion": lambda data: partial(_OnFixedFeatures, HypergraphDiffusion()(data).x),
    "PyG HypergraphConv": _hypergraph_conv,
    "PyG GCNConv, clique expansion": _gcn,
    "MLP": lambda data: partial(_TwoLayers, _Linear),
}
