"""Describes a model file once, as a tree of parts, to write it, check it and read it.

A file is flat: named fields of JSON, and named tensors. Each part checks what it reads before
anything is built from it, since compiled loops trust the indices that pass. Parts are read and
written in the order of their description, so one may depend on those before it.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

_DTYPES = {
    "float": (torch.float32,),
    "real": (torch.float32, torch.float64),
    "long": (torch.int64,),
    "index": (torch.int32, torch.int64),
    "bool": (torch.bool,),
}


def require(holds: object, part: str) -> None:
    if not holds:
        raise ValueError(f"{part} does not fit the rest")


@dataclass
class Contents:
    """What a file holds, the sizes of the dimensions read so far, and where tensors are to go."""

    fields: dict[str, Any] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    device: torch.device | str = "cpu"
    sizes: dict[str, int] = field(default_factory=dict)

    def measure(self, dim: str, size: int, part: str) -> None:
        """Dimensions of one name have one size."""
        require(self.sizes.setdefault(dim, size) == size, part)


class Part(Protocol):
    def write(self, value: Any, contents: Contents) -> None: ...

    def read(self, contents: Contents) -> Any: ...


@dataclass(frozen=True)
class Field:
    """A value in JSON that passes ``check``. A count may be the size of the dimension ``dim``."""

    name: str
    types: type | tuple[type, ...]
    check: Callable[[Any], object] = lambda value: True
    dim: str | None = None

    def write(self, value: object, contents: Contents) -> None:
        contents.fields[self.name] = value

    def read(self, contents: Contents) -> Any:
        value = contents.fields[self.name]
        require(isinstance(value, self.types) and self.check(value), self.name)
        if self.dim is not None and value is not None:
            contents.measure(self.dim, len(value) if isinstance(value, list) else value, self.name)
        return value


def number(name: str, least: float = -math.inf, most: float = math.inf) -> Field:
    return Field(name, (int, float), lambda value: math.isfinite(value) and least <= value <= most)


def are_finite(values: Iterable[float]) -> bool:
    return all(map(math.isfinite, values))


def numbers(name: str, optional: bool = False) -> Field:
    """Finite numbers by name."""
    types = (dict, NoneType) if optional else dict
    return Field(name, types, lambda values: are_finite((values or {}).values()))


def names(name: str, dim: str | None = None, optional: bool = False) -> Field:
    """A text for each position along ``dim``."""
    types = (list, NoneType) if optional else list
    return Field(name, types, lambda texts: all(isinstance(t, str) for t in texts or ()), dim)


@dataclass(frozen=True)
class Array:
    """A tensor.

    Args:
        name: In the file.
        dtype: A key of ``_DTYPES``.
        dims: The names of its dimensions, between blanks.
        ids_of: If it holds ids, the dimension that they count along; or one for each row.
        least: The least id.
        ascending: Whether the ids must rise.
        starts_of: If it holds the row starts of a sparse matrix, the dimensions of its rows and
            of its entries.
        convert: Gives what the model holds. By default, the tensor on the model's device.
        finite: Whether its numbers must be.
    """

    name: str
    dtype: str
    dims: str
    ids_of: str = ""
    least: int = 0
    ascending: bool = False
    starts_of: tuple[str, str] | None = None
    convert: Callable[[Tensor], object] | None = None
    finite: bool = True

    def write(self, value: Tensor | np.ndarray, contents: Contents) -> None:
        contents.tensors[self.name] = (
            value if isinstance(value, Tensor) else torch.from_numpy(value)
        )

    def read(self, contents: Contents) -> Any:
        tensor, dims = contents.tensors[self.name], self.dims.split()
        require(tensor.dtype in _DTYPES[self.dtype] and tensor.dim() == len(dims), self.name)
        for dim, size in zip(dims, tensor.shape):
            contents.measure(dim, size, self.name)
        require(not self.finite or tensor.isfinite().all(), self.name)
        if counts := [contents.sizes[dim] for dim in self.ids_of.split()]:
            for ids, count in zip(torch.atleast_2d(tensor), counts, strict=True):
                require(
                    not len(ids) or self.least <= ids.min() <= int(ids.max()) < count, self.name
                )
        require(not self.ascending or (tensor.diff() > 0).all(), self.name)
        if self.starts_of is not None:
            rows, entries = (contents.sizes[dim] for dim in self.starts_of)
            require(len(tensor) == rows + 1 and tensor[0] == 0 and tensor[-1] == entries, self.name)
            require((tensor[:-1] <= tensor[1:]).all(), self.name)
        return tensor.to(contents.device) if self.convert is None else self.convert(tensor)


@dataclass(frozen=True)
class Size:
    """The size of a dimension, which the file does not state."""

    dim: str

    def write(self, value: int, contents: Contents) -> None:
        pass

    def read(self, contents: Contents) -> int:
        return contents.sizes[self.dim]


class Record:
    """An object, of which each attribute is a part. ``build`` takes them by name, and may raise."""

    def __init__(self, build: Callable[..., object], /, **parts: Part) -> None:
        self.build, self.parts = build, parts

    def with_parts(self, **parts: Part) -> "Record":
        """The same, with these parts added or replaced."""
        return Record(self.build, **self.parts | parts)

    def write(self, value: object, contents: Contents) -> None:
        for attribute, part in self.parts.items():
            part.write(getattr(value, attribute), contents)

    def read(self, contents: Contents) -> Any:
        return self.build(**{name: part.read(contents) for name, part in self.parts.items()})


@dataclass(frozen=True)
class When:
    """One part if an earlier field has this value, and else the other. A missing part is None."""

    name: str
    value: object
    then: Part | None
    otherwise: Part | None = None

    def _chosen(self, contents: Contents) -> Part | None:
        return self.then if contents.fields[self.name] == self.value else self.otherwise

    def write(self, value: object, contents: Contents) -> None:
        if part := self._chosen(contents):
            part.write(value, contents)

    def read(self, contents: Contents) -> Any:
        part = self._chosen(contents)
        return part and part.read(contents)


class Maybe(When):
    """A part or None, with a field that says whether it is there."""

    def __init__(self, flag: str, part: Part) -> None:
        super().__init__(flag, True, part)

    def write(self, value: object, contents: Contents) -> None:
        contents.fields[self.name] = value is not None
        super().write(value, contents)

    def read(self, contents: Contents) -> Any:
        Field(self.name, bool).read(contents)
        return super().read(contents)


@dataclass(frozen=True)
class Weights:
    """A module's parameters and buffers.

    Args:
        blank: Builds a module of the right shapes.
        stored_name: The name in the file, for each name in the module.
    """

    blank: Callable[[Contents], Module]
    stored_name: Callable[[str], str]

    def write(self, module: Module, contents: Contents) -> None:
        for name, tensor in (*module.named_parameters(), *module.named_buffers()):
            contents.tensors[self.stored_name(name)] = tensor

    def read(self, contents: Contents) -> Module:
        module, state = self.blank(contents), {}
        for name, expected in (*module.named_parameters(), *module.named_buffers()):
            tensor = contents.tensors[stored := self.stored_name(name)]
            require((tensor.shape, tensor.dtype) == (expected.shape, expected.dtype), stored)
            require(tensor.isfinite().all(), stored)
            state[name] = tensor.to(contents.device)
        module.load_state_dict(state, strict=False, assign=True)
        return module


@dataclass(frozen=True)
class Layout:
    """A kind of model file. Users' files depend on every name in it.

    Args:
        kind: What the file says that it holds.
        version: To change a name, raise it and add a migration.
        fitted: What a fit learns.
        check: Raises unless the contents, once read, bear each other out.
        migrations: For each older version, what brings its contents to the next.
        defaults: Fields that a file may lack.
        settings_under: The field that holds the model's settings; None if each is a field.
    """

    kind: str
    version: int
    fitted: Part
    check: Callable[[Contents], None] = lambda contents: None
    migrations: Mapping[int, Callable[[Contents], None]] = field(default_factory=dict)
    defaults: Mapping[str, object] = field(default_factory=dict)
    settings_under: str | None = "settings"
