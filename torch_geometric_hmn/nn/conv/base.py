"""The base of every hypergraph layer: message passing along hops."""

import math
from collections.abc import Hashable
from functools import partial
from typing import Any, TypeVar, Unpack

import torch
from torch import Tensor
from torch_geometric.nn.inits import reset

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.messages import finished, in_parts
from torch_geometric_hmn.nn.conv import explaining
from torch_geometric_hmn.nn.conv.arguments import (
    CheckedHypergraph,
    Hypergraph,
    checked_hypergraph,
    with_a_row_each,
)
from torch_geometric_hmn.nn.conv.calling import HypergraphModule
from torch_geometric_hmn.nn.conv.routes import TwoRoutes
from torch_geometric_hmn.nn.linear import (
    FeatureLinear,
    NodeFeatures,
    is_unhooked,
    linear,
)
from torch_geometric_hmn.operators import Hop, Incidence, Operator, Structure
from torch_geometric_hmn.operators.checks import count_heads
from torch_geometric_hmn.operators.cost import Work
from torch_geometric_hmn.operators.explained import explained_layers

T = TypeVar("T")

_CHANGED_WIDTH = (
    "The hop changed the size of the rows. To combine several aggregations, "
    "pass aggr_kwargs={'mode': 'mean'}."
)


class HypergraphLayer(HypergraphModule, TwoRoutes):
    """A ``MessagePassing`` layer whose messages travel along the hops of an ``Incidence``.

    A subclass reads its arguments with :meth:`incidence` and makes each hop with :meth:`send`.
    A hop runs on fused kernels when nothing could tell the difference. Otherwise it is a plain
    ``propagate`` call, so that ``message``, ``aggregate``, ``update``, ``aggr`` and hooks all
    take effect.

    Args:
        cached: Whether the layer keeps its last hypergraph, with whatever was derived from it,
            until the hypergraph or its weights change.
        fuse: Whether the fused kernels may be used.
        **kwargs: For ``MessagePassing``, such as ``aggr``.

    Example:
        >>> class Average(HypergraphLayer):
        ...     def forward(self, x, hyperedge_index):
        ...         incidence = self.incidence(x, hyperedge_index)
        ...         mean = incidence.normalized(incidence.edvw, "hyperedge")
        ...         e = self.send(incidence.hop("hyperedge", mean), x)
        ...         return self.send(incidence.hop("node"), e)
        >>> Average()(torch.tensor([[1.0], [3.0]]), torch.tensor([[0, 1], [0, 0]])).view(-1)
        tensor([2., 2.])
    """

    #: Whether :meth:`send` refuses an aggregation that changes the size of the rows.
    keeps_width = False

    def __init__(self, *, cached: bool = False, fuse: bool = True, **kwargs: Any) -> None:
        super().__init__(**{"aggr": "sum", "node_dim": 0, **kwargs})
        if self.flow != "source_to_target" or self.node_dim != 0:
            raise ValueError(
                "A hypergraph layer sends both ways and keeps its nodes in the first dimension, "
                "so leave out 'flow' and 'node_dim'. To reverse a hypergraph, negate its roles."
            )
        self.cached = cached
        self.fuse = self.fuse and fuse
        self.settings: dict[str, Any] = {}  # of its operator, as far as they were given
        self._held: dict[Hashable, object] = {}
        self._alpha: Tensor | None = None  # where PyG's AttentionExplainer looks

    def __getstate__(self) -> dict[str, object]:
        return {**super().__getstate__(), "_held": {}}

    @property
    def explain(self) -> bool | None:
        return self._explain

    @explain.setter
    def explain(self, explain: bool | None) -> None:
        TwoRoutes.explain.fset(self, explain)
        if explain:
            explained_layers.add(self)
        else:
            explained_layers.discard(self)

    def given_mask(self) -> Tensor | None:
        """What an explainer scales each incidence by in this layer, if anything."""
        return explaining.mask_of(self) if self._explain else None

    def show_attention(self, alpha: Tensor) -> None:
        """Lets ``AttentionExplainer`` see the coefficients ``[I, heads]`` of the next hops."""
        self._alpha = alpha.detach() if self._message_forward_hooks else None

    def reset_parameters(self) -> None:
        """Draws new weights and empties the cache."""
        for child in self.children():
            reset(child)
        self._held = {}

    def incidence(
        self,
        x: NodeFeatures,
        hyperedge_index: Hypergraph,
        hyperedge_weight: Tensor | None = None,
        hyperedge_attr: object = None,
        **structure: Unpack[Structure],
    ) -> Incidence:
        """The checked hypergraph. Layers that are handed the same tensors get the same one.

        Args:
            x: The features, with a row per node.
            hyperedge_index: An ``Incidence``, or the first argument of one.
            hyperedge_weight: ``[M]``.
            hyperedge_attr: If it is a tensor, it must have a row per hyperedge.
            **structure: ``incidence_weight``, ``incidence_role`` and ``num_edges``.
        """
        graph = self.hypergraph(x, hyperedge_index, hyperedge_weight, hyperedge_attr, **structure)
        if not isinstance(graph, Incidence):
            raise TypeError(
                f"{type(self).__name__} needs the incidences here, and a {type(graph).__name__} "
                "does not list them. Pass hyperedge_index, or take batches from "
                "HypergraphNeighborLoader(..., subgraph=True)."
            )
        return graph

    def hypergraph(
        self,
        x: NodeFeatures,
        hyperedge_index: Hypergraph,
        hyperedge_weight: Tensor | None = None,
        hyperedge_attr: object = None,
        **structure: Unpack[Structure],
    ) -> CheckedHypergraph:
        """Like :meth:`incidence`, for a layer that also takes operators and sampled pairs."""
        held = self._held if self.cached else None
        given = {"hyperedge_weight": hyperedge_weight, **structure}
        if isinstance(hyperedge_attr, Tensor):
            tells_count = getattr(self, "hyperedge_dim", 0) is None  # then it is PyG's attention
            graph = with_a_row_each(hyperedge_attr, tells_count, x, hyperedge_index, held, **given)
        else:
            graph = checked_hypergraph(x, hyperedge_index, held, **given)
        if self._explain:
            explaining.show_inputs(self, x, graph)
        return graph

    def opened(self, incidence: Incidence) -> Incidence:
        """``incidence.opened()``, unless this layer could tell a message of weight 0 from none."""
        return incidence.opened() if incidence.is_learned and self._is_linear else incidence

    def hold(self, graph: CheckedHypergraph, derived: T) -> T:
        """Returns what was derived from the hypergraph. A cached layer keeps it alive."""
        is_fixed = isinstance(graph, Incidence) and not graph.is_learned
        is_new = self._held.get("derived") is not derived
        if self.cached and is_fixed and is_new and not modes.is_plain():
            self._held["derived"] = derived
        return derived

    def send(
        self,
        hop: Hop,
        x: NodeFeatures,
        target: Tensor | None = None,
        *,
        lin: FeatureLinear | None = None,
        add: Tensor | None = None,
        **kwargs: Any,
    ) -> Tensor:
        """Makes one hop: each target aggregates the messages ``weight * x[source]``.

        Args:
            hop: From ``Incidence.hop``.
            x: A row per source: ``[rows, C]``, or ``[rows, heads, C]``.
            target: A row per target, which :meth:`message` may ask for as ``x_i``. By default
                that is the mean of the target's sources.
            lin: If given, ``lin(x)`` is sent. Where that gives the same result for less work,
                the map is applied after the hop.
            add: Added to the result, within the same kernel.
            **kwargs: Whatever else :meth:`message`, ``aggregate`` or ``update`` asks for.
        """
        if lin is not None and isinstance(x, Tensor) and self._maps_after(hop, x, lin):
            out = linear(hop.multiply(x), lin.weight)
            if lin.bias is not None:
                out.addr_(hop.totals.to(out.dtype), lin.bias.to(out.dtype))
            return out if add is None else out + add

        rows: Any = x if lin is None else lin(x)
        _check_heads(rows, hop)
        if self._explain and (mask := self.given_mask()) is not None:
            hop = hop.scaled(mask)
        flat = _flat(rows)
        # The kernels do not broadcast.
        plus = None if add is None else _flat(add.expand(hop.size[1], *rows.shape[1:]))
        if self.is_watched:
            out = self._propagate(hop, flat, 1.0, target, kwargs).flatten(1)
            if out.size(1) != flat.size(1) and (self.keeps_width or add is not None):
                raise ValueError(_CHANGED_WIDTH)
            out = out if plus is None else out + plus
        else:
            out = hop.multiply(flat, plus)
        keeps_shape = rows.dim() != 2 and out.size(1) == flat.size(1)
        return out.reshape(out.size(0), *rows.shape[1:]) if keeps_shape else out

    def _maps_after(self, hop: Hop, x: Tensor, lin: FeatureLinear) -> bool:
        if x.dim() != 2 or hop.weight.dim() != 1 or not self.may_reorder(x, lin):
            return False
        given, mapped = Work(x.size(1), 1, 1, x.dtype), Work(lin.out_channels, 1, 1, x.dtype)
        return Operator.of(hop).map_position(given, mapped, x.requires_grad) == "after"

    def send_through(
        self,
        operator: Operator,
        x: Tensor,
        plus: Tensor | None = None,
        *,
        out_parts: int = 1,
        scale: float = 1.0,
    ) -> Tensor:
        """Makes all the hops of an operator. The arguments are those of ``Operator.multiply``."""
        if self._explain and (mask := self.given_mask()) is not None:
            operator = operator.masked(mask)
        if self._route() == "unseen":
            return operator.multiply(x, plus, out_parts=out_parts, scale=scale)
        if not self._sums and not operator.is_one_sum:
            raise ValueError(
                f"aggr={self.aggr!r} has no meaning for the bounded operator, a sum of two "
                "terms, or for sampled pairs, which estimate a sum. Use aggr='sum', or "
                "tolerance=0 and HypergraphNeighborLoader(..., subgraph=True)."
            )
        send = partial(self._operator_hop, x)
        return operator.multiply(x, plus, out_parts=out_parts, scale=scale, send=send)

    def _operator_hop(
        self,
        nodes: Tensor,
        hop: Hop,
        x: Tensor,
        plus: Tensor | None = None,
        *,
        out_parts: int = 1,
        scale: float = 1.0,
    ) -> Tensor:
        """``hop.multiply`` through ``propagate``. ``nodes`` is the operator's input."""
        row_shape: tuple[int, ...]
        if hop.is_complex:
            row_shape, is_alike = (2, x.size(-1)), nodes.size(-1) == x.size(-1)
        else:
            row_shape, is_alike = in_parts(x).shape[1:], nodes.shape[1:] == x.shape[1:]
        target = nodes if is_alike and not hop.is_reversed else None
        total = self._propagate(hop, x, scale, target, {})
        if math.prod(total.shape[1:]) != math.prod(row_shape):
            raise ValueError(_CHANGED_WIDTH)
        out = finished(total.reshape(total.size(0), *row_shape), plus, out_parts, 1.0)
        return out if x.dim() == 3 else out.squeeze(1)

    def may_reorder(self, x: Tensor, lin: torch.nn.Module) -> bool:
        """Whether ``lin`` may follow a hop in place of preceding it, with nothing to tell."""
        if self._explain or x.is_complex() or modes.is_plain():
            return False
        return is_unhooked(lin, FeatureLinear) and self._route() == "unseen"

    def describe_aggr(self) -> str:
        """The end of a repr's arguments."""
        return "" if self._sums else f", aggr={self.aggr!r}"


def _flat(rows: Tensor) -> Tensor:
    return rows.flatten(1) if rows.dim() > 1 else rows.unsqueeze(1)


def _check_heads(x: Tensor, hop: Hop) -> None:
    """Refuses features that are not dense and real, or that lack the hop's heads."""
    count_heads(x, None)
    heads = math.prod(hop.weight.shape[1:])
    if heads not in [math.prod(x.shape[1:end]) for end in range(1, x.dim() + 1)]:
        count_heads(x, hop.weight)
