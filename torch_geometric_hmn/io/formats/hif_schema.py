"""The rules of the HIF schema, checked a field at a time rather than a record at a time."""

import math
import sys
from collections.abc import Callable, Mapping
from itertools import chain
from typing import cast

from torch_geometric_hmn.io.files import InputError

# For each field: the types that need no closer look, the closer look, and what is expected.
_Rule = tuple[set[type], Callable[[object], bool], str]
_ID: _Rule = ({str, int}, lambda v: type(v) is float and v.is_integer(), "a string or an integer")
_OBJECT: _Rule = (set(), lambda v: isinstance(v, dict), "an object")
_ARRAY: _Rule = ({list}, lambda v: False, "an array")
_RULES: dict[str, _Rule] = {
    "node": _ID,
    "edge": _ID,
    "weight": (
        set(),
        lambda v: (type(v) is float or type(v) is int) and abs(v) <= sys.float_info.max,
        "a finite number",
    ),
    "direction": (set(), ("head", "tail").__contains__, "'head' or 'tail'"),
    "attrs": _OBJECT,
    "network-type": (
        set(),
        ("undirected", "directed", "asc").__contains__,
        "'undirected', 'directed' or 'asc'",
    ),
    "metadata": _OBJECT,
    "incidences": _ARRAY,
    "nodes": _ARRAY,
    "edges": _ARRAY,
}
_TOP_LEVEL = ("network-type", "metadata", "nodes", "edges")
_PARTS = {  # required and optional fields
    "incidences": (("edge", "node"), ("weight", "direction", "attrs")),
    "nodes": (("node",), ("weight", "attrs")),
    "edges": (("edge",), ("weight", "attrs")),
}


def check_hif(document: Mapping[str, object], source: str) -> None:
    """Raises ``InputError`` with the place and the cause if the document is not valid HIF."""
    if found := _find_fault([document], ("incidences",), _TOP_LEVEL):
        raise InputError(f"{source}: the top level {found[1]}")
    for part, (required, optional) in _PARTS.items():
        records = cast(list[Mapping[str, object]], document.get(part, []))
        if found := _find_fault(records, required, optional):
            raise InputError(f"{source}: {part}[{found[0]}] {found[1]}")


def _find_fault(
    objects: list[Mapping[str, object]], required: tuple[str, ...], optional: tuple[str, ...]
) -> tuple[int, str] | None:
    if set(map(type, objects)) - {dict}:
        for position, item in enumerate(objects):
            if not isinstance(item, dict):
                return position, f"is {item!r:.40}, which must be an object"
    present = set(chain.from_iterable(objects))
    if unknown := present - {*required, *optional}:
        name, home = min(unknown, key=str), "attrs" if "attrs" in optional else "metadata"
        position = [name in item for item in objects].index(True)
        return position, f"has the unknown field {name!r}: correct it or move it into {home!r}"
    for name in (*required, *sorted(present.intersection(optional))):
        values = [item[name] for item in objects if name in item]
        if name in required and len(values) < len(objects):
            return [name in item for item in objects].index(False), f"lacks {name!r}: add it"
        plain, accepts, expected = _RULES[name]
        types = set(map(type, values))
        finite = (
            name == "weight" and types == {float} and math.isfinite(sum(cast(list[float], values)))
        )
        if types <= plain or finite or all(map(accepts, values)):
            continue
        for position, item in enumerate(objects):
            if name in item and type(item[name]) not in plain and not accepts(item[name]):
                return position, f"has the {name} {item[name]!r:.40}, which must be {expected}"
    return None
