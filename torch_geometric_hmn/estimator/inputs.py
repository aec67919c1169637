"""Reads what users hand to a model: a hypergraph, data frames on it, and nodes by name."""

from collections.abc import Sequence
from types import UnionType
from typing import TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.io.tables.features import encode_frame
from torch_geometric_hmn.io.tables.header import key
from torch_geometric_hmn.io.tables.joining import NAME_HEADERS, node_names
from torch_geometric_hmn.io.tables.label_checks import refuse_label_leak
from torch_geometric_hmn.io.tables.spelling import closest
from torch_geometric_hmn.transforms.base import checked_copy
from torch_geometric_hmn.utils.masks import Selection, selected_ids

T = TypeVar("T")
NodeChoice: TypeAlias = Selection | Sequence[str] | pd.Series | pd.Index


def expect(given: object, kind: type | UnionType, what: str, reader: str) -> None:
    """Raises unless it is of this ``kind``, and names the ``reader`` that makes one of a table."""
    if not isinstance(given, kind):
        raise TypeError(
            f"This needs {what}, and got a {type(given).__name__}. Read a table, be it a file or "
            f"a data frame, with torch_geometric_hmn.io.{reader}."
        )


def as_hypergraph(data: Data) -> IncidenceData:
    """A checked shallow copy, in which a data frame of features is in the nodes' order."""
    expect(data, Data, "a hypergraph, such as IncidenceData.from_sets(...)", "read_table")
    data = IncidenceData.from_data(data)
    if isinstance(data.x, pd.DataFrame):
        data.x = in_node_order(_indexed_by_node(data.x, data), data, "x").rename_axis("node id")
    data = checked_copy(data)
    # Left to itself, PyG would visit every name in every list.
    return data.detach("hyperedge_index", *(key for key, value in data if hasattr(value, "detach")))


def _indexed_by_node(frame: pd.DataFrame, data: Data) -> pd.DataFrame:
    """A column of the nodes' names, if first or headed so, says whose row it is."""
    if frame.index.name is None and pd.api.types.is_integer_dtype(frame.index):
        for place, (title, column) in enumerate(frame.items()):
            is_headed = key(str(title)) in map(key, NAME_HEADERS)
            if is_headed or (place == 0 and column.dtype.kind == "O"):
                names = column.astype(str)
                if names.is_unique and set(names) <= set(node_names(data)):
                    return frame.drop(columns=title).set_axis(names)
    return frame


def encode_frame_for_fit(data: Data, labelled: Tensor) -> None:
    """Turns a data frame of features into a tensor, unless one of its columns is the label."""
    if not isinstance(data.x, pd.DataFrame):
        return
    data.x, data.feature_names = encode_frame(data.x, None)
    rows, y = labelled.cpu(), per_node(data.y, data, "y")
    values = (y.to_dense().numpy(force=True) if isinstance(y, Tensor) else np.asarray(y))[
        rows.numpy()
    ]
    values = values[:, 0] if values.shape[1:] == (1,) else values
    headers = [str(data.y.name)] if isinstance(data.y, pd.Series) else []
    class_names = names_of(data, "class_names")
    if values.dtype.kind not in "biuf" and values.ndim == 1:
        values, found = pd.factorize(values)
        class_names = list(map(str, found))
    y = torch.tensor(values.astype(float), device="cpu")
    refuse_label_leak(data.x[rows], data.feature_names, y, headers, class_names)


def in_node_order(values: pd.DataFrame | pd.Series, data: Data, name: str) -> pd.DataFrame:
    """A row per node: by name, unless the index only counts the rows. Others are empty."""
    frame = pd.DataFrame(values)
    if _is_by_position(frame.index, data, name):
        return frame
    if frame.index.has_duplicates:
        twice = frame.index[frame.index.duplicated()][0]
        raise ValueError(f"The index of '{name}' has {twice!r} twice. Keep one row per node.")
    ids = _ids_of(
        frame.index, data, f"The index of '{name}'", "Use names, or reset_index(drop=True)."
    )
    return frame.set_axis(ids).reindex(range(data.num_nodes))


def _is_by_position(index: pd.Index, data: Data, name: str) -> bool:
    """Whether the index is pandas' own count of rows, perhaps left over from a larger frame."""
    names, texts = node_names(data), index.astype(str)
    if list(texts) == names:
        return True
    if not pd.api.types.is_integer_dtype(index) or len(index) != len(names):
        return False
    are_names = texts.isin(names)
    if index.name is None and are_names.all() and set(index) == set(range(len(names))):
        raise ValueError(
            f"The index of '{name}' may number the nodes, or only its own rows. If it numbers the "
            "nodes, use rename_axis('node'). If the rows are in the nodes' order, use to_numpy()."
        )
    return not (are_names.any() if "node_names" in data else are_names.all())


def per_node(values: T, data: Data, name: str) -> T | np.ndarray:
    """A data frame or series as an array in the nodes' order, and anything else as it is."""
    if isinstance(values, pd.DataFrame | pd.Series):
        return in_node_order(values, data, name).to_numpy(copy=True)
    return values


def mask_or(mask: NodeChoice | None, data: Data, key: str) -> NodeChoice:
    """The mask that was given, or else the data's own of this name."""
    if mask is None and key not in data:
        raise ValueError(f"Which nodes are meant? Pass 'mask', or set data.{key}.")
    return data[key] if mask is None else mask


def chosen_nodes(
    data: Data, nodes: NodeChoice, name: str = "mask", labels: object = None
) -> Tensor:
    """Checked ids on the CPU, from booleans, ids or ``node_names``, in the order given."""
    if isinstance(nodes, pd.DataFrame) and nodes.shape[1] != 1:
        raise ValueError(
            f"'{name}' is a data frame. Give only its column of node names, or read a table of "
            "labels with torch_geometric_hmn.io.read_labels."
        )
    if isinstance(nodes, pd.Series) and pd.api.types.is_bool_dtype(nodes):
        nodes = in_node_order(nodes, data, name).eq(True).to_numpy(bool, na_value=False)
    if not isinstance(nodes, Tensor):
        values = np.array(list(nodes) if isinstance(nodes, set) else nodes, object).reshape(-1)
        if pd.api.types.infer_dtype(values, skipna=False) == "string":
            remedy = (
                f"Labels go in data.y. Pass booleans of shape [{data.num_nodes}], ids or names."
            )
            nodes = _ids_of(pd.Index(values), data, f"'{name}'", remedy)
    return selected_ids(cast(Selection, nodes), data.num_nodes, name, labels=labels)


def _ids_of(given: pd.Index, data: Data, subject: str, remedy: str) -> np.ndarray:
    names, given = pd.Series(node_names(data)), given.astype(str)
    shared = names.duplicated(keep=False)
    if len(unclear := given.intersection(names[shared])):
        raise ValueError(f"Several nodes are named {unclear[0]!r}. Give each its own name.")
    places = pd.Index(names[~shared]).get_indexer(given)
    if len(unknown := given[places < 0]):
        close = closest(unknown[0], list(names))
        raise ValueError(
            f"{subject} has {unknown[0]!r:.60}, which is not among the data's node_names"
            + (f" (the closest is {close!r})" if close else "")
            + f". {remedy}"
        )
    return names.index[~shared].to_numpy()[places]
