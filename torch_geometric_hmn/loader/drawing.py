"""What both samplers do: give out a batch's ids, and keep the batch within its bounds."""

from collections.abc import Iterator

import numpy as np
import torch

from torch_geometric_hmn.operators import OperatorTooLargeError
from torch_geometric_hmn.operators.pair_search import bytes_needed, most_entries

ALL = -1
# Nodes that draw at once: their draws fit the cache, and a batch is given up soon after it is full.
_CHUNK = 8192
# Of a new hash table. It is replaced before it is half full.
_SLOTS_PER_ID = 8


class TooManyNodesError(Exception):
    """The batch has outgrown ``max_nodes``."""


class Numbering:
    """Numbers ids in the order in which they are met, at a cost that only their count decides."""

    def __init__(self, num_ids: int, limit: int | None = None) -> None:
        """Ids are below ``num_ids``. More than ``limit`` distinct ones raise."""
        self.count, self._num_ids, self._limit = 0, num_ids, limit
        self._ids, self._slots = np.empty(0, np.int32), np.zeros((0, 2), np.int32)

    @property
    def ids(self) -> np.ndarray:
        return self._ids[: self.count]

    def number(self, ids: np.ndarray) -> np.ndarray:
        """Each id's number. New ones get the next."""
        from torch_geometric_hmn.kernels.cpu.sampling_loops import number

        needed = min(self.count + len(ids), self._num_ids)
        if needed >= len(self._ids):
            known, size = self.ids, min(_SLOTS_PER_ID * (needed + 1), self._num_ids)
            self._slots = np.zeros((size, 2), np.int32)
            self._ids = np.empty(size + 1 if size == self._num_ids else size // 2, np.int32)
            number(known, self._num_ids, self._slots, self._ids, 0, np.empty_like(known))
        numbers = np.empty_like(ids)
        self.count = number(ids, self._num_ids, self._slots, self._ids, self.count, numbers)
        if self._limit is not None and self.count > self._limit:
            raise TooManyNodesError
        return numbers


def chunks(start: int, stop: int) -> Iterator[slice]:
    return (slice(first, min(first + _CHUNK, stop)) for first in range(start, stop, _CHUNK))


class DrawBudget:
    """Counts a batch's draws, and refuses those that would not fit in memory."""

    def __init__(self, dtype: torch.dtype) -> None:
        self._dtype, self._drawn, self._granted = dtype, 0, 0

    def allot(self, available: np.ndarray, count: int) -> np.ndarray:
        """Where each row's draws start, if it makes ``count`` or as many as it has."""
        ptr = np.zeros(len(available) + 1, np.int64)
        np.cumsum(available if count == ALL else available.clip(max=count), out=ptr[1:])
        self._drawn += int(ptr[-1])
        if self._drawn > self._granted:
            self._granted = most_entries(self._drawn, self._dtype, torch.device("cpu"))
        if self._drawn > self._granted:
            raise OperatorTooLargeError(
                f"This batch could hold over {self._drawn:,} pairs or incidences, or "
                f"{bytes_needed(self._drawn, self._dtype) / 2**30:,.1f} GiB. Use smaller "
                "num_neighbors or batch_size, or max_nodes, or layerwise_inference."
            )
        return ptr
