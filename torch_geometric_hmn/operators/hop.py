"""Weighted messages from some rows to others."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.messages import (
    complex_weight,
    conjugate,
    finished,
    in_parts,
    weighted,
)
from torch_geometric_hmn.kernels.modes import Context, lazy
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.products import arranged, densify, products_for
from torch_geometric_hmn.kernels.segments import sum_by, take, widened
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.operators.checks import check_product

# A hop as the kernels read it: its pattern, its values in that order, and any dense copy.
Stored = tuple[Pattern, Tensor, Tensor | None]
# Whether it is reversed, whether it is dense, and its precision.
Form = tuple[bool, bool, torch.dtype]


@dataclass(frozen=True, eq=False, repr=False)
class Hop:
    """Weighted messages from some rows to others. ``Incidence.hop`` makes one.

    Args:
        wiring: The messages. They go from its columns to its rows, such as to nodes.
        weight: Per message, ``[E]`` or ``[E, heads]``. It must not be edited.
        is_complex: Whether ``weight`` is ``[E, 2]``: real parts beside imaginary parts.
        is_reversed: Whether the messages go the other way, such as to hyperedges.
        is_hermitian: Whether the hop equals its own reverse.
        is_dense: Whether the kernels multiply it as a dense matrix.
    """

    wiring: Wiring
    weight: Tensor
    is_complex: bool = False
    is_reversed: bool = False
    is_hermitian: bool = False
    is_dense: bool = False
    # A hop shares these with its reverse.
    _stored: dict[Form, Stored] = field(default_factory=dict)

    @property
    def ends(self) -> tuple[Tensor, Tensor]:
        """Each message's source and target."""
        row, col = self.wiring.row, self.wiring.col
        return (row, col) if self.is_reversed else (col, row)

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of sources and of targets."""
        num_rows, num_cols = self.wiring.shape
        return (num_rows, num_cols) if self.is_reversed else (num_cols, num_rows)

    @property
    def totals(self) -> Tensor:
        """Each target's sum of weights."""
        if modes.is_learned(self.weight):
            return sum_by(self.weight, self.ends[1], self.size[1])
        return self._fixed_totals.clone()

    @lazy
    def _fixed_totals(self) -> Tensor:
        return sum_by(self.weight, self.ends[1], self.size[1])

    def reversed(self) -> "Hop":
        """The hop back along the same messages: the conjugate transpose."""
        if self.is_hermitian:
            return self
        weight = conjugate(self.weight) if self.is_complex else self.weight
        return replace(self, weight=weight, is_reversed=not self.is_reversed)

    def scaled(self, factor: Tensor) -> "Hop":
        """The hop with each message's weight times ``factor``, ``[E]`` or ``[E, heads]``."""
        weight, factor = self.weight, factor.to(self.weight.dtype)
        if weight.dim() < factor.dim():
            weight = weight.unsqueeze(1)
        elif weight.dim() > factor.dim():
            factor = factor.unsqueeze(1)
        return Hop(self.wiring, weight * factor, self.is_complex, self.is_reversed)

    def turned(self, cos: float | Tensor, sin: float | Tensor) -> "Hop":
        """The hop with its real weights times ``cos + i sin``."""
        weight = complex_weight(cos * self.weight, sin * self.weight)
        return Hop(self.wiring, weight, is_complex=True, is_reversed=self.is_reversed)

    def multiply(
        self, x: Tensor, plus: Tensor | None = None, *, out_parts: int = 1, scale: float = 1.0
    ) -> Tensor:
        """``plus + scale *`` each target's sum of messages, summed in at least float32.

        Args:
            x: ``[sources, parts, channels]``, with one part if real and two if complex. Real
                features may be ``[sources, channels]``. Heads are equal ranges of channels.
            plus: A row per target with at most ``out_parts`` parts, or one real ``[channels]``.
            out_parts: 1 for the real part of the result alone, 2 for both.
            scale: A factor on the sum.
        """
        is_plain = modes.is_plain()
        if not (is_plain and modes.is_traced()):
            check_product(x, plus, self.weight, self.size, out_parts)
        given = x.dtype if x.is_floating_point() else self.weight.dtype
        dtype = torch.float64 if given == torch.float64 else torch.float32
        if x.dtype != dtype:
            x = x.to(dtype)
        if plus is not None and plus.dtype != dtype:
            plus = plus.to(dtype)
        if is_plain:
            out = self._gather_and_scatter(x, plus, out_parts, scale)
        elif torch.compiler.is_compiling():
            # With dynamic shapes even a float is a symbol, which an autograd function cannot take.
            out = _Product.apply(x, self.weight, plus, self, out_parts, guard_scalar(scale))
        else:
            out = _EagerProduct.apply(x, self.weight, plus, self, out_parts, scale)
        return out if given == dtype else out.to(given)

    def _gather_and_scatter(
        self, x: Tensor, plus: Tensor | None, out_parts: int, scale: float
    ) -> Tensor:
        source, target = self.ends
        messages = weighted(take(in_parts(x), source), widened(self.weight), self.is_complex)
        if not self.wiring.is_sorted:
            messages = torch.where(self.wiring.used[:, None, None], messages, 0.0)
        out = finished(sum_by(messages, target, self.size[1]), plus, out_parts, scale)
        return out if x.dim() == 3 else out.squeeze(1)

    def stored(self, dtype: torch.dtype, backwards: bool = False) -> Stored:
        """The ``[targets, sources]`` matrix without gradients, or that of the reverse."""
        is_reversed = self.is_reversed != backwards and not self.is_hermitian
        key = is_reversed, self.is_dense, dtype
        if key in self._stored:
            return self._stored[key]
        if torch.compiler.is_compiling():
            return self._store({**self._stored}, *key)
        with modes.for_keeps():
            return self._store(self._stored, *key)

    def _store(
        self, stored: dict[Form, Stored], is_reversed: bool, is_dense: bool, dtype: torch.dtype
    ) -> Stored:
        """Each form is made from the one before: sorted by row, then by column, then dense."""
        if (False, False, dtype) not in stored:
            values = self.wiring.merge(self.weight.detach().to(dtype))
            values = conjugate(values) if self.is_complex and self.is_reversed else values
            stored[False, False, dtype] = (
                self.wiring.pattern,
                arranged(values, self.is_complex),
                None,
            )
        if (is_reversed, False, dtype) not in stored:
            pattern, values, _ = stored[False, False, dtype]
            pattern, order = pattern.transposed
            values = arranged(take(values, order), self.is_complex)
            stored[True, False, dtype] = (
                pattern,
                conjugate(values) if self.is_complex else values,
                None,
            )
        if is_dense:
            pattern, values, _ = stored[is_reversed, False, dtype]
            stored[is_reversed, True, dtype] = pattern, values, densify(pattern, values)
        return stored[is_reversed, is_dense, dtype]


class _Product(torch.autograd.Function):
    """:meth:`Hop.multiply` by the kernels. It saves tensors, so autograd can free them in time."""

    @staticmethod
    def forward(
        ctx: Context,
        x: Tensor,
        weight: Tensor,
        plus: Tensor | None,
        hop: Hop,
        out_parts: int,
        scale: float,
    ) -> Tensor:
        needs_x, needs_weight = ctx.needs_input_grad[:2]
        back_values = back_dense = None
        if needs_x:
            ctx.back_pattern, back_values, back_dense = hop.stored(x.dtype, backwards=True)
        ctx.save_for_backward(x if needs_weight else None, weight, back_values, back_dense)
        if not torch.compiler.is_compiling():
            ctx.save_for_forward(x, weight)
        ctx.wiring, ctx.is_complex = hop.wiring, hop.is_complex
        ctx.is_reversed, ctx.is_dense = hop.is_reversed, hop.is_dense
        ctx.x_parts = x.size(1) if x.dim() == 3 else 1
        ctx.plus_shape = None if plus is None else plus.shape
        ctx.out_parts, ctx.scale = out_parts, scale
        pattern, values, dense = hop.stored(x.dtype)
        product = products_for(x).product
        return product(pattern, values, dense, x, plus, hop.is_complex, out_parts, scale)

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, values, dense = ctx.saved_tensors
        needs_x, needs_weight, needs_plus = ctx.needs_input_grad[:3]
        grad = grad.contiguous()
        for_x = for_weight = for_plus = None
        if needs_x and torch.is_grad_enabled():  # for second derivatives
            back = _hop_of(ctx, weight).reversed()
            for_x = back.multiply(grad, out_parts=ctx.x_parts, scale=ctx.scale)
        elif needs_x:
            product = products_for(grad).product
            mode = ctx.is_complex, ctx.x_parts, ctx.scale
            for_x = product(ctx.back_pattern, values, dense, grad, None, *mode)
        if needs_weight:
            scaled = grad if ctx.scale == 1 else grad * ctx.scale
            gradient = _WeightGradient.apply if torch.is_grad_enabled() else _weight_gradient
            for_weight = gradient(scaled, x, weight.shape, ctx)
        if needs_plus and len(ctx.plus_shape) == 1:
            for_plus = (grad if grad.dim() == 2 else grad[:, 0]).sum(0)
        elif needs_plus:
            for_plus = grad if grad.dim() == 2 else grad[:, : ctx.plus_shape[1]]
        return for_x, for_weight, for_plus, None, None, None


class _EagerProduct(_Product):
    """Adds forward-mode derivatives, which ``torch.compile`` cannot trace."""

    @staticmethod
    def jvp(ctx: Context, *tangents: Tensor) -> Tensor:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_plus = tangents[:3]
        mode = {"out_parts": ctx.out_parts, "scale": ctx.scale}
        out = _hop_of(ctx, weight).multiply(for_x, for_plus, **mode)
        return _hop_of(ctx, for_weight).multiply(x, out, **mode)


def _hop_of(product: Context, weight: Tensor) -> Hop:
    return Hop(product.wiring, weight, product.is_complex, product.is_reversed)


def _weight_gradient(grad: Tensor, x: Tensor, shape: torch.Size, product: Context) -> Tensor:
    heads = 1 if product.is_complex or len(shape) == 1 else shape[1]
    of_rows, of_cols = (x, grad) if product.is_reversed else (grad, x)
    per_entry = products_for(x).entry_gradients(
        product.wiring.pattern, of_rows, of_cols, product.is_complex, heads, product.is_dense
    )
    if product.is_complex and product.is_reversed:
        per_entry = conjugate(per_entry)
    return product.wiring.unmerge(per_entry).reshape(shape)


class _WeightGradient(torch.autograd.Function):
    """A function of its own, so that second derivatives through learned weights are right."""

    @staticmethod
    def forward(
        ctx: Context, grad: Tensor, x: Tensor, shape: torch.Size, product: Context
    ) -> Tensor:
        ctx.save_for_backward(grad, x)
        ctx.product = product
        return _weight_gradient(grad, x, shape, product).detach()

    @staticmethod
    def backward(ctx: Context, change: Tensor) -> tuple[Tensor, Tensor, None, None]:
        grad, x = ctx.saved_tensors
        hop = _hop_of(ctx.product, change)
        for_grad = hop.multiply(x, out_parts=ctx.product.out_parts)
        for_x = hop.reversed().multiply(grad, out_parts=ctx.product.x_parts)
        return for_grad, for_x, None, None
