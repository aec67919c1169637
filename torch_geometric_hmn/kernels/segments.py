"""Gathering rows by id, and summing, maximising and normalising them by id, with autograd.

Ids are trusted to be in range. Values are ``[rows]`` or, with a value per head, ``[rows, heads]``.
"""

import math

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels import arrays, modes
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.cpu import buffers, threads
from torch_geometric_hmn.kernels.modes import Context

# Below this many values, torch's own operations cost less than the call of a loop.
_MIN_VALUES = 1 << 13
_HALF_TYPES = torch.bfloat16, torch.float16
_LARGEST_EXPONENT = 60.0  # leaves room in float32


def widened(values: Tensor) -> Tensor:
    """Half precision as float32, for a sum: in bfloat16, 256 + 1 is 256."""
    return values.float() if values.dtype in _HALF_TYPES else values


def _is_large(values: Tensor, ids: Tensor) -> bool:
    """Whether a loop beats torch's own operation on these values. Ask only in eager mode."""
    size = ids.size(0) * math.prod(values.shape[1:])
    return size >= _MIN_VALUES and values.is_cpu and values.dtype in buffers.TYPES


def _flat(values: Tensor) -> np.ndarray:
    return values.numpy(force=True).ravel()


def per_row(values: Tensor, like: Tensor) -> Tensor:
    """A vector in a shape that multiplies each row of ``like``."""
    return values.view(-1, *[1] * (like.dim() - 1))


def expanded_ids(ids: Tensor, values: Tensor) -> Tensor:
    """The ids in the shape of ``values``, as ``scatter`` takes them."""
    return per_row(ids.long(), values).expand_as(values)


def take(values: Tensor, ids: Tensor) -> Tensor:
    """``values[ids]``."""
    if values.dtype in _HALF_TYPES and values.requires_grad:  # its gradient is a sum
        return take(values.float(), ids).to(values.dtype)
    if not (modes.is_eager() and _is_large(values, ids)):
        return values.index_select(0, ids)
    if modes.is_learned(values):
        return _Take.apply(values, ids)
    from torch_geometric_hmn.kernels.cpu import segment_loops

    out = buffers.empty((ids.size(0), *values.shape[1:]), values)
    loop = segment_loops.take(math.prod(values.shape[1:]))
    threads.over_range(loop, ids.size(0), out.numel() / 2, _flat(values), ids.numpy(), _flat(out))
    return out


def sum_by(values: Tensor, ids: Tensor, count: int) -> Tensor:
    """For each id below ``count``, the sum of the rows that have it, in at least float32."""
    values = widened(values)
    shape = count, *values.shape[1:]
    if not modes.is_eager():  # exporters lose the repeated ids of index_add
        return values.new_zeros(shape).scatter_add(0, expanded_ids(ids, values), values)
    if not _is_large(values, ids):
        return values.new_zeros(shape).index_add_(0, ids, values)
    if modes.is_learned(values):
        return _SumBy.apply(values, ids, count)
    return _reduced(values, ids, count, largest=False)


def add_rows(out: Tensor, ids: Tensor, values: Tensor) -> Tensor:
    """Adds each row of ``values`` to its row of a contiguous ``out``, in place."""
    values = values.to(out.dtype)
    if not _is_large(values, ids) or out.requires_grad or values.requires_grad:
        return out.index_add_(0, ids, values)
    from torch_geometric_hmn.kernels.cpu import segment_loops

    loop = segment_loops.reduce(math.prod(values.shape[1:]), False)
    loop(_flat(values), ids.numpy(), _flat(out))
    return out


def max_by(values: Tensor, ids: Tensor, count: int) -> Tensor:
    """For each id, the largest of its rows, or the lowest number there is. Without autograd."""
    values = values.detach()
    if modes.is_eager() and _is_large(values, ids):
        return _reduced(values, ids, count, largest=True)
    lowest = values.new_full((count, *values.shape[1:]), torch.finfo(values.dtype).min)
    return lowest.scatter_reduce(0, expanded_ids(ids, values), values, "amax")


def _reduced(values: Tensor, ids: Tensor, count: int, largest: bool) -> Tensor:
    from torch_geometric_hmn.kernels.cpu import segment_loops

    out = buffers.empty((count, *values.shape[1:]), values)
    out.fill_(torch.finfo(values.dtype).min if largest else 0)
    loop = segment_loops.reduce(math.prod(values.shape[1:]), largest)
    loop(_flat(values), ids.numpy(), _flat(out))
    return out


def softmax_by(scores: Tensor, ids: Tensor, count: int, prior: Tensor | None = None) -> Tensor:
    """``prior * exp(scores)``, scaled to a sum of 1 for each id, or to 0 if its priors all are."""
    if modes.is_eager() and not modes.is_learned(prior):
        if prior is not None:
            scores = (scores + prior.log().to(scores.dtype)).masked_fill(prior == 0, -math.inf)
        return _Softmax.apply(scores, ids, count)
    # A logarithm has no gradient at 0. A prior's scale cancels, and float32 might lose it.
    prior = torch.ones_like(scores) if prior is None else normalized_by(prior, ids, count)
    prior = prior.to(scores.dtype)
    largest = max_by(scores.masked_fill(prior == 0, -math.inf), ids, count)
    shifted = (scores - take(largest, ids)).clamp(max=_LARGEST_EXPONENT)
    return normalized_by(prior * shifted.exp(), ids, count)


def normalized_by(values: Tensor, ids: Tensor, count: int) -> Tensor:
    """``values``, scaled to a sum of 1 for each id, or to 0 if their sum is."""
    totals = sum_by(values, ids, count)
    # A division's gradient stays finite for tiny totals, where that of a reciprocal overflows.
    return values / take(totals.masked_fill(totals == 0, math.inf), ids)


def inverse_power(values: Tensor, power: float = 1.0) -> Tensor:
    """``values ** -power``, with 0 and a finite gradient where ``values`` is 0."""
    return values.masked_fill(values == 0, math.inf).pow(-power)


class _Softmax(torch.autograd.Function):
    """Works in place, since fresh memory costs more than the arithmetic."""

    @staticmethod
    def forward(ctx: Context, scores: Tensor, ids: Tensor, count: int) -> Tensor:
        largest = take(max_by(scores, ids, count), ids)
        out = torch.sub(scores.detach(), largest, out=largest).exp_()
        # The largest term is 1, unless all are 0.
        out.div_(take(sum_by(out, ids, count).clamp_(min=1), ids))
        ctx.save_for_backward(out)
        ctx.save_for_forward(out)
        ctx.ids, ctx.count = ids, count
        return out

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Softmax.jvp(ctx, grad), None, None

    @staticmethod
    def jvp(ctx: Context, tangent: Tensor, *_: object) -> Tensor:
        (out,) = ctx.saved_tensors
        change = out * tangent
        means = take(sum_by(change, ctx.ids, ctx.count), ctx.ids)
        return torch.addcmul(
            change, out, means, value=-1, out=None if torch.is_grad_enabled() else change
        )


class _Take(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, values: Tensor, ids: Tensor) -> Tensor:
        ctx.ids, ctx.count = ids, len(values)
        return take(values.detach(), ids)

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> tuple[Tensor, None]:
        return sum_by(grad, ctx.ids, ctx.count), None

    @staticmethod
    def jvp(ctx: Context, tangent: Tensor, *_: object) -> Tensor:
        return take(tangent, ctx.ids)


class _SumBy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, values: Tensor, ids: Tensor, count: int) -> Tensor:
        ctx.ids, ctx.count = ids, count
        return sum_by(values.detach(), ids, count)

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> tuple[Tensor, None, None]:
        return take(grad, ctx.ids), None, None

    @staticmethod
    def jvp(ctx: Context, tangent: Tensor, *_: object) -> Tensor:
        return sum_by(tangent, ctx.ids, ctx.count)


def largest_messages(
    x: Tensor, weight: Tensor, source: Tensor, target: Tensor, count: int
) -> Tensor:
    """Per target and channel, the largest ``weight * x[source]``, or 0 where there is none.

    ``x`` is ``[rows, heads, channels]`` and ``weight`` is ``[messages, heads]``. Among equal
    messages the first gets the gradient.
    """
    if not (x.is_cpu and modes.is_eager()):
        messages = (x.index_select(0, source) * weight.unsqueeze(2)).detach()
        beaten = messages < max_by(messages, target, count).index_select(0, target)
        # In 32 bits, since Apple's GPUs cannot take the least of 64-bit integers.
        place = torch.arange(source.size(0), device=x.device, dtype=torch.int32)
        place = place.view(-1, 1, 1).expand_as(messages)
        nobody = place.new_full((count, *x.shape[1:]), source.size(0))
        place = place.masked_fill(beaten, source.size(0))
        winner = nobody.scatter_reduce(0, expanded_ids(target, place), place, "amin").long()
    else:
        from torch_geometric_hmn.kernels.cpu import segment_loops

        ptr, order = map(array, arrays.group(target, count))
        winner = source.new_empty((count, *x.shape[1:]), dtype=torch.long)
        wide = torch.promote_types(x.dtype, torch.float32)
        values = (array(part.to(wide).contiguous()) for part in (x, weight))
        operands = ptr, order, array(source), *values, array(winner)
        threads.over_rows(segment_loops.winners, ptr, len(order) * x[:1].numel() / 8, *operands)
    # A target without messages takes one more, which comes from a row of zeros.
    pad = torch.nn.functional.pad
    rows = pad(source.long(), (0, 1), value=-1)[winner] + 1
    factors = pad(weight, (0, 0, 0, 1)).unsqueeze(2).expand(-1, -1, x.size(2)).gather(0, winner)
    return pad(x, (0, 0, 0, 0, 1, 0)).gather(0, rows) * factors
