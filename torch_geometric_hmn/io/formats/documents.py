"""JSON, YAML and XML, refused before they are built if they would take far more than their size."""

import json
import re
from typing import TYPE_CHECKING
from xml.parsers import expat

from torch_geometric_hmn.io.files import InputError, check_items, check_room
from torch_geometric_hmn.io.formats.foreign_json import refuse_foreign_json
from torch_geometric_hmn.io.optional import import_extra
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from yaml import MappingNode, ScalarNode, SequenceNode

MAX_DOCUMENT_BYTES = 512 << 20  # parsed, a document takes about ten times its size
MAX_DEPTH = 100  # libSBML and libyaml recurse, and would crash
MAX_ELEMENTS = 2_000_000  # of XML: five times a database of 18,000 reactions
MAX_YAML_VALUES = 3_000_000
_CHARACTERS_PER_VALUE = 100  # long text counts as several values
_BYTES_PER_ELEMENT, _BYTES_PER_YAML_VALUE = 2000, 400  # as libSBML and PyYAML hold them
_XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_YAML_NULLS = ("", "~", "null", "Null", "NULL")


def parse_json(text: str, path: PathLike) -> object:
    check_items(path, sum(map(text.count, ",[{")))
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _invalid(path, "JSON", error) from None
    refuse_foreign_json(document, path)
    return document


def parse_yaml(text: str, path: PathLike) -> object:
    """Lists, dicts, text and ``None``. Tags are ignored, and ``NO`` stays a name."""
    yaml = import_extra("yaml", "metabolic")
    check_items(path, sum(map(text.count, ",\n\r")))
    try:
        _check_yaml_size(text, path)
        return _plain(yaml.compose(text, yaml.CBaseLoader), path)
    except (yaml.YAMLError, RecursionError) as error:  # an alias may stand for what holds it
        raise _invalid(path, "YAML", " ".join(str(error).split())) from None


def _check_yaml_size(text: str, path: PathLike) -> None:
    """Counts the values, with all that aliases stand for, before any is built."""
    yaml = import_extra("yaml", "metabolic")
    count = 0
    count_of: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            count_of[anchor] = count - start
        elif isinstance(event, yaml.ScalarEvent):
            count_of[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            count += count_of[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            count += count_of.get(event.anchor, 1)
        if len(opened) > MAX_DEPTH or count > MAX_YAML_VALUES:
            raise _over_limit(path, f"{MAX_DEPTH} levels or {MAX_YAML_VALUES:,} values")
    check_room(path, count * _BYTES_PER_YAML_VALUE)


def _plain(node: "ScalarNode | SequenceNode | MappingNode | None", path: PathLike) -> object:
    if node is None:
        return None
    if node.id == "scalar":
        return None if node.value in _YAML_NULLS and not node.style else node.value
    if node.id == "sequence":
        return [_plain(item, path) for item in node.value]
    fields = {key.value: _plain(value, path) for key, value in node.value}
    if "<<" in fields or len(fields) < len(node.value):
        line = node.start_mark.line + 1
        raise InputError(f"{path}, line {line}: a field is repeated or merged: write each once")
    return fields


def checked_xml(text: str, path: PathLike, *, root: str) -> str:
    """The XML, declared as UTF-8, if it is well formed and within the limits."""
    check_items(path, text.count("<"))
    text = re.sub(r"^(<\?xml\s[^>]*>)?", _XML_DECLARATION, text, count=1)
    depth = count = 0

    def start(name: str, _: object) -> None:
        nonlocal depth, count
        if not count and name.rpartition(":")[2] != root:
            raise InputError(f"{path} is XML, but not {root.upper()}: save it as CSV")
        depth, count = depth + 1, count + 1
        if depth > MAX_DEPTH or count > MAX_ELEMENTS:
            raise _over_limit(path, f"{MAX_DEPTH} levels or {MAX_ELEMENTS:,} elements")

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    def refuse_doctype(name: str, *_: object) -> None:
        raise InputError(f"{path} has a DOCTYPE, which {root.upper()} never needs: remove it")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = refuse_doctype  # its entities could be huge, or other files
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise _invalid(path, "XML", error) from None
    check_room(path, count * _BYTES_PER_ELEMENT)
    return text


def _invalid(path: PathLike, language: str, cause: object) -> InputError:
    return InputError(f"{path} is not valid {language} ({cause}): correct it or export it again")


def _over_limit(path: PathLike, limit: str) -> InputError:
    return InputError(f"{path} is over the limit of {limit}: export the model again, or split it")
