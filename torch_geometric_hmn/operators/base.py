"""What the operators share: a product by two hops, by stored entries, or by their sum."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.features import transposed
from torch_geometric_hmn.kernels.sparse import Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Hops:
    """The real part of ``spread @ gather``: from nodes to hyperedges, then back."""

    gather: Matrix
    spread: Matrix
    gather_adjoint: Matrix
    spread_adjoint: Matrix
    symmetric: bool

    @staticmethod
    def of(left: Matrix, right: Matrix, symmetric: bool = False) -> "Hops":
        """The real part of ``left @ right.mH``."""
        gather = right.adjoint()
        adjoint = gather if left is right else left.adjoint()
        return Hops(gather, left, right, adjoint, symmetric or left is right)


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    """An immutable ``[N, N]`` matrix: the sum of ``hops`` and ``stored``, where present."""

    hops: Hops | None
    stored: Matrix | None
    stored_adjoint: Matrix | None = field(default=None, kw_only=True)

    @property
    def first_factor(self) -> Matrix:
        """The matrix that features meet first."""
        matrix = self.stored if self.hops is None else self.hops.gather
        if matrix is None:
            raise ValueError("The operator is empty. Build it with from_incidence.")
        return matrix

    @property
    def num_nodes(self) -> int:
        return self.first_factor.pattern.num_cols

    @property
    def num_stored(self) -> int:
        """The number of stored entries; hops store none."""
        return 0 if self.stored is None else self.stored.pattern.num_entries

    @property
    def is_complex(self) -> bool:
        return self.stored is not None and self.stored.imag is not None

    @property
    def is_hermitian(self) -> bool:
        hops, stored = self.hops, self.stored
        return (hops is None or hops.symmetric) and (stored is None or stored.hermitian)

    def multiply(
        self,
        x: Tensor,
        base: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        out_parts: int = 1,
        scale: float = 1.0,
    ) -> Tensor:
        """``base + bias + scale * self @ x`` on features ``[N, parts, channels]``.

        Real features have one part and complex ones two. ``out_parts=1`` gives the real part.
        ``base`` has as many parts as ``x``, or as the result if that has fewer.
        """
        return self.spread(x, self.gather(x, out_parts), base, bias, out_parts, scale)

    def gather(self, x: Tensor, out_parts: int) -> Tensor | None:
        """The first half of :meth:`multiply`: the hyperedges' features, if there are hops."""
        if self.hops is None:
            return None
        gather, adjoint = self.hops.gather, self.hops.gather_adjoint
        # The hops are a real matrix, so to them the parts of x are just more channels.
        channels = _as_channels(x if x.size(1) <= out_parts else x[:, :out_parts])
        return gather.multiply(channels, out_parts=1 if gather.imag is None else 2, adjoint=adjoint)

    def spread(
        self,
        x: Tensor,
        gathered: Tensor | None,
        base: Tensor | None,
        bias: Tensor | None,
        out_parts: int,
        scale: float,
    ) -> Tensor:
        """The second half of :meth:`multiply`."""
        out: Any = base
        if self.hops is not None and gathered is not None:
            parts = min(x.size(1), out_parts)
            if bias is not None and parts == 2:
                bias = torch.cat([bias, torch.zeros_like(bias)])
            out = self.hops.spread.multiply(
                gathered,
                None if base is None else _as_channels(base),
                bias,
                scale=scale,
                adjoint=self.hops.spread_adjoint,
            )
            out, bias = out if parts == 1 else out.view(out.size(0), parts, x.size(2)), None
            if self.stored is None and parts < out_parts:
                return torch.cat([out, torch.zeros_like(out)], dim=1)
        if self.stored is not None:
            out = self.stored.multiply(
                x, out, bias, out_parts=out_parts, scale=scale, adjoint=self.stored_adjoint
            )
        return out

    def __matmul__(self, x: Tensor) -> Tensor:
        """The product with a real or complex ``[N]`` or ``[N, channels]`` tensor."""
        if x.dim() not in (1, 2):
            raise ValueError(f"Got shape {list(x.shape)}. Flatten it to [num_nodes, channels].")
        parts = split_parts(x.unsqueeze(1) if x.dim() == 1 else x)
        out = self.multiply(parts, out_parts=2 if self.is_complex or x.is_complex() else 1)
        return join_parts(out).reshape(x.shape)

    def to_dense(self) -> Tensor:
        """The ``[N, N]`` matrix, for small hypergraphs."""
        values = self.first_factor.real
        return self @ torch.eye(self.num_nodes, dtype=values.dtype, device=values.device)

    def to(self, target: torch.device | str | torch.dtype) -> Self:
        """The operator on another device, or with its real numbers in another precision."""
        return _moved(self, target, {})

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_nodes={self.num_nodes}, num_stored={self.num_stored})"


def _as_channels(x: Tensor) -> Tensor:
    return x if x.size(1) == 1 else x.flatten(1).unsqueeze(1)


def _moved(value: Any, target: Any, done: dict[int, Any]) -> Any:
    if id(value) not in done:
        moved: Any = value
        if isinstance(value, Tensor):
            keeps = isinstance(target, torch.dtype) and not value.is_floating_point()
            moved = value if keeps else value.to(target)
        elif isinstance(value, torch.dtype) and isinstance(target, torch.dtype):
            moved = target
        elif is_dataclass(value) and not isinstance(value, type):
            parts = {f.name: _moved(getattr(value, f.name), target, done) for f in fields(value)}
            moved = replace(value, **parts)
        done[id(value)] = moved
    return done[id(value)]


def split_parts(x: Tensor) -> Tensor:
    """Real or complex ``[N, channels]`` as real ``[N, parts, channels]``."""
    if not x.is_complex():
        return x.unsqueeze(1)
    return transposed(torch.view_as_real(x.resolve_conj()))


def join_parts(parts: Tensor) -> Tensor:
    """The inverse of :func:`split_parts`."""
    if parts.size(1) == 1:
        return parts.squeeze(1)
    parts = parts.to(torch.promote_types(parts.dtype, torch.float32))
    return torch.view_as_complex(transposed(parts))
