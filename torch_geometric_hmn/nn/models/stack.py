"""What the two hypergraph networks share."""

import copy
import inspect
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Proxy
from torch_geometric.nn import JumpingKnowledge
from torch_geometric.nn.resolver import activation_resolver, normalization_resolver

from torch_geometric_hmn.nn.activation import (
    ComplexReLU,
    dropout_parts,
    relu_dropout,
    relu_parts,
)
from torch_geometric_hmn.nn.conv.arguments import (
    CheckedHypergraph,
    Hypergraph,
)
from torch_geometric_hmn.nn.conv.attention import HyperedgeAttr
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.conv.calling import HypergraphModule
from torch_geometric_hmn.nn.linear import as_features, is_unhooked
from torch_geometric_hmn.operators import Incidence
from torch_geometric_hmn.operators.sampled import SampledPairs
from torch_geometric_hmn.utils.dropout import check_probability

Choice = str | Callable[..., Any] | None
LayerArguments = dict[str, Tensor | str | int | None]


class PartsDropout(torch.nn.Module):
    """Dropout on rows that hold the parts of each number side by side, and lose them together."""

    def __init__(self, p: float, parts: int) -> None:
        super().__init__()
        check_probability(p)
        self.p, self.parts = p, parts

    def forward(self, x: Tensor) -> Tensor:
        return dropout_parts(_in_parts(x, self.parts), self.p, self.training).reshape(x.shape)

    def extra_repr(self) -> str:
        return f"p={self.p}"


class LayerStack(HypergraphModule):
    """Layers on one hypergraph, with the options of PyG's ``BasicGNN`` between them.

    Args:
        convs: The layers.
        parts: 1 if hidden features are real, 2 if they are complex and unwound.
        width: The size of a hidden row, with all its parts.
        num_hidden: How many layers are followed by the norm, the activation and dropout.
    """

    convs: Any

    def __init__(
        self,
        convs: Iterable[HypergraphLayer],
        parts: int,
        width: int,
        num_hidden: int,
        *,
        dropout: float,
        act: Choice,
        act_first: bool,
        act_kwargs: dict[str, Any] | None,
        norm: Choice,
        norm_kwargs: dict[str, Any] | None,
        jk: str | None,
    ) -> None:
        super().__init__()
        if jk not in (None, "last", "cat", "max", "lstm"):
            raise ValueError(f"'jk' is {jk!r}. Use 'last', 'cat', 'max', 'lstm' or None.")
        self.convs = torch.nn.ModuleList(convs)
        self.drop = PartsDropout(dropout, parts)  # a module, so that to_hetero heeds eval()
        self._parts, self._num_hidden = parts, num_hidden
        self.act_first, self.jk_mode = act_first, jk
        self.act = activation_resolver(act, **(act_kwargs or {}))
        if parts == 2 and isinstance(act, str) and type(self.act) is torch.nn.ReLU:
            self.act = ComplexReLU()
        if norm is None and norm_kwargs:
            raise ValueError("'norm_kwargs' is for a normalisation. Give 'norm' too, or drop it.")
        norm_layer = normalization_resolver(norm, width, **(norm_kwargs or {}))
        count = 0 if norm_layer is None else num_hidden
        self.norms = torch.nn.ModuleList(copy.deepcopy(norm_layer) for _ in range(count))
        self._norm_takes_batch = (
            bool(count) and "batch" in inspect.signature(norm_layer.forward).parameters
        )
        self.jk = None if jk in (None, "last") else JumpingKnowledge(jk, width, self.num_layers)

    @property
    def num_layers(self) -> int:
        return len(self.convs)

    @property
    def dropout(self) -> float:
        return self.drop.p

    @dropout.setter
    def dropout(self, p: float) -> None:
        self.drop.p = p

    def reset_parameters(self) -> None:
        """Draws new weights and empties the cache."""
        for module in (*self.convs, *self.norms, *self.children()):
            getattr(module, "reset_parameters", lambda: None)()

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Hypergraph | None = None,
        hyperedge_weight: Tensor | None = None,
        hyperedge_attr: HyperedgeAttr = None,
        num_edges: int | None = None,
        *,
        incidence_weight: Tensor | None = None,
        incidence_role: Tensor | None = None,
        batch: Tensor | None = None,
        batch_size: int | None = None,
        edge_index: Tensor | None = None,
    ) -> Tensor:
        """Returns ``[N, out_channels]``. The first arguments are those of a layer.

        Args:
            hyperedge_attr: For every layer with a ``hyperedge_dim``, and otherwise for the first
                layer's attention. Other attention uses the mean of each hyperedge's members.
            batch: Each node's hypergraph, for a norm that works per hypergraph.
            batch_size: The number of hypergraphs, likewise.
            edge_index: The name under which PyG's GraphMask passes ``hyperedge_index``.
        """
        if hyperedge_index is None and self.convs[0].explain:
            hyperedge_index, edge_index = edge_index, None
        is_given_a_graph = edge_index is not None and not isinstance(edge_index, Proxy)
        if hyperedge_index is None or is_given_a_graph:
            raise TypeError(
                "Pass the hypergraph as 'hyperedge_index'. To make one from a graph's "
                "edge_index, use the NeighborhoodHypergraph transform."
            )
        structure: LayerArguments = {
            "hyperedge_weight": hyperedge_weight,
            "num_edges": num_edges,
            "incidence_weight": incidence_weight,
            "incidence_role": incidence_role,
        }
        if isinstance(x, Proxy):  # to_hetero records the calls, and each layer checks for itself
            return self._layers(x, hyperedge_index, structure, hyperedge_attr, batch, batch_size)
        return self._checked(x, hyperedge_index, structure, hyperedge_attr, batch, batch_size)

    def _checked(
        self,
        x: Tensor,
        given: Hypergraph,
        structure: dict[str, Any],
        hyperedge_attr: HyperedgeAttr,
        batch: Tensor | None,
        batch_size: int | None,
    ) -> Tensor:
        """Checks the hypergraph once for all layers."""
        if isinstance(given, SampledPairs):
            given.check_depth(self.num_layers)
        features = as_features(x)
        graph = self.convs[0].hypergraph(
            features, given, hyperedge_attr=hyperedge_attr, **structure
        )
        return self._layers(x, self.shared(graph), {}, hyperedge_attr, batch, batch_size)

    def _layers(
        self,
        x: Tensor,
        graph: Hypergraph,
        structure: LayerArguments,
        hyperedge_attr: HyperedgeAttr,
        batch: Tensor | None,
        batch_size: int | None,
    ) -> Tensor:
        hidden = []
        for layer, conv in enumerate(self.convs):
            attr = hyperedge_attr if layer == 0 or getattr(conv, "hyperedge_dim", None) else None
            attr = _or_mean(attr) if getattr(conv, "use_attention", False) else attr
            arguments = structure if attr is None else structure | {"hyperedge_attr": attr}
            x = self.run(layer, x, graph, arguments)
            if layer < self._num_hidden:
                x = self._between_layers(layer, x, batch, batch_size)
                hidden += [] if self.jk is None else [x]
        if (jk := self.jk) is not None:
            x = _per_item(lambda *rows: jk(list(rows)), *hidden)
        return self.read_out(x)

    def shared(self, graph: CheckedHypergraph) -> CheckedHypergraph:
        """What every layer is given: for what is learned, an operator built once for this pass."""
        raise NotImplementedError

    def layers_agree(self, stock: type[HypergraphLayer], *settings: str) -> bool:
        """Whether every layer would build the same operator, and do nothing else with it."""
        first = self.convs[0]
        for conv in self.convs:
            is_stock = type(conv).forward is stock.forward and "forward" not in conv.__dict__
            if not is_stock or conv.use_attention or conv.explain or conv.is_watched:
                return False
            if conv.hyperedge_dim is not None:
                return False
            if any(getattr(conv, name) != getattr(first, name) for name in settings):
                return False
        return True

    def run(self, layer: int, x: Tensor, graph: Hypergraph, arguments: LayerArguments) -> Tensor:
        """Calls one layer."""
        return self.convs[layer](x, graph, **arguments)

    def read_out(self, x: Tensor) -> Tensor:
        """The node-wise step after the last layer."""
        raise NotImplementedError

    def _between_layers(
        self, layer: int, x: Tensor, batch: Tensor | None, batch_size: int | None
    ) -> Tensor:
        def activated(rows: Tensor) -> Tensor:
            if self._parts == 2 and is_relu:
                return relu_parts(_in_parts(rows, 2)).reshape(rows.shape)
            if self._parts == 2 and isinstance(self.act, ComplexReLU):
                out = self.act(wound(rows))
                return torch.cat([out.real, out.imag], dim=-1)
            return rows if self.act is None else self.act(rows)

        is_relu = is_unhooked(self.act, ComplexReLU if self._parts == 2 else torch.nn.ReLU)
        if len(self.norms):
            arguments = (batch, batch_size) if self._norm_takes_batch else ()
            x = activated(x) if self.act_first else x
            x = _per_item(lambda rows: self.norms[layer](rows, *arguments), x)
            x = x if self.act_first else activated(x)
        elif is_relu and not isinstance(x, Proxy) and is_unhooked(self.drop, PartsDropout):
            parts = _in_parts(x, self._parts)
            return relu_dropout(parts, self.dropout, self.drop.training).reshape(x.shape)
        else:
            x = activated(x)
        return self.drop(x)


def wound(rows: Tensor) -> Tensor:
    """Complex numbers from rows that hold the real parts, then the imaginary ones."""
    real, imag = rows.chunk(2, dim=-1)
    return torch.complex(real, imag)


def _in_parts(rows: Tensor, parts: int) -> Tensor:
    return rows.reshape(-1, parts, rows.size(-1) // parts)


@torch.fx.wrap  # to_hetero learns only at each call whether there are any
def _or_mean(hyperedge_attr: HyperedgeAttr) -> HyperedgeAttr:
    return "mean" if hyperedge_attr is None else hyperedge_attr


def has_learned_weights(graph: CheckedHypergraph) -> bool:
    return isinstance(graph, Incidence) and graph.is_learned


def _per_item(function: Callable[..., Tensor], *values: Tensor) -> Tensor:
    """PyG's norms and jumping knowledge take ``[N, C]``, so ``[B, N, C]`` goes item by item."""
    if isinstance(values[0], Proxy) or values[0].dim() == 2:
        return function(*values)
    return torch.stack([function(*rows) for rows in zip(*values)])


def layer_sizes(first: int, hidden: int, num_layers: int, last: int) -> list[tuple[int, int]]:
    if num_layers < 1:
        raise ValueError(f"'num_layers' is {num_layers}. Use at least 1.")
    sizes = [first, *[hidden] * (num_layers - 1), last]
    return list(zip(sizes, sizes[1:]))
