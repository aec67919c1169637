"""One term of an operator."""

from dataclasses import dataclass

from torch import Tensor

from torch_geometric_hmn.operators.hop import Hop


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """A chain of hops from nodes to nodes: one hop, or two by way of the hyperedges.

    Args:
        hops: In the order in which features meet them.
        is_real: Whether the term is the real part of that chain. To a real matrix, the two parts
            of complex features are just more channels.
    """

    hops: tuple[Hop, ...]
    is_real: bool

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
