"""What a saved model's parts must be like. Compiled loops trust the indices that pass."""

import torch

from torch_geometric_hmn.hopfield.calibration import KNOTS
from torch_geometric_hmn.hopfield.hierarchy import parents_first
from torch_geometric_hmn.io.output.archive import Archive
from torch_geometric_hmn.io.output.contents import (
    INDEX,
    REAL,
    Form,
    are_names,
    are_row_starts,
    are_within,
    checked_sizes,
    require,
)

_TENSORS: dict[str, Form] = {
    "angle": (REAL, "classes categories"),
    "threshold": (REAL, "classes categories"),
    "weight": (REAL, "classes features"),
    "fitted_f_score": (REAL, "classes"),
    "curves": (REAL, "classes knots"),
    "f_score": (REAL, "classes"),
    "predictable": ((torch.bool,), "classes"),
    "labels.ptr": (INDEX, "class_starts"),
    "labels.nodes": (INDEX, "positives"),
    "labels.masks": ((torch.bool,), "nodes masks"),
    "labels.group": (INDEX, "classes"),
    "node_category": (INDEX, "nodes"),
}
# Each list of names, and the dimension that it names, if any.
_NAMES = {
    "class_names": "classes",
    "term_names": "classes",
    "node_names": "nodes",
    "symbols": "nodes",
    "category_names": "categories",
    "node_category_names": "",
    "kind_names": "",
}


def check_layout(archive: Archive) -> None:
    """Raises unless the parts fit together."""
    tensors, settings = archive.tensors, archive.settings
    known = {"knots": len(KNOTS), "class_starts": len(settings["class_names"]) + 1}
    sizes = checked_sizes(tensors, _TENSORS, known)
    for key, dim in _NAMES.items():
        require(are_names(settings[key], sizes.get(dim)), key)
    require(min(sizes["classes"], sizes["categories"], len(settings["kind_names"])) > 0, "a count")
    require(0 <= settings["seed"] < 2**63, "seed")

    require(are_row_starts(tensors["labels.ptr"], sizes["positives"]), "labels.ptr")
    require(are_within(tensors["labels.nodes"], sizes["nodes"]), "labels.nodes")
    require(are_within(tensors["labels.group"], sizes["masks"]), "labels.group")
    num_categories = len(settings["node_category_names"])
    require(are_within(tensors["node_category"], num_categories, start=-1), "node_category")
    parents = settings["parents"]
    are_ids = all(isinstance(parent, int) for own in parents for parent in own)
    require(are_ids and len(parents_first(parents)) == sizes["classes"], "parents")
