"""Reads published pickles without running what they might hold."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from torch_geometric_hmn.utils.paths import PathLike


class _Record:
    """Stands in for a NumPy or SciPy object, and only notes what the pickle says about it."""

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Matrix(_Record):
    pass


def _dtype(record: _Record) -> np.dtype:
    dtype = np.dtype(str(record.arguments[0]))
    if dtype.kind not in "biuf":
        raise pickle.UnpicklingError(f"it holds an array of {dtype}")
    return dtype.newbyteorder(record.state[1])


def _scalar(dtype: _Record, content: bytes) -> float:
    return np.frombuffer(content, _dtype(dtype))[0].item()


def _array(record: _Record) -> np.ndarray:
    _, shape, dtype, is_fortran, content = record.state
    return np.frombuffer(content, _dtype(dtype)).reshape(shape, order="F" if is_fortran else "C")


_ALLOWED: dict[str, Callable[..., object]] = {
    "builtins.set": set,
    "builtins.list": list,
    "collections.defaultdict": lambda _factory: {},
    "numpy.dtype": _Record,
    "numpy.ndarray": _Record,
    **{f"numpy.{core}.multiarray._reconstruct": _Record for core in ("core", "_core")},
    **{f"numpy.{core}.multiarray.scalar": _scalar for core in ("core", "_core")},
    **{f"scipy.sparse.{module}.csr_matrix": _Matrix for module in ("csr", "_csr")},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., object]:
        if f"{module}.{name}" not in _ALLOWED:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return _ALLOWED[f"{module}.{name}"]


def load_plain_pickle(path: PathLike) -> Any:
    """Reads containers of numbers and text, a numeric array or a CSR matrix, and nothing else."""
    try:
        with open(path, "rb") as file:
            content = _Unpickler(file).load()
        if isinstance(content, _Matrix):
            parts = tuple(
                _array(content.state[key]).copy() for key in ("data", "indices", "indptr")
            )
            matrix = scipy.sparse.csr_array(parts, content.state["_shape"])
            matrix.check_format()
            return matrix
        return _array(content) if isinstance(content, _Record) else content
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(
            f"{path} is not a pickle of plain data: {error}. Delete it to download it again."
        ) from error
