"""The ED-HNN layer."""

from typing import Any, Unpack

import torch
from torch import Tensor
from torch.nn import Dropout, LayerNorm, ReLU, Sequential

from torch_geometric_hmn.nn.conv.arguments import Hypergraph
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.hyperedge_state import HyperedgeState
from torch_geometric_hmn.nn.linear import FeatureLinear, as_output
from torch_geometric_hmn.nn.residual import InitialResidual
from torch_geometric_hmn.operators import Hop, Incidence, Structure, Term


class EDHNNConv(HypergraphLayer):
    r"""The layer from `"Equivariant Hypergraph Diffusion Neural Operators"
    <https://arxiv.org/abs/2207.06680>`_, in which a hyperedge sends each member its own message.

    .. math::
        \mathbf{e} = \sum_{u \in e} \operatorname{MLP}_1(\mathbf{x}_u), \qquad
        \mathbf{m}_v = \sum_{e \ni v} \operatorname{MLP}_2(\mathbf{x}_v, \mathbf{e}), \qquad
        \mathbf{x}'_v = \operatorname{MLP}_3\left((1 - \alpha) \mathbf{m}_v
        + \alpha \mathbf{x}^0_v\right)

    EDVW, scaled to a mean of 1, multiply the terms of the first sum, and hyperedge weights those
    of the second. Between its linear maps, a perceptron has a ReLU, a layer norm and dropout. The
    paper's network calls one such layer several times. The layer has no direction, so tails and
    heads are alike.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input. If it is not
            ``out_channels``, a linear map comes first.
        out_channels: Size of each output row, and of all rows within.
        mlp1_layers: The number of linear maps in the first perceptron; it may be 0.
        mlp2_layers: Likewise in the message. With 0, the message is :math:`\mathbf{e}`.
        mlp3_layers: Likewise in the last perceptron.
        alpha: :math:`\alpha`, the share of the first layer's input.
        dropout: The probability of dropping a feature within a perceptron, in training.
        aggr: ``"sum"``, or ``"mean"`` for means in place of both sums.
        hyperedge_dim: Size of each row of ``hyperedge_attr``, whose image is added to
            :math:`\mathbf{e}`.
        **kwargs: For :class:`HypergraphLayer`, such as ``cached``.

    Example:
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> conv = EDHNNConv(8, 8)
        >>> conv(conv(x, index).relu(), index, x_0=x).shape
        torch.Size([4, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        mlp1_layers: int = 1,
        mlp2_layers: int = 2,
        mlp3_layers: int = 1,
        *,
        alpha: float = 0.5,
        dropout: float = 0.0,
        aggr: str = "mean",
        hyperedge_dim: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.depths = mlp1_layers, mlp2_layers, mlp3_layers
        if aggr not in ("sum", "add", "mean") or min(self.depths) < 0:
            raise ValueError(
                f"Got aggr={aggr!r} and perceptrons of {self.depths} layers. Use 'sum' or 'mean', "
                "and no negative number."
            )
        super().__init__(**kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.aggr, self.hyperedge_dim = aggr, hyperedge_dim
        self.residual = InitialResidual(in_channels, out_channels, alpha)
        self.state = HyperedgeState(hyperedge_dim, out_channels)
        self.mlp1 = perceptron(out_channels, mlp1_layers, dropout)
        self.mlp2 = PairPerceptron(out_channels, mlp2_layers, dropout) if mlp2_layers else None
        self.mlp3 = perceptron(out_channels, mlp3_layers, dropout)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Hypergraph,
        hyperedge_weight: Tensor | None = None,
        hyperedge_attr: Tensor | None = None,
        *,
        x_0: Tensor | None = None,
        return_hyperedge_attr: bool = False,
        **structure: Unpack[Structure],
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Runs the layer. The arguments are those of :meth:`HNHNConv.forward`, and one more.

        Args:
            x_0: The first layer's input, ``[N, out_channels]``. Leave it out in the first layer.
        """
        h = self.residual.start(x)
        entering = self.state.enter(hyperedge_attr, h, return_hyperedge_attr)
        incidence = self.incidence(
            h, hyperedge_index, hyperedge_weight, hyperedge_attr, **structure
        )
        if entering is None and not return_hyperedge_attr:
            incidence = incidence.compact()
        incidence = self.opened(incidence.undirected())
        up, down = self.hold(incidence, incidence.derived(hops, mean=self.aggr == "mean")).hops

        hyperedges = self.send(up, self.mlp1(h), add=entering)
        messages = self.to_members(incidence, down, h, hyperedges)
        out = as_output(self.mlp3(self.residual.mix(messages, h, x_0)))
        return (out, self.state.leave(hyperedges)) if return_hyperedge_attr else out

    def to_members(self, incidence: Incidence, down: Hop, x: Tensor, e: Tensor) -> Tensor:
        """The second sum. Only what lies between its outer linear maps is done per incidence."""
        mlp = self.mlp2
        if mlp is None:
            return self.send(down, e, x)
        ones = e.new_ones(*e.shape[:-1], 1)
        total = self.send(down, ones, ones.new_ones(*x.shape[:-1], 1))
        if mlp.lin_out is None:
            return self.send(down, e, x, lin=mlp.lin_hyperedge, add=total * mlp.lin_node(x))
        halves = mlp.lin_node(x), mlp.lin_hyperedge(e)
        hidden = incidence.aggregate(mlp.inner, *halves, incidence_attr=down.weight)
        mapped = mlp.lin_out(hidden)
        more_biases = (total - 1) @ mlp.lin_out.bias.unsqueeze(0)  # each message has one
        return more_biases.add_(mapped)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"layers={self.depths}, alpha={self.residual.alpha}, aggr={self.aggr!r})"
        )


class PairPerceptron(torch.nn.Module):
    """A perceptron of a node's row beside a hyperedge's, with its outer linear maps set apart."""

    def __init__(self, channels: int, num_layers: int, dropout: float) -> None:
        super().__init__()
        self.lin_node = FeatureLinear(channels, channels, bias=True)
        self.lin_hyperedge = FeatureLinear(channels, channels)
        self.inner = WeightedSteps(*list(perceptron(channels, num_layers, dropout))[1:-1])
        self.lin_out = FeatureLinear(channels, channels, bias=True) if num_layers > 1 else None


class WeightedSteps(Sequential):
    """The steps on the sum of two rows, times a weight."""

    def forward(self, node: Tensor, hyperedge: Tensor, weight: Tensor) -> Tensor:  # type: ignore[override]
        out = super().forward(node.add_(hyperedge))
        return out * weight.view(-1, *[1] * (out.dim() - 1)).to(out.dtype)


def perceptron(channels: int, num_layers: int, dropout: float) -> Sequential:
    steps: list[torch.nn.Module] = []
    for layer in range(num_layers):
        if layer > 0:
            steps += [ReLU(inplace=True), LayerNorm(channels), Dropout(dropout)]
        steps.append(FeatureLinear(channels, channels, bias=True))
    return Sequential(*steps)


def hops(incidence: Incidence, mean: bool) -> Term:
    up, down = incidence.normalized(incidence.edvw, "hyperedge"), incidence.entry_weight
    if mean:
        down = incidence.normalized(down, "node")
    else:
        up = up * incidence.lift(incidence.total(incidence.share, "hyperedge"), "hyperedge")
    return Term((incidence.hop("hyperedge", up), incidence.hop("node", down)), is_real=True)
