"""Checks that the parts of a model file fit together, to run before anything is built from them."""

import math
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

# A tensor's possible types, and the names of its dimensions between blanks.
Form = tuple[tuple[torch.dtype, ...], str]
REAL, INDEX = (torch.float32, torch.float64), (torch.int32, torch.int64)


def require(holds: bool | Tensor, part: str) -> None:
    if not holds:
        raise ValueError(f"{part} does not fit the rest")


def checked_sizes(
    tensors: Mapping[str, Tensor], forms: Mapping[str, Form], known: Mapping[str, int]
) -> dict[str, int]:
    """The size of each named dimension. Raises unless dimensions of one name have one size."""
    sizes = dict(known)
    for name, (dtypes, dims) in forms.items():
        tensor = tensors[name]
        require(tensor.dtype in dtypes and tensor.dim() == len(dims.split()), name)
        for dim, size in zip(dims.split(), tensor.shape):
            require(sizes.setdefault(dim, size) == size, name)
    return sizes


def are_within(ids: Tensor, stop: int, start: int = 0) -> bool:
    return not len(ids) or start <= int(ids.min()) <= int(ids.max()) < stop


def are_row_starts(starts: Tensor, num_entries: int) -> bool:
    """Whether they are those of a compressed sparse matrix."""
    has_ends = int(starts[0]) == 0 and int(starts[-1]) == num_entries
    return has_ends and are_within(starts, num_entries + 1) and bool((starts.diff() >= 0).all())


def are_names(names: object, count: int | None = None) -> bool:
    """Whether it is a list of texts, and of ``count`` of them if that is given."""
    if not isinstance(names, list) or count not in (None, len(names)):
        return False
    return all(isinstance(name, str) for name in names)


def are_finite(numbers: Iterable[float]) -> bool:
    return all(map(math.isfinite, numbers))
