"""What the operators share: a product by two hops, by stored entries, or by their sum."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.elementwise import transposed
from torch_geometric_hmn.kernels.messages import with_imaginary_part
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.operators.explained import refuse_unmasked
from torch_geometric_hmn.operators.hops import Hop

T = TypeVar("T")
Target = torch.device | str | torch.dtype

NO_INCIDENCES = "This operator has no incidences. Pass hyperedge_index instead."
# Takes a hop, then the arguments of Hop.multiply.
Send = Callable[[Hop, Tensor, Tensor | None, Tensor | None, int, float], Tensor]


@dataclass(frozen=True, eq=False, repr=False)
class Hops:
    """The real part of ``spread @ gather``: from nodes to hyperedges, then back."""

    gather: Hop
    spread: Hop
    symmetric: bool

    def scaled(self, factor: Tensor) -> "Hops":
        """Both hops with each incidence's weight times ``factor``."""
        spread = self.spread.scaled(factor)
        mirrored = self.gather.weight is self.spread.weight
        return Hops(
            spread.reversed() if mirrored else self.gather.scaled(factor), spread, self.symmetric
        )


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    """An immutable ``[N, N]`` matrix: the sum of ``hops`` and ``stored``, where present.

    ``product`` is that sum multiplied out, if one matrix is quicker to apply.
    """

    hops: Hops | None
    stored: Matrix | None
    product: Hop | None = field(default=None, kw_only=True)

    @property
    def first_hop(self) -> Hop:
        """The hop that features meet first."""
        if self.hops is not None:
            return self.hops.gather
        if self.stored is None:
            raise ValueError("The operator is empty. Build it with from_incidence.")
        return Hop.along(self.stored)

    @property
    def num_nodes(self) -> int:
        return self.first_hop.size[0]

    @property
    def num_stored(self) -> int:
        """The number of stored entries; hops store none."""
        if self.stored is not None:
            return self.stored.pattern.num_entries
        return 0 if self.product is None else len(self.product.weight)

    @property
    def is_complex(self) -> bool:
        return self.stored is not None and self.stored.imag is not None

    @property
    def is_hermitian(self) -> bool:
        hops, stored = self.hops, self.stored
        return (hops is None or hops.symmetric) and (stored is None or stored.hermitian)

    @property
    def is_one_sum(self) -> bool:
        """Whether each hop lists whole, true messages, so that any aggregation has a meaning."""
        if self.hops is None:
            return self.stored is not None and self.stored.hermitian  # a sample is not
        return self.stored is None and self.hops.gather.imag is None

    def multiply(
        self,
        x: Tensor,
        base: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        out_parts: int = 1,
        scale: float = 1.0,
        send: Send | None = None,
    ) -> Tensor:
        """``base + bias + scale * self @ x`` on features ``[N, parts, channels]``.

        Real features have one part, or are ``[N, channels]``, and complex ones have two.
        ``out_parts=1`` gives the real part. ``base`` has at most as many parts as ``x`` and as
        the result. ``send``, if given, is called to make each hop.
        """
        if out_parts == 2 and x.dim() == 2:
            x, base = x.unsqueeze(1), None if base is None else base.unsqueeze(1)
        if send is None and self.product is not None:
            return self.product.multiply(x, base, bias, out_parts, scale)
        return self._by_terms(send or Hop.multiply, x, base, bias, out_parts, scale)

    def _by_terms(
        self,
        send: Send,
        x: Tensor,
        base: Tensor | None,
        bias: Tensor | None,
        out_parts: int,
        scale: float,
    ) -> Tensor:
        hops = self.hops
        out: Any = base
        if hops is not None and x.dim() == 2 and hops.gather.imag is None:
            gathered = send(hops.gather, x, None, None, 1, 1.0)
            out, bias = send(hops.spread, gathered, base, bias, 1, scale), None
        elif hops is not None:
            out, bias = _by_hops(hops, send, x, base, bias, out_parts, scale), None
        if self.stored is not None:
            return send(Hop.along(self.stored), x, out, bias, out_parts, scale)
        return out if out_parts == 1 else with_imaginary_part(out)

    def masked(self, mask: Tensor) -> Self:
        """Scales each incidence by its entry of ``mask``, and keeps the normalisation."""
        if self.hops is None or self.stored is not None:
            raise ValueError(NO_INCIDENCES)
        return replace(self, hops=self.hops.scaled(mask), product=None)

    def __matmul__(self, x: Tensor) -> Tensor:
        """The product with a real or complex ``[N]`` or ``[N, channels]`` tensor."""
        refuse_unmasked("operator @ x", None)
        if x.dim() not in (1, 2):
            raise ValueError(f"Got shape {list(x.shape)}. Flatten it to [num_nodes, channels].")
        parts = split_parts(x.unsqueeze(1) if x.dim() == 1 else x)
        out = self.multiply(parts, out_parts=2 if self.is_complex or x.is_complex() else 1)
        return join_parts(out).reshape(x.shape)

    def to_dense(self) -> Tensor:
        """The ``[N, N]`` matrix, for small hypergraphs."""
        values = self.first_hop.weight
        return self @ torch.eye(self.num_nodes, dtype=values.dtype, device=values.device)

    def to(self, target: Target) -> Self:
        """The operator on another device, or with its real numbers in another precision."""
        return moved(self, target)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_nodes={self.num_nodes}, num_stored={self.num_stored})"


def _by_hops(
    hops: Hops,
    send: Send,
    x: Tensor,
    base: Tensor | None,
    bias: Tensor | None,
    out_parts: int,
    scale: float,
) -> Tensor:
    """The hops make a real matrix, so to them the parts of ``x`` are just more channels."""
    if x.dim() == 2:
        base = None if base is None else base.unsqueeze(1)
        return _by_hops(hops, send, x.unsqueeze(1), base, bias, 1, scale).squeeze(1)
    parts = min(x.size(1), out_parts)
    if parts == 2:
        x = _as_channels(x)
        bias = None if bias is None else torch.cat([bias, torch.zeros_like(bias)])
        base = None if base is None else _as_channels(with_imaginary_part(base))
    elif x.size(1) == 2:
        x = x[:, :1]
    gathered = send(hops.gather, x, None, None, 1 if hops.gather.imag is None else 2, 1.0)
    out = send(hops.spread, gathered, base, bias, 1, scale)
    return out if parts == 1 else out.reshape(out.size(0), 2, out.size(2) // 2)


def _as_channels(x: Tensor) -> Tensor:
    return x.flatten(1).unsqueeze(1)


def moved(value: T, target: Target) -> T:
    """A tensor, or dataclasses of tensors, on a device or in a precision. Sharing is kept."""
    if isinstance(target, torch.dtype):
        return _moved(value, target, False, {})
    return _moved(value, target, torch.empty(0, dtype=torch.float32, device=target).is_mps, {})


def _moved(value: Any, target: Target, lacks_float64: bool, done: dict[int, Any]) -> Any:
    if id(value) not in done:
        result, casts = value, isinstance(target, torch.dtype)
        if isinstance(value, Tensor) and (value.is_floating_point() or not casts):
            narrows = lacks_float64 and value.dtype == torch.float64
            result = (value.float() if narrows else value).to(target)
        elif isinstance(value, torch.dtype):
            result = target if casts else torch.float32 if lacks_float64 else value
        elif is_dataclass(value) and not isinstance(value, type):
            parts = {part.name: getattr(value, part.name) for part in fields(value)}
            changes = {k: _moved(part, target, lacks_float64, done) for k, part in parts.items()}
            result = replace(value, **changes)
        done[id(value)] = result
    return done[id(value)]


def split_parts(x: Tensor) -> Tensor:
    """Real or complex ``[N, ..., channels]`` as real ``[N, parts, ..., channels]``."""
    if not x.is_complex():
        return x.unsqueeze(1)
    parts = transposed(torch.view_as_real(x.resolve_conj().flatten(1)))
    return parts if x.dim() == 2 else parts.unflatten(2, x.shape[1:])


def join_parts(parts: Tensor) -> Tensor:
    """The inverse of :func:`split_parts`."""
    if parts.size(1) == 1:
        return parts.squeeze(1)
    flat = parts.flatten(2).to(torch.promote_types(parts.dtype, torch.float32))
    joined = torch.view_as_complex(transposed(flat))
    return joined if parts.dim() == 3 else joined.unflatten(1, parts.shape[2:])
