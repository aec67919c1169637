"""Transposing and gating dense features in one pass, with autograd."""

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.cpu import buffers, threads
from torch_geometric_hmn.kernels.modes import Context

_MIN_SIZE = 1 << 15


def suits_loops(x: Tensor) -> bool:
    """Whether a compiled loop beats torch's own operations on this tensor."""
    if not (x.is_cpu and modes.is_eager()):
        return False
    return x.numel() >= _MIN_SIZE and x.dtype in (torch.float32, torch.float64)


class _Transposed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, x: Tensor) -> Tensor:
        from torch_geometric_hmn.kernels.cpu import feature_loops as loops

        out = buffers.empty(x.mT.shape, x)
        if x.dim() == 3:
            loop, count, operands = loops.swap_axes, len(x), (array(x), array(out))
        else:
            count = -(-max(x.shape) // loops.BLOCK)
            loop, operands = loops.transpose, (array(x)[None], array(out)[None])
        threads.over_range(loop, count, x.numel() / 2, *operands)
        return out

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> Tensor:
        return transposed(grad)

    jvp = backward  # type: ignore[assignment]


def transposed(x: Tensor) -> Tensor:
    """``x.mT.contiguous()``, quick for a matrix and for features with two parts."""
    shortest = min(x.shape[-2:])
    if shortest == 1 or x.numel() == 0:  # mT would leave strides that view_as_complex refuses
        return x.reshape(-1).view(x.mT.shape)
    quick = shortest == 2 if x.dim() == 3 else shortest >= 16
    if quick and suits_loops(x) and x.is_contiguous():
        return _Transposed.apply(x)
    return x.mT.contiguous()


class _Gate(torch.autograd.Function):
    """What was kept can be read off the output, so the backward pass needs no mask."""

    @staticmethod
    def forward(ctx: Context, x: Tensor, by: Tensor | None, scale: float, p: float) -> Tensor:
        from torch_geometric_hmn.kernels.cpu import feature_loops

        out, values = buffers.empty(x.shape, x), array(x.contiguous())
        seed = int(torch.randint(2**62, (), device="cpu")) if p else 0
        operands = values, values if by is None else array(by), scale, p, seed, array(out)
        threads.over_range(feature_loops.gate, len(x), x.numel() / 2, *operands)
        ctx.save_for_backward(out if by is None else by)
        ctx.save_for_forward(out if by is None else by)
        ctx.scale = scale
        return out

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> tuple[Tensor, None, None, None]:
        return _Gate.jvp(ctx, grad), None, None, None

    @staticmethod
    def jvp(ctx: Context, tangent: Tensor, *_: object) -> Tensor:
        return _Gate.apply(tangent, ctx.saved_tensors[0].detach(), ctx.scale, 0.0)


def fused_relu_dropout(parts: Tensor, p: float) -> Tensor:
    """ReLU, real or complex, then dropout, on ``[N, parts, channels]`` that suits the loops."""
    return _Gate.apply(parts, None, 0.0 if p == 1 else 1 / (1 - p), float(p))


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
