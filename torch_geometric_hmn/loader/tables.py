"""A sampler's arrays: in memory, or in a folder from which every process maps them."""

import secrets
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import DTypeLike
from torch import Tensor

from torch_geometric_hmn.kernels.cpu.buffers import reserve
from torch_geometric_hmn.loader.file_view import for_pickling

Shape = int | tuple[int, ...]
Arrays = dict[str, np.ndarray]
_DIGEST = "[0-9a-f]" * 32


class Allocate(Protocol):
    def __call__(self, name: str, shape: Shape, dtype: DTypeLike) -> np.ndarray:
        """A new array of zeros."""


class Tables:
    """Named arrays that workers share with the process that built them."""

    def __init__(self, arrays: Arrays) -> None:
        self._dtypes = {name: values.dtype for name, values in arrays.items()}
        self._bytes: dict[str, Tensor | np.ndarray] = {}
        for name, values in arrays.items():
            raw = values.view(np.uint8)
            # Sending a tensor to a worker moves it to shared memory, where an array is copied.
            self._bytes[name] = raw if isinstance(values, np.memmap) else torch.from_numpy(raw)
        self._views: Arrays = {}

    def __getstate__(self) -> dict[str, object]:
        self._views.clear()  # their memory is about to move
        sent = {name: for_pickling(raw) for name, raw in self._bytes.items()}
        return {**self.__dict__, "_bytes": sent, "_views": {}}

    def __getitem__(self, name: str) -> np.ndarray:
        """A view for one call's use, since the memory may move."""
        if name not in self._views:
            view = np.asarray(self._bytes[name]).view(self._dtypes[name])
            view.flags.writeable = False  # as a map is, so that each loop is compiled once
            self._views[name] = view
        return self._views[name]

    @staticmethod
    def in_memory(build: Callable[[Allocate], Arrays]) -> "Tables":
        return Tables(build(lambda name, shape, dtype: np.zeros(shape, dtype)))

    @staticmethod
    def in_folder(
        build: Callable[[Allocate], Arrays], names: Sequence[str], cache: Path, kind: str, key: str
    ) -> "Tables":
        """The tables of this kind and key. If they are missing, they replace the kind's others."""
        folder = cache / f"hmn-{kind}-{key}"
        if tables := _opened(folder, names):
            return tables
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / f"hmn-{kind}.lock"):
                if tables := _opened(folder, names):  # another rank has built them meanwhile
                    return tables
                _replace(build, folder, kind)
                return _mapped(folder, names)
        except OSError as error:
            error.add_note(
                f"The loader's tables could not be written to {cache}. It must be a writable "
                "folder, with about 70 bytes free for each incidence. See to that, or give "
                "another cache_dir."
            )
            raise


def _replace(build: Callable[[Allocate], Arrays], folder: Path, kind: str) -> None:
    """Builds in a draft, which gets the folder's name only once it is whole."""
    for stale in folder.parent.glob(f"hmn-{kind}-{_DIGEST}"):
        shutil.rmtree(stale, ignore_errors=True)
    draft = folder.with_name(f"hmn-{kind}-{secrets.token_hex(16)}")
    draft.mkdir()
    try:
        _write(build, draft)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _mapped(folder: Path, names: Sequence[str]) -> Tables:
    return Tables({name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in names})


def _opened(folder: Path, names: Sequence[str]) -> Tables | None:
    with suppress(OSError, ValueError, EOFError):  # a file is missing, or cut off
        return _mapped(folder, names)
    return None


def _write(build: Callable[[Allocate], Arrays], folder: Path) -> None:
    def allocate(name: str, shape: Shape, dtype: DTypeLike) -> np.ndarray:
        path, sizes = folder / f"{name}.npy", np.atleast_1d(shape).tolist()
        values = np.lib.format.open_memmap(path, "w+", dtype, tuple(sizes))
        with open(path, "r+b") as file:
            file.seek(values.offset)
            reserve(file, values.nbytes)
        return values

    arrays = build(allocate)
    for path in folder.iterdir():
        if path.stem not in arrays:
            path.unlink()
    for values in arrays.values():
        values.flush()  # type: ignore[attr-defined]
