"""A user's message: calling it on rows, and calling it again as it was."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import Module

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.segments import per_row

MessageFunction = Callable[..., Tensor]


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

    def tensors(self) -> dict[str, Tensor]:
        """Its parameters and buffers, each once."""
        return dict([*self.named_parameters(), *self.named_buffers()])

    def learned(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.tensors().items() if tensor.requires_grad}

    def with_tensors(self, own: dict[str, Tensor], rows: Sequence[Tensor]) -> Tensor:
        """The result with ``own`` in place of those of :meth:`tensors`."""
        in_place_of = {id(now): own[name] for name, now in self.tensors().items() if name in own}
        # By module, since torch would swap one that is registered twice two times, and lose it.
        slots = {}
        for path, module in self.named_modules():
            for listed in (module.named_parameters, module.named_buffers):
                for name, now in listed(path, recurse=False, remove_duplicate=False):
                    slots[name] = in_place_of.get(id(now), now)
        return functional_call(self, slots, tuple(rows), tie_weights=False)

    def without_gradients(self, own: dict[str, Tensor], rows: Sequence[Tensor]) -> Tensor:
        """:meth:`with_tensors`, detached. With gradients on, raises if it reads a learned other."""
        detached = {name: tensor.detach() for name, tensor in own.items()}
        out = self.with_tensors(detached, [part.detach() for part in rows])
        if out.requires_grad:
            raise ValueError(
                "The message reads a learned tensor that is not a parameter of its own, and that "
                "tensor would miss its gradient. Make the message a torch.nn.Module that holds "
                "all its layers, and pass anything else in x, e or incidence_attr."
            )
        return out


def differ(first: Tensor, second: Tensor) -> bool:
    """Whether two sets of rows differ by more than rounding, in any channel."""
    if first.shape != second.shape or first.numel() == 0:
        return first.shape != second.shape
    share = max(1e-3, 4 * torch.finfo(first.dtype).eps)
    first, second = first.detach().nan_to_num(0, 0, 0), second.detach().nan_to_num(0, 0, 0)
    # A channel that is nearly 0 carries the rounding of the others.
    size = first.abs().amax(0) + share * first.abs().max()
    return bool(((first - second).abs() > share * size).any())


class Moment:
    """What a call of a message on a device depends on now, beside its tensors."""

    def __init__(self, message: Module, device: torch.device) -> None:
        self._message, self._device = message, device
        self._modes = [(module, module.training) for module in message.modules()]
        self._generators = [(torch.get_rng_state, torch.set_rng_state)]
        if device.type != "cpu":
            module = torch.get_device_module(device)
            read, write = module.get_rng_state, module.set_rng_state
            self._generators.append((partial(read, device), partial(write, device=device)))
        self._states = [read() for read, _ in self._generators]

        self.autocast: Callable[[], AbstractContextManager[object]] = nullcontext
        if torch.amp.is_autocast_available(device.type):
            is_on = torch.is_autocast_enabled(device.type)
            dtype = torch.get_autocast_dtype(device.type)
            self.autocast = partial(torch.autocast, device.type, dtype, enabled=is_on)

    def has_same_random_numbers(self, other: "Moment") -> bool:
        return all(map(torch.equal, self._states, other._states))

    @contextmanager
    def again(self) -> Iterator[None]:
        """Brings back its random numbers and training modes for a while. None are used up."""
        now = Moment(self._message, self._device)
        self._restore()
        try:
            yield
        finally:
            now._restore()

    def _restore(self) -> None:
        for (_, write), state in zip(self._generators, self._states):
            write(state)
        for module, is_training in self._modes:
            module.training = is_training
