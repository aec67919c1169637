"""A user's message: calling it on rows, checking that it keeps them apart, and repeating it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import Module
from torch.nn.parameter import is_lazy

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.segments import per_row

MessageFunction = Callable[..., Tensor]

_TRIAL_ROWS = 64
_WATCHED = slice(7, None, 16)  # of those
_STRIDE = 27  # puts rows side by side that come from far apart


class Message(Module):
    """Calls ``function`` on one row per incidence from each of its arguments.

    Args:
        function: The user's module, or a function that learns nothing.
        is_masked: Whether the last argument is an explainer's mask, which scales the result.
    """

    def __init__(self, function: MessageFunction, is_masked: bool) -> None:
        super().__init__()
        self.function, self.is_masked = function, is_masked

    def forward(self, *rows: Tensor) -> Tensor:
        out = self.function(*rows[:-1]) if self.is_masked else self.function(*rows)
        is_float = isinstance(out, Tensor) and out.is_floating_point() and out.dim() > 0
        if not is_float or not (modes.is_traced() or len(out) == len(rows[0])):
            found = type(out).__name__
            if isinstance(out, Tensor):
                found = f"{out.dtype} in shape {list(out.shape)}"
            raise ValueError(
                f"The message returned {found} for {len(rows[0])} rows. Let it return one real "
                "row for each row that it is given."
            )
        if self.is_masked:
            return out * per_row(rows[-1].to(out.dtype), out)
        return out

    def learned(self) -> dict[str, Tensor]:
        """The tensors of its own that get gradients."""
        own = [*self.named_parameters(), *self.named_buffers()]
        return {name: tensor for name, tensor in own if tensor.requires_grad}

    def without_gradients(self, own: dict[str, Tensor], rows: Sequence[Tensor]) -> Tensor:
        """The result with ``own`` in place of its tensors. Raises if it reads another learned one.

        Gradients must be on for that check, though no graph is built.
        """
        detached = {name: tensor.detach() for name, tensor in own.items()}
        out = functional_call(self, detached, tuple(part.detach() for part in rows))
        if out.requires_grad:
            raise ValueError(
                "The message reads a learned tensor that is not a parameter of its own, and that "
                "tensor would miss its gradient. Make the message a torch.nn.Module that holds "
                "all its layers, and pass anything else in x, e or incidence_attr."
            )
        return out


def check_row_by_row(message: Message, tables: Sequence[Tensor], ids: Sequence[Tensor]) -> None:
    """Tries the message on a few rows, and refuses it if it could not be computed in blocks.

    Args:
        message: What to try. It is left as it was, and so are the random numbers to come.
        tables: Its arguments, with a row per node, hyperedge or incidence.
        ids: For each table, every incidence's row in it.
    """
    device = ids[0].device
    shuffled = torch.arange(_TRIAL_ROWS, device=device) * _STRIDE % _TRIAL_ROWS
    spread = shuffled * len(ids[0]) // _TRIAL_ROWS

    def rows_at(places: Tensor) -> list[Tensor]:
        return [table.detach()[own[places]] for table, own in zip(tables, ids)]

    buffers = dict(message.named_buffers())
    if any(map(is_lazy, [*message.parameters(), *buffers.values()])):
        with torch.no_grad():
            message(*rows_at(spread))
    copies = {name: buffer.clone() for name, buffer in buffers.items()}
    own = message.learned() | copies

    start = Moment(device)
    with start.random_numbers():
        among_others = message.without_gradients(own, rows_at(spread))
        is_random = not start.has_same_random_numbers(Moment(device))
    # The watched rows again, now among copies of one. Dropout would notice another count.
    alike = spread[_WATCHED.start].repeat(_TRIAL_ROWS if is_random else _TRIAL_ROWS + 1)
    alike[_WATCHED] = spread[_WATCHED]
    with start.random_numbers():
        among_copies = message.without_gradients(own, rows_at(alike))

    if differ(among_others[_WATCHED], among_copies[_WATCHED]):
        raise ValueError(
            "The message mixes rows: its result for one incidence depends on the others, as with "
            "batch norm in training or a softmax over dim 0. That has no meaning in blocks. Use "
            "torch.nn.LayerNorm, or do that step outside, as with Incidence.softmax. Any random "
            "numbers must come from torch's default generator."
        )
    for name, copy in copies.items():
        if copy.is_floating_point() and differ(copy, buffers[name]):
            raise ValueError(
                f"The message changes its buffer {name.partition('.')[2]!r} at each call, as batch "
                "norm and spectral norm do in training, so its blocks would differ. Put that "
                "module in eval mode, or use one without such a state."
            )


def differ(first: Tensor, second: Tensor) -> bool:
    """Whether two results differ by more than rounding."""
    if first.shape != second.shape or first.numel() == 0:
        return first.shape != second.shape
    first, second = first.detach().nan_to_num(0, 0, 0), second.detach().nan_to_num(0, 0, 0)
    allowed = torch.finfo(first.dtype).eps ** 0.5 * first.abs().max()
    return bool((first - second).abs().max() > allowed)


class Moment:
    """What a computation on a device depends on now, beside its arguments."""

    def __init__(self, device: torch.device) -> None:
        self._generators = [(torch.get_rng_state, torch.set_rng_state)]
        if device.type != "cpu":
            module = torch.get_device_module(device)
            read, write = module.get_rng_state, module.set_rng_state
            self._generators.append((partial(read, device), partial(write, device=device)))
        self._states = [read() for read, _ in self._generators]
        self._device = device

        self.autocast: Callable[[], AbstractContextManager[object]] = nullcontext
        if torch.amp.is_autocast_available(device.type):
            is_on = torch.is_autocast_enabled(device.type)
            dtype = torch.get_autocast_dtype(device.type)
            self.autocast = partial(torch.autocast, device.type, dtype, enabled=is_on)

    def has_same_random_numbers(self, other: "Moment") -> bool:
        return all(map(torch.equal, self._states, other._states))

    @contextmanager
    def random_numbers(self) -> Iterator[None]:
        """Within it, the random numbers of this moment are drawn. Afterwards none are used up."""
        now = Moment(self._device)
        self._restore()
        try:
            yield
        finally:
            now._restore()

    def _restore(self) -> None:
        for (_, write), state in zip(self._generators, self._states):
            write(state)
