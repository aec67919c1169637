"""Reads a hypergraph in blocks, so that it may lie in files, and sorts its incidences."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn import __version__
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import STRUCTURE_KEYS
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.cpu import threads
from torch_geometric_hmn.loader.tables import Allocate, Arrays, Tables
from torch_geometric_hmn.operators.checks import is_mostly_unused
from torch_geometric_hmn.utils.paths import PathLike

BLOCK = 1 << 20  # incidences
# Raise it when the tables change, so that cached ones are built again.
_TABLES_VERSION = 1
# So few that the ends of all buckets stay in the cache.
_BUCKET_BITS = 8

# Each entry's key, and what to keep with it.
Entries = Iterable[tuple[np.ndarray, np.ndarray]]


class Source:
    """A checked hypergraph on the host. Nothing here copies it."""

    def __init__(self, data: IncidenceData) -> None:
        structure = data.structure()
        for key in STRUCTURE_KEYS:
            if getattr(structure[key], "requires_grad", False):
                raise ValueError(f"Sampled batches carry no gradient to '{key}'. Detach it.")
        data.validate()  # the loops that draw and that fetch rows check no bounds
        self.num_nodes, self.num_edges = int(data.num_nodes), data.num_hyperedges
        tensors = [
            None if structure[key] is None else structure[key].cpu() for key in STRUCTURE_KEYS
        ]
        index, self.hyperedge_weight, self.incidence_weight, self.role = tensors
        assert index is not None
        self.node, self.hyperedge = index
        self.size, self.dtype = len(self.node), data.dtype
        edvw = self.incidence_weight
        self.has_zero_edvw = edvw is not None and int(edvw.count_nonzero()) < self.size
        # The ids that the hyperedges had, if they were renumbered.
        self.given_ids: Tensor | None = None
        if is_mostly_unused(self.num_edges, self.size):
            self.given_ids, self.hyperedge = self.hyperedge.unique(return_inverse=True)
            self.num_edges = len(self.given_ids)
            if self.hyperedge_weight is not None:
                self.hyperedge_weight = self.hyperedge_weight[self.given_ids.long()]

    def blocks(self) -> Iterator[slice]:
        return (slice(start, start + BLOCK) for start in range(0, self.size, BLOCK))

    def tables(
        self,
        kind: str,
        build: Callable[["Source", Allocate], Arrays],
        names: Sequence[str],
        cache_dir: PathLike | None,
    ) -> Tables:
        """What ``build`` makes of it, which has these names."""
        if cache_dir is None:
            return Tables.in_memory(partial(build, self))
        folder = Path(cache_dir).expanduser().resolve()
        return Tables.in_folder(partial(build, self), names, folder, kind, self._fingerprint())

    def _fingerprint(self) -> str:
        """A hash of all that the tables depend on."""
        counts = self.num_nodes, self.num_edges, self.size
        digest = hashlib.sha256(f"{__version__} {_TABLES_VERSION} {counts} {self.dtype}".encode())
        weights = self.hyperedge_weight, self.incidence_weight
        for values in (self.node, self.hyperedge, *weights, self.role):
            if values is None:
                digest.update(b"none")
                continue
            digest.update(str(values.dtype).encode())
            for start in range(0, len(values), BLOCK):
                # As a column, since a lone value keeps its stride, which a view as bytes refuses.
                column = values[start : start + BLOCK].contiguous().unsqueeze(1)
                digest.update(array(column.view(torch.uint8)).data)
        return digest.hexdigest()[:32]


def as_ids(values: Tensor) -> np.ndarray:
    return np.ascontiguousarray(array(values), np.int64)


def row_blocks(ptr: np.ndarray) -> Iterator[tuple[int, int]]:
    """Ranges of whole rows, each with about a block of entries."""
    cuts = ptr.searchsorted(np.arange(0, ptr[-1], BLOCK, dtype=ptr.dtype), side="right") - 1
    return pairwise(np.unique([0, *cuts, len(ptr) - 1]).tolist())


def grouped(
    entries: Callable[[], Entries], num_keys: int, allocate: Allocate, name: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A stable sort by key: where each key's run starts, and each entry's other end and place.

    Entries are dealt into buckets of neighbouring keys, and then each bucket is sorted. So the
    writes stay close together, which a file needs.
    """
    from torch_geometric_hmn.kernels.cpu import table_loops

    shift = max(num_keys.bit_length() - _BUCKET_BITS, 0)
    num_buckets = (num_keys >> shift) + 1
    bucket_ptr = np.zeros(num_buckets + 1, np.int64)
    for keys, _ in entries():
        bucket_ptr[1:] += np.bincount(keys >> shift, minlength=num_buckets).cumsum()

    columns = "key", "other", "place"
    dealt = tuple(allocate(f"{name}_{column}", int(bucket_ptr[-1]), np.int32) for column in columns)
    free, first = bucket_ptr[:-1].copy(), 0
    for keys, others in entries():
        table_loops.deal(keys, others, first, shift, free, dealt)
        first += len(keys)

    ptr = allocate(f"{name}_ptr", num_keys + 1, np.int32)
    threads.over_rows(table_loops.sort_buckets, bucket_ptr, first, bucket_ptr, shift, dealt, ptr)
    return ptr, dealt[1], dealt[2]
