"""Our layers and their peers behind one interface, each with whatever caching it offers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import HypergraphConv

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HGNNConv, HyperMagConv
from torch_geometric_hmn.nn.linear import FeatureLinear
from torch_geometric_hmn.operators import Walk

SETS = ("cora-author", "G1", "walmart", "congress", "20news")
CHANNELS = 128


@dataclass
class Contender:
    """A layer bound to a hypergraph.

    ``twin`` gives our layer's output with the same weights, where the maths is the same.
    """

    module: torch.nn.Module
    forward: Callable[[Tensor], Any]
    twin: Callable[[Tensor], Tensor] | None = None


def _our_hgnn(
    data: IncidenceData, weight: Tensor, normalization: str
) -> Callable[[Tensor], Tensor]:
    def forward(x: Tensor) -> Tensor:
        conv = HGNNConv(*weight.T.shape, normalization=normalization, cached=True).to(x)
        conv.lin.weight.data = weight
        return conv(x, data.hyperedge_index)

    return forward


def hgnn(data: IncidenceData, channels: int, cached: bool = True) -> Contender:
    conv = HGNNConv(channels, channels, cached=cached)
    index = data.hyperedge_index
    # Layers share what they build from one tensor, so the uncached one gets a new tensor each time.
    return Contender(conv, lambda x: conv(x, index if cached else index.clone()))


def pyg(data: IncidenceData, channels: int) -> Contender:
    conv, count = HypergraphConv(channels, channels), data.num_hyperedges
    twin = _our_hgnn(data, conv.lin.weight, "rw")
    return Contender(conv, lambda x: conv(x, data.hyperedge_index, num_edges=count), twin)


def dhg_hypergraph(data: IncidenceData) -> Any:
    import dhg

    members: list[list[int]] = [[] for _ in range(data.num_hyperedges)]
    for node, hyperedge in data.hyperedge_index.T.tolist():
        members[hyperedge].append(node)
    # DHG merges equal hyperedges; summing their weights keeps the operator the same.
    return dhg.Hypergraph(
        data.num_nodes, list(filter(None, members)), merge_op="sum", device=data.y.device
    )


def dhg_layer(data: IncidenceData, channels: int, name: str) -> Contender:
    import dhg

    graph = dhg_hypergraph(data)
    conv = getattr(dhg.nn, name)(channels, channels, is_last=True)
    torch.nn.init.zeros_(conv.theta.bias)  # DHG adds it before propagating
    twin = _our_hgnn(data, conv.theta.weight, "sym" if name == "HGNNConv" else "rw")
    return Contender(conv, lambda x: conv(x, graph), twin)


def hypermag(data: IncidenceData, channels: int, tolerance: float = 0.0) -> Contender:
    conv = HyperMagConv(channels, channels, tolerance=tolerance, output="complex", cached=True)
    arguments = data.structure()
    del arguments["num_nodes"]
    return Contender(conv, lambda x: conv(x, **arguments))


def magnet(data: IncidenceData, channels: int) -> Contender:
    """PyGSD's layer on the same P. It drops self-loops, so it agrees only where P has none."""
    from torch_geometric_signed_directed.nn import MagNetConv

    index, weight = Walk.from_incidence(**data.structure()).transition()
    conv = MagNetConv(channels, channels, K=1, q=0.25, trainable_q=False, cached=True)

    def twin(x: Tensor) -> Tensor:
        ours = hypermag(data, channels)
        state = {"lin_self.weight": conv.weight[0].T, "lin_neigh.weight": conv.weight[1].T}
        ours.module.to(x.device).load_state_dict(state, strict=False)
        return ours.forward(x)

    def forward(x: Tensor) -> Tensor:
        return torch.complex(*conv(x.real, x.imag, index, weight))

    return Contender(conv, forward, None if (index[0] == index[1]).any() else twin)


def floor(data: IncidenceData, channels: int, maps: int = 1) -> Contender:
    """The linear maps alone, by the same routine that our layers use."""
    lins = torch.nn.ModuleList(FeatureLinear(channels, channels) for _ in range(maps))

    def forward(x: Tensor) -> list[Tensor]:
        # The same numbers as two real rows a node, without the cost of rearranging them.
        rows = torch.view_as_real(x).view(-1, channels) if x.is_complex() else x
        return [lin(rows) for lin in lins]

    return Contender(lins, forward)


REAL: dict[str, Callable[..., Contender]] = {
    "HGNNConv, cached": hgnn,
    "HGNNConv, uncached": lambda data, channels: hgnn(data, channels, cached=False),
    "PyG HypergraphConv": pyg,
    "DHG HGNNConv": lambda data, channels: dhg_layer(data, channels, "HGNNConv"),
    "DHG HGNNPConv": lambda data, channels: dhg_layer(data, channels, "HGNNPConv"),
    "one linear map": floor,
}
COMPLEX: dict[str, Callable[..., Contender]] = {
    "HyperMagConv, exact": hypermag,
    "HyperMagConv, tolerance 0.01": lambda data, channels: hypermag(data, channels, 0.01),
    "PyGSD MagNetConv": magnet,
    "two complex linear maps": lambda data, channels: floor(data, channels, maps=2),
}


def forward_and_backward(contender: Contender, x: Tensor, grad: Tensor) -> None:
    """One pass, with gradients for the input and the weights."""
    contender.module.zero_grad()
    x.grad = None
    out = contender.forward(x)
    if isinstance(out, list):
        rows = torch.view_as_real(grad) if grad.is_complex() else grad
        torch.autograd.backward(out, [rows.view_as(part) for part in out])
    else:
        out.backward(grad)


def disagreement(contender: Contender, x: Tensor) -> float | None:
    """The largest difference from our layer, relative to the largest output."""
    if contender.twin is None:
        return None
    with torch.no_grad():
        theirs = contender.forward(x)
        error = float((theirs - contender.twin(x)).abs().max() / theirs.abs().max())
    if not error < 1e-4:
        raise AssertionError(f"{type(contender.module).__name__} differs from ours by {error:.1e}")
    return error


def one_pass(
    contender: Contender, data: IncidenceData, dtype: torch.dtype = torch.float32
) -> Callable[[], None]:
    device = data.hyperedge_index.device
    contender.module.to(device)
    x = torch.randn(data.num_nodes, CHANNELS, dtype=dtype, device=device, requires_grad=True)
    return partial(forward_and_backward, contender, x, torch.randn_like(x))
