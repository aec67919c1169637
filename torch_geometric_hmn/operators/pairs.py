"""The pairs of nodes that carry a phase, and their entries of H at a given charge."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.modes import lazy
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import take
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.operators.pair_search import Entries


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """The pairs of nodes that carry a phase.

    Args:
        pattern: Their places in H.
        magnitude: S at those places.
        flux: ``P - P.T`` at those places.
        symmetric: False for a sample, whose pairs go one way.
    """

    pattern: Pattern
    magnitude: Tensor
    flux: Tensor
    symmetric: bool = True

    @staticmethod
    def of(entries: Entries, scale: Tensor, dtype: torch.dtype) -> "Pairs":
        pattern, forward, backward = entries
        scale = (scale * 0.5**0.5).to(forward.dtype)
        both = take(scale, pattern.row) * take(scale, pattern.col)
        return Pairs(
            pattern, ((forward + backward) * both).to(dtype), (forward - backward).to(dtype)
        )

    @lazy
    def of_entries(self) -> Pattern:
        """``[entries, K]``: which of the pairs ``u < v`` each entry off the diagonal is."""
        row, col = self.pattern.row, self.pattern.col
        upper, off_diagonal = row < col, row != col
        number = upper.cumsum(0, dtype=torch.int32) - 1
        number = torch.where(upper, number, take(number, self.pattern.transposed[1]))
        ptr = torch.nn.functional.pad(off_diagonal.cumsum(0, dtype=torch.int32), (1, 0))
        return Pattern(ptr, number[off_diagonal], int(upper.sum()))

    @lazy
    def _fixed_spreading(self) -> tuple[Matrix, Matrix]:
        matrix = self._spreading()
        return matrix, matrix.adjoint()

    def _spreading(self) -> Matrix:
        """The matrix that takes one charge per pair to ``Q * flux`` per entry."""
        return Matrix(self.of_entries, self.flux[self.pattern.row != self.pattern.col])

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
        learned = self.flux.requires_grad
        matrix, adjoint = (self._spreading(), None) if learned else self._fixed_spreading
        charges = q.to(self.flux.dtype).view(-1, 1, 1)
        return matrix.multiply(charges, scale=2 * math.pi, adjoint=adjoint).view(-1)

    def values(self, q: float | Tensor, correction: bool) -> tuple[Tensor, Tensor]:
        """Both parts of ``S * exp(i Theta)`` on these pairs, less S if it is a ``correction``."""
        magnitude, angle = self.magnitude, self.angle(q)
        if modes.is_plain():
            cosine = angle.cos() - 1 if correction else angle.cos()
            return magnitude * cosine, magnitude * angle.sin()
        return _Polar.apply(magnitude, angle, correction)

    def matrix(self, q: float | Tensor, correction: bool) -> Matrix:
        """:meth:`values` as a matrix."""
        return Matrix(self.pattern, *self.values(q, correction), self.symmetric).by_density()

    def where(self, mask: Tensor) -> "Pairs":
        """The entries that ``mask`` selects."""
        kept, counts = mask.nonzero().view(-1).int(), mask.cumsum(0, dtype=torch.int32)
        ptr = take(torch.nn.functional.pad(counts, (1, 0)), self.pattern.ptr)
        pattern = Pattern(ptr, take(self.pattern.col, kept), self.pattern.num_cols)
        return Pairs(pattern, take(self.magnitude, kept), take(self.flux, kept))


class _Polar(torch.autograd.Function):
    """A learned Q comes through here each step, so the backward pass reuses the result."""

    @staticmethod
    def forward(
        ctx: Any, magnitude: Tensor, angle: Tensor, correction: bool
    ) -> tuple[Tensor, Tensor]:
        cosine = angle.cos().sub_(1) if correction else angle.cos()
        real, imag = cosine.mul_(magnitude), angle.sin().mul_(magnitude)
        ctx.save_for_backward(magnitude, angle if ctx.needs_input_grad[0] else None, real, imag)
        ctx.correction = correction
        return real, imag

    @staticmethod
    def backward(ctx: Any, for_real: Tensor, for_imag: Tensor) -> tuple[Tensor | None, ...]:
        magnitude, angle, real, imag = ctx.saved_tensors
        for_angle = for_imag * (real + magnitude if ctx.correction else real)
        for_angle.addcmul_(for_real, imag, value=-1)
        if angle is None:
            return None, for_angle, None
        cosine = angle.cos() - 1 if ctx.correction else angle.cos()
        return for_real * cosine + for_imag * angle.sin(), for_angle, None
