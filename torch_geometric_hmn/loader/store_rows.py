"""Reads a batch's attributes from a PyG ``FeatureStore``."""

import copy
from collections.abc import Collection, Mapping

import numpy as np
from torch import Tensor
from torch_geometric.data import FeatureStore, TensorAttr

from torch_geometric_hmn.data.storage import STRUCTURE_KEYS, as_tensor, named_level


class StoreRows:
    """All that a store holds. As in ``IncidenceData``, a name says what its rows describe."""

    def __init__(self, store: FeatureStore, counts: Mapping[str, int], taken: Collection[str]):
        """``counts`` has the number of rows of each level that the batches have."""
        if not isinstance(store, FeatureStore):
            raise TypeError(
                f"'feature_store' is a {type(store).__name__}. Pass one of PyG's FeatureStores, "
                "or put arrays and tensors in the data."
            )
        listed = store.get_all_tensor_attrs()
        groups = {str(attr.group_name) for attr in listed}
        if len(groups) != 1:
            raise ValueError(
                f"The feature store has the groups {sorted(groups)}, but batches read exactly "
                "one. Put each attribute into that group, with a row for every node."
            )
        self.store = store
        self.attrs: list[tuple[str, TensorAttr]] = []
        for attr in listed:
            name, level = attr.attr_name, named_level(attr.attr_name) or "node"
            if name in STRUCTURE_KEYS:
                raise ValueError(f"The sampler reads '{name}'. Move it from the store to the data.")
            if name in taken:
                raise ValueError(f"The data and the feature store both have '{name}'. Remove one.")
            if level in counts:
                _check_size(store, attr, level, counts[level])
                self.attrs.append((level, attr))

    def fetch(self, ids: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The rows of these nodes, hyperedges and incidences, in one request."""
        request = [_at(attr, ids[level]) for level, attr in self.attrs]
        fetched = {}
        for attr, rows in zip(request, self.store.multi_get_tensor(request), strict=True):
            if rows is None or len(rows) != len(attr.index):
                raise ValueError(
                    f"The feature store gave {0 if rows is None else len(rows)} rows of "
                    f"'{attr.attr_name}' for {len(attr.index)} ids. It needs a row for each."
                )
            fetched[attr.attr_name] = as_tensor(rows) if isinstance(rows, np.ndarray) else rows
        return fetched


def _at(attr: TensorAttr, index: Tensor | None) -> TensorAttr:
    attr = copy.copy(attr)
    attr.index = index
    if not attr.is_set("group_name"):  # as in a Data, which is a store too
        attr.group_name = None
    return attr


def _check_size(store: FeatureStore, attr: TensorAttr, level: str, count: int) -> None:
    size = store.get_tensor_size(_at(attr, None))
    if size is not None and size[0] != count:
        raise ValueError(
            f"The feature store's '{attr.attr_name}' has {size[0]} rows, but the data has {count} "
            f"{level}s. Store a row for each, and set num_nodes and num_hyperedges in the data."
        )
