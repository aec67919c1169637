"""The HyperMagNet layer."""

import math
from typing import Any, Literal

import torch
from torch import Tensor
from torch_geometric.nn.inits import glorot, zeros

from torch_geometric_hmn.kernels import dense
from torch_geometric_hmn.kernels.messages import shifted
from torch_geometric_hmn.nn.activation import check_probability
from torch_geometric_hmn.nn.charge import Charge, ChargeMatrix, initial_charge
from torch_geometric_hmn.nn.conv.arguments import (
    CheckedHypergraph,
    Hypergraph,
    Setting,
    check_built_with,
    prebuilt,
)
from torch_geometric_hmn.nn.conv.attention import (
    HyperedgeAttr,
    attention_scores,
    check_attention,
    stated_edges,
)
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.linear import FeatureLinear, NodeFeatures, as_features, as_output
from torch_geometric_hmn.operators import Incidence, MagneticOperator, Operator, Structure
from torch_geometric_hmn.operators.base import join_parts, split_parts
from torch_geometric_hmn.operators.magnetic import DEFAULT_Q, check_settings
from torch_geometric_hmn.operators.sampled import SampledPairs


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
        **kwargs: For :class:`HypergraphLayer`, such as ``aggr`` and ``fuse``.

    Example:
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> edvw = torch.tensor([5.0, 1.0, 1.0, 2.0, 1.0])
        >>> HyperMagConv(8, 16, q=0.25)(x, index, incidence_weight=edvw).shape
        torch.Size([4, 16])
    """

    q = Setting(DEFAULT_Q)
    tolerance = Setting(0.0)
    phase = Setting("pair")
    att: Any
    given_phase: str | None
    given_q: float | Charge | None
    given_tolerance: float | None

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
        if dropout and not use_attention:
            raise ValueError(
                "'dropout' belongs to attention. Pass use_attention=True, or leave it out."
            )
        super().__init__(cached=cached, **kwargs)
        self.in_channels, self.out_channels, self.output = in_channels, out_channels, output
        self.given_q, self.phase = None, phase
        self.q, self.tolerance, self.lambda_max = q, tolerance, float(lambda_max)
        self.use_attention = use_attention
        self.negative_slope, self.dropout = negative_slope, dropout
        self.bias = torch.nn.Parameter(torch.zeros(out_channels)) if bias else None
        self.lin_self = FeatureLinear(in_channels, out_channels)
        self.lin_neigh = FeatureLinear(in_channels, out_channels * (2 if output == "real" else 1))
        self.att = (
            torch.nn.Parameter(torch.empty(1, 1, 2 * out_channels)) if use_attention else None
        )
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
        unwound: Literal["output", "both"] | None = None,
    ) -> Tensor:
        """Runs the layer. The arguments are those of :meth:`HGNNConv.forward`, and one more.

        Args:
            unwound: Whether a complex ``"output"``, or ``"both"`` it and ``x``, are real tensors
                of twice the width: the real parts, then the imaginary parts. This spares two
                copies in a stack of layers, and ONNX has no complex numbers.
        """
        check_attention(self.use_attention, hyperedge_attr)
        if unwound not in (None, "output", "both"):
            raise ValueError(f"'unwound' is {unwound!r}. Use 'output', 'both' or None.")
        parts = self._in_parts(as_features(x), unwound == "both")
        structure: Structure = {
            "incidence_weight": incidence_weight,
            "incidence_role": incidence_role,
            "num_edges": stated_edges(num_edges, hyperedge_attr),
        }
        graph: CheckedHypergraph
        if self.use_attention:
            graph = self.incidence(parts, hyperedge_index, hyperedge_weight, **structure)
            out = self._attend(parts, graph, hyperedge_attr)
        else:
            graph = self.hypergraph(parts, hyperedge_index, hyperedge_weight, **structure)
            out = self._convolve(parts, self.operator(graph))
        out = out.movedim(1, -2).flatten(-2) if unwound else join_parts(out)
        return as_output(graph.depth_checked(x, out) if isinstance(graph, SampledPairs) else out)

    def operator(self, graph: CheckedHypergraph) -> MagneticOperator:
        """The operator that the layer applies on a hypergraph, at its present charge."""
        q, tolerance, phase = self.q, self.tolerance, self.phase
        is_learned, start = isinstance(q, Charge), initial_charge(q)
        fixed = None if is_learned else self.given_q
        if isinstance(graph, Incidence):
            if isinstance(q, ChargeMatrix):  # its pairs must be the same without gradients
                graph = graph.sealed()
            q_max = q.q_max if is_learned and tolerance else None
            # An exact operator serves any charge, but at q = 0 it must be told to list its pairs.
            if not tolerance and (is_learned or (q == 0 and self.is_watched)):
                q_max = 1.0
            settings = {"q": start, "tolerance": tolerance, "q_max": q_max, "phase": phase}
            operator = graph.derived(MagneticOperator.from_incidence, reuse=self.cached, **settings)
        elif isinstance(graph, SampledPairs):
            mixed = not is_learned and graph.q is not None and math.isnan(graph.q)
            check_built_with("q", start if mixed else fixed, graph.q)
            check_built_with("phase", self.given_phase, graph.phase)
            check_settings(start, tolerance, phase=graph.phase or phase)
            start = start if is_learned or graph.q is None else graph.q
            operator = graph.magnetic(start, graph.phase or phase)
        else:
            settings = {"q": fixed, "tolerance": self.given_tolerance, "phase": self.given_phase}
            operator = prebuilt(self, graph, MagneticOperator, **settings)
        return q(operator) if is_learned and operator.charged_by is not q else operator

    def _in_parts(self, x: NodeFeatures, unwound: bool) -> NodeFeatures:
        """Dense features as ``[N, parts, ..., channels]``."""
        if not isinstance(x, Tensor):
            return x
        if self.output == "real" and (unwound or x.is_complex()):
            raise ValueError("'x' is complex. Use output='complex', or pass real features.")
        return x.unflatten(-1, (2, x.size(-1) // 2)).movedim(-2, 1) if unwound else split_parts(x)

    def _convolve(self, x: NodeFeatures, operator: Operator) -> Tensor:
        # The rescaled Laplacian is scale * H - (1 + scale) * I.
        out_parts, scale = 1 if self.output == "real" else 2, -2 / self.lambda_max
        if isinstance(x, Tensor) and x.dim() == 3 and self.may_reorder(x, self.lin_neigh):
            # Real input turns complex on the way, which doubles the product and the map after it.
            widening = (out_parts // x.size(1)) ** 2
            if self.is_narrow(x, self.out_channels / widening):
                return self._propagate_first(x, operator, out_parts, scale)
        message, base = self.lin_neigh(x), self.lin_self(x)
        if not isinstance(x, Tensor):
            message, base = message.unsqueeze(1), base.unsqueeze(1)
        if self.output == "real":
            # Re(L) X Wa - Im(L) X Wb is the real part of L (X Wa + i X Wb).
            message = message.unflatten(-1, (2, self.out_channels)).transpose(1, -2).squeeze(-2)
        if self.lambda_max != 2:
            base = base - (1 + scale) * message[:, : base.size(1)]
        if base.dim() == 3:
            return self.send_through(operator, message, base, self.bias, out_parts, scale)
        bias = None if self.bias is None else self.bias.repeat(base.size(2))
        out = self.send_through(
            operator, message.flatten(2), base.flatten(2), bias, out_parts, scale
        )
        return out.unflatten(2, base.shape[2:])

    def _propagate_first(
        self, x: Tensor, operator: Operator, out_parts: int, scale: float
    ) -> Tensor:
        kept = self.lin_self(x)  # first, since it checks x
        own = None if self.lambda_max == 2 else -(1 + scale) * x
        mixed = operator.multiply(x, own, out_parts=2, scale=scale)
        if self.output == "complex":
            out = self.lin_neigh(mixed)
        else:
            first, second = self.lin_neigh.weight.chunk(2)
            out = dense.linear(mixed.flatten(1), torch.cat([first, -second], dim=1)).unsqueeze(1)
        return shifted(out, kept, self.bias, out_parts, 1.0)

    def _attend(self, x: NodeFeatures, incidence: Incidence, attr: HyperedgeAttr) -> Tensor:
        if isinstance(x, Tensor) and x.dim() == 4:  # each item of a batch has its own operator
            attrs = attr if isinstance(attr, Tensor) and attr.dim() == 3 else [attr] * x.size(2)
            items = zip(x.unbind(2), attrs, strict=True)
            return torch.stack([self._attend(item, incidence, own) for item, own in items], dim=2)
        real = x[:, 0] if isinstance(x, Tensor) else x
        incidence = incidence if isinstance(attr, Tensor) else incidence.compact()
        lin, slope = self.lin_self, self.negative_slope
        scores = attention_scores(incidence.undirected().opened(), real, attr, lin, self.att, slope)
        edvw = incidence.softmax(scores.squeeze(1), "hyperedge", incidence.opened().edvw)
        edvw = torch.nn.functional.dropout(edvw, self.dropout, self.training)
        return self._convolve(
            x, self.operator(incidence.reweighted(incidence.hyperedge_weight, edvw))
        )

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, q={self.q}, "
            f"tolerance={self.tolerance}, phase={self.phase!r}, "
            f"lambda_max={self.lambda_max}, output={self.output!r}"
            f"{', use_attention=True' if self.use_attention else ''}{self.describe_aggr()})"
        )
