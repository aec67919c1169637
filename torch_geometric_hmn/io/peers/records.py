"""What the conversions share. XGI and HyperNetX go by way of HIF records, in memory."""

import math
import numbers
from collections.abc import Hashable, Iterable, Mapping

from torch_geometric_hmn.io.formats.hif import HifRecord, record_weight
from torch_geometric_hmn.utils.options import Option, OptionError


def refuse_loss(library: str, lost: list[str]) -> None:
    if lost:
        problem = f"{library} cannot hold {' or '.join(lost)}: use write_hif, or "
        raise OptionError(problem + "leave it out with ", Option("allow_loss", True))


def distinct(incidences: list[HifRecord]) -> list[HifRecord]:
    """One record per membership. Given weights of repeats add up, as they do in the operators."""
    weighted = any(record_weight(record) is not None for record in incidences)
    merged: dict[tuple[Hashable, ...], HifRecord] = {}
    for record in incidences:
        first = merged.setdefault((record["edge"], record["node"], record.get("direction")), record)
        if weighted:
            earlier = 0 if first is record else first["weight"]
            weight = record_weight(record)
            first["weight"] = earlier + (1.0 if weight is None else weight)
    return list(merged.values())


def hif_ids(uids: Iterable[Hashable]) -> dict[Hashable, int | str]:
    """HIF's id for each of a peer's, which may be any hashable."""
    ids = {uid: int(uid) if isinstance(uid, numbers.Integral) else str(uid) for uid in uids}
    if absent := [uid for uid in ids if uid is None or isinstance(uid, float) and math.isnan(uid)]:
        raise ValueError(f"{absent[0]} is an id, but means that one is missing: remove or name it")
    if len(set(ids.values())) < len(ids):
        raise ValueError("two ids are the same when written as text: rename one")
    return dict(ids)


def as_record(record: HifRecord, properties: Mapping[str, object]) -> HifRecord:
    attrs = {name: value for name, value in properties.items() if value is not None}
    weight = attrs.get("weight")
    if isinstance(weight, set):
        raise ValueError(f"{record} has the merged weights {weight}: give it one number")
    if isinstance(weight, numbers.Real):
        record["weight"] = float(weight)
        del attrs["weight"]
    if len(record.keys() & {"edge", "node"}) == 2 and attrs.get("direction") in ("head", "tail"):
        record["direction"] = attrs.pop("direction")
    return record | {"attrs": attrs} if attrs else record
