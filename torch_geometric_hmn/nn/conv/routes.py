"""A hop as one ``propagate`` call, by the fused kernels or by real messages."""

from typing import Literal

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr import SumAggregation
from torch_geometric.utils import scatter

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.messages import complex_product, with_imaginary_part
from torch_geometric_hmn.kernels.segments import widened
from torch_geometric_hmn.operators import Hop
from torch_geometric_hmn.operators.checks import check_rows, storage_dtype

_FUSED = "message_and_aggregate"
_OF_MESSAGES = {"message", "aggregate", "propagate"}


class TwoRoutes(MessagePassing):
    """Knows what was overridden or hooked, and takes the route on which that takes effect."""

    SUPPORTS_FUSED_EDGE_INDEX = True
    fuse: bool
    _explain: bool | None

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        """``weight * x_j``, with a row per message.

        Real messages are ``[E, C]`` with weights ``[E, 1]``, or ``[E, heads, C]`` with weights
        ``[E, heads, 1]``. Complex ones are ``[E, 2, C]`` with weights ``[E, 2]``: the real part,
        then the imaginary part.
        """
        if weight.dim() == x_j.dim():
            return x_j * weight
        return complex_product(weight.unsqueeze(2), x_j)

    def message_and_aggregate(
        self, edge_index: EdgeIndex, x: Tensor, hop: Hop, scale: float
    ) -> Tensor:
        """The sum of :meth:`message` at each target, by the fused kernels."""
        if hop.is_complex:
            return hop.multiply(x, out_parts=2, scale=scale)
        return hop.multiply(x.flatten(1), scale=scale).unflatten(1, x.shape[1:])

    @property
    def is_watched(self) -> bool:
        """Whether anything could tell a hop from a call of the fused kernels."""
        return self._route() != "unseen"

    def _route(self) -> Literal["plain", "fused", "unseen"]:
        """``"unseen"`` is the fused route, where even the call of ``propagate`` can be skipped."""
        replaced = self._replaced()
        aggregation = self._modules.get("aggr_module")
        if (
            not self.fuse
            or type(aggregation) is not SumAggregation
            or replaced & _OF_MESSAGES
            or ("update" in replaced and _FUSED not in replaced)
            or self._propagate_forward_pre_hooks
            or self._message_forward_pre_hooks
            or self._message_forward_hooks
            or self._aggregate_forward_pre_hooks
            or self._aggregate_forward_hooks
            or aggregation._forward_hooks
            or aggregation._forward_pre_hooks
        ):
            return "plain"
        return "fused" if _FUSED in replaced or self._propagate_forward_hooks else "unseen"

    def _replaced(self) -> set[str]:
        """The methods that a subclass or the user replaced. For the fused one a hook counts too."""
        replaced = set()
        for name in (*_OF_MESSAGES, "update", _FUSED):
            if name in self.__dict__ or getattr(type(self), name) is not getattr(TwoRoutes, name):
                replaced.add(name)
        if (
            self._message_and_aggregate_forward_pre_hooks
            or self._message_and_aggregate_forward_hooks
        ):
            replaced.add(_FUSED)
        return replaced

    @property
    def _sums(self) -> bool:
        return type(self._modules.get("aggr_module")) is SumAggregation

    @property
    def _is_linear(self) -> bool:
        """Whether a message of weight 0 is the same as none."""
        return self._sums and not self._replaced() & _OF_MESSAGES

    def _propagate(
        self, hop: Hop, x: Tensor, scale: float, target: Tensor | None, extra: dict[str, object]
    ) -> Tensor:
        """Aggregates ``scale`` times the hop's messages. ``extra`` goes to ``propagate``."""
        check_rows(x, hop.size[0], hop.weight)
        is_fused = self._route() == "fused" and not modes.is_plain()
        if not is_fused and self._replaced() & {"message", "aggregate", _FUSED} == {_FUSED}:
            raise ValueError(
                "This layer overrides or hooks message_and_aggregate alone, but it has to form "
                "its messages here, because of aggr, fuse=False, a hook or a tracer. "
                "Override message as well."
            )
        explain, self._explain = self._explain, False  # the hop already holds the mask
        try:
            if not is_fused:
                rows = _as_messages(widened(x), hop)
                return self._plain_route(hop, rows, scale, target, extra).to(x.dtype)
            pattern, _, _ = hop.stored(storage_dtype(x))
            ends = torch.stack([pattern.col, pattern.row])
            index = EdgeIndex(ends, sparse_size=hop.size, sort_order="col")
            return self.propagate(index, x=_as_messages(x, hop), hop=hop, scale=scale, **extra)
        finally:
            self._explain = explain

    def _plain_route(
        self, hop: Hop, x: Tensor, scale: float, target: Tensor | None, extra: dict[str, object]
    ) -> Tensor:
        # As in PyG, a tensor that is asked for without _i or _j has a row per message.
        per_message = {
            name: value
            for name, value in extra.items()
            if name in self._user_args
            and isinstance(value, Tensor)
            and value.shape[:1] == hop.weight.shape[:1]
        }
        wiring, weight, order = hop.wiring, hop.weight, None
        if not wiring.is_simple and per_message:
            order = wiring.used.nonzero().view(-1)
        elif not wiring.is_simple:  # one of each set of repeats sends, with the weight of all
            weight = wiring.repeat_totals(weight)
            order = wiring.representatives().nonzero().view(-1)
        weight = weight if hop.is_complex else weight.unsqueeze(-1)
        per_message["weight"] = (scale * weight).to(x.dtype)

        edge_index = torch.stack(hop.ends).long()
        if not self._sums and not modes.is_traced():  # some aggregations need sorted targets
            targets = edge_index[1] if order is None else edge_index[1, order]
            by_target = targets.argsort(stable=True)
            order = by_target if order is None else order[by_target]
        if order is not None:
            edge_index = edge_index.index_select(1, order)
            per_message = {name: rows.index_select(0, order) for name, rows in per_message.items()}

        features: Tensor | tuple[Tensor, Tensor] = x
        if "x_i" in self._user_args and target is not None:
            features = x, _as_messages(widened(target), hop)
        elif "x_i" in self._user_args:
            x_j = x.index_select(0, edge_index[0])
            features = x, scatter(x_j, edge_index[1], 0, hop.size[1], "mean")
        return self.propagate(edge_index, hop.size, x=features, **{**extra, **per_message})

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyG would generate a ``propagate`` for one fixed list of arguments, for TorchScript."""


def _as_messages(x: Tensor, hop: Hop) -> Tensor:
    """Features in the shape that :meth:`TwoRoutes.message` documents."""
    if hop.is_complex:
        return with_imaginary_part(x)
    x = x.flatten(1)
    if hop.weight.dim() == 1:
        return x
    heads = hop.weight.size(1)
    return x.unflatten(1, (heads, x.size(1) // heads))
