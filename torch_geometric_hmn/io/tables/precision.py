"""Stores numbers in torch's default type only where that loses nothing that matters."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc
import torch
from torch import Tensor

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.paths import PathLike

_TOLERATED = 1e-3  # rounding error, as a share of a feature's range


def _narrowed(values: np.ndarray) -> tuple[Tensor, Tensor, np.ndarray]:
    """The values, the same in the default type, and which are out of that type's range."""
    exact = torch.from_numpy(np.require(values, np.float64, ["W", "C"]))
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


def blame_file(path: PathLike) -> Callable[[int, str], InputError]:
    """For :func:`as_weights`, in a format that has no rows to name."""
    return lambda _, problem: InputError(f"{path}: {problem}")


def read_weights(sheet: Sheet, role: str) -> Tensor:
    values = sheet.numbers([sheet.roles[role]])[:, 0]
    zeros = np.flatnonzero(values == 0)
    written = sheet.columns[sheet.roles[role]].take(zeros).cast("str")
    if (lost := cells.first(pc.match_substring_regex(written, "[1-9].*[eE]-"))) is not None:
        raise sheet.error(zeros[lost], f"the weight {written[lost]} would become 0: rescale it")
    return as_weights(values, sheet.error)


def refuse_merged_integers(sheet: Sheet, columns: list[int], values: np.ndarray) -> None:
    """Past 2^53, as with times in nanoseconds, even float64 takes two whole numbers for one."""
    for i in np.flatnonzero(np.maximum(values.max(0), -values.min(0)) >= 2**53):
        rows = np.flatnonzero(abs(values[:, i]) >= 2**53)
        written = pc.unique(sheet.columns[columns[i]].take(rows))
        if len(np.unique(values[rows, i])) < len(written):
            problem = "has numbers too long to keep apart: subtract an offset, or round them"
            raise sheet.error(rows[0], f"column {sheet.title(columns[i])!r} {problem}")


def feature_tensor(values: np.ndarray) -> Tensor:
    """Keeps float64 if the default type would blur a column, or merge whole numbers in it."""
    exact, narrow, lost = _narrowed(values)
    error, spread = (narrow - exact).abs_().amax(0), exact.amax(0) - exact.amin(0)
    blurred = lost.any() or ((error > _TOLERATED * spread) & (spread > 0)).any()
    coarse = (error >= 0.5).nonzero().view(-1)
    merged = (len(narrow[:, i].unique()) < len(exact[:, i].unique()) for i in coarse)
    return exact if blurred or any(merged) else narrow
