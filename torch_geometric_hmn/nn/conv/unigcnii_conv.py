"""The UniGCNII layer."""

import math
from typing import Any, Unpack

from torch import Tensor

from torch_geometric_hmn.nn.conv.arguments import Hypergraph
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.linear import FeatureLinear, as_output
from torch_geometric_hmn.nn.residual import InitialResidual
from torch_geometric_hmn.operators import Incidence, Structure, Term, inverse_power


class UniGCNIIConv(HypergraphLayer):
    r"""The UniGCNII layer from `"UniGNN: a Unified Framework for Graph and Hypergraph Neural
    Networks" <https://arxiv.org/abs/2105.00956>`_, which can be stacked deeply.

    .. math::
        \hat{\mathbf{x}}_v = \frac{1}{\sqrt{d_v}} \sum_{e \ni v} \frac{w_e}{\sqrt{d_e}}
        \operatorname{mean}_{u \in e} \mathbf{x}_u, \qquad
        \mathbf{x}'_v = \left((1 - \beta) \mathbf{I} + \beta \mathbf{W}\right)
        \left((1 - \alpha) \hat{\mathbf{x}}_v + \alpha \mathbf{x}^0_v\right)

    :math:`d_v` is a node's weighted degree, and :math:`d_e` the mean of its members' degrees. In
    the means a node counts by its EDVW. The layer has no direction, so tails and heads are alike.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input. If it is not
            ``out_channels``, a linear map comes first.
        out_channels: Size of each output row.
        alpha: :math:`\alpha`, the share of the first layer's input.
        theta: Sets :math:`\beta = \log(\theta / \ell + 1)`, as in PyG's ``GCN2Conv``.
        layer: :math:`\ell`, the layer's place in its network, from 1.
        **kwargs: For :class:`HypergraphLayer`, such as ``cached`` and ``aggr``.

    Example:
        >>> import torch
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> h = UniGCNIIConv(8, 8)(x, index).relu()
        >>> UniGCNIIConv(8, 8, layer=2)(h, index, x_0=x).shape
        torch.Size([4, 8])
    """

    keeps_width = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        alpha: float = 0.1,
        theta: float = 0.5,
        layer: int = 1,
        **kwargs: Any,
    ) -> None:
        if not (0 <= theta < math.inf and layer >= 1):
            raise ValueError(f"'theta' is {theta} and 'layer' {layer}. Use at least 0 and 1.")
        super().__init__(**kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.beta = math.log(theta / layer + 1)
        self.residual = InitialResidual(in_channels, out_channels, alpha)
        self.lin = FeatureLinear(out_channels, out_channels)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Hypergraph,
        hyperedge_weight: Tensor | None = None,
        *,
        x_0: Tensor | None = None,
        **structure: Unpack[Structure],
    ) -> Tensor:
        """Runs the layer. The arguments are those of :meth:`HypergraphLayer.incidence`, and one.

        Args:
            x_0: The first layer's input, ``[N, out_channels]``. Leave it out in the first layer.
        """
        h = self.residual.start(x)
        incidence = self.incidence(h, hyperedge_index, hyperedge_weight, **structure)
        up, down = self.hold(incidence, self.opened(incidence).derived(hops)).hops
        smoothed = self.send(down, self.send(up, h), h)
        mixed = self.residual.mix(smoothed, h, x_0)
        return as_output(mixed.lerp(self.lin(mixed).to(mixed.dtype), self.beta))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"alpha={self.residual.alpha}, beta={self.beta:.3g}{self.describe_aggr()})"
        )


def hops(incidence: Incidence) -> Term:
    incidence = incidence.compact().undirected()
    mean, weight = incidence.normalized(incidence.edvw, "hyperedge"), incidence.entry_weight
    node_degree = incidence.lift(incidence.total(weight, "node"), "node")
    hyperedge_degree = incidence.lift(incidence.total(mean * node_degree, "hyperedge"), "hyperedge")
    scale = inverse_power(node_degree, 0.5) * inverse_power(hyperedge_degree, 0.5)
    gather = incidence.hop("hyperedge", mean)
    spread = incidence.hop("node", weight * scale)
    return Term((gather, spread), is_real=True)
