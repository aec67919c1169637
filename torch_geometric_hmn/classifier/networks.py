"""The two networks. Each holds one member per fold, side by side, and gives ``[N, members, C]``.

With ``draws`` a network applies dropout, as in training.
"""

import torch
from torch import Tensor
from torch.nn import Module, ModuleList, Parameter

from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.scaling import Rows
from torch_geometric_hmn.kernels.cpu.dense import linear
from torch_geometric_hmn.nn import HyperMagConv, LearnableCharge
from torch_geometric_hmn.utils.memory import bytes_available

_HOPS, _RESTART = 4, 0.4


def _activated(hidden: Tensor, members: int, draws: Draws | None) -> Tensor:
    """ReLU and dropout, as ``[N, members, channels]``. The members share the dropout's draws."""
    hidden = hidden.relu().view(len(hidden), members, -1)
    if draws is None:
        return hidden
    return hidden * draws.keep_mask((len(hidden), 1, hidden.size(2)), 0.5)


class SmoothingNetwork(Module):
    """A perceptron whose scores are spread over four hops, with restarts.

    The hops' weights are fixed. Learned ones come to trust a node's own score, which is only that
    good on the training nodes.
    """

    def __init__(self, width: int, num_classes: int, members: int) -> None:
        super().__init__()
        hidden = min(max(2 * num_classes, 64), 256)
        self.members = members
        self.first = Parameter(torch.empty(width, members * hidden))
        self.first_bias = Parameter(torch.empty(members * hidden))
        self.second = Parameter(torch.empty(members, hidden, num_classes))
        self.bias = Parameter(torch.empty(members, num_classes))

    def forward(self, x: Rows, graph: Graph, draws: Draws | None = None) -> Tensor:
        x = x if draws is None else draws.dropped(x)
        hidden = linear(x, self.first.t()) if isinstance(x, Tensor) else x @ self.first
        hidden = _activated(hidden + self.first_bias, self.members, draws)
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

    def forward(self, x: Rows, graph: Graph, draws: Draws | None = None) -> Tensor:
        operator = graph.magnetic if self.charge is None else self.charge(graph.magnetic)
        x = x if draws is None else draws.dropped(x)
        hidden = self.first(x, operator)
        parts = _activated(hidden, len(self.second), draws).unbind(1)
        return torch.stack([conv(part, operator) for conv, part in zip(self.second, parts)], 1)


class Networks(Module):
    """Both networks, as shapes without memory until they are initialised or loaded.

    Args:
        width: The number of features.
        num_classes: The number of scores.
        members: One per fold.
        charge: The ``initial`` value and the ``limit`` of a learned charge.
    """

    def __init__(
        self, width: int, num_classes: int, members: int, charge: dict[str, float] | None
    ) -> None:
        super().__init__()
        with torch.device("meta"):  # here the layers draw nothing from the global generator
            learned = (
                None if charge is None else LearnableCharge(charge["initial"], charge["limit"])
            )
            self.smoothing = SmoothingNetwork(width, num_classes, members)
            self.magnetic = MagneticNetwork(width, num_classes, members, learned)
        self.float()

    @torch.no_grad()
    def initialise(self, draws: Draws) -> None:
        """Draws the weights, and moves them to the device of ``draws``."""
        zeros = {
            name: torch.zeros(shaped.shape, dtype=shaped.dtype, device="cpu")
            for name, shaped in self.named_parameters()
        }
        self.load_state_dict(zeros, strict=False, assign=True)
        first, second = self.smoothing.first, self.smoothing.second
        first.normal_(generator=draws.host).mul_(0.1)
        second.normal_(generator=draws.host).div_(second.size(1) ** 0.5)
        for layer in (self.magnetic.first, *self.magnetic.second):
            for weight in (layer.lin_self.weight, layer.lin_neigh.weight):
                torch.nn.init.xavier_uniform_(weight, generator=draws.host)
        self.to(draws.device)


def check_memory(networks: Networks, x: Rows, device: torch.device) -> None:
    """Refuses a fit that would not fit, before anything large is allocated."""
    weights = sum(parameter.numel() for parameter in networks.parameters())
    members, hidden, num_classes = networks.smoothing.second.shape
    per_node = members * (20 * num_classes + 6 * hidden)
    needed, available = 4 * (6 * weights + per_node * x.size(0)), bytes_available(device)
    if needed > available:
        raise ValueError(
            f"Fitting {x.size(0):,} nodes, {x.size(1):,} features and {num_classes:,} classes "
            f"needs about {needed / 2**30:,.1f} GiB, but {available / 2**30:,.1f} GiB are free. "
            "Fit fewer classes at a time, or train HyperMagNet with HypergraphNeighborLoader."
        )
