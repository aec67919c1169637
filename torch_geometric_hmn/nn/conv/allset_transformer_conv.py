"""The AllSetTransformer layer."""

from typing import Any, Unpack

import torch
from torch import Tensor
from torch.nn import LayerNorm, ReLU, Sequential
from torch.nn.functional import dropout, leaky_relu
from torch_geometric.nn.inits import reset

from torch_geometric_hmn.nn.conv.arguments import Hypergraph
from torch_geometric_hmn.nn.conv.attention import AttentionWeights
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.hyperedge_state import HyperedgeState
from torch_geometric_hmn.nn.linear import FeatureLinear, NodeFeatures, as_features, as_output
from torch_geometric_hmn.operators import Incidence, Side, Structure


class SetAttention(torch.nn.Module):
    """The parameters of one direction."""

    def __init__(self, in_channels: int, channels: int, heads: int) -> None:
        super().__init__()
        self.key, self.value = (FeatureLinear(in_channels, channels, bias=True) for _ in range(2))
        self.seed = torch.nn.Parameter(torch.empty(heads, channels // heads))
        first, second = (FeatureLinear(channels, channels, bias=True) for _ in range(2))
        self.mlp = Sequential(first, ReLU(), second, ReLU())
        self.norm_pooled, self.norm_out = LayerNorm(channels), LayerNorm(channels)
        torch.nn.init.xavier_uniform_(self.seed)

    def reset_parameters(self) -> None:
        torch.nn.init.xavier_uniform_(self.seed)
        for child in self.children():
            reset(child)

    def finish(self, pooled: Tensor) -> Tensor:
        pooled = self.norm_pooled(pooled)
        return self.norm_out(pooled + self.mlp(pooled))


class AllSetTransformerConv(HypergraphLayer):
    r"""The layer from `"You are AllSet: A Multiset Function Framework for Hypergraph Neural
    Networks" <https://arxiv.org/abs/2106.13264>`_.

    Each hyperedge pools its members, and then each node its hyperedges, with a ReLU between.
    A set :math:`S` is pooled by attention from a learned seed :math:`\mathbf{s}`, per head:

    .. math::
        \mathbf{y} = \operatorname{LN}\left(\mathbf{s} + \sum_{j \in S} \operatorname{softmax}_j
        \left(\operatorname{LeakyReLU}(\mathbf{s}^\top \mathbf{K} \mathbf{x}_j)\right)
        \mathbf{V} \mathbf{x}_j\right), \qquad
        \operatorname{LN}(\mathbf{y} + \operatorname{MLP}(\mathbf{y}))

    EDVW multiply the terms of the first softmax, and hyperedge weights those of the second. The
    layer has no direction, so tails and heads are alike.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        out_channels: Size of each output row. The heads share it.
        heads: The number of attention heads.
        negative_slope: The slope of the LeakyReLU.
        dropout: The probability of dropping an attention coefficient in training.
        hyperedge_dim: Size of each row of ``hyperedge_attr``, whose image is added to a hyperedge's
            seed after its attention.
        **kwargs: For :class:`HypergraphLayer`, such as ``cached``.

    Example:
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> AllSetTransformerConv(8, 16, heads=4)(x, index).shape
        torch.Size([4, 16])
    """

    keeps_width = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        *,
        hyperedge_dim: int | None = None,
        **kwargs: Any,
    ) -> None:
        if heads < 1 or out_channels % heads:
            raise ValueError(f"{heads} heads cannot share {out_channels} channels. Use a divisor.")
        super().__init__(**kwargs)
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.negative_slope, self.dropout = negative_slope, dropout
        self.up = SetAttention(in_channels, out_channels, heads)
        self.down = SetAttention(out_channels, out_channels, heads)
        self.hyperedge_dim = hyperedge_dim
        self.state = HyperedgeState(hyperedge_dim, out_channels)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Hypergraph,
        hyperedge_weight: Tensor | None = None,
        hyperedge_attr: Tensor | None = None,
        *,
        return_hyperedge_attr: bool = False,
        return_attention_weights: bool = False,
        **structure: Unpack[Structure],
    ) -> Tensor | tuple[Tensor | AttentionWeights, ...]:
        """Runs the layer. The arguments are those of :meth:`HNHNConv.forward`, and one more.

        Args:
            return_attention_weights: Whether to return ``(hyperedge_index, alpha)`` too, last.
                ``alpha`` is ``[I, 2 * heads]``: the heads of the hyperedges, then of the nodes.
        """
        features = as_features(x)
        entering = self.state.enter(hyperedge_attr, features, return_hyperedge_attr)
        given = self.incidence(
            features, hyperedge_index, hyperedge_weight, hyperedge_attr, **structure
        )
        has_state = entering is not None or return_hyperedge_attr
        incidence = self.opened((given if has_state else given.compact()).undirected())

        pooled, alpha_up = self.pool(self.up, incidence, features, "hyperedge", incidence.edvw)
        hyperedges = self.up.finish(pooled if entering is None else pooled + entering).relu()
        weight = incidence.entry_weight
        pooled, alpha_down = self.pool(self.down, incidence, hyperedges, "node", weight)
        out = as_output(self.down.finish(pooled))

        more: list[Tensor | AttentionWeights] = []
        if return_hyperedge_attr:
            more.append(self.state.leave(hyperedges))
        if return_attention_weights:
            alpha = torch.cat([alpha_up, alpha_down], dim=-1)
            more.append((given.hyperedge_index, as_output(alpha)))
        return (out, *more) if more else out

    def pool(
        self, own: SetAttention, incidence: Incidence, x: NodeFeatures, to: Side, weight: Tensor
    ) -> tuple[Tensor, Tensor]:
        """In one direction, the seed plus the attended values; and the coefficients."""
        key, value = (lin(x).unflatten(-1, own.seed.shape) for lin in (own.key, own.value))
        scores = leaky_relu((key * own.seed).sum(-1), self.negative_slope)
        scores = incidence.lift(scores, "node" if to == "hyperedge" else "hyperedge")
        alpha = dropout(incidence.softmax(scores, to, weight), self.dropout, self.training)
        self.show_attention(alpha)
        pooled = self.send(incidence.hop(to, alpha), value) + own.seed
        return pooled.flatten(-2), alpha

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"heads={self.heads}{self.describe_aggr()})"
        )
