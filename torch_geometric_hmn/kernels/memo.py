"""Keeps what was built from some tensors, for as long as their values stay the same."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from torch_geometric_hmn.kernels.arrays import checksum

T = TypeVar("T")


class Memo:
    """The last result, and a record of what it was built from.

    Values are compared, since an edit through NumPy or ``.data`` leaves no other trace. Keep it in
    a plain attribute: DDP and ``Module.to`` rewrite buffers. Copies and pickles of it are empty.
    """

    def __init__(self) -> None:
        self._entry: tuple[list[object], list[Tensor], Any] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Memo, ()

    def get(self, values: Sequence[object], build: Callable[[], T]) -> T:
        """``build()``, unless the tensors and settings in ``values`` are what they last were."""
        key = [_describe(value) for value in values]
        remote = [value for value in values if isinstance(value, Tensor) and not value.is_cpu]
        entry = self._entry
        if entry is None or entry[0] != key or not all(map(torch.equal, entry[1], remote)):
            entry = self._entry = None  # frees the old result before the new one is built
            entry = self._entry = key, [value.detach().clone() for value in remote], build()
        return entry[2]


class RecentMemos:
    """A :class:`Memo` for each of the last few tensors. Each goes when its tensor does."""

    def __init__(self, size: int) -> None:
        self._size, self._memos = size, WeakIdKeyDictionary()

    def of(self, tensor: Tensor) -> Memo:
        memo = self._memos.get(tensor)
        if memo is None:
            recent = list(self._memos.items())
            memo, memos = Memo(), WeakIdKeyDictionary(recent[len(recent) + 1 - self._size :])
            memos[tensor] = memo
            self._memos = memos  # replaced whole, so that threads need no lock
        return memo


def _describe(value: object) -> object:
    if not isinstance(value, Tensor):
        return value if isinstance(value, Hashable) else object()  # a list or array may be edited
    return value.shape, value.dtype, value.device, checksum(value) if value.is_cpu else None
