"""Any message along the incidences, reduced at its targets a block at a time.

No block is kept. The backward pass computes each again, and adds its gradients into one buffer
per input: slicing within autograd would allocate a whole buffer for every block.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.autograd.graph import get_gradient_edge

from torch_geometric_hmn.kernels import arrays, modes
from torch_geometric_hmn.kernels.cpu import buffers
from torch_geometric_hmn.kernels.cpu.dense import QuickLinear
from torch_geometric_hmn.kernels.modes import Context
from torch_geometric_hmn.kernels.segments import (
    add_rows,
    expanded_ids,
    largest_messages,
    per_row,
    sum_by,
    take,
    widened,
)
from torch_geometric_hmn.operators.checks import check_table
from torch_geometric_hmn.operators.explained import own_mask
from torch_geometric_hmn.operators.message import (
    Message,
    MessageFunction,
    Moment,
    differ,
)
from torch_geometric_hmn.operators.message_trial import check_row_by_row

Reduction = Literal["sum", "mean", "max"]

# A block has about so many input values: on the CPU they fit the cache, and on a device they
# repay their launches.
_VALUES_ON_CPU, _VALUES_ON_DEVICE = 1 << 20, 1 << 25
_LEAST_ROWS, _MOST_ROWS_ON_CPU = 256, 1 << 14
# Up to so many blocks' worth of messages are simply kept, which spares computing them twice.
_KEPT_BLOCKS = 2
_COMPARED_ROWS = 16


@dataclass(frozen=True, eq=False, repr=False)
class Route:
    """Where each message comes from and goes to.

    Args:
        ids: For each argument of the message, every incidence's row in it.
        target: Every incidence's row in the result.
        num_targets: The rows of the result.
    """

    ids: Sequence[Tensor]
    target: Tensor
    num_targets: int

    def blocks(self, size: int) -> Iterator["Route"]:
        """Its parts in the order of their targets, so that those stay in the cache."""
        _, order = arrays.group(self.target, self.num_targets)
        for places in order.tensor_split(math.ceil(len(order) / size)):
            ids = [take(own, places) for own in self.ids]
            yield Route(ids, take(self.target, places), self.num_targets)

    def counts(self) -> Tensor:
        """How many messages each target gets."""
        return sum_by(torch.ones_like(self.target), self.target, self.num_targets)

    def rows(self, tables: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(take(table, own) for table, own in zip(tables, self.ids))


def reduced(
    function: MessageFunction,
    tables: Sequence[Tensor],
    route: Route,
    reduce: Reduction,
    incidence_attr: Tensor | None,
) -> Tensor:
    """Each target's messages, reduced in at least float32. A target without any gets 0."""
    count = route.target.size(0)
    if incidence_attr is not None:
        check_table(incidence_attr, "incidence_attr", "incidence", count, route.target)
    mask = own_mask("aggregate", count)
    for per_incidence in (incidence_attr, mask):
        if per_incidence is not None:
            places = torch.arange(count, device=route.target.device, dtype=torch.int32)
            tables, route = [*tables, per_incidence], replace(route, ids=[*route.ids, places])
    run = _at_once if modes.is_plain() else _checked
    return run(Message(function, is_masked=mask is not None), tables, route, reduce)


@torch.compiler.disable
def _checked(message: Message, tables: Sequence[Tensor], route: Route, reduce: Reduction) -> Tensor:
    if len(route.target):
        check_row_by_row(message, tables, route.ids)
    size, learned = _block_size(tables), message.learned()
    tangents = [unpack_dual(tensor).tangent for tensor in (*tables, *learned.values())]
    if len(route.target) <= _KEPT_BLOCKS * size or any(t is not None for t in tangents):
        with QuickLinear():
            return _at_once(message, tables, route, reduce)
    job = _Job(message, list(learned), route, size, reduce, torch.is_grad_enabled())
    return _InBlocks.apply(job, *tables, *learned.values())


def _block_size(tables: Sequence[Tensor]) -> int:
    width = max(sum(math.prod(table.shape[1:]) for table in tables), 1)
    if tables[0].is_cpu:
        return min(max(_VALUES_ON_CPU // width, _LEAST_ROWS), _MOST_ROWS_ON_CPU)
    return max(_VALUES_ON_DEVICE // max(width, 64), _LEAST_ROWS)


def _at_once(message: Message, tables: Sequence[Tensor], route: Route, reduce: Reduction) -> Tensor:
    messages = message(*route.rows(tables))
    if reduce != "max":
        out = sum_by(messages, route.target, route.num_targets)
        if reduce == "mean":
            out = out / per_row(route.counts().clamp(min=1), out)
        return out.to(messages.dtype)
    row_shape = messages.shape[1:]
    flat = widened(messages).reshape(messages.size(0), 1, math.prod(row_shape))
    places = torch.arange(messages.size(0), device=messages.device)
    ones = flat.new_ones(messages.size(0), 1)
    out = largest_messages(flat, ones, places, route.target, route.num_targets)
    return out.reshape(route.num_targets, *row_shape).to(messages.dtype)


@dataclass(frozen=True, eq=False, repr=False)
class _Job:
    message: Message
    learned_names: list[str]
    route: Route
    block_size: int
    reduce: Reduction
    has_gradients: bool

    def split(self, inputs: Sequence[Tensor]) -> tuple[Sequence[Tensor], dict[str, Tensor]]:
        """The tables, and the message's learned tensors by name."""
        count = len(self.route.ids)
        return inputs[:count], dict(zip(self.learned_names, inputs[count:]))

    def marks(self, number: int, messages: Tensor) -> Tensor:
        """A number for each message of a block. Later blocks and earlier rows have larger ones."""
        last = (number + 1) * self.block_size
        marks = last - torch.arange(len(messages), device=messages.device, dtype=torch.int32)
        return per_row(marks, messages)


class _InBlocks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, job: _Job, *inputs: Tensor) -> Tensor:
        tables, learned = job.split([tensor.detach() for tensor in inputs])
        ctx.job, ctx.moment = job, Moment(job.message, job.route.target.device)
        is_max = job.reduce == "max"
        for number, block in enumerate(job.route.blocks(job.block_size)):
            rows = block.rows(tables)
            with torch.set_grad_enabled(job.has_gradients), QuickLinear():
                messages = job.message.without_gradients(learned, rows)
            if number == 0:
                ctx.first_messages = messages[:_COMPARED_ROWS].clone()
                shape = block.num_targets, *messages.shape[1:]
                out = buffers.empty(shape, widened(messages)).fill_(-math.inf if is_max else 0)
                winners = torch.zeros_like(out, dtype=torch.int32) if is_max else None
            if winners is None:
                add_rows(out, block.target, messages)
            else:
                _keep_largest(out, winners, block.target, messages, job.marks(number, messages))
        if job.reduce != "sum":
            ctx.counts = per_row(job.route.counts(), out)
            out = out.masked_fill_(ctx.counts == 0, 0) if is_max else out.div_(ctx.counts.clamp(1))
        ctx.save_for_backward(winners, *inputs)
        return out.to(messages.dtype)

    @staticmethod
    def backward(ctx: Context, grad: Tensor) -> tuple[Tensor | None, ...]:
        job: _Job = ctx.job
        winners, *inputs = ctx.saved_tensors
        totals: list[Tensor | None] = [None] * len(inputs)
        with ctx.moment.again():
            for number, block in enumerate(job.route.blocks(job.block_size)):
                for_block = take(grad, block.target)
                if job.reduce == "mean":
                    for_block = for_block / take(ctx.counts, block.target)
                if job.reduce == "max":
                    has_won = take(winners, block.target) == job.marks(number, for_block)
                    for_block = for_block * has_won
                found = _block_gradients(ctx, block, inputs, for_block, is_first=number == 0)
                for place, gradient in found.items():
                    ids = block.ids[place] if place < len(block.ids) else None
                    totals[place] = _added(totals[place], gradient, ids, inputs[place])
        return None, *totals


def _keep_largest(
    out: Tensor, winners: Tensor, target: Tensor, messages: Tensor, marks: Tensor
) -> None:
    """Raises ``out`` to the messages, and notes in ``winners`` the first that reached it."""
    messages = widened(messages)
    places = expanded_ids(target, messages)
    is_better = messages > take(out, target)
    out.scatter_reduce_(0, places, messages, "amax")
    has_won = is_better & (messages == take(out, target))
    winners.scatter_reduce_(0, places, marks * has_won, "amax")


def _block_gradients(
    ctx: Context, block: Route, inputs: Sequence[Tensor], grad: Tensor, is_first: bool
) -> dict[int, Tensor]:
    """By an input's place, its gradient from one block; for a table, that of the block's rows."""
    job: _Job = ctx.job
    tables, learned = job.split(inputs)
    wanted = [place for place, is_needed in enumerate(ctx.needs_input_grad[1:]) if is_needed]
    keeps_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        rows = block.rows(tables)
        # Stand-ins, so that no gradient goes on to an earlier use of the same parameter.
        own = {
            name: tensor.clone() if keeps_graph else tensor.detach().requires_grad_()
            for name, tensor in learned.items()
        }
        sources = [*rows, *own.values()]
        # Noted first, since the message may change its rows in place.
        edges = [get_gradient_edge(sources[place]) for place in wanted]
        with ctx.moment.autocast(), QuickLinear():
            messages = job.message.with_tensors(own, rows)
    if is_first and differ(ctx.first_messages, messages[:_COMPARED_ROWS]):
        raise RuntimeError(
            "The message is computed again for its gradients, and now gives other numbers. Leave "
            "its settings as they are until after backward()."
        )
    if not messages.requires_grad:
        return {}
    found = torch.autograd.grad(messages, edges, grad, create_graph=keeps_graph, allow_unused=True)
    return {place: gradient for place, gradient in zip(wanted, found) if gradient is not None}


def _added(total: Tensor | None, gradient: Tensor, ids: Tensor | None, like: Tensor) -> Tensor:
    """``total`` plus a whole gradient, or plus that of the rows ``ids``."""
    gradient = widened(gradient)
    if ids is None:
        return gradient if total is None else total + gradient
    if total is None:
        total = buffers.empty(like.shape, gradient).zero_()
    return add_rows(total, ids, gradient)
