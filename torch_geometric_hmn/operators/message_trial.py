"""Tries a message on a few rows, to refuse one that could not be computed in blocks."""

from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks
from torch.nn import Module
from torch.nn.parameter import is_lazy

from torch_geometric_hmn.operators.message import Message, Moment, differ

_ROWS, _WATCHED = 64, 4
_STRIDE = 27  # puts rows side by side that come from far apart
_HOW_IT_IS_CALLED = (
    "A message is called as message(x_rows, e_rows), on some of the incidences at a time. With "
    "incidence_attr, which is the way for anything per incidence, those rows come third."
)
_MIXES_ROWS = (
    "The message mixes rows: its result for one incidence depends on the others, as with batch "
    "norm in training or a softmax over dim 0. That has no meaning in blocks. Use "
    "torch.nn.LayerNorm (PyG's needs mode='node'), or do that step outside, as with "
    "Incidence.softmax. Any random numbers must come from torch's default generator."
)

# Per module, how often it has been called with the same parts in the same modes.
_calls: WeakKeyDictionary[Module, Counter[object]] = WeakKeyDictionary()


def check_row_by_row(message: Message, tables: Sequence[Tensor], ids: Sequence[Tensor]) -> None:
    """Tries a module at its first call, second, fourth and so on: a gate at 0 hides what it gates.

    Args:
        message: What to try. It is left as it was, and so are the random numbers to come.
        tables: Its arguments, with a row per node, hyperedge or incidence.
        ids: For each table, every incidence's row in it.
    """
    calls: Counter[object] = Counter()
    if isinstance(message.function, Module):
        calls = _calls.setdefault(message.function, calls)
    parts = tuple((type(part), part.training) for part in message.modules())
    if (calls[parts] + 1).bit_count() == 1:
        shuffled = torch.arange(_ROWS, device=ids[0].device) * _STRIDE % _ROWS
        places = shuffled * len(ids[0]) // _ROWS
        # A checkpoint around the call must not see what only some calls save.
        with saved_tensors_hooks(Tensor.detach, Tensor.detach):
            _try(message, [table.detach()[own[places]] for table, own in zip(tables, ids)])
    calls[parts] += 1


def _try(message: Message, rows: list[Tensor]) -> None:
    _prepare(message, rows)
    buffers = dict(message.named_buffers())
    copies = {name: buffer.clone() for name, buffer in buffers.items()}
    own = message.learned() | copies
    # The watched rows once more: in other places, among copies of one, and in another number.
    places = [0] * (_ROWS + 1 - _WATCHED) + list(range(_WATCHED))

    device = rows[0].device
    start = Moment(message, device)
    with start.again():
        try:
            among_copies = message.without_gradients(own, [part[places] for part in rows])
        except (TypeError, RuntimeError) as error:
            error.add_note(_HOW_IT_IS_CALLED)
            raise
        is_random = not start.has_same_random_numbers(Moment(message, device))
        watched, reads_others = _watched_among_others(message, copies, rows)
    if reads_others or (not is_random and differ(watched, among_copies[-_WATCHED:])):
        raise ValueError(_MIXES_ROWS)

    for name, copy in copies.items():
        is_state = copy.is_floating_point() and copy.layout == torch.strided
        if is_state and differ(copy.reshape(1, -1), buffers[name].reshape(1, -1)):
            raise ValueError(
                f"The message changes its buffer {name.partition('.')[2]!r} at each call, as batch "
                "norm and spectral norm do in training, so its blocks would differ. Put that "
                "module in eval mode, or use one without such a state."
            )


def _prepare(message: Message, rows: list[Tensor]) -> None:
    """Lets the message make what it makes only once, from its own tensors."""
    if any(map(is_lazy, message.tensors().values())):
        with torch.no_grad():
            message(*[part.clone() for part in rows])
    for module in message.modules():
        for name in getattr(module, "parametrizations", ()):
            getattr(module, name)  # fills the cache of parametrize.cached()


def _watched_among_others(
    message: Message, own: dict[str, Tensor], rows: list[Tensor]
) -> tuple[Tensor, bool]:
    """The result for the first rows, and whether its gradient reaches any other."""
    with torch.enable_grad():
        leaves = [part.clone().requires_grad_(part.is_floating_point()) for part in rows]
        watched = message.with_tensors(own, [leaf.clone() for leaf in leaves])[:_WATCHED]
    followed = [leaf for leaf in leaves if leaf.requires_grad]
    if not (followed and watched.requires_grad):
        return watched, False
    direction = torch.rand_like(watched)
    slopes = torch.autograd.grad(watched, followed, direction, materialize_grads=True)
    others = [slope[_WATCHED:].nan_to_num(0, 0, 0).any() for slope in slopes]
    return watched, bool(torch.stack(others).any())
