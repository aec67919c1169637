"""Immutable sparse matrices whose products are differentiable."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes, products
from torch_geometric_hmn.kernels.messages import shifted, weighted
from torch_geometric_hmn.kernels.modes import lazy
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import sum_by, take

# From this share of stored entries on, a dense product is the faster one.
_DENSE_FROM = {torch.float32: 0.2, torch.float64: 0.4}
_MIN_DENSE_ENTRIES = 1 << 14


class _Csr(NamedTuple):
    """A matrix as the tensors that an autograd function takes, or as something about each."""

    ptr: Any
    col: Any
    real: Any
    imag: Any
    dense: Any


_NO_MATRIX = _Csr(None, None, None, None, None)


def dense_cost(size: int, dtype: torch.dtype) -> float:
    """How many stored entries take as long to multiply as a dense matrix of ``size`` numbers."""
    return _DENSE_FROM.get(dtype, math.inf) * size if size >= _MIN_DENSE_ENTRIES else math.inf


@dataclass(frozen=True, eq=False, repr=False)
class Matrix:
    """A real or complex sparse matrix.

    Args:
        pattern: Where the entries are.
        real: Their real parts, ``[entries]``; or ``[entries, heads]`` for a real matrix per head.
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
        ptr, col = (ids.to(torch.int32, copy=True).contiguous() for ids in (ptr, col))
        return Matrix(Pattern(ptr, col, matrix.size(1)), values.clone())

    def size(self, dim: int) -> int:
        return (self.pattern.num_rows, self.pattern.num_cols)[dim]

    def by_density(self) -> "Matrix":
        """The same matrix, stored dense too if that multiplies faster."""
        pattern, real, imag = self.pattern, self.real, self.imag
        size = pattern.num_rows * pattern.num_cols
        if not modes.can_fuse(real) or pattern.num_entries < dense_cost(size, real.dtype):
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

    @lazy
    def fixed_adjoint(self) -> "Matrix":
        """:meth:`adjoint`, kept, for a matrix whose values are not learned."""
        return self.adjoint()

    def __matmul__(self, x: Tensor) -> Tensor:
        """The product of a real matrix with real ``[columns, channels]``."""
        return self.multiply(x)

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
            x: One part if real, and two if complex. Real ones may be ``[rows, channels]``.
            base: At most ``out_parts`` parts.
            bias: ``[channels]``, real.
            out_parts: 1 for the real part of the result alone, 2 for both.
            scale: A factor on the product.
            adjoint: The adjoint if it is at hand; otherwise the backward pass derives it.
        """
        check_rows(x, self.pattern.num_cols, self.real)
        _check_shapes(x, base, bias, self.pattern.num_rows, out_parts)
        dtype = torch.promote_types(
            (x if x.is_floating_point() else self.real).dtype, torch.float32
        )
        operands = _cast(x, dtype), _cast(base, dtype), _cast(bias, dtype)
        if modes.can_fuse(x):
            # torch.compile refuses one tensor twice, so a self-adjoint matrix is passed once.
            backward = _NO_MATRIX
            if not self.hermitian and x.requires_grad and torch.is_grad_enabled():
                backward = (self._own_adjoint() if adjoint is None else adjoint)._csr(dtype)
            out = _apply(*operands, out_parts, scale, *self._csr(dtype), *backward)
        else:
            x_j = operands[0].index_select(0, self.pattern.col)
            values = _cast(self.real, dtype), _cast(self.imag, dtype)
            total = sum_by(weighted(x_j, *values), self.pattern.row, self.pattern.num_rows)
            out = shifted(total, *operands[1:], out_parts, scale)
        return _cast(out, x.dtype) if x.is_floating_point() else out

    def _own_adjoint(self) -> "Matrix":
        values = [self.real] if self.imag is None else [self.real, self.imag]
        if torch.compiler.is_compiling() or any(map(modes.carries_derivatives, values)):
            return self.adjoint()
        return self.fixed_adjoint

    def _csr(self, dtype: torch.dtype) -> _Csr:
        values = _cast(self.real, dtype), _cast(self.imag, dtype), _cast(self.dense, dtype)
        return _Csr(self.pattern.ptr, self.pattern.col, *values)


def check_rows(x: Tensor, count: int, like: Tensor) -> None:
    if not modes.is_traced() and (x.size(0) != count or x.device != like.device):
        raise ValueError(
            f"Got {x.size(0)} rows on {x.device}, where {count} rows on {like.device} are needed. "
            "Give a row for each node, or each hyperedge, on the hypergraph's device."
        )


def _check_shapes(
    x: Tensor, base: Tensor | None, bias: Tensor | None, rows: int, out_parts: int
) -> None:
    """The loops neither broadcast nor check bounds."""
    if modes.is_traced():
        return
    shape = x.shape
    if len(shape) == 3:
        fits = shape[1] in (1, 2) and out_parts in (1, 2)
    else:
        fits = len(shape) == 2 and out_parts == 1
    if base is not None:
        own = base.shape
        fits = fits and len(own) == len(shape) and own[0] == rows and own[-1] == shape[-1]
        fits = fits and (len(own) == 2 or 1 <= own[1] <= out_parts)
    if not fits or x.is_complex() or (bias is not None and bias.shape != shape[-1:]):
        shapes = [None if part is None else list(part.shape) for part in (x, base, bias)]
        raise ValueError(
            f"Got {x.dtype}, out_parts={out_parts}, and x, base and bias in shapes {shapes}. Give "
            f"a real x as [rows, parts, channels] with 1 or 2 parts, base as [{rows}, parts, "
            "channels] with at most out_parts, and bias as [channels]."
        )


def _cast(tensor: Tensor | None, dtype: torch.dtype) -> Any:
    return tensor if tensor is None or tensor.dtype == dtype else tensor.to(dtype)


def _raw_product(*args: Any) -> Tensor:
    return (products.product_op if torch.compiler.is_compiling() else products.product)(*args)


class _Product(torch.autograd.Function):
    """Takes x, base, bias, out_parts and scale, then the fields of a matrix and of its adjoint."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, base: Tensor | None, *rest: Any) -> Tensor:
        bias, out_parts, scale, *both = rest
        needs = _Csr(*ctx.needs_input_grad[5:10])
        ctx.save_for_backward(x if needs.real or needs.imag else None, *both)
        ctx.x_parts = x.size(1) if x.dim() == 3 else 1
        ctx.base_parts = base.size(1) if base is not None and base.dim() == 3 else None
        ctx.out_parts, ctx.scale = out_parts, scale
        return _raw_product(*both[:5], x, base, bias, out_parts, scale)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, *both = ctx.saved_tensors
        matrix, adjoint = _Csr(*both[:5]), _Csr(*both[5:])
        needs_x, needs_base, needs_bias = ctx.needs_input_grad[:3]
        grad, for_x, for_base, for_bias, for_matrix = grad.contiguous(), *[None] * 3, _NO_MATRIX
        if needs_x:
            first, second = (matrix, adjoint) if adjoint.ptr is None else (adjoint, matrix)
            operands = grad, None, None, ctx.x_parts, ctx.scale
            if torch.is_grad_enabled():
                for_x = _apply(*operands, *first, *second)
            else:
                for_x = _raw_product(*first, *operands)
        if needs_base:
            for_base = grad if ctx.base_parts is None else grad[:, : ctx.base_parts]
        if needs_bias:
            for_bias = (grad if grad.dim() == 2 else grad[:, 0]).sum(0)
        if x is not None:
            compiling = torch.compiler.is_compiling()
            values = (products.entry_gradients_op if compiling else _EntryGradients.apply)(
                matrix.ptr,
                matrix.col,
                grad if ctx.scale == 1 else grad * ctx.scale,
                x,
                1 if matrix.imag is None else 2,
                math.prod(matrix.real.shape[1:]),
                matrix.dense is not None,
            )
            imag = None if matrix.imag is None else values[1]
            for_matrix = _Csr(None, None, values[0].view_as(matrix.real), imag, None)
        return for_x, for_base, for_bias, None, None, *for_matrix, *_NO_MATRIX


class _EntryGradients(torch.autograd.Function):
    """A function of its own, so that second derivatives through learned entries are right."""

    @staticmethod
    def forward(ctx: Any, ptr: Tensor, col: Tensor, grad: Tensor, x: Tensor, *sizes: Any) -> Tensor:
        ctx.save_for_backward(ptr, col, grad, x)
        _, ctx.heads, _ = sizes
        return products.entry_gradients(ptr, col, grad, x, *sizes)

    @staticmethod
    def backward(ctx: Any, values: Tensor) -> tuple[Tensor | None, ...]:
        ptr, col, grad, x = ctx.saved_tensors
        real, *imag = values.contiguous()
        real = real if ctx.heads == 1 else real.view(-1, ctx.heads)
        matrix = Matrix(Pattern(ptr, col, len(x)), real, imag[0] if imag else None)
        for_grad = matrix.multiply(x, out_parts=products.in_parts(grad).size(1))
        for_x = matrix.adjoint().multiply(grad, out_parts=products.in_parts(x).size(1))
        return None, None, for_grad, for_x, None, None, None


class _EagerProduct(_Product):
    """Adds forward-mode derivatives, which ``torch.compile`` cannot trace."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, base: Tensor | None, *rest: Any) -> Tensor:
        ctx.save_for_forward(x, *rest[3:8])
        return _Product.forward(ctx, x, base, *rest)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        x, *matrix = ctx.saved_tensors
        mode, change = (ctx.out_parts, ctx.scale), _Csr(*tangents[5:10])
        out = _raw_product(*matrix, *tangents[:3], *mode)
        return _raw_product(*matrix[:2], change.real, change.imag, None, x, out, None, *mode)


def _apply(*args: Any) -> Tensor:
    return (_Product if torch.compiler.is_compiling() else _EagerProduct).apply(*args)
