"""Tells transforms apart by everything that they hold and refer to. A repr hides most of it.

Installed code is known by its name and version, and the user's own by its contents. ``pickle``
will not do: it knows a function by name alone, and its bytes differ from run to run.
"""

import copyreg
import dis
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import torch
from torch import Tensor

_ATOMS = type(None), bool, int, float, complex, str, bytes
# Code that uses such a name may depend on files, or on values that it does not name.
_REACHES_OUTSIDE = re.compile(
    r"(open|read|load)\w*|\w*from_?(file|txt|pretrained)|memmap|getenv|input|exec|globals"
)
_HEAP_TYPE = 1 << 9  # the flag of classes that are not built into Python or an extension
_CLASS_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}


def transform_key(transform: object) -> str | None:
    """The same text in any process for the same transform, or ``None`` if there is no telling."""
    try:
        return _Digests().of(transform)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError):
        return None


class _Digests:
    def __init__(self) -> None:
        # Each object is kept, so that no other takes its id.
        self.seen: dict[int, tuple[object, str]] = {}

    def of(self, value: Any) -> str:
        if type(value) in _ATOMS:
            return _hashed(value if isinstance(value, bytes) else b"=" + ascii(value).encode())
        if id(value) not in self.seen:
            self.seen[id(value)] = value, f"cycle {len(self.seen)}"
            digests = [self.of(part) for part in _parts(value)]
            digests = sorted(digests) if isinstance(value, set | frozenset) else digests
            self.seen[id(value)] = value, _hashed(f"{type(value).__name__}{digests}".encode())
        return self.seen[id(value)][1]


def _hashed(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _parts(value: Any) -> Any:
    """What the value consists of."""
    if type(value) in (tuple, list, set, frozenset):
        return value
    if type(value) in (dict, MappingProxyType):
        return value.items()
    if isinstance(value, Tensor):
        return value.dtype, value.shape, _tensor_contents(value.detach().cpu())
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, CodeType):
        arguments = value.co_varnames, value.co_argcount, value.co_kwonlyargcount, value.co_flags
        return value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, arguments
    if isinstance(value, type):
        # A class that is made at run time may name a library as its module.
        is_exported = getattr(sys.modules.get(value.__module__), value.__name__, None) is value
        release = _release(value.__module__)
        if release and (is_exported or not value.__flags__ & _HEAP_TYPE):
            return release, value.__qualname__
        members = {k: v for k, v in vars(value).items() if k not in _CLASS_BOOKKEEPING}
        return value.__qualname__, value.__bases__, members
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return (value.func,)
    if isinstance(value, staticmethod | classmethod):
        return (value.__func__,)
    if isinstance(value, ModuleType) and (release := _release(value.__name__)):
        return (release,)
    if isinstance(value, os.PathLike):
        raise TypeError("the file may change")
    reducer = copyreg.dispatch_table.get(type(value))
    reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return reduced, getattr(value, "__module__", None), getattr(value, "__wrapped__", None)
    parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
    return *parts, getattr(value, "__dict__", None)  # __getstate__ may leave some out


def _tensor_contents(tensor: Tensor) -> Any:
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse_coo().coalesce()
        return entries.indices(), entries.values()
    flat = tensor.clone(memory_format=torch.contiguous_format).view(-1)
    return flat.view(torch.uint8).numpy().tobytes()


def _function_parts(function: FunctionType) -> Any:
    code, scope = function.__code__, function.__globals__
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    arguments = function.__defaults__, function.__kwdefaults__
    if release := _release(scope.get("__name__", "")):
        return release, code.co_qualname, code.co_firstlineno, arguments, cells
    names = sorted(set(_names(code)))
    if any(map(_REACHES_OUTSIDE.fullmatch, names)):
        raise TypeError("what it reads may change")
    used = [*cells, *({name: scope[name] for name in names if name in scope}.values())]
    return code, arguments, vars(function), [_as_used(value, names, ()) for value in used]


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that code and the code inside it use."""
    if any(step.opname == "IMPORT_NAME" for step in dis.get_instructions(code)):
        raise TypeError("what it imports may change")
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _as_used(value: object, names: list[str], outer: tuple[ModuleType, ...]) -> object:
    """A module stands for those of its attributes that the code names, such as ``config.k``."""
    if not isinstance(value, ModuleType):
        return value
    if value in outer:
        return value.__name__
    found = {name: vars(value)[name] for name in names if name in vars(value)}
    release = _release(value.__name__)
    if not (release or found) or (not release and "getattr" in names):
        raise TypeError("the module is used as a whole")
    return release, {name: _as_used(item, names, (*outer, value)) for name, item in found.items()}


def _release(module: str) -> str | None:
    """The name and version of an installed module, and ``None`` for the user's own."""
    top = module.partition(".")[0]
    package = sys.modules.get(top)
    file = getattr(sys.modules.get(module), "__file__", None) or getattr(package, "__file__", None)
    folders = re.split(r"[/\\]", file) if file and top != "__main__" else []
    is_known = top in sys.stdlib_module_names or top == __name__.partition(".")[0]
    if is_known or {"site-packages", "dist-packages"}.intersection(folders):
        return f"{module} {getattr(package, '__version__', '')}"
    return None
