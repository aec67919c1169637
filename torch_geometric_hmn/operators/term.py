"""One term of an operator."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.cpu.products import joined_product
from torch_geometric_hmn.kernels.modes import Context
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.operators.checks import check_product
from torch_geometric_hmn.operators.hop import Hop


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """A chain of hops from nodes to nodes: one hop, or two by way of the hyperedges.

    Args:
        hops: In the order in which features meet them.
        is_real: Whether the term is the real part of that chain. To a real matrix, the two parts
            of complex features are just more channels.
        is_joined: Whether the kernels make both hops in one pass; see :attr:`can_join`.
    """

    hops: tuple[Hop, ...]
    is_real: bool
    is_joined: bool = False

    @property
    def can_join(self) -> bool:
        """Whether :meth:`multiply_joined` serves it. Real hops gain nothing by that."""
        first, last = self.hops[0], self.hops[-1]
        if not (self.is_real and first.is_complex and first.weight.is_cpu):
            return False
        is_learned = modes.is_learned(first.weight) or modes.is_learned(last.weight)
        return first.wiring is last.wiring and not is_learned

    def multiply_joined(self, x: Tensor, plus: Tensor | None, scale: float) -> Tensor:
        """``plus + scale * self @ x`` for real features, without a row for each hyperedge."""
        gather, spread = self.hops
        check_product(x, plus, gather.weight, (gather.size[0], spread.size[1]), 1)
        pattern, there, _ = gather.stored(x.dtype)
        _, back, _ = spread.stored(x.dtype, backwards=True)
        return _Joined.apply(x, plus, (pattern, there, back), scale)

    def parts(self, channels: int, in_parts: int, out_parts: int) -> tuple[int, list[int]]:
        """The channels that travel, and their parts before each hop and after the last."""
        if self.is_real:
            channels *= min(in_parts, out_parts)
            in_parts = out_parts = 1
        if len(self.hops) == 1:
            return channels, [in_parts, out_parts]
        first, last = self.hops
        has_imag = in_parts == 2 or first.is_complex
        needs_imag = out_parts == 2 or last.is_complex
        return channels, [in_parts, 2 if has_imag and needs_imag else 1, out_parts]

    def masked(self, mask: Tensor) -> "Term":
        """Both hops with each incidence's weight times its entry of ``mask``."""
        gather, spread = self.hops
        is_mirrored = gather.weight is spread.weight
        spread = spread.scaled(mask)
        gather = spread.reversed() if is_mirrored else gather.scaled(mask)
        return Term((gather, spread), self.is_real)


class _Joined(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Context,
        x: Tensor,
        plus: Tensor | None,
        matrices: tuple[Pattern, Tensor, Tensor],
        scale: float,
    ) -> Tensor:
        ctx.matrices, ctx.scale = matrices, scale
        return joined_product(*matrices, x, plus, scale)

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> tuple[Tensor | None, ...]:
        pattern, there, back = ctx.matrices
        needs_x, needs_plus = ctx.needs_input_grad[:2]
        for_x = _Joined.apply(grad, None, (pattern, back, there), ctx.scale) if needs_x else None
        return for_x, grad if needs_plus else None, None, None  # autograd sums it for a vector

    @staticmethod
    def jvp(ctx: Context, for_x: Tensor, for_plus: Tensor | None, *_: None) -> Tensor:
        return _Joined.apply(for_x, for_plus, ctx.matrices, ctx.scale)
