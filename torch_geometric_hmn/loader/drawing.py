"""What both samplers do: give out a batch's ids, and keep the batch within its bounds."""

from collections.abc import Iterator

import numpy as np
import torch

from torch_geometric_hmn.operators import OperatorTooLargeError
from torch_geometric_hmn.operators.pair_search import bytes_needed, most_entries

ALL = -1
# Nodes that draw at once: their draws fit the cache, and a batch is given up soon after it is full.
_CHUNK = 8192


class TooManyNodesError(Exception):
    """The batch has outgrown ``max_nodes``."""


class Numbering:
    """Numbers ids in the order in which they are met, at a cost that only their count decides."""

    def __init__(self, limit: int | None = None) -> None:
        self.count, self._limit = 0, limit
        self._ids, self._slots = np.empty(1, np.int32), np.zeros((1, 2), np.int32)

    @property
    def ids(self) -> np.ndarray:
        return self._ids[: self.count]

    def number(self, ids: np.ndarray) -> np.ndarray:
        """Each id's number. New ones get the next."""
        from torch_geometric_hmn.kernels.cpu.sampling_loops import number

        if (needed := self.count + len(ids)) >= len(self._ids):
            known = self.ids
            self._ids = np.empty(3 * needed + 1, np.int32)
            self._slots = np.zeros((5 * needed + 1, 2), np.int32)
            number(known, self._slots, self._ids, 0, np.empty_like(known))
        numbers = np.empty_like(ids)
        self.count = number(ids, self._slots, self._ids, self.count, numbers)
        if self._limit is not None and self.count > self._limit:
            raise TooManyNodesError
        return numbers


def chunks(start: int, stop: int) -> Iterator[slice]:
    return (slice(first, min(first + _CHUNK, stop)) for first in range(start, stop, _CHUNK))


def draws_ptr(available: np.ndarray, count: int, so_far: int, dtype: torch.dtype) -> np.ndarray:
    """Where each row's draws start. Refuses them if, with those so far, they would not fit."""
    ptr = np.zeros(len(available) + 1, np.int64)
    np.cumsum(available if count == ALL else available.clip(max=count), out=ptr[1:])
    total = so_far + int(ptr[-1])
    if total > most_entries(total, dtype, torch.device("cpu")):
        raise OperatorTooLargeError(
            f"This batch could hold over {total:,} draws, or "
            f"{bytes_needed(total, dtype) / 2**30:,.1f} GiB. "
            "Use smaller num_neighbors or batch_size, or layerwise_inference."
        )
    return ptr
