"""Dense products through oneDNN, which uses AVX-512 on processors where torch's BLAS does not."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight
from torch.overrides import TorchFunctionMode

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.cpu import buffers
from torch_geometric_hmn.kernels.modes import Context

# oneDNN compiles once per shape, which smaller products do not repay.
_MIN_MULTIPLIES = 1 << 24
# It allocates its own result: above this size the page faults cost more than the product.
_MAX_RESULT_BYTES = 1 << 24
_BLOCK_BYTES = 1 << 21
_ROW_MULTIPLE = 64


def _onednn_product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(a, b.t(), bias, "none", [], "")


@cache
def _onednn_works() -> bool:
    """The operation is private to torch, so it must first show that it is there and right."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    values = torch.arange(24 * 24, dtype=torch.float32, device="cpu").remainder(7).view(24, 24)
    try:
        with torch.autocast("cpu", enabled=False):
            return all(_onednn_product(values, b).equal(values @ b) for b in (values, values.t()))
    except Exception:
        return False


@torch.compiler.assume_constant_result
def has_onednn() -> bool:
    return bool(torch.backends.mkldnn.enabled) and _onednn_works()


def matmul(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """``a @ b + bias`` for matrices, without autograd."""
    rows, columns = len(a), b.size(1)
    if not _suits_onednn(a, columns):
        out = torch.mm(a, b, out=buffers.empty((rows, columns), a))
        return out if bias is None else out.add_(bias)
    if not b.t().is_contiguous() or b.size(0) * 4 <= rows:  # a small one is worth rearranging
        b = b.contiguous()
    bias = None if bias is None else bias.contiguous()  # oneDNN would not look at its stride
    if 4 * rows * columns <= _MAX_RESULT_BYTES:
        return _onednn_product(a, b, bias)
    out = buffers.empty((rows, columns), a)
    step = max(_BLOCK_BYTES // (4 * columns), 256)
    for block, target in zip(a.split(step), out.split(step)):
        target.copy_(_onednn_product(block, b, bias))
    return out


def _suits_onednn(a: Tensor, columns: int) -> bool:
    is_large = a.numel() * columns >= _MIN_MULTIPLIES and columns >= 16
    return is_large and a.is_cpu and a.dtype == torch.float32 and has_onednn()


def _weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    # oneDNN splits the rows by their divisors, and is several times slower if it finds none.
    whole = len(x) - len(x) % _ROW_MULTIPLE
    if not _suits_onednn(x, grad.size(1)) or not whole:
        return grad.t() @ x

    # As a 1 x 1 convolution, grad^T x needs no transposed copy of either factor.
    def image(rows: Tensor) -> Tensor:
        return rows[:whole].contiguous().view(1, whole, 1, -1).permute(0, 3, 1, 2)

    shape = grad.size(1), x.size(1)
    total = conv2d_weight(image(x), (*shape, 1, 1), image(grad)).reshape(shape)
    return total.addmm_(grad[whole:].t(), x[whole:])


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.save_for_forward(x, weight)
        return matmul(x, weight.t(), bias)

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight, needs_bias = ctx.needs_input_grad
        for_bias = grad.sum(0) if needs_bias else None
        if torch.is_grad_enabled():
            return grad @ weight, grad.t() @ x, for_bias
        for_x = matmul(grad, weight) if needs_x else None
        for_weight = _weight_gradient(grad, x) if needs_weight else None
        return for_x, for_weight, for_bias

    @staticmethod
    def jvp(ctx: Context, for_x: Tensor, for_weight: Tensor, for_bias: Tensor | None) -> Tensor:
        x, weight = ctx.saved_tensors
        return F.linear(for_x, weight, for_bias) + F.linear(x, for_weight)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``x @ weight.T + bias`` over the last dimension, with autograd."""
    if not modes.is_eager() or torch.is_autocast_enabled("cpu"):
        return F.linear(x, weight, bias)
    if not x.is_cpu or x.numel() * weight.size(0) < _MIN_MULTIPLIES or x.dtype != weight.dtype:
        return F.linear(x, weight, bias)
    if x.dim() == 2:
        return _Linear.apply(x, weight, bias)
    return _Linear.apply(x.flatten(0, -2), weight, bias).unflatten(0, x.shape[:-1])


class QuickLinear(TorchFunctionMode):
    """Within it, anyone's large ``F.linear`` is :func:`linear`."""

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: Sequence[type],
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        match args:
            case Tensor() as x, Tensor() as weight, (Tensor() | None) as bias:
                if function is F.linear and not types and _is_usual(x, weight, bias):
                    return linear(x, weight, bias)
        return function(*args, **(kwargs or {}))


def _is_usual(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    tensors = [x, weight] if bias is None else [x, weight, bias]
    if any(part.dtype != torch.float32 or part.layout != torch.strided for part in tensors):
        return False
    return x.dim() == weight.dim() == 2 and (bias is None or bias.shape == weight.shape[:1])
