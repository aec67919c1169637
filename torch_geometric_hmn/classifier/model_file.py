"""Turns the fitted state into tensors and JSON, and back."""

from dataclasses import fields, is_dataclass
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.sparse import Matrix


def pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """A description that JSON can hold. The tensors that it refers to are added to ``tensors``."""
    if isinstance(value, Matrix):
        parts = value.pattern.ptr, value.pattern.col, value.real
        return {"csr": [pack(part, tensors) for part in parts], "columns": value.size(1)}
    if isinstance(value, Tensor):
        tensors[name := str(len(tensors))] = value
        return {"tensor": name}
    if is_dataclass(value):
        content = {field.name: pack(getattr(value, field.name), tensors) for field in fields(value)}
        return {"record": type(value).__name__, "fields": content}
    if isinstance(value, dict):
        return {"mapping": {key: pack(item, tensors) for key, item in value.items()}}
    return value


def unpack(value: Any, tensors: dict[str, Tensor], records: tuple[type, ...]) -> Any:
    """The inverse of :func:`pack`. It builds no class but those in ``records``."""
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensors[value["tensor"]]
    if "csr" in value:
        ptr, col, values = (unpack(part, tensors, records) for part in value["csr"])
        shape = len(ptr) - 1, value["columns"]
        # The compiled loops trust their indices, so a file's are checked first.
        return Matrix.from_torch(
            torch.sparse_csr_tensor(ptr, col, values, shape, check_invariants=True)
        )
    content = value["mapping" if "mapping" in value else "fields"]
    content = {key: unpack(item, tensors, records) for key, item in content.items()}
    if "mapping" in value:
        return content
    return {record.__name__: record for record in records}[value["record"]](**content)
