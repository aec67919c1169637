"""Metabolic models in COBRA's JSON and YAML, and the one way in for SBML and MAT too.

cobrapy reads them all, but it holds pandas below version 3, and sets up a solver for each model.
"""

import math
from collections.abc import Mapping

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.biology.matlab import parse_mat
from torch_geometric_hmn.io.biology.reactions import MetabolicModel, Reaction
from torch_geometric_hmn.io.biology.sbml import parse_sbml
from torch_geometric_hmn.io.files import InputError, decode, read_bytes, suffix_of
from torch_geometric_hmn.io.formats.documents import MAX_DOCUMENT_BYTES, parse_json, parse_yaml
from torch_geometric_hmn.utils.paths import PathLike


def read_cobra(path: PathLike, *, encoding: str = "utf-8") -> IncidenceData:
    """Reads metabolites as nodes, and each reaction as a hyperedge from substrates to products.

    The file is SBML, or COBRA's JSON, YAML or MAT. The size of a coefficient is the EDVW. A
    reaction whose bounds let it run only backward is turned round. One that may run both ways
    stays as it is written, and is marked in ``hyperedge_reversible``. Reactions' names and
    subsystems are in ``hyperedge_full_names`` and ``hyperedge_subsystem_names``.
    """
    contents = read_bytes(path, MAX_DOCUMENT_BYTES)
    try:
        return _parse(contents, path, encoding).hypergraph()
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not a COBRA model ({cause}): correct it or export it again"
        ) from None


def _parse(contents: bytes, path: PathLike, encoding: str) -> MetabolicModel:
    if contents.startswith(b"MATLAB"):
        return parse_mat(contents, path)
    text = decode(contents, path, encoding).lstrip()
    if not text:
        raise ValueError("it is empty")
    if text.startswith("<"):
        return parse_sbml(text, path)
    parse = parse_json if text.startswith(("{", "[")) or suffix_of(path) == ".json" else parse_yaml
    model = _fields(parse(text, path))
    metabolites = [_text(_fields(entry)["id"]) for entry in _entries(model["metabolites"])]
    reactions = [_reaction(_fields(entry)) for entry in _entries(model["reactions"])]
    return MetabolicModel(metabolites, reactions)


def _reaction(fields: Mapping[str, object]) -> Reaction:
    subsystems = fields.get("subsystem")
    coefficients = _fields(fields["metabolites"] or {})
    return Reaction(
        id=_text(fields["id"]),
        name=_text(fields.get("name")),
        subsystems=list(map(_text, subsystems if isinstance(subsystems, list) else [subsystems])),
        coefficients=[(name, _number(value)) for name, value in coefficients.items()],
        lower_bound=_number(fields.get("lower_bound", 0)),
        upper_bound=_number(fields.get("upper_bound", math.inf)),
    )


def _fields(value: object) -> Mapping[str, object]:
    """An object's fields. YAML's ordered maps are lists that hold one field each."""
    given = value if isinstance(value, list) else [value]
    parts = [part for part in given if isinstance(part, dict)]
    if len(parts) < len(given):
        raise ValueError(f"{value!r:.40} stands where named fields belong")
    fields = {name: field for part in parts for name, field in part.items()}
    if len(fields) < sum(map(len, parts)):
        raise ValueError(f"{value!r:.60} has a field twice")
    return fields


def _entries(value: object) -> list[object]:
    if not isinstance(value, list):
        raise ValueError(f"{value!r:.40} stands where a list belongs")
    return value


def _text(value: object) -> str:
    if value is not None and type(value) not in (str, int):
        raise ValueError(f"{value!r:.40} stands where text belongs")
    return "" if value is None else str(value)


def _number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"{value!r:.40} stands where a number belongs")
    return float(str(value).lower().replace(".inf", "inf"))  # as YAML spells it
