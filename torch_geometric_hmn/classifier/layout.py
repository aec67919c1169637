"""The layout of the model file: its names, types and shapes, whatever the code calls them.

Users' files depend on every name here. To change one, raise :data:`VERSION` and add a step to
``migrations.py``.
"""

from types import NoneType
from typing import Any

import torch
from torch import Tensor

KIND, VERSION = "HyperMagClassifier", 2

Fields = dict[str, Any]
Tensors = dict[str, Tensor]

_NAMES = (list, NoneType)
FIELDS: dict[str, tuple[type, ...]] = {
    "settings": (dict,),
    "metadata": (object,),
    "feature_source": (str,),
    "features_are_counts": (bool,),
    "multi_label": (bool,),
    "grouped": (bool,),
    "num_features": (int,),
    "num_hyperedges": (int,),
    "num_classes": (int,),
    "node_names": _NAMES,
    "hyperedge_names": _NAMES,
    "feature_names": _NAMES,
    "class_names": _NAMES,
    "phase": (str,),
    "trust": (int, float),
    "fitted_tolerance": (int, float),
    "learned_charge": (dict, NoneType),
    "ridge_rate": (int, float),
    "weights_alone": (dict,),
    "weights_with_labels": (dict,),
    "history": (dict,),
}
SETTINGS = ("seed", "q", "learn_q", "tolerance", "max_epochs")

_SOURCES_ALONE = {
    *("smoothing", "magnetic", "prior", "bayes_sharp", "bayes_smooth"),
    *("ridge", "nearest_1", "nearest_5", "nearest_30"),
}
_SOURCES_FROM_LABELS = {
    *("hyperedges_sharp", "hyperedges_smooth", "beliefs_1", "beliefs_3"),
    *(f"{name}_{hops}" for name in ("labels", "label_odds") for hops in (1, 2, 3)),
}
_SOURCES_SINCE_VERSION_2 = {"spreading"}
_SOURCES_BY_PHASE = {"pair": set(), "step": {"successors", "predecessors", "degrees", "flow"}}

# Each tensor's types and the names of its dimensions. Dimensions of one name have one size.
_FLOAT, _REAL, _INDEX = (torch.float32,), (torch.float32, torch.float64), (torch.int32, torch.int64)
_ALWAYS = {
    "classes": ((torch.int64,), "classes"),
    "features.scale": (_REAL, "features"),
    "labels.nodes": ((torch.int64,), "labels"),
    "labels.targets": (_FLOAT, "labels classes"),
    "labels.incidences": (_INDEX, "two incidences"),
    "bayes.weight": (_FLOAT, "features classes_twice"),
    "bayes.bias": (_FLOAT, "classes_twice"),
    "examples.targets": (_FLOAT, "examples classes"),
    "examples.coefficients": (_FLOAT, "examples classes"),
    "validation.mask": ((torch.bool,), "nodes"),
    "validation.logits": (_FLOAT, "held_out classes"),
    "smoothing.output.bias": (_FLOAT, "folds classes"),
}
_DENSE = {
    "features.center": (_REAL, "features"),
    "examples.features": (_FLOAT, "examples features"),
}
_SPARSE = {
    "features.columns": ((torch.int64,), "features"),
    "examples.row_starts": (_INDEX, "row_starts"),
    "examples.columns": (_INDEX, "entries"),
    "examples.values": (_FLOAT, "entries"),
}
_GROUPED = {"labels.groups": ((torch.int64,), "labels")}
_BY_SOURCE = {"dense": _DENSE, "sparse": _SPARSE, "incidence": _SPARSE}


def check_layout(fields: Fields, tensors: Tensors) -> None:
    """Raises unless the parts fit together. Compiled loops trust the indices that pass.

    The networks' other weights are checked as they are put in place.
    """
    for name, types in FIELDS.items():
        require(isinstance(fields[name], types), name)
    require(fields["settings"].keys() == set(SETTINGS), "settings")
    alone = _SOURCES_ALONE | ({"constant"} if fields["multi_label"] else set())
    require(fields["weights_alone"].keys() == alone, "weights_alone")
    with_labels = alone | _SOURCES_FROM_LABELS | _SOURCES_BY_PHASE[fields["phase"]]
    if (fields["phase"], fields["feature_source"]) == ("step", "sparse"):
        with_labels.add("lengths")
    given = fields["weights_with_labels"].keys() - _SOURCES_SINCE_VERSION_2
    require(given == with_labels, "weights_with_labels")
    require(0 <= fields["trust"] <= 1, "trust")

    is_dense = fields["feature_source"] == "dense"
    sizes = {
        "two": 2,
        "classes_twice": 2 * len(tensors["classes"]),
        "held_out": int(tensors["validation.mask"].sum()),
        "row_starts": len(tensors["examples.targets"]) + 1,
    } | ({"features": fields["num_features"]} if is_dense else {})
    expected = _ALWAYS | _BY_SOURCE[fields["feature_source"]]
    for name, (dtypes, dims) in (expected | (_GROUPED if fields["grouped"] else {})).items():
        tensor = tensors[name]
        shape = [sizes.setdefault(dim, size) for dim, size in zip(dims.split(), tensor.shape)]
        fits = list(tensor.shape) == shape and tensor.dim() == len(dims.split())
        require(fits and tensor.dtype in dtypes, name)
    for dim in ("classes", "features", "labels", "examples", "folds"):
        require(sizes[dim] > 0, f"the number of {dim}")

    ascending = {"classes": fields["num_classes"], "labels.nodes": sizes["nodes"]}
    if not is_dense:
        ascending["features.columns"] = fields["num_features"]
        starts = tensors["examples.row_starts"]
        in_order = _within(starts, sizes["entries"] + 1) and (starts.diff() >= 0).all()
        require(in_order and starts[0] == 0 and starts[-1] == sizes["entries"], "row_starts")
        require(_within(tensors["examples.columns"], sizes["features"]), "examples.columns")
    for name, count in ascending.items():
        require(_within(tensors[name], count) and (tensors[name].diff() > 0).all(), name)
    for ids, count in zip(
        tensors["labels.incidences"], (sizes["labels"], fields["num_hyperedges"])
    ):
        require(_within(ids, count), "labels.incidences")


def _within(ids: Tensor, count: int) -> bool:
    return not len(ids) or 0 <= int(ids.min()) <= int(ids.max()) < count


def require(holds: bool | Tensor, part: str) -> None:
    if not holds:
        raise ValueError(f"{part} does not fit the rest")
