"""A hop as one ``propagate`` call, by the fused kernels or by real messages."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr import SumAggregation
from torch_geometric.utils import scatter

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.messages import complex_product, with_imaginary_part
from torch_geometric_hmn.kernels.segments import widened
from torch_geometric_hmn.kernels.sparse import check_rows
from torch_geometric_hmn.operators import Hop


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
        return (
            x_j * weight if weight.dim() == x_j.dim() else complex_product(weight.unsqueeze(2), x_j)
        )

    def message_and_aggregate(
        self, edge_index: EdgeIndex, x: Tensor, hop: Hop, scale: float
    ) -> Tensor:
        """The sum of :meth:`message` at each target, by the fused kernels."""
        features = x if hop.imag is not None else x.flatten(1)
        out = hop.multiply(features, out_parts=1 if hop.imag is None else 2, scale=scale)
        return out.reshape(out.size(0), *x.shape[1:])

    @property
    def is_watched(self) -> bool:
        """Whether anything could tell a hop from a call of the fused kernels."""
        return self._needs_messages or self._needs_fusing or bool(self._propagate_forward_hooks)

    @property
    def _needs_messages(self) -> bool:
        return bool(
            not self.fuse
            or not self._sums
            or self._has("message")
            or self._has("aggregate")
            or self._has("propagate")
            or (self._has("update") and not self._needs_fusing)
            or self._propagate_forward_pre_hooks
            or self._message_forward_pre_hooks
            or self._message_forward_hooks
            or self._aggregate_forward_pre_hooks
            or self._aggregate_forward_hooks
            or self._modules["aggr_module"]._forward_hooks  # type: ignore[union-attr]
            or self._modules["aggr_module"]._forward_pre_hooks  # type: ignore[union-attr]
        )

    @property
    def _needs_fusing(self) -> bool:
        return bool(
            self._has("message_and_aggregate")
            or self._message_and_aggregate_forward_pre_hooks
            or self._message_and_aggregate_forward_hooks
        )

    @property
    def _is_linear(self) -> bool:
        """Whether a message of weight 0 is the same as none."""
        return self._sums and not any(map(self._has, ("message", "aggregate", "propagate")))

    @property
    def _sums(self) -> bool:
        return type(self._modules.get("aggr_module")) is SumAggregation

    def _has(self, method: str) -> bool:
        """Whether a subclass, or the user, replaced the method."""
        own = getattr(type(self), method) is not getattr(TwoRoutes, method)
        return own or method in self.__dict__

    def _propagate(
        self, hop: Hop, x: Tensor, scale: float, target: Tensor | None, extra: dict[str, Any]
    ) -> Tensor:
        """Aggregates ``scale`` times the hop's messages. ``extra`` goes to ``propagate``."""
        check_rows(x, hop.size[0], hop.weight)
        fused = not self._needs_messages and not modes.is_plain()
        if self._needs_fusing and not (fused or self._has("message") or self._has("aggregate")):
            raise ValueError(
                "This layer overrides or hooks message_and_aggregate alone, but it has to form "
                "its messages here, because of aggr, fuse=False, a hook or a tracer. "
                "Override message as well."
            )
        explain, self._explain = self._explain, False  # the hop already holds the mask
        try:
            if not fused:
                rows = _as_messages(widened(x), hop)
                return self._plain_route(hop, rows, scale, target, extra).to(x.dtype)
            pattern = hop.as_matrix().pattern
            index = EdgeIndex(
                torch.stack([pattern.col, pattern.row]), sparse_size=hop.size, sort_order="col"
            )
            return self.propagate(index, x=_as_messages(x, hop), hop=hop, scale=scale, **extra)
        finally:
            self._explain = explain

    def _plain_route(
        self, hop: Hop, x: Tensor, scale: float, target: Tensor | None, extra: dict[str, Any]
    ) -> Tensor:
        # As in PyG, a tensor that is asked for without _i or _j has a row per message.
        per_message = {
            name: value
            for name, value in extra.items()
            if name in self._user_args
            and isinstance(value, Tensor)
            and value.shape[:1] == hop.weight.shape[:1]
        }
        hop, chosen = hop.messages(merge=not per_message)
        weight = (
            hop.weight.unsqueeze(-1) if hop.imag is None else torch.stack([hop.weight, hop.imag], 1)
        )
        per_message["weight"] = (weight if scale == 1 else scale * weight).to(x.dtype)
        edge_index = torch.stack(hop.ends).long()
        order = None if chosen is None else chosen.nonzero().view(-1)
        if not self._sums and not modes.is_traced():  # some aggregations need sorted targets
            order = (
                edge_index[1].argsort(stable=True)
                if order is None
                else order[edge_index[1, order].argsort(stable=True)]
            )
        if order is not None:
            edge_index = edge_index.index_select(1, order)
            per_message = {name: rows.index_select(0, order) for name, rows in per_message.items()}
        features: Any = x
        if "x_i" in self._user_args and target is not None:
            features = x, _as_messages(widened(target), hop)
        elif "x_i" in self._user_args:
            features = (
                x,
                scatter(x.index_select(0, edge_index[0]), edge_index[1], 0, hop.size[1], "mean"),
            )
        return self.propagate(edge_index, hop.size, x=features, **{**extra, **per_message})

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyG would generate a ``propagate`` for one fixed list of arguments, for TorchScript."""


def _as_messages(x: Tensor, hop: Hop) -> Tensor:
    """Features in the shape that :meth:`TwoRoutes.message` documents."""
    if hop.imag is not None:
        return with_imaginary_part(x)
    x = x.flatten(1)
    return (
        x
        if hop.weight.dim() == 1
        else x.unflatten(1, (hop.weight.size(1), x.size(1) // hop.weight.size(1)))
    )
