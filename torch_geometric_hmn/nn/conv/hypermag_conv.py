"""The HyperMagNet layer."""

import math
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import Parameter
from torch_geometric.nn.inits import glorot, zeros

from torch_geometric_hmn.kernels.cpu import dense
from torch_geometric_hmn.kernels.elementwise import join_parts, split_parts
from torch_geometric_hmn.kernels.messages import finished
from torch_geometric_hmn.nn.charge import Charge, ChargeMatrix, initial_charge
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
from torch_geometric_hmn.operators import Incidence, MagneticOperator, Operator
from torch_geometric_hmn.operators.cost import Work
from torch_geometric_hmn.operators.magnetic.settings import DEFAULT_Q, check_settings
from torch_geometric_hmn.operators.sampled import SampledPairs
from torch_geometric_hmn.utils.dropout import check_probability

Unwound = Literal["output", "both"] | None


class HyperMagConv(HypergraphLayer):
    r"""The layer from `"HyperMagNet: A Magnetic Laplacian based Hypergraph Neural Network"
    <https://arxiv.org/abs/2402.09676>`_.

    With :math:`\tilde{\mathbf{L}} = 2 \mathbf{L} / \lambda_{\max} - \mathbf{I}`,
    ``output="complex"`` is the paper's layer before its activation,

    .. math::
        \mathbf{X}' = \mathbf{X} \mathbf{W}_{self}
        + \tilde{\mathbf{L}} \mathbf{X} \mathbf{W}_{neigh} + \mathbf{b},

    and ``output="real"`` lets both parts through to layers that take real numbers only:

    .. math::
        \mathbf{X}' = \mathbf{X} \mathbf{W}_{self}
        + \operatorname{Re}(\tilde{\mathbf{L}}) \mathbf{X} \mathbf{W}_a
        - \operatorname{Im}(\tilde{\mathbf{L}}) \mathbf{X} \mathbf{W}_b + \mathbf{b}

    ``lin_neigh.weight`` then holds :math:`\mathbf{W}_a^\top` above :math:`\mathbf{W}_b^\top`.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        out_channels: Size of each output row.
        q: The charge: a number, a :class:`LearnableCharge` or a :class:`ChargeMatrix`. If left
            out it is 0.25, or that of a prebuilt operator.
        tolerance: The largest error allowed in :math:`\mathbf{L}`, in spectral norm. 0 is exact
            and quadratic in the size of a hyperedge; anything above is linear. If left out it
            is 0, or that of a prebuilt operator.
        phase: ``"pair"`` is the paper's. ``"step"`` turns every step of the walk alike: it is
            exact and linear, and does not fade on large hyperedges. If left out it is
            ``"pair"``, or that of a prebuilt operator.
        lambda_max: :math:`\lambda_{\max}`. ``operators.largest_eigenvalue`` gives the true one.
        output: ``"real"``, or ``"complex"``, which takes real or complex ``x``.
        cached: Whether to keep the operator until the hypergraph or its weights change.
        bias: Whether to learn :math:`\mathbf{b}`.
        use_attention: Whether to learn the EDVW: each is multiplied by its attention
            coefficient, computed as in :class:`HGNNConv` from the real part of ``x``.
        negative_slope: The slope of the LeakyReLU on the attention scores.
        dropout: The probability of dropping an attention coefficient in training.
        hyperedge_dim: Size of each row of the ``hyperedge_attr`` that attention reads, if it is
            not ``in_channels``.
        **kwargs: For :class:`HypergraphLayer`, such as ``aggr`` and ``fuse``.

    Example:
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> edvw = torch.tensor([5.0, 1.0, 1.0, 2.0, 1.0])
        >>> HyperMagConv(8, 16, q=0.25)(x, index, incidence_weight=edvw).shape
        torch.Size([4, 16])
    """

    q = setting("q", DEFAULT_Q)
    tolerance = setting("tolerance", 0.0)
    phase = setting("phase", "pair")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        q: float | Charge | None = None,
        *,
        tolerance: float | None = None,
        phase: str | None = None,
        lambda_max: float = 2.0,
        output: str = "real",
        cached: bool = False,
        bias: bool = True,
        use_attention: bool = False,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        hyperedge_dim: int | None = None,
        **kwargs: Any,
    ) -> None:
        check_settings(
            DEFAULT_Q if q is None else initial_charge(q), tolerance or 0.0, phase=phase or "pair"
        )
        if isinstance(q, ChargeMatrix):
            q.check_phase(phase)
        check_probability(dropout)
        if isinstance(q, ChargeMatrix) and tolerance and q.initial == 0:
            raise ValueError(
                "With a tolerance, a ChargeMatrix lives on the pairs that have a phase at its "
                "initial value, and at 0 none has. Start it at 0.25, or use tolerance=0."
            )
        if output not in ("real", "complex"):
            raise ValueError(f"'output' is {output!r}. Use 'real' or 'complex'.")
        if not 0 < lambda_max < math.inf:
            raise ValueError(f"'lambda_max' is {lambda_max}. Use a positive number, such as 2.")
        if (dropout or hyperedge_dim is not None) and not use_attention:
            raise ValueError(
                "'dropout' and 'hyperedge_dim' belong to attention. Pass use_attention=True, or "
                "leave them out."
            )
        super().__init__(cached=cached, **kwargs)
        self.in_channels, self.out_channels, self.output = in_channels, out_channels, output
        self.q, self.tolerance, self.phase = q, tolerance, phase
        self.lambda_max = float(lambda_max)
        self.use_attention, self.hyperedge_dim = use_attention, hyperedge_dim
        self.negative_slope, self.dropout = negative_slope, dropout
        self.bias = Parameter(torch.zeros(out_channels)) if bias else None
        self.lin_self = FeatureLinear(in_channels, out_channels)
        self.lin_neigh = FeatureLinear(in_channels, out_channels * (2 if output == "real" else 1))
        self.att = Parameter(torch.empty(1, 1, 2 * out_channels)) if use_attention else None
        self.state = HyperedgeState(hyperedge_dim, out_channels)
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
        unwound: Unwound = None,
    ) -> Tensor | tuple[Tensor, AttentionWeights]:
        """Runs the layer. The arguments are those of :meth:`HGNNConv.forward`, and one more.

        Args:
            unwound: Whether a complex ``"output"``, or ``"both"`` it and ``x``, are real tensors
                of twice the width: the real parts, then the imaginary parts. This spares two
                copies in a stack of layers, and ONNX has no complex numbers.
        """
        attends = self.use_attention
        check_attention(hyperedge_attr, attends, self.hyperedge_dim, return_attention_weights)
        parts = self._in_parts(as_features(x), unwound)
        read = self.incidence if attends else self.hypergraph
        graph = read(
            parts,
            hyperedge_index,
            hyperedge_weight,
            hyperedge_attr,
            incidence_weight=incidence_weight,
            incidence_role=incidence_role,
            num_edges=num_edges,
        )
        attended = graph
        if isinstance(graph, Incidence) and attends:
            if x.dim() == 3:
                out, weights = self._item_by_item(x, graph, hyperedge_attr, unwound)
                return (out, weights) if return_attention_weights else out
            attended, alpha = self._with_attended_edvw(parts, graph, hyperedge_attr)
        operator = self.operator(attended)

        out = self.lin_self(parts)  # X W_self
        out = self._plus_neighbours(out, operator, parts)  # + L~ X W_neigh
        out = add_bias(out, self.bias, has_parts=True)  # + b

        out = out.movedim(1, -2).flatten(-2) if unwound else join_parts(out)
        if isinstance(graph, SampledPairs):
            graph.count_layer(x, out)
        if isinstance(graph, Incidence) and return_attention_weights:
            return out, (graph.hyperedge_index, alpha)
        return as_output(out)

    def operator(self, graph: CheckedHypergraph) -> MagneticOperator:
        """The operator that the layer applies on a hypergraph, at its present charge."""
        q, required = self.q, dict(self.settings)
        q_max = None
        if isinstance(q, Charge):
            required.pop("q", None)
            # An exact operator serves any charge.
            q_max = q.q_max if self.tolerance else math.inf
        elif q == 0 and not self.tolerance and isinstance(graph, Incidence) and self.is_watched:
            q_max = math.inf  # so that it lists its pairs, for their messages
        if isinstance(graph, Incidence) and graph.is_learned:
            graph = self.opened(graph)
        preferred = {
            "q": initial_charge(q),
            "tolerance": 0.0,
            "phase": "pair",
            "q_max": q_max,
            "reuse": self.cached,
        }
        operator = self.hold(graph, graph.as_operator(MagneticOperator, required, preferred))
        return q(operator) if isinstance(q, Charge) and not operator.is_charged else operator

    def opened(self, incidence: Incidence) -> Incidence:
        # The pairs of a ChargeMatrix must be the same with and without gradients.
        return incidence if isinstance(self.q, ChargeMatrix) else super().opened(incidence)

    def _in_parts(self, x: NodeFeatures, unwound: Unwound) -> NodeFeatures:
        """Dense features as ``[N, parts, ..., channels]``."""
        if unwound not in (None, "output", "both"):
            raise ValueError(f"'unwound' is {unwound!r}. Use 'output', 'both' or None.")
        if not isinstance(x, Tensor):
            return x
        if self.output == "real" and (unwound == "both" or x.is_complex()):
            raise ValueError("'x' is complex. Use output='complex', or pass real features.")
        if unwound == "both":
            return x.unflatten(-1, (2, x.size(-1) // 2)).movedim(-2, 1)
        return split_parts(x)

    def _plus_neighbours(self, own: Tensor, operator: Operator, x: NodeFeatures) -> Tensor:
        """``own + L~ X W_neigh``, in parts. The map goes first or last, whichever is cheaper."""
        # L~ is scale * H + shift * I.
        scale = -2 / self.lambda_max
        shift = -scale - 1
        out_parts = 1 if self.output == "real" else 2
        if isinstance(x, Tensor) and self._maps_last(operator, x):
            diagonal = shift * x if shift else None
            mixed = operator.multiply(x, diagonal, out_parts=2, scale=scale)
            return finished(self._map_mixed(mixed), own, out_parts, scale=1.0)

        message = self.lin_neigh(x)
        if not isinstance(x, Tensor):  # sparse features have no dimension for their parts
            message, own = message.unsqueeze(1), own.unsqueeze(1)
        if self.output == "real":
            # Re(L) X Wa - Im(L) X Wb is the real part of L (X Wa + i X Wb).
            message = message.unflatten(-1, (2, self.out_channels)).transpose(1, -2).squeeze(-2)
        if shift:
            own = own + shift * message[:, : own.size(1)]
        # To the operator, a batch's items are just more channels.
        out = self.send_through(
            operator, message.flatten(2), own.flatten(2), out_parts=out_parts, scale=scale
        )
        return out if own.dim() == 3 else out.unflatten(2, own.shape[2:])

    def _maps_last(self, operator: Operator, x: Tensor) -> bool:
        if x.dim() != 3 or not self.may_reorder(x, self.lin_neigh):
            return False
        given = Work(x.size(2), x.size(1), 2, x.dtype)
        parts = (2, 1) if self.output == "real" else (x.size(1), 2)
        mapped = Work(self.out_channels, *parts, x.dtype)
        return operator.map_position(given, mapped, x.requires_grad) == "after"

    def _map_mixed(self, mixed: Tensor) -> Tensor:
        """The neighbours' term, from ``L X``."""
        if self.output == "complex":
            return self.lin_neigh(mixed)
        first, second = self.lin_neigh.weight.chunk(2)
        return dense.linear(mixed.flatten(1), torch.cat([first, -second], dim=1)).unsqueeze(1)

    def _with_attended_edvw(
        self, x: NodeFeatures, incidence: Incidence, attr: HyperedgeAttr
    ) -> tuple[Incidence, Tensor]:
        """The hypergraph with the attention coefficients as its EDVW, and those as ``[I, 1]``."""
        real = x[:, :1].squeeze(1) if isinstance(x, Tensor) else x
        incidence = incidence if isinstance(attr, Tensor) else incidence.compact()
        members = self.opened(incidence.undirected())
        assert self.att is not None
        slope = self.negative_slope
        scores = attention_scores(members, real, attr, self.lin_self, self.state, self.att, slope)
        edvw = incidence.softmax(scores.squeeze(1), "hyperedge", self.opened(incidence).edvw)
        edvw = torch.nn.functional.dropout(edvw, self.dropout, self.training)
        self.show_attention(edvw)
        return incidence.reweighted(incidence.hyperedge_weight, edvw), edvw.unsqueeze(1)

    def _item_by_item(
        self, x: Tensor, incidence: Incidence, attr: HyperedgeAttr, unwound: Unwound
    ) -> tuple[Tensor, AttentionWeights]:
        """With attention, each item of a batch has its own operator."""
        attrs = attr if isinstance(attr, Tensor) and attr.dim() == 3 else [attr] * x.size(0)
        outs, alphas = [], []
        for item, own in zip(x, attrs, strict=True):
            out, (_, alpha) = HyperMagConv.forward(
                self, item, incidence, None, own, return_attention_weights=True, unwound=unwound
            )
            outs.append(out)
            alphas.append(alpha)
        return torch.stack(outs), (incidence.hyperedge_index, torch.stack(alphas))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, q={self.q}, "
            f"tolerance={self.tolerance}, phase={self.phase!r}, "
            f"lambda_max={self.lambda_max}, output={self.output!r}"
            f"{', use_attention=True' if self.use_attention else ''}{self.describe_aggr()})"
        )
