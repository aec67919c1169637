"""The HGNN layer."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch_geometric.nn.inits import glorot, zeros

from torch_geometric_hmn.kernels.segments import inverse_power, per_row
from torch_geometric_hmn.nn.conv.arguments import (
    CheckedHypergraph,
    Hypergraph,
    setting,
)
from torch_geometric_hmn.nn.conv.attention import (
    AttentionWeights,
    HyperedgeAttr,
    attention_scores,
    check_attention,
)
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.hyperedge_state import HyperedgeState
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
from torch_geometric_hmn.operators.sampled import SampledPairs
from torch_geometric_hmn.utils.dropout import check_probability


class HGNNConv(HypergraphLayer):
    r"""The layer from `"Hypergraph Neural Networks" <https://arxiv.org/abs/1809.09401>`_, with
    the attention of `"Hypergraph Convolution and Hypergraph Attention"
    <https://arxiv.org/abs/1901.08150>`_.

    .. math::
        \mathbf{X}' = \mathbf{D}_v^{-1/2} \mathbf{Y} \operatorname{diag}(\mathbf{w})
        \mathbf{D}_e^{-1} \mathbf{Y}^\top \mathbf{D}_v^{-1/2} \mathbf{X} \mathbf{W} + \mathbf{b}

    Given ``incidence_weight``, the EDVW replace :math:`\mathbf{Y}` everywhere, which is HGNN*.
    The layer has no direction, so tails and heads are alike. A node in no hyperedge gets the bias.
    With ``root_weight``, a linear map of each node's own row is added.

    Attention scales each entry of :math:`\mathbf{Y}` and leaves the degrees as they are. Its
    coefficients, a softmax, are scaled to a mean of 1 for that, so that even attention gives the
    plain layer. With ``normalization="rw"`` they are not, as in PyG, which shrinks the output.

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
        root_weight: Whether to add a linear map of each node's own row.
        hyperedge_dim: Size of each row of ``hyperedge_attr``, which then has a linear map of its
            own. Attention reads the result. Without attention, it is added to the hyperedges' rows
            between the two hops: to their members' mean under ``"rw"``, and under ``"sym"`` to
            :math:`(\operatorname{diag}(\mathbf{w}) \mathbf{D}_e^{-1})^{1/2} \mathbf{Y}^\top
            \mathbf{D}_v^{-1/2} \mathbf{X} \mathbf{W}`.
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
        root_weight: bool = False,
        hyperedge_dim: int | None = None,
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
        self.root_weight, self.hyperedge_dim = root_weight, hyperedge_dim
        self.lin_root = FeatureLinear(in_channels, width) if root_weight else None
        self.state = HyperedgeState(hyperedge_dim, heads * out_channels)
        glorot(self.att)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        glorot(self.att)
        zeros(self.bias)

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
        return_attention_weights: bool = False,
    ) -> Tensor | tuple[Tensor, AttentionWeights]:
        """Runs the layer.

        Args:
            x: Node features ``[N, in_channels]``, dense or sparse, or ``[B, N, in_channels]``.
            hyperedge_index: ``[2, I]``, nodes in row 0 and hyperedges in row 1. Or a sparse
                ``[N, M]`` incidence matrix that holds the EDVW. Or an ``Incidence`` or a
                prebuilt operator, which bring their own weights.
            hyperedge_weight: ``[M]``.
            hyperedge_attr: ``[M, hyperedge_dim]``. For attention without a ``hyperedge_dim``,
                ``[M, in_channels]``, or ``"mean"`` for the mean of each hyperedge's members.
            num_edges: M, if it is known.
            incidence_weight: The edge-dependent vertex weights (EDVW), ``[I]``.
            incidence_role: ``TAIL`` or ``HEAD`` per incidence, for a directed hypergraph.
            return_attention_weights: Whether to return ``out, (hyperedge_index, alpha)``, as
                ``GATConv`` does. ``alpha`` is the softmax, ``[I, heads]`` or ``[B, I, heads]``.
        """
        attends, has_state = self.use_attention, self.hyperedge_dim is not None
        check_attention(hyperedge_attr, attends, self.hyperedge_dim, return_attention_weights)
        features = as_features(x)
        read = self.incidence if attends or has_state else self.hypergraph
        graph = read(
            features,
            hyperedge_index,
            hyperedge_weight,
            hyperedge_attr,
            incidence_weight=incidence_weight,
            incidence_role=incidence_role,
            num_edges=num_edges,
        )
        operator = self.operator(graph)
        if isinstance(graph, Incidence) and attends:
            alpha, factor = self._attention(features, graph, hyperedge_attr)
            operator = operator.masked(factor.flatten(1))

        if isinstance(graph, Incidence) and not attends and has_state:
            out = self._convolve_with_state(operator, features, graph, hyperedge_attr)
        else:
            out = self._convolve(operator, features)  # G X W + b
        if self.lin_root is not None:
            out = out + self.lin_root(features)  # + X W_root

        if isinstance(graph, SampledPairs):
            graph.count_layer(x, out)
        if isinstance(graph, Incidence) and return_attention_weights:
            return as_output(out), (graph.hyperedge_index, as_output(alpha))
        return as_output(out)

    def operator(self, graph: CheckedHypergraph) -> HGNNOperator:
        """The operator that the layer applies on a hypergraph, before any attention."""
        if isinstance(graph, Incidence) and graph.is_learned:
            graph = self.opened(graph)
        preferred = {"normalization": "sym", "reuse": self.cached and not self.use_attention}
        return self.hold(graph, graph.as_operator(HGNNOperator, self.settings, preferred))

    def _convolve(self, operator: Operator, x: NodeFeatures) -> Tensor:
        """The linear map commutes with sums, so it goes wherever it is cheapest."""
        headless = not self.use_attention
        if headless and isinstance(x, Tensor) and x.dim() == 2 and self.may_reorder(x, self.lin):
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

    def _convolve_with_state(
        self, operator: Operator, x: NodeFeatures, incidence: Incidence, attr: HyperedgeAttr
    ) -> Tensor:
        gather, spread = operator.terms[0].hops
        entering = self.state.enter(attr, x)
        assert entering is not None
        if (compact := incidence.compact()) is not incidence:  # as the operator numbers them
            hyperedges = torch.arange(compact.num_edges, device=compact.device)
            entering = entering[compact.given_ids(hyperedges)]
        h = self.lin(x)
        return self.send(spread, self.send(gather, h, add=entering), h, add=self.bias)

    def _attention(
        self, x: NodeFeatures, incidence: Incidence, attr: HyperedgeAttr
    ) -> tuple[Tensor, Tensor]:
        """The softmax, ``[I, heads]`` or ``[I, B, heads]``, and the factor on each incidence."""
        incidence = incidence.undirected()
        incidence = incidence if isinstance(attr, Tensor) else incidence.compact()
        opened = self.opened(incidence)
        assert self.att is not None
        slope = self.negative_slope
        scores = attention_scores(opened, x, attr, self.lin, self.state, self.att, slope)
        alpha, scale = self._softmax(incidence, scores)
        if opened.is_opened:  # a closed hyperedge gets those that it would have if open
            open_alpha, open_scale = self._softmax(opened, scores)
            is_counted = incidence.is_counted
            alpha = torch.where(per_row(is_counted, alpha), alpha, open_alpha)
            if scale is not None:
                scale = torch.where(is_counted, scale, 1.0 if open_scale is None else open_scale)
        alpha = torch.nn.functional.dropout(alpha, self.dropout, self.training)
        self.show_attention(alpha)
        return alpha, alpha if scale is None else alpha * per_row(scale, alpha)

    def _softmax(self, incidence: Incidence, scores: Tensor) -> tuple[Tensor, Tensor | None]:
        per: Side = "hyperedge" if self.attention_mode == "node" else "node"
        share, scale = incidence.derived(
            _attention_scales, per=per, to_mean_one=self.normalization == "sym"
        )
        return incidence.softmax(scores, per, share), scale

    def __repr__(self) -> str:
        attention = (
            f", use_attention=True, attention_mode={self.attention_mode!r}, heads={self.heads}, "
            f"concat={self.concat}"
        )
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}"
            f"{attention if self.use_attention else ''}, normalization={self.normalization!r}"
            f"{', root_weight=True' if self.root_weight else ''}{self.describe_aggr()})"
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
