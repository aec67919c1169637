"""The one reader of a choice of nodes or hyperedges, given as a mask or as ids."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

Selection = Tensor | np.ndarray | Sequence[int]


def selected_ids(
    selection: Selection, count: int, name: str, kind: str = "node", *, repeats: bool = False
) -> Tensor:
    """Checked ids on the CPU, in the order given.

    Args:
        selection: A boolean per node, or integer ids.
        count: The number of nodes.
        name: The user's argument, for messages.
        kind: What is counted, for messages.
        repeats: Whether an id may occur twice.
    """
    remedy = f"Pass booleans of shape [{count}], or integer ids below {count}."
    try:
        given = selection if isinstance(selection, Tensor) else np.array(selection)
        values = torch.as_tensor(given, device="cpu").detach()
    except TypeError:
        raise ValueError(f"'{name}' holds neither booleans nor numbers. {remedy}") from None
    is_mask, is_column = values.dtype == torch.bool, values.shape[1:] in ((), (1,))
    is_fractional = values.numel() and (values.is_floating_point() or values.is_complex())
    if is_fractional or not is_column or (is_mask and values.numel() != count):
        raise ValueError(
            f"'{name}' is {values.dtype} in shape {list(values.shape)}, which is neither a "
            f"boolean mask with one entry per {kind} nor a list of ids. {remedy}"
        )
    if is_mask:
        return values.reshape(-1).nonzero().view(-1)

    ids = values.reshape(-1).long()
    if not len(ids):
        return ids
    lowest, highest = map(int, ids.aminmax())
    has_repeats = len(ids.unique()) < len(ids)
    if lowest >= 0 and highest <= 1 and has_repeats and (len(ids) == count or not repeats):
        raise ValueError(
            f"'{name}' holds only 0 and 1, as {values.dtype}, so it could be a boolean mask or "
            f"ids. Pass booleans, with {name}.bool(), or each {kind}'s id once."
        )
    if lowest < 0 or highest >= count:
        outside = lowest if lowest < 0 else highest
        raise ValueError(f"'{name}' names {outside}, and there is no {kind} {outside}. {remedy}")
    if has_repeats and not repeats:
        raise ValueError(f"'{name}' names a {kind} twice. Pass {name}.unique().")
    return ids
