"""Sends a memory-mapped array to a worker as its place in its file, not as a copy."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class _FileView:
    """Where an array lies in its file. It is unpickled as that array."""

    path: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    def __reduce__(self) -> tuple[Callable[..., np.ndarray], tuple[object, ...]]:
        return _opened, astuple(self)


def _opened(
    path: str, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype
) -> np.ndarray:
    return np.ndarray(shape, dtype, np.memmap(path, np.uint8, "r"), offset, strides)


def for_pickling(value: object) -> object:
    """What to pickle in place of ``value``: itself, unless it lies in a file."""
    if not isinstance(value, np.ndarray) or not value.size:
        return value
    whole = value
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    # The edits of a copy-on-write map are not in the file.
    if not isinstance(whole, np.memmap) or whole.mode == "c":
        return value
    if whole.filename is None or not Path(whole.filename).exists():
        return value
    offset = whole.offset + value.ctypes.data - whole.ctypes.data
    return _FileView(str(whole.filename), offset, value.shape, value.strides, value.dtype)
