"""Nodes of several types: ``node_type`` holds an id per node, and ``node_type_names`` the names."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.data.storage import NodeStorage

from torch_geometric_hmn.data.building import Attributes
from torch_geometric_hmn.data.padding import padded
from torch_geometric_hmn.data.storage import NODE_ID_KEYS, length, names_of
from torch_geometric_hmn.utils.columns import with_zero_columns

TYPE_KEYS = ("node_type", "node_type_names")
TYPE_MARK = ":"  # in names such as user:7, which stay distinct when another type has a 7 too


def type_names(data: Data) -> list[str] | None:
    """The name of each type, if they have names. A batch holds one equal list per item."""
    names = data.get("node_type_names")
    if names is None:
        return None
    return list(names[0] if len(names) and isinstance(names[0], list | tuple) else names)


def types_in_names(data: Data) -> list[str]:
    """The names of the types if every node's name starts with one, and otherwise none."""
    types, names = type_names(data) or [], names_of(data, "node_names") or [""]
    prefixes = tuple(name + TYPE_MARK for name in types)
    return types if all(name.startswith(prefixes) for name in names) else []


def append_named_nodes(data: Data, names: list[str]) -> None:
    """Gives the data these ``node_names``, of which the last may be new and tell their type."""
    added = names[data.num_nodes :]
    if added and "node_type" in data:
        types = types_in_names(data)
        if not types:
            raise ValueError(f"The type of the new node {added[0]!r:.60} is unknown. Leave it out.")
        ids = [types.index(name.partition(TYPE_MARK)[0]) for name in added]
        data.node_type = torch.cat([data.node_type, data.node_type.new_tensor(ids)])
    data.node_names, data.num_nodes = names, len(names)


def of_several_types(stores: Mapping[str, NodeStorage]) -> Attributes:
    """The nodes of these types in a row, with all their attributes."""
    counts = [store.num_nodes for store in stores.values()]
    if None in counts:
        name = list(stores)[counts.index(None)]
        raise ValueError(f"The number of {name!r} nodes is unknown. Set data[{name!r}].num_nodes.")
    keys = dict.fromkeys(key for store in stores.values() for key in store)
    found: Attributes = {}
    for key in keys:
        if key == "node_names":
            found[key] = [
                f"{type_name}{TYPE_MARK}{name}"
                for type_name, store in stores.items()
                for name in store.get(key, range(store.num_nodes))
            ]
        elif key not in ("num_nodes", "ptr"):
            found[key] = _of_all_types(key, stores)
    if "node_type" in found:
        raise ValueError("The types would overwrite 'node_type'. Give that attribute another name.")
    node_type = torch.repeat_interleave(torch.tensor(counts, device="cpu"))
    return found | {"node_type": node_type, "node_type_names": [*stores], "num_nodes": sum(counts)}


def _of_all_types(key: str, stores: Mapping[str, NodeStorage]) -> object:
    given = {name: store[key] for name, store in stores.items() if key in store}
    if key in NODE_ID_KEYS:
        raise ValueError(f"'{key}' holds ids within one type. Store it as a mask.")
    first = next(iter(given.values()))
    if key in ("class_names", "feature_names") and len(given) == 1:
        return first
    for name, value in given.items():
        if length(value) != stores[name].num_nodes:
            raise ValueError(
                f"'{key}' of {name!r} does not have a row per node. Delete it, and set it on the "
                "result."
            )
    # A type that lacks it gets the rows that a transform gives to the nodes that it adds.
    parts = [
        given[name] if name in given else padded(key, _no_rows(first), store.num_nodes)
        for name, store in stores.items()
    ]
    if all(isinstance(part, Tensor) for part in parts):
        return _tensors_in_a_row(key, parts)
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    if all(isinstance(part, list | tuple) for part in parts):
        return [row for part in parts for row in part]
    raise ValueError(f"The types' '{key}' cannot be joined. Make each a tensor, or each a list.")


def _no_rows(value: Tensor | np.ndarray | list[object]) -> object:
    if not isinstance(value, Tensor):
        return value[:0]
    empty = torch.empty(0, *value.shape[1:], dtype=value.dtype, device=value.device)
    return empty if value.layout == torch.strided else empty.to_sparse_coo()


def _tensors_in_a_row(key: str, parts: list[Tensor]) -> Tensor:
    """Narrower matrices get columns of zeros, as in PyG's ``to_homogeneous``."""
    if all(part.dim() == 2 for part in parts):
        width = max(part.size(1) for part in parts)
        is_sparse = any(part.layout != torch.strided for part in parts)
        parts = [part.to_sparse_coo() if is_sparse else part for part in parts]
        parts = [with_zero_columns(part, 0, width - part.size(1)) for part in parts]
    if len(shapes := {part.shape[1:] for part in parts}) > 1:
        listing = " and ".join(str(list(shape)) for shape in sorted(shapes))
        raise ValueError(f"The types' rows of '{key}' have the shapes {listing}. Give them one.")
    return torch.cat(parts)
