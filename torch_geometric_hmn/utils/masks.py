"""The one reader of a choice of nodes or hyperedges, given as a mask or as ids."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

Selection = Tensor | np.ndarray | Sequence[int]


def selected_ids(
    selection: Selection,
    count: int,
    name: str,
    kind: str = "node",
    *,
    repeats: bool = False,
    labels: object = None,
) -> Tensor:
    """Checked ids on the CPU, in the order given.

    Args:
        selection: A boolean per node, or integer ids.
        count: The number of nodes.
        name: The user's argument, for messages.
        kind: What is counted, for messages.
        repeats: Whether an id may occur twice.
        labels: The caller's ``y``, which is refused in place of a selection.
    """
    remedy = f"Pass booleans of shape [{count}], or integer ids below {count}."
    place = "data.y" if kind == "node" else f"data.{kind}_y"
    about_labels = f"Labels go in {place}, and '{name}' only says which {kind}s to use."
    try:
        values = _on_host(selection)
    except TypeError:
        raise ValueError(
            f"'{name}' holds neither booleans nor numbers. {about_labels} {remedy}"
        ) from None
    if _are_labels(values, labels):
        raise ValueError(f"'{name}' holds the labels. {about_labels} {remedy}")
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
    if lowest >= 0 and highest <= 1 and has_repeats and len(ids) == count:
        raise ValueError(
            f"'{name}' holds only 0 and 1, as {values.dtype}, so it could be a boolean mask or "
            f"ids. If 1 marks the {kind}s to use, pass torch.as_tensor({name}).bool(). "
            + about_labels
        )
    if has_repeats and not repeats:
        raise ValueError(
            f"'{name}' names a {kind} twice, as labels would. {about_labels} Pass booleans of "
            f"shape [{count}], or each of those {kind}s' ids once."
        )
    if lowest < 0 or highest >= count:
        outside = lowest if lowest < 0 else highest
        raise ValueError(f"'{name}' names {outside}, and there is no {kind} {outside}. {remedy}")
    return ids


def places_in(selection: Selection) -> Tensor:
    """Where each of :func:`selected_ids` stands in the selection: PyG's ``input_id``."""
    values = _on_host(selection).reshape(-1)
    if values.dtype == torch.bool:
        return values.nonzero().view(-1)
    return torch.arange(len(values), device="cpu")


def _on_host(selection: Selection) -> Tensor:
    given = selection if isinstance(selection, Tensor) else np.array(selection)
    return torch.as_tensor(given, device="cpu").detach()


def _are_labels(values: Tensor, labels: object) -> bool:
    """Booleans are a mask in any case, and distinct values are ids."""
    if not isinstance(labels, Tensor) or labels.shape != values.shape:
        return False
    if values.dtype == torch.bool or len(values.unique()) == values.numel():
        return False
    return bool((labels.cpu().to_dense() == values).all())
