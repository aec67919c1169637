"""The Hypergraph Interchange Format (HIF), checked and converted offline."""

import json
import math
import operator
import re
from itertools import repeat
from typing import Any, Literal, TypedDict, TypeGuard, cast

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.data.node_types import type_names
from torch_geometric_hmn.data.storage import unnested
from torch_geometric_hmn.io.files import InputError, read_text, write_bytes
from torch_geometric_hmn.io.formats.documents import MAX_DOCUMENT_BYTES, parse_json
from torch_geometric_hmn.io.formats.hif_columns import put_columns, take_columns
from torch_geometric_hmn.io.formats.hif_schema import check_hif
from torch_geometric_hmn.io.tables import marks
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

HifRecord = dict[str, Any]
Document = TypedDict(
    "Document",
    {
        "network-type": str,
        "metadata": dict[str, object],
        "nodes": list[HifRecord],
        "edges": list[HifRecord],
        "incidences": list[HifRecord],
    },
    total=False,
)
LISTED_IN: dict[str, Literal["nodes", "edges"]] = {"node": "nodes", "edge": "edges"}
_ROLES = {"tail": TAIL, "head": HEAD, None: 0}
_DIRECTIONS = {TAIL: "tail", HEAD: "head"}
_LEVELS = {"node": "node", "hyperedge": "edge"}  # our word, and HIF's
_NOT_JSON = {"NaN": "null", "Infinity": "1e999"}
_STRING_OR_WORD = re.compile(r'"(?:[^"\\]++|\\.)*+"|NaN|Infinity')


def read_hif(
    path: PathLike, *, missing: marks.Missing = None, encoding: str = "utf-8"
) -> IncidenceData:
    """Reads a HIF file, gzipped or not. See :func:`from_hif_dict` for what is kept where.

    Records with the id ``missing``, such as ``'None'``, are left out.

    Raises:
        InputError: If the file breaks the HIF schema, with the place and the cause; or if an id
            that only incidences have may mean "missing".
    """
    document = cast(Document, parse_json(read_text(path, encoding, MAX_DOCUMENT_BYTES), path))
    data = from_hif_dict(document, source=str(path))
    absent = {word: _absent(data, document, word, missing, path) for word in _LEVELS.values()}
    if not any(absent.values()):
        return data

    def is_kept(record: HifRecord) -> bool:
        return not any(word in record and _name(record[word]) in absent[word] for word in absent)

    for part in LISTED_IN.values():
        document[part] = list(filter(is_kept, document.get(part, [])))
    document["incidences"] = list(filter(is_kept, document["incidences"]))
    return from_hif_dict(document, source=str(path))


def _absent(
    data: IncidenceData, document: Document, word: str, missing: marks.Missing, path: PathLike
) -> set[str]:
    """The names of nodes, or of edges, that stand for "missing"."""
    ids = data.hyperedge_index[int(word == "edge")].numpy()
    written = data.hyperedge_names if word == "edge" else data.node_names
    names = pa.array([name.encode(errors="replace") for name in written], pa.string())

    def blame(position: int, problem: str, *more: str | Option) -> InputError:
        place = f"{path}: incidences[{position}] has the {word} {written[ids[position]]!r:.40}"
        return InputError(f"{place}, which {problem}", *more)

    declared = {record[word] for record in document.get(LISTED_IN[word], ())}
    kept = marks.judge(ids, names, missing, blame, declared)[1]
    return set() if len(kept) == len(names) else set(written) - set(kept.to_pylist())


def write_hif(data: Data, path: PathLike) -> None:
    """Writes names, weights, directions and attributes atomically, gzipped for ``.gz``.

    JSON has no NaN or infinity. In attributes and metadata, NaN is written as ``null``, and
    infinity as ``1e999``, which reads back as infinity.
    """
    text = json.dumps(to_hif_dict(data), default=_plain)
    if any(word in text for word in _NOT_JSON):
        text = _STRING_OR_WORD.sub(lambda found: _NOT_JSON.get(found[0], found[0]), text)
    with write_bytes(path) as file:
        file.write(f"{text}\n".encode())


def from_hif_dict(document: Document, *, source: str = "the document") -> IncidenceData:
    """Converts parsed HIF.

    Ids become ``node_names`` and ``hyperedge_names``; weights become ``node_weight``,
    ``hyperedge_weight`` and ``incidence_weight``, with 1 for a missing one; directions become
    ``incidence_role``. A numeric ``weight`` among the ``attrs`` counts too: XGI puts it there.

    Where tensors cannot hold everything (attributes, integer ids, long decimals), the HIF records
    are kept in ``node_records``, ``hyperedge_records`` and ``incidence_records``. They follow
    subsets, and are written back together with ``metadata`` and ``network_type``. Attributes
    such as ``hyperedge_time`` and ``node_type`` that :func:`to_hif_dict` wrote come back under
    their names.
    """
    check_hif(document, source)
    incidences = document["incidences"]
    data = IncidenceData()
    index = []
    for level, word in _LEVELS.items():
        records: dict[str | float, HifRecord] = {}
        for record in document.get(LISTED_IN[word], ()):
            earlier = records.get(record[word])
            records[record[word]] = _merged(earlier, record, word, source) if earlier else record
        members = list(map(operator.itemgetter(word), incidences))
        ids = {name: i for i, name in enumerate(records | dict.fromkeys(members))}
        index.append(np.fromiter(map(ids.__getitem__, members), np.int64, len(members)))
        data[f"num_{level}s"] = len(ids)
        data[f"{level}_names"] = list(map(_name, ids))
        numbered = any(not isinstance(name, str) for name in ids)
        _store(data, level, [records.get(name) or {word: name} for name in ids], numbered)
    data.hyperedge_index = torch.from_numpy(np.stack(index))

    network_type = document.get("network-type")
    roles = np.array([_ROLES[incidence.get("direction")] for incidence in incidences], np.int8)
    if network_type == "directed" or (network_type is None and roles.any()):
        data.incidence_role = torch.from_numpy(roles)
    _store(data, "incidence", incidences, data.incidence_role is None and bool(roles.any()))
    if network_type == "asc":
        data.network_type = network_type
    metadata = dict(document.get("metadata", {}))
    if "node_type" in data and isinstance(metadata.get("node_type_names"), list):
        data.node_type_names = metadata.pop("node_type_names")
    if metadata:
        data.metadata = metadata
    return data


@on_cpu
def to_hif_dict(data: Data) -> Document:
    """Converts to HIF, with attributes as they are. Without names, the ids are the positions."""
    data = IncidenceData.from_data(data)
    index = data.hyperedge_index.cpu()
    document: Document = {
        "network-type": "directed"
        if data.incidence_role is not None
        else data.get("network_type", "undirected"),
        "metadata": data.get("metadata", {}),
    }
    if (types := type_names(data)) is not None:
        document["metadata"] = {**document["metadata"], "node_type_names": types}
    members = []
    for row, (level, word) in enumerate(_LEVELS.items()):
        count = getattr(data, f"num_{level}s")
        if index.numel() and not 0 <= index[row].min() <= index[row].max() < count:
            data.validate()  # raises, with the id
        records = _records(data, level, count)
        names = unnested(data.get(f"{level}_names", range(count)))
        if len(names) != count:
            raise ValueError(f"got {len(names)} {level}_names for {count} {level}s: give one each")
        ids = [
            record[word] if word in record and _name(record[word]) == name else name
            for record, name in zip(records, names)
        ]
        if any(isinstance(i, float) and not math.isfinite(i) for i in ids):
            raise ValueError(f"a {level}'s name is NaN or infinite, which HIF cannot hold: name it")
        if len(set(ids)) < count:
            raise ValueError(f"two {level}s share a name, and HIF would merge them: rename one")
        document[LISTED_IN[word]] = [
            {word: i} | record | {word: i} for i, record in zip(ids, records)
        ]
        members.append([ids[i] for i in index[row].tolist()])

    incidences = _records(data, "incidence", data.num_incidences)
    for record, node, edge in zip(incidences, *members):
        record["edge"], record["node"] = edge, node
    if data.incidence_role is not None:
        for record, role in zip(incidences, data.incidence_role.tolist()):
            record.pop("direction", None)
            if role:
                record["direction"] = _DIRECTIONS[role]
    document["incidences"] = incidences
    return document


def record_weight(record: HifRecord, default: float | None = None) -> float | None:
    """A record's weight, or else a numeric one among its attributes."""
    if "weight" in record:
        return record["weight"]
    weight = record["attrs"].get("weight") if "attrs" in record else None
    return weight if _is_number(weight) and math.isfinite(weight) else default


def _is_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)


def _name(identifier: str | float) -> str:
    return identifier if isinstance(identifier, str) else str(int(identifier))


def _merged(earlier: HifRecord, later: HifRecord, word: str, source: str) -> HifRecord:
    if len({record_weight(earlier), record_weight(later)} - {None}) > 1:
        raise InputError(f"{source} gives {word} {later[word]!r} two weights: keep one")
    attrs = earlier.get("attrs", {}) | later.get("attrs", {})
    return earlier | later | ({"attrs": attrs} if attrs else {})


def _store(data: IncidenceData, level: str, records: list[HifRecord], keep_records: bool) -> None:
    records = take_columns(data, level, records)
    has_attrs = any(map(operator.contains, records, repeat("attrs")))
    weights = list(map(record_weight, records)) if has_attrs else [r.get("weight") for r in records]
    if weights.count(None) < len(weights):
        exact = np.array([1 if weight is None else weight for weight in weights], np.float64)
        data[f"{level}_weight"] = rounded = torch.from_numpy(exact).to(torch.get_default_dtype())
        keep_records |= None in weights or not np.array_equal(_decimals(rounded), exact)
    if keep_records or has_attrs:
        data[f"{level}_records"] = records


def _records(data: IncidenceData, level: str, count: int) -> list[HifRecord]:
    """Copies of the kept records, with a new weight wherever the tensor was changed."""
    kept = unnested(data.get(f"{level}_records", [{}] * count))
    weights = data.get(f"{level}_weight")
    for what, values in (("records", kept), ("weight", weights)):
        if values is not None and len(values) != count:
            raise ValueError(f"{level}_{what} has {len(values)} entries, not {count}: delete it")
    records = [dict(record or {}) for record in kept]  # transforms pad with None
    put_columns(data, level, records)
    old = torch.tensor([record_weight(record, 1) for record in records], dtype=torch.float64)
    new = torch.ones(count) if weights is None else weights.detach().cpu()
    new = new if new.dtype in (torch.float32, torch.float64) else new.double()
    changed = old.to(new.dtype) != new
    if weights is not None and f"{level}_records" not in data:
        changed[:] = True
    if not new[changed].isfinite().all():
        raise ValueError(f"{level}_weight is not all finite, which JSON cannot hold: correct it")
    for position, weight in zip(
        changed.nonzero().view(-1).tolist(), _decimals(new[changed]).tolist()
    ):
        record = records[position]
        if record_weight({"attrs": record.get("attrs", {})}) is not None:
            record["attrs"] = record["attrs"] | {"weight": weight}
        record["weight"] = weight
    return records


def _decimals(weights: Tensor) -> np.ndarray:
    """The shortest decimals that give these values again: 0.1 and not 0.10000000149."""
    return pa.array(weights.numpy()).cast(pa.string()).cast(pa.float64()).to_numpy()


def _plain(value: object) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    raise TypeError(f"HIF cannot hold the attribute {value!r:.40}: use numbers, text and lists")
