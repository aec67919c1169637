"""The pair phase: the pairs of nodes that carry one, and their entries of H at a given charge."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.messages import complex_weight
from torch_geometric_hmn.kernels.modes import Context, lazy
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import take
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.pair_search import Found
from torch_geometric_hmn.operators.term import Term
from torch_geometric_hmn.operators.walk import Walk


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """The pairs of nodes that carry a phase.

    Args:
        wiring: Their places in H.
        magnitude: S at those places.
        flux: ``P - P.T`` at those places.
    """

    wiring: Wiring
    magnitude: Tensor
    flux: Tensor

    @staticmethod
    def of(found: Found, scale: Tensor, dtype: torch.dtype) -> "Pairs":
        """From entries of P, and ``Walk.entry_scale``."""
        pattern, forward, backward = found
        scale = scale.to(forward.dtype)
        # In place, since fresh memory costs more than the arithmetic.
        both = take(scale, pattern.row).mul_(take(scale, pattern.col))
        magnitude = both.mul_(forward + backward)
        return Pairs(Wiring.along(pattern), magnitude.to(dtype), (forward - backward).to(dtype))

    @property
    def pattern(self) -> Pattern:
        return self.wiring.pattern

    @lazy
    def of_entries(self) -> Pattern:
        """``[entries, K]``: which of the pairs ``u < v`` each entry off the diagonal is."""
        row, col = self.wiring.row, self.wiring.col
        upper, off_diagonal = row < col, row != col
        number = upper.cumsum(0, dtype=torch.int32) - 1
        number = torch.where(upper, number, take(number, self.pattern.transposed[1]))
        ptr = torch.nn.functional.pad(off_diagonal.cumsum(0, dtype=torch.int32), (1, 0))
        return Pattern(ptr, number[off_diagonal], int(upper.sum()))

    def _spreading(self) -> Hop:
        """The hop that takes one charge per pair to ``Q * flux`` per entry."""
        off_diagonal = self.wiring.row != self.wiring.col
        return Hop(Wiring.along(self.of_entries), self.flux[off_diagonal])

    @lazy
    def _fixed_spreading(self) -> Hop:
        hop = self._spreading()
        hop.stored(self.flux.dtype, backwards=True)  # now, since torch.compile could not
        return hop

    def index(self) -> Tensor:
        """The ``[2, K]`` pairs ``u < v``, in the order of a per-pair charge."""
        index = self.pattern.index()
        return index[:, index[0] < index[1]]

    def angle(self, q: float | Tensor) -> Tensor:
        """Theta, for a scalar charge or one per pair."""
        if not isinstance(q, Tensor) or q.dim() == 0:
            return self.flux * (2 * math.pi * q)
        count = self.of_entries.num_cols
        if q.shape != (count,):
            raise ValueError(f"'q' has shape {list(q.shape)}. Give one per pair: [{count}].")
        spreading = self._spreading() if self.flux.requires_grad else self._fixed_spreading
        charges = q.to(self.flux.dtype).unsqueeze(1)
        return spreading.multiply(charges, scale=2 * math.pi).squeeze(1)

    def weight(self, q: float | Tensor, is_correction: bool = False) -> Tensor:
        """``S * exp(i Theta)`` on these pairs, less S if it is a correction, as ``[E, 2]``."""
        magnitude, angle = self.magnitude, self.angle(q)
        if not modes.is_plain():
            return _Polar.apply(magnitude, angle, is_correction)
        cosine = angle.cos() - 1 if is_correction else angle.cos()
        return complex_weight(magnitude * cosine, magnitude * angle.sin())

    def term(self, q: float | Tensor, is_correction: bool = False) -> Term:
        hop = Hop(self.wiring, self.weight(q, is_correction), is_complex=True, is_hermitian=True)
        return Term((hop,), is_real=False)

    def where(self, mask: Tensor) -> "Pairs":
        """The entries that ``mask`` selects."""
        pattern, kept = self.pattern.where(mask)
        return Pairs(Wiring.along(pattern), take(self.magnitude, kept), take(self.flux, kept))


class _Polar(torch.autograd.Function):
    """A learned Q comes through here each step, so the backward pass reuses the result."""

    @staticmethod
    def forward(ctx: Context, magnitude: Tensor, angle: Tensor, is_correction: bool) -> Tensor:
        cosine = angle.cos().sub_(1) if is_correction else angle.cos()
        weight = complex_weight(cosine.mul_(magnitude), angle.sin().mul_(magnitude)).detach()
        ctx.save_for_backward(magnitude, angle if ctx.needs_input_grad[0] else None, weight)
        ctx.is_correction = is_correction
        return weight

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        magnitude, angle, weight = ctx.saved_tensors
        (real, imag), (for_real, for_imag) = weight.unbind(1), grad.unbind(1)
        for_angle = for_imag * (real + magnitude if ctx.is_correction else real)
        for_angle.addcmul_(for_real, imag, value=-1)
        if angle is None:
            return None, for_angle, None
        cosine = angle.cos() - 1 if ctx.is_correction else angle.cos()
        return for_real * cosine + for_imag * angle.sin(), for_angle, None


def without_phase(walk: Walk, scale: Tensor) -> Term:
    """``S = Ds^-1/2 (A B + B^T A^T) Ds^-1/2 / 2`` as one chain of two hops.

    The sum is the real part of ``(A + i B^T) (B^T + i A)^H``, so a row is read once for both.
    """
    incidence = walk.incidence
    factor = incidence.lift(scale, "node")
    a = (walk.pick_hyperedge * factor).to(walk.dtype)
    b = (walk.pick_node * factor).to(walk.dtype)
    gather = Hop(incidence.counted, complex_weight(b, -a), is_complex=True, is_reversed=True)
    spread = Hop(incidence.counted, complex_weight(a, b), is_complex=True)
    return Term((gather, spread), is_real=True)


def least_flux(q: float, tolerance: float) -> float:
    """Up to this ``|P_uv - P_vu|``, a pair's phase is within the tolerance."""
    return tolerance / (2 * math.pi * abs(q)) if q else math.inf
