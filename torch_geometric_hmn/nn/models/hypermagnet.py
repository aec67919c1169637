"""The HyperMagNet network."""

import copy
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor
from torch.fx import Proxy
from torch_geometric.utils import get_embeddings

from torch_geometric_hmn.kernels.cpu import dense
from torch_geometric_hmn.nn.charge import Charge
from torch_geometric_hmn.nn.conv import HyperMagConv
from torch_geometric_hmn.nn.conv.arguments import CheckedHypergraph, Hypergraph
from torch_geometric_hmn.nn.linear import is_unhooked
from torch_geometric_hmn.nn.models.stack import (
    Choice,
    LayerArguments,
    LayerStack,
    has_learned_weights,
    layer_sizes,
    wound,
)


class SharedChargeConv(HyperMagConv):
    """Uses a learned charge that another layer owns, so that ``state_dict`` holds it once."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.settings["q"] = self._modules.pop("q")

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Copied without that layer, as by ``to_hetero``, it must own the copy to train it."""
        is_alone = id(self.q) not in memo
        out = memo[id(self)] = object.__new__(type(self))
        out.__setstate__(copy.deepcopy(HyperMagConv.__getstate__(self), memo))
        if is_alone:
            out._modules["q"] = out.settings["q"]
        return out


class HyperMagNet(LayerStack):
    """The network from `"HyperMagNet: A Magnetic Laplacian based Hypergraph Neural Network"
    <https://arxiv.org/abs/2402.09676>`_: complex :class:`HyperMagConv` layers, each followed by
    the complex ReLU and dropout, then a linear map of the real and imaginary parts.

    The options from ``act`` to ``jk`` are those of :class:`HGNN`. ``"relu"`` is the complex
    ReLU. Any other activation, the norm and jumping knowledge see the real and imaginary parts
    side by side, as ``2 * hidden_channels`` real channels.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        hidden_channels: Size of each hidden row.
        num_layers: The number of :class:`HyperMagConv` layers.
        out_channels: Size of each output row; ``hidden_channels`` if left out.
        q: The charge that the layers share: a number, a :class:`LearnableCharge` or a
            :class:`ChargeMatrix`. If left out it is 0.25, or that of a prebuilt operator.
        dropout: The probability of dropping a hidden feature in training.
        **kwargs: For each :class:`HyperMagConv`, such as ``phase``, ``tolerance``,
            ``cached``, ``lambda_max`` and ``use_attention``.

    Example:
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> HyperMagNet(8, 16, num_layers=2, out_channels=3, tolerance=0.01)(x, index).shape
        torch.Size([4, 3])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        *,
        q: float | Charge | None = None,
        dropout: float = 0.0,
        act: Choice = "relu",
        act_first: bool = False,
        act_kwargs: dict[str, Any] | None = None,
        norm: Choice = None,
        norm_kwargs: dict[str, Any] | None = None,
        jk: str | None = None,
        **kwargs: Any,
    ) -> None:
        sizes = layer_sizes(in_channels, hidden_channels, num_layers, hidden_channels)
        later = SharedChargeConv if isinstance(q, Charge) else HyperMagConv
        kinds = [HyperMagConv, *[later] * (num_layers - 1)]
        convs = [kind(*size, q, output="complex", **kwargs) for kind, size in zip(kinds, sizes)]
        super().__init__(
            convs,
            parts=2,
            width=2 * hidden_channels,
            num_hidden=num_layers,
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
        joined = 2 * hidden_channels * (num_layers if jk == "cat" else 1)
        self.lin = torch.nn.Linear(joined, self.out_channels)

    @property
    def q(self) -> float | Charge:
        """The charge."""
        return self.convs[0].q

    def shared(self, graph: CheckedHypergraph) -> CheckedHypergraph:
        is_learned = isinstance(self.q, Charge) or has_learned_weights(graph)
        if not is_learned or not self.layers_agree(HyperMagConv, "q", "tolerance", "phase"):
            return graph
        return replace(self.convs[0].operator(graph), is_charged=True)

    def run(self, layer: int, x: Tensor, graph: Hypergraph, arguments: LayerArguments) -> Tensor:
        conv = self.convs[layer]
        if _takes_unwound(conv, is_last=layer == self.num_layers - 1):
            return conv(x, graph, unwound="both" if layer else "output", **arguments)
        out = conv(wound(x) if layer else x, graph, **arguments)
        return torch.cat([out.real, out.imag], dim=-1)

    def read_out(self, x: Tensor) -> Tensor:
        if isinstance(x, Proxy) or not is_unhooked(self.lin, torch.nn.Linear):
            return self.lin(x)
        return dense.linear(x, self.lin.weight, self.lin.bias)


def _takes_unwound(conv: torch.nn.Module, is_last: bool) -> bool:
    """Hooks and subclasses expect complex tensors, but PGExplainer needs real last embeddings."""
    hooks = *conv._forward_pre_hooks.values(), *conv._forward_hooks.values()
    is_stock = type(conv).forward is HyperMagConv.forward and "forward" not in conv.__dict__
    allowed = get_embeddings.__module__ if is_last else None
    return is_stock and all(getattr(hook, "__module__", "") == allowed for hook in hooks)
