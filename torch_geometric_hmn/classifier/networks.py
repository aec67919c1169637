"""The two networks. Each holds one member per fold, side by side, and gives ``[N, members, C]``."""

import torch
from torch import Tensor
from torch.nn import Module, ModuleDict, ModuleList, Parameter

from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.classifier.scaling import Rows, dropped, keep_mask
from torch_geometric_hmn.kernels.dense import linear
from torch_geometric_hmn.nn import HyperMagConv, LearnableCharge
from torch_geometric_hmn.utils.memory import bytes_available

_HOPS, _RESTART = 4, 0.4


def _activated(hidden: Tensor, members: int, training: bool) -> Tensor:
    """ReLU and dropout, as ``[N, members, channels]``. The members share the dropout's draws."""
    hidden = hidden.relu().view(len(hidden), members, -1)
    if not training:
        return hidden
    return hidden * keep_mask((len(hidden), 1, hidden.size(2)), 0.5, hidden.device)


class SmoothingNetwork(Module):
    """A perceptron whose scores are spread over four hops, with restarts.

    The hops' weights are fixed. Learned ones come to trust a node's own score, which is only that
    good on the training nodes.
    """

    def __init__(self, width: int, num_classes: int, members: int) -> None:
        super().__init__()
        hidden = min(max(2 * num_classes, 64), 256)
        self.members = members
        self.first = Parameter(0.1 * torch.randn(width, members * hidden))
        self.first_bias = Parameter(torch.zeros(members * hidden))
        self.second = Parameter(torch.randn(members, hidden, num_classes) / hidden**0.5)
        self.bias = Parameter(torch.zeros(members, num_classes))

    def forward(self, x: Rows, graph: Graph) -> Tensor:
        x = dropped(x) if self.training else x
        hidden = linear(x, self.first.t()) if isinstance(x, Tensor) else x @ self.first
        hidden = _activated(hidden + self.first_bias, self.members, self.training)
        own = torch.bmm(hidden.transpose(0, 1), self.second).transpose(0, 1).flatten(1)
        scores = own
        for _ in range(_HOPS):
            scores = graph.hop(scores).lerp(own, _RESTART)
        return scores.view(len(own), self.members, -1) + self.bias


class MagneticNetwork(Module):
    """Two :class:`HyperMagConv` layers. They see direction, and neighbours of unlike class."""

    def __init__(
        self, width: int, num_classes: int, members: int, charge: LearnableCharge | None
    ) -> None:
        super().__init__()
        hidden = min(max(2 * num_classes, 16 if width > 256 else 32), 128)
        self.charge = charge
        self.first = HyperMagConv(width, members * hidden)
        self.second = ModuleList(HyperMagConv(hidden, num_classes) for _ in range(members))

    def forward(self, x: Rows, graph: Graph) -> Tensor:
        operator = graph.magnetic if self.charge is None else self.charge(graph.magnetic)
        x = dropped(x) if self.training else x
        hidden = self.first.convolve(x.unsqueeze(1) if isinstance(x, Tensor) else x, operator)
        parts = _activated(hidden, len(self.second), self.training).unbind(1)
        return torch.stack([conv(part, operator) for conv, part in zip(self.second, parts)], 1)


def new_networks(
    width: int, num_classes: int, members: int, charge: LearnableCharge | None
) -> ModuleDict:
    return ModuleDict(
        {
            "smoothing": SmoothingNetwork(width, num_classes, members),
            "magnetic": MagneticNetwork(width, num_classes, members, charge),
        }
    ).float()


def check_memory(x: Rows, num_classes: int, members: int, device: torch.device) -> None:
    """Refuses a fit that would not fit, before anything large is allocated."""
    with torch.device("meta"):
        networks = new_networks(x.size(1), num_classes, members, None)
    weights = sum(parameter.numel() for parameter in networks.parameters())
    hidden = networks.get_parameter("smoothing.first_bias").numel()
    per_node = 20 * members * num_classes + 6 * hidden
    needed, available = 4 * (6 * weights + per_node * x.size(0)), bytes_available(device)
    if needed > available:
        raise ValueError(
            f"Fitting {x.size(0):,} nodes, {x.size(1):,} features and {num_classes:,} classes "
            f"needs about {needed / 2**30:,.1f} GiB, but {available / 2**30:,.1f} GiB are free. "
            "Fit the classes in groups, or train HyperMagNet with HypergraphNeighborLoader."
        )
