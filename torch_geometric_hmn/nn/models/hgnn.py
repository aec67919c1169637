"""The HGNN network."""

from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.nn.conv import HGNNConv
from torch_geometric_hmn.nn.conv.arguments import CheckedHypergraph
from torch_geometric_hmn.nn.models.stack import Choice, LayerStack, has_learned_weights, layer_sizes


class HGNN(LayerStack):
    """The network from `"Hypergraph Neural Networks" <https://arxiv.org/abs/1809.09401>`_:
    :class:`HGNNConv` layers with ReLU and dropout between them.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        hidden_channels: Size of each hidden row. Attention heads share it.
        num_layers: The number of layers.
        out_channels: Size of each output row; ``hidden_channels`` if left out.
        dropout: The probability of dropping a hidden feature in training.
        act: The activation, by name or as a function.
        act_first: Whether the activation comes before the norm.
        act_kwargs: Arguments for a named activation.
        norm: A normalisation layer, such as ``"batch_norm"``.
        norm_kwargs: Arguments for a named norm.
        jk: Jumping knowledge: ``"last"``, ``"cat"``, ``"max"`` or ``"lstm"``. A linear map then
            turns the layers' combined outputs into the result.
        **kwargs: For each :class:`HGNNConv`, such as ``cached``, ``normalization``,
            ``use_attention`` and ``heads``.

    Example:
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> HGNN(8, 16, num_layers=2, out_channels=3, norm="layer_norm", jk="cat")(x, index).shape
        torch.Size([4, 3])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        *,
        dropout: float = 0.0,
        act: Choice = "relu",
        act_first: bool = False,
        act_kwargs: dict[str, Any] | None = None,
        norm: Choice = None,
        norm_kwargs: dict[str, Any] | None = None,
        jk: str | None = None,
        **kwargs: Any,
    ) -> None:
        last = hidden_channels if out_channels is None or jk is not None else out_channels
        sizes = layer_sizes(in_channels, hidden_channels, num_layers, last)
        gives_logits = [False] * (num_layers - 1) + [out_channels is not None and jk is None]
        super().__init__(
            [_layer(*size, is_last, **kwargs) for size, is_last in zip(sizes, gives_logits)],
            parts=1,
            width=hidden_channels,
            num_hidden=num_layers - (jk is None),
            dropout=dropout,
            act=act,
            act_first=act_first,
            act_kwargs=act_kwargs,
            norm=norm,
            norm_kwargs=norm_kwargs,
            jk=jk,
        )
        self.in_channels, self.hidden_channels = in_channels, hidden_channels
        self.out_channels = hidden_channels if out_channels is None else out_channels
        joined = hidden_channels * (num_layers if jk == "cat" else 1)
        self.lin = None if jk is None else torch.nn.Linear(joined, self.out_channels)

    def shared(self, graph: CheckedHypergraph) -> CheckedHypergraph:
        if has_learned_weights(graph) and self.layers_agree(HGNNConv, "normalization"):
            return self.convs[0].operator(graph)
        return graph

    def read_out(self, x: Tensor) -> Tensor:
        return x if self.lin is None else self.lin(x)


def _layer(
    in_channels: int,
    width: int,
    gives_logits: bool,
    heads: int = 1,
    concat: bool = True,
    **kwargs: Any,
) -> HGNNConv:
    concat = concat and not (gives_logits and heads > 1)
    if concat and heads > 0 and width % heads:
        raise ValueError(f"{heads} heads cannot share {width} channels. Use a multiple of {heads}.")
    per_head = width // heads if concat and heads > 0 else width
    return HGNNConv(in_channels, per_head, heads=heads, concat=concat, **kwargs)
