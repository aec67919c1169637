"""The HGNN layer."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch_geometric.nn.inits import glorot, zeros

from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.nn.activation import check_probability
from torch_geometric_hmn.nn.conv.arguments import (
    CheckedHypergraph,
    Hypergraph,
    compiled_only_with_operator,
    setting,
)
from torch_geometric_hmn.nn.conv.attention import HyperedgeAttr, attention_scores, stated_edges
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.linear import (
    FeatureLinear,
    NodeFeatures,
    add_bias,
    as_features,
    as_output,
)
from torch_geometric_hmn.operators import HGNNOperator, Incidence, Operator, Side
from torch_geometric_hmn.operators.cost import Work
from torch_geometric_hmn.operators.hgnn import check_normalization
from torch_geometric_hmn.operators.incidence import per_row
from torch_geometric_hmn.operators.sampled import SampledPairs


class HGNNConv(HypergraphLayer):
    r"""The layer from `"Hypergraph Neural Networks" <https://arxiv.org/abs/1809.09401>`_, with
    the attention of `"Hypergraph Convolution and Hypergraph Attention"
    <https://arxiv.org/abs/1901.08150>`_.

    .. math::
        \mathbf{X}' = \mathbf{D}_v^{-1/2} \mathbf{Y} \operatorname{diag}(\mathbf{w})
        \mathbf{D}_e^{-1} \mathbf{Y}^\top \mathbf{D}_v^{-1/2} \mathbf{X} \mathbf{W} + \mathbf{b}

    Given ``incidence_weight``, the EDVW replace :math:`\mathbf{Y}` everywhere, which is HGNN*.
    The layer has no direction, so tails and heads are alike. A node in no hyperedge gets the bias.

    Attention scales each entry of :math:`\mathbf{Y}` and leaves the degrees as they are. Its
    coefficients have a mean of 1, so that even attention gives the plain layer. With
    ``normalization="rw"`` they have a sum of 1, as in PyG, which shrinks the output.

    It takes the arguments of PyG's ``HypergraphConv``. With ``normalization="rw"`` it also loads
    that layer's ``state_dict``, and equals it at unit weights.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        out_channels: Size of each output row, per head.
        use_attention: Whether to learn how much each incidence counts.
        attention_mode: ``"node"`` compares the nodes of each hyperedge, and ``"edge"`` the
            hyperedges of each node.
        heads: The number of attention heads.
        concat: Whether the heads' outputs are joined; otherwise they are averaged.
        negative_slope: The slope of the LeakyReLU on the attention scores.
        dropout: The probability of dropping an attention coefficient in training.
        bias: Whether to learn :math:`\mathbf{b}`.
        normalization: ``"sym"``, or ``"rw"`` for :math:`\mathbf{D}_v^{-1}` on the left alone.
            If left out it is ``"sym"``, or that of a prebuilt operator.
        cached: Whether to keep the operator until the hypergraph or its weights change.
        **kwargs: For :class:`HypergraphLayer`, such as ``aggr`` and ``fuse``.

    Example:
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> HGNNConv(8, 16)(x, index).shape
        torch.Size([4, 16])
        >>> HGNNConv(8, 16, use_attention=True, heads=2)(x, index, hyperedge_attr="mean").shape
        torch.Size([4, 32])
    """

    normalization = setting("normalization", "sym")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        use_attention: bool = False,
        attention_mode: str = "node",
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        normalization: str | None = None,
        cached: bool = False,
        **kwargs: Any,
    ) -> None:
        check_normalization("sym" if normalization is None else normalization)
        check_probability(dropout)
        if attention_mode not in ("node", "edge"):
            raise ValueError(f"'attention_mode' is {attention_mode!r}. Use 'node' or 'edge'.")
        if heads < 1 or (not use_attention and (heads > 1 or dropout)):
            raise ValueError(
                f"Got heads={heads} and dropout={dropout}, which belong to attention. Pass "
                "use_attention=True and at least one head, or leave them out."
            )
        super().__init__(cached=cached, **kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.normalization = normalization
        self.use_attention, self.attention_mode = use_attention, attention_mode
        self.heads, self.concat = heads, concat
        self.negative_slope, self.dropout = negative_slope, dropout
        self.lin = FeatureLinear(in_channels, heads * out_channels)
        self.att = Parameter(torch.empty(1, heads, 2 * out_channels)) if use_attention else None
        width = heads * out_channels if concat else out_channels
        self.bias = Parameter(torch.zeros(width)) if bias else None
        glorot(self.att)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        glorot(self.att)
        zeros(self.bias)

    @compiled_only_with_operator
    def forward(
        self,
        x: Tensor,
        hyperedge_index: Hypergraph,
        hyperedge_weight: Tensor | None = None,
        hyperedge_attr: HyperedgeAttr = None,
        num_edges: int | None = None,
        *,
        incidence_weight: Tensor | None = None,
        incidence_role: Tensor | None = None,
    ) -> Tensor:
        """Runs the layer.

        Args:
            x: Node features ``[N, in_channels]``, dense or sparse, or ``[B, N, in_channels]``.
            hyperedge_index: ``[2, I]``, nodes in row 0 and hyperedges in row 1. Or a sparse
                ``[N, M]`` incidence matrix that holds the EDVW. Or an ``Incidence`` or a
                prebuilt operator, which bring their own weights.
            hyperedge_weight: ``[M]``.
            hyperedge_attr: For attention: ``[M, in_channels]``, or ``"mean"`` for the mean of
                each hyperedge's members.
            num_edges: M, if it is known.
            incidence_weight: The edge-dependent vertex weights (EDVW), ``[I]``.
            incidence_role: ``TAIL`` or ``HEAD`` per incidence, for a directed hypergraph.
        """
        num_edges = stated_edges(num_edges, hyperedge_attr, self.use_attention)
        features = as_features(x)
        read = self.incidence if self.use_attention else self.hypergraph
        graph = read(
            features,
            hyperedge_index,
            hyperedge_weight,
            incidence_weight=incidence_weight,
            incidence_role=incidence_role,
            num_edges=num_edges,
        )
        operator = self.operator(graph)
        if isinstance(graph, Incidence) and self.use_attention:
            alpha = self._attention(features, graph, hyperedge_attr)
            operator = operator.masked(alpha)

        out = self._convolve(operator, features)  # G X W + b

        if isinstance(graph, SampledPairs):
            graph.count_layer(x, out)
        return as_output(out)

    def operator(self, graph: CheckedHypergraph) -> HGNNOperator:
        """The operator that the layer applies on a hypergraph, before any attention."""
        if isinstance(graph, Incidence) and graph.is_learned:
            graph = self.opened(graph)
        preferred = {"normalization": "sym", "reuse": self.cached and not self.use_attention}
        return self.hold(graph, graph.as_operator(HGNNOperator, self.settings, preferred))

    def _convolve(self, operator: Operator, x: NodeFeatures) -> Tensor:
        """The linear map commutes with sums, so it goes wherever it is cheapest."""
        is_plain_rows = isinstance(x, Tensor) and x.dim() == 2 and not self.use_attention
        if isinstance(x, Tensor) and is_plain_rows and self.may_reorder(x, self.lin):
            given = Work(x.size(1), 1, 1, x.dtype)
            mapped = Work(self.out_channels, 1, 1, x.dtype)
            position = operator.map_position(given, mapped, x.requires_grad)
            if position == "after":
                return add_bias(self.lin(operator.multiply(x)), self.bias)
            if position == "between":
                gather, spread = operator.terms[0].hops
                return spread.multiply(self.lin(gather.multiply(x)), self.bias)

        h = self.lin(x)
        if self.concat and h.dim() == 2:
            return self.send_through(operator, h, self.bias)
        # To the operator, a batch's items and the heads are just more channels.
        out = self.send_through(operator, h.flatten(1)).unflatten(1, h.shape[1:])
        if not self.concat:
            out = out.unflatten(-1, (self.heads, self.out_channels)).mean(-2)
        return out if self.bias is None else out + self.bias

    def _attention(self, x: NodeFeatures, incidence: Incidence, attr: HyperedgeAttr) -> Tensor:
        """The coefficients, ``[I, heads]``, with a batch's items as further heads."""
        incidence = incidence.undirected()
        incidence = incidence if isinstance(attr, Tensor) else incidence.compact()
        opened = self.opened(incidence)
        assert self.att is not None
        scores = attention_scores(opened, x, attr, self.lin, self.att, self.negative_slope)
        alpha = self._coefficients(incidence, scores)
        if opened.is_opened:  # a closed hyperedge gets those that it would have if open
            is_counted = per_row(incidence.is_counted, alpha)
            alpha = torch.where(is_counted, alpha, self._coefficients(opened, scores))
        return torch.nn.functional.dropout(alpha, self.dropout, self.training).flatten(1)

    def _coefficients(self, incidence: Incidence, scores: Tensor) -> Tensor:
        per: Side = "hyperedge" if self.attention_mode == "node" else "node"
        share, scale = incidence.derived(
            _attention_scales, per=per, to_mean_one=self.normalization == "sym"
        )
        alpha = incidence.softmax(scores, per, share)
        return alpha if scale is None else alpha * per_row(scale, alpha)

    def __repr__(self) -> str:
        attention = (
            f", use_attention=True, attention_mode={self.attention_mode!r}, heads={self.heads}, "
            f"concat={self.concat}"
        )
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}"
            f"{attention if self.use_attention else ''}, normalization={self.normalization!r}"
            f"{self.describe_aggr()})"
        )


def _attention_scales(
    incidence: Incidence, per: Side, to_mean_one: bool
) -> tuple[Tensor | None, Tensor | None]:
    """Each incidence's weight in the softmax, and a factor on the result. None stands for 1."""
    share = incidence.share.to(incidence.dtype)
    size = incidence.lift(incidence.total(share, per), per) if to_mean_one else None
    if incidence.counted.is_simple:
        return None, size
    # The operator already shares a membership among its repeats.
    return share, inverse_power(share) if size is None else size * inverse_power(share)
