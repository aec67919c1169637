"""The UniGIN layer."""

from typing import Any, Unpack

import torch
from torch import Tensor

from torch_geometric_hmn.nn.conv.arguments import Hypergraph
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.linear import FeatureLinear, as_features, as_output
from torch_geometric_hmn.operators import Incidence, Structure, Term


class UniGINConv(HypergraphLayer):
    r"""The UniGIN layer from `"UniGNN: a Unified Framework for Graph and Hypergraph Neural
    Networks" <https://arxiv.org/abs/2105.00956>`_.

    .. math::
        \mathbf{h}_v = \mathbf{W} \mathbf{x}_v + \mathbf{b}, \qquad
        \mathbf{x}'_v = (1 + \epsilon) \mathbf{h}_v
        + \sum_{e \ni v} w_e \operatorname{mean}_{u \in e} \mathbf{h}_u

    In the mean a node counts by its EDVW. The layer has no direction, so tails and heads are alike.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        out_channels: Size of each output row.
        eps: :math:`\epsilon`, or where it starts.
        train_eps: Whether to learn :math:`\epsilon`.
        bias: Whether to learn :math:`\mathbf{b}`.
        **kwargs: For :class:`HypergraphLayer`, such as ``cached`` and ``aggr``.

    Example:
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> UniGINConv(8, 16, train_eps=True)(x, index).shape
        torch.Size([4, 16])
    """

    keeps_width = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        eps: float = 0.0,
        train_eps: bool = False,
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.in_channels, self.out_channels, self.initial_eps = in_channels, out_channels, eps
        self.train_eps = train_eps
        self.lin = FeatureLinear(in_channels, out_channels, bias)
        self.eps: Any = torch.nn.Parameter(torch.tensor(float(eps))) if train_eps else eps

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.train_eps:
            torch.nn.init.constant_(self.eps, self.initial_eps)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Hypergraph,
        hyperedge_weight: Tensor | None = None,
        **structure: Unpack[Structure],
    ) -> Tensor:
        """Runs the layer. The arguments are those of :meth:`HypergraphLayer.incidence`."""
        features = as_features(x)
        incidence = self.incidence(features, hyperedge_index, hyperedge_weight, **structure)
        up, down = self.hold(incidence, self.opened(incidence).derived(hops)).hops
        h = self.lin(features)
        own = h if not self.train_eps and self.eps == 0 else (1 + self.eps) * h
        return as_output(self.send(down, self.send(up, h), h, add=own))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"eps={self.initial_eps}, train_eps={self.train_eps}{self.describe_aggr()})"
        )


def hops(incidence: Incidence) -> Term:
    incidence = incidence.compact().undirected()
    mean = incidence.normalized(incidence.edvw, "hyperedge")
    gather = incidence.hop("hyperedge", mean)
    spread = incidence.hop("node", incidence.entry_weight)
    return Term((gather, spread), is_real=True)
