"""The HyperMagNet network."""

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import dense
from torch_geometric_hmn.nn.activation import relu_dropout
from torch_geometric_hmn.nn.charge import Charge
from torch_geometric_hmn.nn.conv import HyperMagConv
from torch_geometric_hmn.nn.conv.hypermag_conv import DEFAULT_Q
from torch_geometric_hmn.nn.models.stack import LayerStack, layer_sizes


class HyperMagNet(LayerStack):
    """The network from `"HyperMagNet: A Magnetic Laplacian based Hypergraph Neural Network"
    <https://arxiv.org/abs/2402.09676>`_: complex :class:`HyperMagConv` layers, each followed by
    the complex ReLU and dropout, then a linear map of the real and imaginary parts.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        hidden_channels: Size of each hidden row.
        num_layers: The number of :class:`HyperMagConv` layers.
        out_channels: The number of logits.
        q: The charge that the layers share: a number, a :class:`LearnableCharge` or a
            :class:`ChargeMatrix`.
        tolerance: The largest error allowed in the Laplacian, in spectral norm; 0 is exact.
        dropout: The probability of dropping a hidden feature in training.
        cached: Whether to keep the operator until the hypergraph or its weights change.
        lambda_max: What the Laplacian is rescaled by.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        q: float | Charge = DEFAULT_Q,
        tolerance: float = 0.0,
        dropout: float = 0.0,
        cached: bool = False,
        lambda_max: float = 2.0,
    ) -> None:
        sizes = layer_sizes(in_channels, hidden_channels, num_layers, hidden_channels)
        # Only the first layer owns a learned charge, so that state_dict holds it once.
        charges = [q, *[DEFAULT_Q if isinstance(q, Charge) else q] * (num_layers - 1)]
        convs = [
            HyperMagConv(
                *size,
                charge,
                tolerance=tolerance,
                lambda_max=lambda_max,
                output="complex",
                cached=cached,
            )
            for size, charge in zip(sizes, charges)
        ]
        super().__init__(convs, dropout)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.lin = torch.nn.Linear(2 * hidden_channels, out_channels)

    @property
    def q(self) -> float | Charge:
        """The charge."""
        return self.convs[0].q

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.lin.reset_parameters()

    def after_layer(self, layer: int, x: Tensor) -> Tensor:
        x = relu_dropout(x, self.dropout, self.training)
        if layer < self.num_layers - 1:
            return x
        return dense.linear(x.flatten(1), self.lin.weight) + self.lin.bias
