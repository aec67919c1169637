"""Reads a batch's attributes from a PyG ``FeatureStore``."""

import copy
from collections.abc import Collection, Mapping

from torch import Tensor
from torch_geometric.data import FeatureStore, TensorAttr

from torch_geometric_hmn.data.storage import STRUCTURE_KEYS, named_level
from torch_geometric_hmn.loader.node_rows import tensor_if_numeric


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
        request = [_at(attr, _never_one(ids[level])) for level, attr in self.attrs]
        answers = self.store.multi_get_tensor(request) if request else []
        fetched = {}
        for (level, _), attr, rows in zip(self.attrs, request, answers, strict=True):
            if rows is None or len(rows) != len(attr.index):
                raise ValueError(
                    f"The feature store gave {0 if rows is None else len(rows)} rows of "
                    f"'{attr.attr_name}' for {len(attr.index)} ids. It needs a row for each."
                )
            is_doubled = len(ids[level]) == 1
            fetched[attr.attr_name] = tensor_if_numeric(rows[:1] if is_doubled else rows)
        return fetched


def _never_one(ids: Tensor) -> Tensor:
    """NumPy reads a tensor of one id as a scalar, so a store of arrays would lose a dimension."""
    return ids.repeat(2) if len(ids) == 1 else ids


def _at(attr: TensorAttr, index: Tensor | None) -> TensorAttr:
    attr = copy.copy(attr)
    attr.index = index
    if not attr.is_set("group_name"):  # as in a Data, which is a store too
        attr.group_name = None
    return attr


def _check_size(store: FeatureStore, attr: TensorAttr, level: str, count: int) -> None:
    try:
        size = store.get_tensor_size(_at(attr, None))
    except Exception:  # PyG's loaders do without it, and its own Data of arrays raises TypeError
        return
    if size is not None and size[0] != count:
        raise ValueError(
            f"The feature store's '{attr.attr_name}' has {size[0]} rows, but the data has {count} "
            f"{level}s. Store a row for each, and set num_nodes and num_hyperedges in the data."
        )
