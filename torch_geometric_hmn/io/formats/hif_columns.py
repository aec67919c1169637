"""Further attributes, such as ``hyperedge_time`` and ``node_type``, in HIF's attrs."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import row_level, unnested

_HELD_ELSEWHERE = ("weight", "role", "names", "records")


def _is_column(key: object, level: str) -> bool:
    if level == "node":
        return key == "node_type"
    if not isinstance(key, str) or row_level(key, []) != level:
        return False
    return key.partition("_")[2] not in _HELD_ELSEWHERE


def put_columns(data: IncidenceData, level: str, records: list[dict]) -> None:
    """Adds each attribute that has one plain value for each record to the records' attrs."""
    for key, column in data.items():
        if not _is_column(key, level) or key.endswith(("_batch", "_ptr")):
            continue
        is_array = isinstance(column, Tensor | np.ndarray) and column.ndim == 1
        values = column.tolist() if is_array else unnested(column)
        if isinstance(values, list) and len(values) == len(records):
            for record, value in zip(records, values):
                record["attrs"] = record.get("attrs", {}) | {key: value}


def take_columns(data: IncidenceData, level: str, records: list[dict]) -> list[dict]:
    """Moves what :func:`put_columns` added into the data. Returns the records without it."""
    taken = set()
    for key in records[0].get("attrs", ()) if records else ():
        if _is_column(key, level):
            column = _column([record.get("attrs", {}).get(key) for record in records])
            are_ids = isinstance(column, Tensor) and column.dtype == torch.long
            if are_ids or (column is not None and level != "node"):
                data[key] = column
                taken.add(key)
    return [_without(record, taken) for record in records] if taken else records


def _column(values: list[object]) -> Tensor | list[object] | None:
    kinds = set(map(type, values))
    if kinds <= {str, type(None)}:
        return values
    if not kinds <= {bool, int, float} or (array := np.array(values)).dtype.kind not in "bif":
        return None
    exact = torch.from_numpy(array)
    if not exact.is_floating_point():
        return exact
    narrow = exact.to(torch.get_default_dtype())
    return narrow if narrow.double().equal(exact) else exact


def _without(record: dict, keys: set[str]) -> dict:
    rest = dict(record)
    attrs = {key: value for key, value in rest.pop("attrs", {}).items() if key not in keys}
    return rest | {"attrs": attrs} if attrs else rest
