"""Immutable sparse matrices whose products are differentiable."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import arrays, products
from torch_geometric_hmn.kernels.arrays import take

# From this share of stored entries on, a dense product is the faster one.
_DENSE_FROM = {torch.float32: 0.2, torch.float64: 0.4}
_MIN_DENSE_ENTRIES = 1 << 14


class lazy:
    """Like ``cached_property``, for structure that is derived on first use and then kept."""

    def __init__(self, function: Any) -> None:
        self.function, self.name = arrays.builder(function), function.__name__
        self.__doc__ = function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        instance.__dict__[self.name] = value = self.function(instance)
        return value


@dataclass(frozen=True, eq=False, repr=False)
class Pattern:
    """Where a sparse matrix has entries: CSR with 32-bit ``ptr`` and ``col``."""

    ptr: Tensor
    col: Tensor
    num_cols: int

    @staticmethod
    def from_entries(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """The pattern, and the order it puts the entries in. A row keeps its entries' order."""
        ptr, order = arrays.group(row, shape[0])
        return Pattern(ptr, take(col.int(), order), shape[1]), order

    @staticmethod
    def sorted(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """Like :meth:`from_entries`, with each row's columns ascending."""
        transposed, by_column = Pattern.from_entries(col, row, (shape[1], shape[0]))
        pattern, by_row = transposed.transposed
        return pattern, take(by_column, by_row)

    @staticmethod
    def coalesced(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """The sorted pattern without repeats, and which of its entries each given one is."""
        ptr, row, col, slot = arrays.coalesce(row, col, shape)
        pattern = Pattern(ptr, col, shape[1])
        pattern.__dict__["row"] = row
        return pattern, slot

    @property
    def num_rows(self) -> int:
        return self.ptr.size(0) - 1

    @property
    def num_entries(self) -> int:
        return self.col.size(0)

    @lazy
    def row(self) -> Tensor:
        """The row of each entry."""
        return arrays.row_ids(self.ptr, self.num_entries)

    @lazy
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transposed pattern, and which entry of this one each of its entries is."""
        return Pattern.from_entries(self.col, self.row, (self.num_cols, self.num_rows))

    @lazy
    def fingerprint(self) -> int:
        """A hash of where the entries are."""
        return arrays.checksum(self.ptr) ^ arrays.checksum(self.col)

    def index(self) -> Tensor:
        """``[2, entries]``, rows above columns."""
        return torch.stack([self.row, self.col]).long()


@dataclass(frozen=True, eq=False, repr=False)
class Matrix:
    """A real or complex sparse matrix.

    Args:
        pattern: Where the entries are.
        real: Their real parts.
        imag: Their imaginary parts, if any.
        hermitian: Whether the matrix is its own adjoint.
        dense: The same values as ``[parts, rows, columns]``; see :meth:`by_density`.
    """

    pattern: Pattern
    real: Tensor
    imag: Tensor | None = None
    hermitian: bool = False
    dense: Tensor | None = None

    @staticmethod
    def from_torch(matrix: Tensor) -> "Matrix":
        """Wraps a real sparse tensor of any layout. Gradients flow back to it."""
        if matrix.dense_dim():
            raise ValueError("The tensor is only partly sparse. Pass it dense, or to_sparse(2).")
        if matrix.layout != torch.sparse_csr or matrix.requires_grad:
            entries = matrix.to_sparse_coo().coalesce()
            row, col = entries.indices()
            bounds = torch.arange(len(matrix) + 1, device=row.device)
            ptr, values = torch.searchsorted(row.contiguous(), bounds), entries.values()
        else:
            ptr, col, values = matrix.crow_indices(), matrix.col_indices(), matrix.values()
        # The loops do not check bounds, and torch does not check a sparse tensor by default.
        if col.is_cpu and len(col) and not 0 <= int(col.min()) <= int(col.max()) < matrix.size(1):
            raise ValueError(
                f"The sparse matrix has entries outside its {matrix.size(1)} columns. "
                "Give it the right size."
            )
        return Matrix(Pattern(ptr.int(), col.int().contiguous(), matrix.size(1)), values)

    def size(self, dim: int) -> int:
        return (self.pattern.num_rows, self.pattern.num_cols)[dim]

    def by_density(self) -> "Matrix":
        """The same matrix, stored dense too if that multiplies faster."""
        pattern, real, imag = self.pattern, self.real, self.imag
        size = pattern.num_rows * pattern.num_cols
        if size < _MIN_DENSE_ENTRIES or pattern.num_entries < _DENSE_FROM.get(real.dtype, 1) * size:
            return self
        densify = products.densify_op if torch.compiler.is_compiling() else products.densify
        parts = real.detach(), None if imag is None else imag.detach()
        dense = densify(pattern.ptr, pattern.col, *parts, pattern.num_cols)
        return Matrix(pattern, real, imag, self.hermitian, dense)

    def adjoint(self) -> "Matrix":
        """The conjugate transpose."""
        if self.hermitian:
            return self
        pattern, order = self.pattern.transposed
        imag = None if self.imag is None else -take(self.imag, order)
        return Matrix(pattern, take(self.real, order), imag)

    def rows(self, rows: slice) -> "Matrix":
        """Consecutive rows."""
        ptr = self.pattern.ptr[rows.start : rows.stop + 1]
        entries = slice(int(ptr[0]), int(ptr[-1]))
        pattern = Pattern(ptr - ptr[0], self.pattern.col[entries], self.pattern.num_cols)
        return Matrix(
            pattern, self.real[entries], None if self.imag is None else self.imag[entries]
        )

    def __matmul__(self, x: Tensor) -> Tensor:
        """The product of a real matrix with real ``[columns, channels]``."""
        return self.multiply(x.unsqueeze(1)).squeeze(1)

    def multiply(
        self,
        x: Tensor,
        base: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        out_parts: int = 1,
        scale: float = 1.0,
        adjoint: "Matrix | None" = None,
    ) -> Tensor:
        """``base + bias + scale * self @ x`` on ``[rows, parts, channels]``, in at least float32.

        Args:
            x: One part if real; the real and imaginary parts if complex.
            base: At most ``out_parts`` parts.
            bias: ``[channels]``, real.
            out_parts: 1 for the real part of the result alone, 2 for both.
            scale: A factor on the product.
            adjoint: The adjoint if it is at hand; otherwise the backward pass derives it.
        """
        if x.size(0) != self.pattern.num_cols or x.device != self.real.device:
            raise ValueError(
                f"Got {x.size(0)} rows on {x.device} for a matrix with {self.pattern.num_cols} "
                f"columns on {self.real.device}. Give one row per column, on the same device."
            )
        dtype = torch.promote_types(
            (x if x.is_floating_point() else self.real).dtype, torch.float32
        )
        # torch.compile refuses one tensor twice, so a self-adjoint matrix is passed once.
        backward: tuple[Tensor | None, ...] = (None,) * 5
        if not self.hermitian and x.requires_grad and torch.is_grad_enabled():
            backward = (self.adjoint() if adjoint is None else adjoint)._tensors(dtype)
        operands = _cast(x, dtype), _cast(base, dtype), _cast(bias, dtype), out_parts, scale
        out = _apply(*operands, *self._tensors(dtype), *backward)
        return _cast(out, x.dtype) if x.is_floating_point() else out

    def _tensors(self, dtype: torch.dtype) -> tuple[Tensor | None, ...]:
        values = _cast(self.real, dtype), _cast(self.imag, dtype), _cast(self.dense, dtype)
        return self.pattern.ptr, self.pattern.col, *values


def _cast(tensor: Tensor | None, dtype: torch.dtype) -> Any:
    return tensor if tensor is None or tensor.dtype == dtype else tensor.to(dtype)


def _raw_product(*args: Any) -> Tensor:
    return (products.product_op if torch.compiler.is_compiling() else products.product)(*args)


class _Product(torch.autograd.Function):
    """Takes x, base, bias, out_parts, scale, and five tensors each of matrix and adjoint."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, base: Tensor | None, *rest: Any) -> Tensor:
        bias, out_parts, scale, *both = rest
        learned = ctx.needs_input_grad[7] or ctx.needs_input_grad[8]
        ctx.save_for_backward(x if learned else None, *both)
        ctx.in_parts, ctx.base_parts = x.size(1), 0 if base is None else base.size(1)
        ctx.out_parts, ctx.scale = out_parts, scale
        return _raw_product(*both[:5], x, base, bias, out_parts, scale)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, *both = ctx.saved_tensors
        matrix, adjoint = both[:5], both[5:]
        needs_x, needs_base, needs_bias = ctx.needs_input_grad[:3]
        grad = grad.contiguous()
        grads: list[Tensor | None] = [None] * 15
        if needs_x:
            swapped = both if adjoint[0] is None else adjoint + matrix
            operands = grad, None, None, ctx.in_parts, ctx.scale
            if torch.is_grad_enabled():
                grads[0] = _apply(*operands, *swapped)
            else:
                grads[0] = _raw_product(*swapped[:5], *operands)
        if needs_base:
            grads[1] = grad[:, : ctx.base_parts]
        if needs_bias:
            grads[2] = grad[:, 0].sum(0)
        if x is not None:
            ptr, col, _, imag, dense = matrix
            compiling = torch.compiler.is_compiling()
            entries = (products.entry_gradients_op if compiling else _EntryGradients.apply)(
                ptr,
                col,
                grad if ctx.scale == 1 else grad * ctx.scale,
                x,
                1 if imag is None else 2,
                dense is not None,
            )
            grads[7], grads[8] = entries[0], None if imag is None else entries[1]
        return tuple(grads)


class _EntryGradients(torch.autograd.Function):
    """A function of its own, so that second derivatives through learned entries are right."""

    @staticmethod
    def forward(
        ctx: Any, ptr: Tensor, col: Tensor, grad: Tensor, x: Tensor, parts: int, dense: bool
    ) -> Tensor:
        ctx.save_for_backward(ptr, col, grad, x)
        return products.entry_gradients(ptr, col, grad, x, parts, dense)

    @staticmethod
    def backward(ctx: Any, entries: Tensor) -> tuple[Tensor | None, ...]:
        ptr, col, grad, x = ctx.saved_tensors
        real, *imag = entries.contiguous()
        matrix = Matrix(Pattern(ptr, col, len(x)), real, imag[0] if imag else None)
        for_grad = matrix.multiply(x, out_parts=grad.size(1))
        for_x = matrix.adjoint().multiply(grad, out_parts=x.size(1))
        return None, None, for_grad, for_x, None, None


class _EagerProduct(_Product):
    """Adds forward-mode derivatives, which ``torch.compile`` cannot trace."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, base: Tensor | None, *rest: Any) -> Tensor:
        ctx.save_for_forward(x, *rest[3:8])
        return _Product.forward(ctx, x, base, *rest)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        x, ptr, col, real, imag, dense = ctx.saved_tensors
        mode = ctx.out_parts, ctx.scale
        out = _raw_product(ptr, col, real, imag, dense, *tangents[:3], *mode)
        return _raw_product(ptr, col, *tangents[7:9], None, x, out, None, *mode)


def _apply(*args: Any) -> Tensor:
    return (_Product if torch.compiler.is_compiling() else _EagerProduct).apply(*args)
