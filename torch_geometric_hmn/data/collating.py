"""Watches PyG collate a batch, whose keys it takes from the first item alone.

What only later items have would vanish. ``stores_as`` starts a batch, and ``__inc__`` sees each
of its items.
"""

import threading
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import cast

from torch_geometric_hmn.data.node_types import TYPE_KEYS
from torch_geometric_hmn.data.storage import STRUCTURE_KEYS, IncidenceStorage

_MUST_AGREE = {*STRUCTURE_KEYS, *TYPE_KEYS, "laplacian_index", "laplacian_correction_index"}
_current = threading.local()


@dataclass
class _Collation:
    batch: weakref.ref[IncidenceStorage]
    first: Mapping[str, object]
    num_hyperedges: int = 0
    loses_a_count: bool = False


def start(batch: IncidenceStorage, first: IncidenceStorage) -> None:
    _current.collation = _Collation(weakref.ref(batch), first._mapping)


def add(item: IncidenceStorage, num_hyperedges: int) -> None:
    """Raises if the item cannot go with the first."""
    collation: _Collation | None = getattr(_current, "collation", None)
    batch = None if collation is None else collation.batch()
    if collation is None or batch is None or "hyperedge_index" in batch._mapping:
        return
    if problem := _conflict(collation.first, item._mapping):
        _current.collation = None
        raise ValueError(problem)
    collation.num_hyperedges += num_hyperedges
    if "num_hyperedges" not in collation.first and "num_hyperedges" in item._mapping:
        collation.loses_a_count = True
    if collation.loses_a_count:  # the ids do not show last hyperedges that are empty
        batch.num_hyperedges = collation.num_hyperedges


def _conflict(first: Mapping[str, object], item: Mapping[str, object]) -> str | None:
    if first.keys() != item.keys() and (odd := (first.keys() ^ item.keys()) & _MUST_AGREE):
        return (
            f"Only some hypergraphs of this batch have {' and '.join(sorted(odd))}. "
            "Set it on all of them (missing weights are 1) or on none."
        )
    if "node_type_names" in first:
        types, own = (list(cast(Iterable[str], one["node_type_names"])) for one in (first, item))
        if types != own:
            return (
                f"The hypergraphs of this batch have the node types {types} and {own}, so one id "
                "would mean two types. Build all with the same types, in the same order."
            )
    return None
