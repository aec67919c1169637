"""Stores numbers in torch's default type only where that loses nothing that matters."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.io.sheet import Sheet

_TOLERATED = 1e-3  # rounding error, as a share of a feature's range


def _narrowed(values: np.ndarray) -> tuple[Tensor, Tensor, np.ndarray]:
    """The values, the same in the default type, and which are out of that type's range."""
    exact = torch.from_numpy(np.require(values, np.float64, "WC"))
    narrow = exact.to(torch.get_default_dtype())
    top, tiny = torch.finfo(narrow.dtype).max, torch.finfo(narrow.dtype).tiny
    within = (-top <= values) & (values <= top)
    return exact, narrow, ~within | ((-tiny < values) & (values < tiny) & (values != 0))


def as_weights(values: np.ndarray, blame: Callable[[int, str], Exception]) -> Tensor:
    """Refuses a weight that would become 0 or infinite."""
    _, narrow, lost = _narrowed(values)
    if lost.any():
        position = int(lost.argmax())
        raise blame(
            position,
            f"the weight {values[position]:g} is not a finite {narrow.itemsize * 8}-bit number, or "
            "would become 0: rescale the weights, or take their logarithm",
        )
    return narrow


def read_weights(sheet: Sheet, role: str) -> Tensor:
    return as_weights(sheet.numbers([sheet.roles[role]])[:, 0], sheet.error)


def as_features(values: np.ndarray) -> Tensor:
    """Keeps float64 if the default type would blur a column, or merge whole numbers in it."""
    exact, narrow, lost = _narrowed(values)
    error, spread = (narrow - exact).abs_().amax(0), exact.amax(0) - exact.amin(0)
    blurred = lost.any() or ((error > _TOLERATED * spread) & (spread > 0)).any()
    coarse = (error >= 0.5).nonzero().view(-1)
    merged = (len(narrow[:, i].unique()) < len(exact[:, i].unique()) for i in coarse)
    return exact if blurred or any(merged) else narrow
