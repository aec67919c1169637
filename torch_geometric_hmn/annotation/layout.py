"""What a fit learns, and its layout in the model file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from types import NoneType
from typing import Any

import numpy as np
import scipy.sparse
from torch import Tensor

from torch_geometric_hmn.annotation.sources import Worth
from torch_geometric_hmn.estimator import file_layout as stored
from torch_geometric_hmn.estimator.file_layout import Array, Contents, Field, Record, require
from torch_geometric_hmn.hopfield.calibration import KNOTS, Curves
from torch_geometric_hmn.hopfield.hierarchy import parents_first
from torch_geometric_hmn.hopfield.solver import Parameters
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.io import Terms

# The share of the true annotations that is taken to be missing, unless the user says otherwise.
MISSING_SHARE = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """See the attributes of :class:`AnnotationModel`."""

    terms: Terms
    category_names: list[str]
    kind_names: list[str]
    parameters: Parameters
    curves: Curves
    f_score: np.ndarray
    predictable: np.ndarray
    pattern_strength: float
    order_seed: int
    uses_features: bool
    least_calls: int
    missing_share: float | None
    measure_sources: Callable[[], list[Worth]]

    @cached_property
    def sources(self) -> list[Worth]:
        """It takes cross-validations of its own, so it waits until it is first needed."""
        return self.measure_sources()


def _fitted(sources: list[list[Any]], **parts: Any) -> Fitted:
    rows = [Worth(*row) for row in sources]
    return Fitted(measure_sources=partial(list, rows), **parts)


def _are_worths(rows: list[list[object]]) -> bool:
    types = Worth.__annotations__.values()
    return all(isinstance(value, kind) for row in rows for value, kind in zip(row, types))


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


def _from_version_1(contents: Contents) -> None:
    """It had one curve for all nodes, and listed only what scores above 0."""
    contents.tensors["negative_curves"] = contents.tensors["curves"]
    contents.fields["order_seed"] = contents.fields["seed"]
    contents.fields |= {"uses_features": False, "are_lists": False, "least_calls": 0}
    contents.fields |= {
        "assumed_missing_share": None,
        "missing_share": MISSING_SHARE,
        "sources": [],
    }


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
    are_lists=Field("are_lists", bool),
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
    _fitted,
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
    curves=Record(
        Curves,
        unlabelled=_array("curves", "real", "classes knots"),
        negative=_array("negative_curves", "real", "classes knots"),
    ),
    f_score=_array("f_score", "real", "classes"),
    predictable=_array("predictable", "bool", "classes"),
    pattern_strength=stored.number("pattern_strength"),
    order_seed=Field("order_seed", int, lambda seed: 0 <= seed < 2**63),
    uses_features=Field("uses_features", bool),
    least_calls=Field("least_calls", int, lambda count: count >= 0),
    missing_share=Field(
        "assumed_missing_share", (float, NoneType), lambda x: x is None or 0 < x < 1
    ),
    sources=Field("sources", list, _are_worths),
)
# Release 0.2.0 did not store these.
_DEFAULTS = {"folds": 5, "pattern_strength": 0.0}
LAYOUT = stored.Layout(
    kind="HoMCat model",
    version=2,
    fitted=_FITTED,
    check=_check,
    migrations={1: _from_version_1},
    defaults=_DEFAULTS,
    settings_under=None,
)
