"""What an attribute of :class:`IncidenceData` describes, decided by its name."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.data.storage import GlobalStorage

D = TypeVar("D", bound=Data)
STRUCTURE_KEYS = ("hyperedge_index", "hyperedge_weight", "incidence_weight", "incidence_role")
NODE_ID_KEYS = ("train_idx", "val_idx", "test_idx")
_COUNT_KEYS = ("num_nodes", "num_hyperedges")
_NODE_KEYS = ("x", "pos", "batch", "n_id", "node_names", "node_type")
_NAME_LISTS = ("class_names", "feature_names", "node_type_names")
_NEVER_PER_NODE = (*_COUNT_KEYS, *NODE_ID_KEYS, *_NAME_LISTS, "ptr")
_HYPEREDGE_KEYS = ("hyperedge_weight", "hyperedge_attr", "hyperedge_names")


def named_level(key: str) -> str | None:
    """``"hyperedge"``, ``"incidence"``, ``"laplacian"`` or ``"edge"``, if the name says so."""
    if key in ("hyperedge_index", "hyperedge_index_batch"):
        return "incidence"
    prefix, separator, _ = key.partition("_")
    known = separator and prefix in ("hyperedge", "incidence", "laplacian", "edge")
    return prefix if known else None


def unnested(value: Any) -> Any:
    """A batch keeps one list of names per hypergraph; this joins them."""
    if isinstance(value, list) and value and isinstance(value[0], list):
        return list(chain.from_iterable(value))
    return value


def names_of(data: object, key: str) -> list[str] | None:
    names = getattr(data, key, None)
    return None if names is None else [str(name) for name in unnested(names)]


def length(value: object) -> int | None:
    """The number of rows of a tensor, array or list, and None for anything else."""
    if isinstance(value, list | tuple):
        return len(value)
    shape: Sequence[int] = value.sizes() if hasattr(value, "sizes") else getattr(value, "shape", ())
    return shape[0] if len(shape) else None


def as_tensor(values: np.ndarray) -> Tensor:
    """A tensor on the array's own memory, which may be a map of a file. It must only be read."""
    if min(values.strides, default=0) < 0:
        values = values.copy()
    with warnings.catch_warnings(action="ignore"):  # torch warns of read-only memory
        return torch.from_numpy(values)


def structure_tensor(value: Any) -> Any:
    """Ids, weights or roles as a tensor, if they are an array."""
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype in (np.uint32, np.uint64):  # torch cannot compare these
        value = value.view(value.dtype.name.removeprefix("u"))
    return as_tensor(value.astype(np.int32) if value.dtype == np.uint16 else value)


def with_arrays_read(data: D) -> D:
    """The data or, if its ids, weights or roles are arrays, a shallow copy that has tensors."""
    keys = [key for key in STRUCTURE_KEYS if isinstance(getattr(data, key, None), np.ndarray)]
    out = copy.copy(data) if keys else data
    for key in keys:
        tensor = structure_tensor(data[key])
        dtype = torch.long if key == "hyperedge_index" and not tensor.is_floating_point() else None
        out._store[key] = tensor.to(dtype=dtype, copy=True, memory_format=torch.contiguous_format)
    return out


def row_level(key: str, value: object) -> str | None:
    """``"hyperedge"`` or ``"incidence"``, if the attribute has a row for each of those."""
    level = named_level(key)
    holds_ids = "index" in key and key != "hyperedge_index_batch"
    has_rows = not holds_ids and not key.endswith("_ptr") and length(value) is not None
    return level if has_rows and level in ("hyperedge", "incidence") else None


class IncidenceStorage(GlobalStorage):
    def __setattr__(self, key: str, value: object) -> None:
        self.drop_outdated(key, value)
        super().__setattr__(key, value)

    def drop_outdated(self, key: str, value: object) -> None:
        """Forgets a stored Laplacian if ``value`` changes what it was built from."""
        if key in STRUCTURE_KEYS and value is not self._mapping.get(key):
            self.drop_laplacian()

    def drop_laplacian(self) -> None:
        for key in [key for key in self._mapping if named_level(key) == "laplacian"]:
            del self[key]

    def __delattr__(self, key: str) -> None:
        self.drop_outdated(key, None)
        super().__delattr__(key)

    def __getitem__(self, key: str) -> Any:
        # Lets hypergraphs that state their counts batch with ones that leave them implied.
        try:
            return self._mapping[key]
        except KeyError:
            if key in _COUNT_KEYS:
                return getattr(self, key)
            raise

    def __setitem__(self, key: str, value: object) -> None:
        # PyG hands a hypergraph's count back from a batch as a tensor.
        is_count = key == "num_hyperedges" and not isinstance(self._parent(), Batch)
        if is_count and isinstance(value, Tensor) and value.numel() == 1:
            value = int(value)
        super().__setitem__(key, value)

    def __contains__(self, key: object) -> bool:
        return key in self._mapping

    def _first_length(self, keys: Iterable[str]) -> int | None:
        mapping = self._mapping
        for key in keys:
            if key in mapping:
                if type(value := mapping[key]) is Tensor and (shape := value.shape):
                    return shape[0]
                return length(unnested(value) if key.endswith("_names") else value)
        return None

    def _ids_in_use(self, row: int) -> int:
        index = structure_tensor(self._mapping.get("hyperedge_index"))
        if not isinstance(index, Tensor) or not index.numel():
            return 0
        return int(index.amax(-1).tolist()[row] if index.dim() == 2 else index.max()) + 1

    @property
    def can_infer_num_nodes(self) -> bool:
        return True

    @property
    def num_nodes(self) -> int:
        if "num_nodes" in self._mapping:
            return self._mapping["num_nodes"]
        count = self._first_length(_NODE_KEYS)
        if count is not None:
            return count
        # Labels count only when there are more of them: y may describe the whole hypergraph.
        return max(self._ids_in_use(0), self._first_length(["y"]) or 0)

    @num_nodes.setter
    def num_nodes(self, count: int | None) -> None:
        self["num_nodes"] = count

    @property
    def num_hyperedges(self) -> int:
        stated = self._mapping.get("num_hyperedges")
        if stated is not None:
            return int(stated.sum() if isinstance(stated, Tensor) else stated)
        count = self._first_length(_HYPEREDGE_KEYS)
        return self._ids_in_use(1) if count is None else count

    @num_hyperedges.setter
    def num_hyperedges(self, count: int | None) -> None:
        self["num_hyperedges"] = count

    @property
    def num_edges(self) -> int:
        return super().num_edges if "edge_index" in self._mapping else self.num_hyperedges

    def is_node_attr(self, key: str) -> bool:
        if named_level(key) or key in _NEVER_PER_NODE:
            return False
        value = self[key]
        if "index" in key and len(getattr(value, "shape", ())) > 1:
            return False
        return length(unnested(value) if key == "node_names" else value) == self.num_nodes

    def is_edge_attr(self, key: str) -> bool:
        if named_level(key) != "edge" or key == "edge_index" or "edge_index" not in self:
            return named_level(key) == "edge"
        # edge_label and edge_label_index describe other pairs of nodes.
        return "index" not in key and length(self[key]) == self["edge_index"].size(1)
