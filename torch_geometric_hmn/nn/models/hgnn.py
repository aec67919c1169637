"""The HGNN network."""

from torch import Tensor

from torch_geometric_hmn.nn.activation import relu_dropout
from torch_geometric_hmn.nn.conv import HGNNConv
from torch_geometric_hmn.nn.models.stack import LayerStack, layer_sizes


class HGNN(LayerStack):
    """The network from `"Hypergraph Neural Networks" <https://arxiv.org/abs/1809.09401>`_:
    :class:`HGNNConv` layers with ReLU and dropout between them.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        hidden_channels: Size of each hidden row.
        num_layers: The number of layers; the last one gives the logits.
        out_channels: The number of logits.
        dropout: The probability of dropping a hidden feature in training.
        cached: Whether to keep the operator until the hypergraph or its weights change.
        normalization: ``"sym"`` or ``"rw"``.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        dropout: float = 0.0,
        cached: bool = False,
        normalization: str = "sym",
    ) -> None:
        sizes = layer_sizes(in_channels, hidden_channels, num_layers, out_channels)
        convs = [HGNNConv(*size, normalization=normalization, cached=cached) for size in sizes]
        super().__init__(convs, dropout)
        self.in_channels, self.out_channels = in_channels, out_channels

    def after_layer(self, layer: int, x: Tensor) -> Tensor:
        if layer == self.num_layers - 1:
            return x.squeeze(1)
        return relu_dropout(x, self.dropout, self.training)
