"""Large CPU buffers. Fresh pages cost about as much as the product that fills them."""

import math
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.utils.paths import PathLike

_MIN_BYTES = 1 << 22
# Freed buffers are kept for the next training step, up to this much in all.
MAX_IDLE_BYTES = 1 << 29
TYPES = {torch.float32: np.float32, torch.float64: np.float64, torch.int32: np.int32}

_spill_folder: ContextVar[PathLike | None] = ContextVar("spill_folder", default=None)
_idle: deque[np.ndarray] = deque()
# Never waited for: a buffer can be freed at any point, also while this thread holds the lock.
_lock = threading.Lock()


def empty(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """Like ``new_empty``, from a freed buffer or else from NumPy, which asks for huge pages."""
    size = math.prod(shape) * like.element_size()
    if size < _MIN_BYTES or not like.is_cpu or like.dtype not in TYPES:
        return like.new_empty(shape)
    if (folder := _spill_folder.get()) is not None:
        return mapped(shape, like.dtype, folder)
    step = 1 << size.bit_length() - 4  # batches of similar size share buffers
    raw = _claim(-(-size // step) * step + 64)
    aligned = raw[-raw.ctypes.data % 64 :][:size].view(TYPES[like.dtype]).reshape(shape)
    weakref.finalize(aligned, _release, raw).atexit = False
    return torch.from_numpy(aligned)


def mapped(shape: tuple[int, ...], dtype: torch.dtype, folder: PathLike) -> Tensor:
    """A tensor in a temporary file. The file has no name, and its space goes with the tensor."""
    size = math.prod(shape) * dtype.itemsize
    with tempfile.TemporaryFile(dir=folder) as file:
        reserve(file, max(size, 1))
        raw = np.memmap(file, np.uint8, "r+")
    return torch.from_numpy(raw)[:size].view(dtype).view(shape).detach()


def reserve(file: IO[bytes], size: int) -> None:
    """Writes so many zeros. A full disk then raises here; under a map it would end the process."""
    zeros = memoryview(bytes(min(size, _MIN_BYTES)))
    for start in range(0, size, _MIN_BYTES):
        file.write(zeros[: size - start])
    file.flush()


@contextmanager
def spilling(folder: PathLike) -> Iterator[None]:
    """Within it, large results live in temporary files in ``folder``."""
    token = _spill_folder.set(folder)
    try:
        yield
    finally:
        _spill_folder.reset(token)


def _claim(size: int) -> np.ndarray:
    if _lock.acquire(blocking=False):
        try:
            for position in reversed(range(len(_idle))):
                if len(raw := _idle[position]) == size:
                    del _idle[position]
                    return raw
        finally:
            _lock.release()
    return np.empty(size, np.uint8)


def _release(raw: np.ndarray) -> None:
    if len(raw) <= MAX_IDLE_BYTES // 2 and _lock.acquire(blocking=False):
        try:
            _idle.append(raw)
            while sum(map(len, _idle)) > MAX_IDLE_BYTES:
                _idle.popleft()
        finally:
            _lock.release()
