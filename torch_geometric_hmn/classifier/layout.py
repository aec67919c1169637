"""The layout of the model file: its names, types and shapes, whatever the code calls them.

Users' files depend on every name here. To change one, raise :data:`VERSION` and add a step to
``migrations.py``.
"""

from types import NoneType
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.classifier.labels import MAX_SCORES
from torch_geometric_hmn.io.output.contents import (
    INDEX,
    REAL,
    Form,
    are_finite,
    are_names,
    are_row_starts,
    are_within,
    checked_sizes,
    require,
)

KIND, VERSION = "HyperMagClassifier", 3
_MAX_EMPTY_COLUMNS = 100_000  # at the end of a 0/1 matrix, with neither a label nor a name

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
_FLOAT = (torch.float32,)
_ALWAYS: dict[str, Form] = {
    "classes": ((torch.int64,), "classes"),
    "features.scale": (REAL, "features"),
    "labels.nodes": ((torch.int64,), "labels"),
    "labels.targets": (_FLOAT, "labels classes"),
    "labels.incidences": (INDEX, "two incidences"),
    "bayes.weight": (_FLOAT, "features classes_twice"),
    "bayes.bias": (_FLOAT, "classes_twice"),
    "examples.targets": (_FLOAT, "examples classes"),
    "examples.coefficients": (_FLOAT, "examples classes"),
    "validation.mask": ((torch.bool,), "nodes"),
    "validation.probabilities": (_FLOAT, "held_out classes"),
    "smoothing.output.bias": (_FLOAT, "folds classes"),
}
_DENSE: dict[str, Form] = {
    "features.center": (REAL, "features"),
    "examples.features": (_FLOAT, "examples features"),
}
_SPARSE: dict[str, Form] = {
    "features.columns": ((torch.int64,), "features"),
    "examples.row_starts": (INDEX, "row_starts"),
    "examples.columns": (INDEX, "entries"),
    "examples.values": (_FLOAT, "entries"),
}
_GROUPED: dict[str, Form] = {"labels.groups": ((torch.int64,), "labels")}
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
    sizes = checked_sizes(tensors, expected | (_GROUPED if fields["grouped"] else {}), sizes)
    for dim in ("classes", "features", "labels", "examples", "folds"):
        require(sizes[dim] > 0, f"the number of {dim}")
    require(sizes["folds"] < len(tensors), "the number of folds")  # each has tensors of its own
    _check_counts(fields, tensors, sizes["nodes"])
    weights = [*fields["weights_alone"].values(), *fields["weights_with_labels"].values()]
    require(are_finite(weights) and 0 <= fields["ridge_rate"] < 2**63, "a number")
    require(not any(tensor.isnan().any() for tensor in tensors.values()), "a tensor")

    ascending = {"classes": fields["num_classes"], "labels.nodes": sizes["nodes"]}
    if not is_dense:
        ascending["features.columns"] = fields["num_features"]
        require(are_row_starts(tensors["examples.row_starts"], sizes["entries"]), "row_starts")
        require(are_within(tensors["examples.columns"], sizes["features"]), "examples.columns")
    for name, count in ascending.items():
        require(are_within(tensors[name], count) and (tensors[name].diff() > 0).all(), name)
    for ids, count in zip(
        tensors["labels.incidences"], (sizes["labels"], fields["num_hyperedges"])
    ):
        require(are_within(ids, count), "labels.incidences")


def _check_counts(fields: Fields, tensors: Tensors, num_nodes: int) -> None:
    """Memory is taken by these counts, so something else in the file must bear them out."""
    num_hyperedges = fields["num_hyperedges"]
    counts = {"node_names": num_nodes, "hyperedge_names": num_hyperedges}
    for key in ("node_names", "hyperedge_names", "feature_names", "class_names"):
        require(fields[key] is None or are_names(fields[key], counts.get(key)), key)
    require(0 <= num_hyperedges < 2**31, "num_hyperedges")
    named_or_seen = max(len(fields["class_names"] or ()), int(tensors["classes"].max()) + 1)
    empty_columns = _MAX_EMPTY_COLUMNS if fields["multi_label"] else 0
    require(fields["num_classes"] <= named_or_seen + empty_columns, "num_classes")
    require(num_nodes * fields["num_classes"] <= MAX_SCORES, "num_classes")
