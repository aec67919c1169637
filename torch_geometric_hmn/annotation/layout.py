"""What a fit learns, and its layout in the model file."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse
from torch import Tensor

from torch_geometric_hmn.estimator import file_layout as stored
from torch_geometric_hmn.estimator.file_layout import Array, Contents, Field, Record, require
from torch_geometric_hmn.hopfield.calibration import KNOTS
from torch_geometric_hmn.hopfield.hierarchy import parents_first
from torch_geometric_hmn.hopfield.solver import Parameters
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.io import Terms


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """See the attributes of :class:`AnnotationModel`."""

    terms: Terms
    category_names: list[str]
    kind_names: list[str]
    parameters: Parameters
    curves: np.ndarray
    f_score: np.ndarray
    predictable: np.ndarray
    pattern_strength: float


def _labels(masks: np.ndarray, group: np.ndarray, positives: dict[str, np.ndarray]) -> SparseLabels:
    members, starts = positives["indices"], positives["indptr"]
    entries = np.ones(len(members), bool), members, starts
    return SparseLabels(scipy.sparse.csc_array(entries, (len(masks), len(group))), masks, group)


def _is_hierarchy(parents: list[list[int]]) -> bool:
    are_ids = all(isinstance(parent, int) for own in parents for parent in own)
    return are_ids and len(parents_first(parents)) == len(parents)


def _check(contents: Contents) -> None:
    sizes = contents.sizes
    require(min(sizes["classes"], sizes["categories"], sizes["kinds"]), "a count")
    require(sizes["knots"] == len(KNOTS), "curves")


_array = partial(Array, convert=Tensor.numpy, finite=False)
_TERMS = Record(
    Terms,
    class_names=stored.names("class_names", "classes"),
    term_names=stored.names("term_names", "classes"),
    parents=Field("parents", list, _is_hierarchy, dim="classes"),
    node_names=stored.names("node_names", "nodes"),
    symbols=stored.names("symbols", "nodes"),
    category_names=stored.names("node_category_names", "node_categories"),
    category=_array("node_category", "index", "nodes", ids_of="node_categories", least=-1),
    labels=Record(
        _labels,
        masks=_array("labels.masks", "bool", "nodes masks"),
        group=_array("labels.group", "index", "classes", ids_of="masks"),
        positives=Record(
            dict,
            indices=_array("labels.nodes", "index", "positives", ids_of="nodes"),
            indptr=_array("labels.ptr", "index", "starts", starts_of=("classes", "positives")),
        ),
    ),
)
_FITTED = Record(
    Fitted,
    terms=_TERMS,
    category_names=stored.names("category_names", "categories"),
    kind_names=stored.names("kind_names", "kinds"),
    parameters=Record(
        Parameters,
        angle=_array("angle", "real", "classes categories"),
        threshold=_array("threshold", "real", "classes categories"),
        weight=_array("weight", "real", "classes features"),
        f_score=_array("fitted_f_score", "real", "classes"),
    ),
    curves=_array("curves", "real", "classes knots"),
    f_score=_array("f_score", "real", "classes"),
    predictable=_array("predictable", "bool", "classes"),
    pattern_strength=stored.number("pattern_strength"),
)
# Release 0.2.0 did not store these.
_DEFAULTS = {"folds": 5, "pattern_strength": 0.0}
LAYOUT = stored.Layout("HoMCat model", 1, _FITTED, _check, defaults=_DEFAULTS, settings_under=None)
