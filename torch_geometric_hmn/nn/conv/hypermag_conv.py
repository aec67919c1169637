"""The HyperMagNet layer."""

import math
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import dense
from torch_geometric_hmn.nn.charge import Charge, ChargeMatrix, initial_charge
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.linear import FeatureLinear, Features
from torch_geometric_hmn.operators import MagneticOperator, Operator
from torch_geometric_hmn.operators.magnetic import check_settings
from torch_geometric_hmn.operators.sampled import SampledPairs

DEFAULT_Q = 0.25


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
        q: The charge: a number, a :class:`LearnableCharge` or a :class:`ChargeMatrix`.
        tolerance: The largest error allowed in :math:`\mathbf{L}`, in spectral norm. 0 is exact
            and quadratic in the size of a hyperedge; anything above is linear.
        lambda_max: :math:`\lambda_{\max}`. ``operators.largest_eigenvalue`` gives the true one.
        output: ``"real"``, or ``"complex"``, which takes real or complex ``x``.
        cached: Whether to keep the operator until the hypergraph or its weights change.
        bias: Whether to learn :math:`\mathbf{b}`.

    Shapes:
        - **input:** ``x`` :math:`(N, F_{in})`, ``hyperedge_index`` :math:`(2, I)`
        - **output:** :math:`(N, F_{out})`
    """

    operator_type = MagneticOperator

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        q: float | Charge = DEFAULT_Q,
        *,
        tolerance: float = 0.0,
        lambda_max: float = 2.0,
        output: str = "real",
        cached: bool = False,
        bias: bool = True,
    ) -> None:
        check_settings(initial_charge(q), tolerance)
        if isinstance(q, ChargeMatrix) and tolerance and q.initial == 0:
            raise ValueError(
                "With a tolerance, a ChargeMatrix lives on the pairs that have a phase at its "
                "initial value, and at 0 none has. Start it at 0.25, or use tolerance=0."
            )
        if output not in ("real", "complex"):
            raise ValueError(f"'output' is {output!r}. Use 'real' or 'complex'.")
        if not 0 < lambda_max < math.inf:
            raise ValueError(f"'lambda_max' is {lambda_max}. Use a positive number, such as 2.")
        super().__init__(in_channels, out_channels, cached, bias)
        self.q, self.tolerance, self.output = q, tolerance, output
        self.lambda_max = float(lambda_max)
        self.lin_self = FeatureLinear(in_channels, out_channels)
        self.lin_neigh = FeatureLinear(in_channels, out_channels * (2 if output == "real" else 1))

    @property
    def out_parts(self) -> int:  # type: ignore[override]
        return 1 if self.output == "real" else 2

    @property
    def scale(self) -> float:  # type: ignore[override]
        """The rescaled Laplacian is ``scale * H - (1 + scale) * I``."""
        return -2 / self.lambda_max

    def _settings(self) -> dict[str, Any]:
        q_max = None
        if isinstance(self.q, Charge):
            # An exact operator serves any charge; it only has to know that one is coming.
            q_max = self.q.q_max if self.tolerance else 1.0
        return {"q": initial_charge(self.q), "q_max": q_max, "tolerance": self.tolerance}

    def _from_sample(self, sample: SampledPairs) -> Operator:
        return sample.magnetic(initial_charge(self.q))

    def resolve(self, x: Features, hypergraph: Any, **given: Any) -> MagneticOperator:
        operator = super().resolve(x, hypergraph, **given)
        if isinstance(self.q, Charge):
            return self.q(operator)
        if isinstance(operator.q, float) and self.q not in (DEFAULT_Q, operator.q):
            raise ValueError(
                f"The layer has q={self.q}, but the operator was built with q={operator.q}. "
                "Build it with the layer's q, or leave q out of the layer."
            )
        return operator

    def convolve(self, x: Features, operator: Any) -> Tensor:
        if isinstance(x, Tensor) and x.size(1) > self.out_parts:
            raise ValueError("'x' is complex. Use output='complex', or pass real features.")
        return super().convolve(x, operator)

    def project(self, x: Features) -> tuple[Tensor, Tensor]:
        # Re(L) X Wa - Im(L) X Wb is the real part of L (X Wa + i X Wb).
        message, base = self.lin_neigh(x), self.lin_self(x)
        if self.output == "real":
            message = message.view(message.size(0), 2, self.out_channels)
        if self.lambda_max != 2:
            base = base - (1 + self.scale) * message[:, : base.size(1)]
        return message, base

    def _propagate_first(self, x: Tensor, operator: Operator) -> Tensor:
        shifted = None if self.lambda_max == 2 else -(1 + self.scale) * x
        mixed = self._send(operator, x, shifted, None, 2)
        if self.output == "complex":
            out = self.lin_neigh(mixed)
        else:
            self.lin_neigh(x[:0])  # runs the hooks that size or prune its weight
            first, second = self.lin_neigh.weight.chunk(2)
            out = dense.linear(mixed.flatten(1), torch.cat([first, -second], dim=1)).unsqueeze(1)
        own = self.lin_self(x)
        if own.size(1) < out.size(1):
            own = torch.nn.functional.pad(own, (0, 0, 0, 1))
        if self.bias is not None:
            own = own + torch.nn.functional.pad(self.bias.unsqueeze(0), (0, 0, 0, out.size(1) - 1))
        return out + own

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, q={self.q}, "
            f"tolerance={self.tolerance}, output={self.output!r})"
        )
