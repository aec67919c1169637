"""The layout of the regressor's model file: the classifier's, with numbers for classes."""

from torch import Tensor

from torch_geometric_hmn.classifier.layout import BLEND, FITTED, LABELS, MEMORY, check_sizes
from torch_geometric_hmn.estimator import file_layout as stored
from torch_geometric_hmn.estimator.file_layout import Array, Contents, Field, Record, require
from torch_geometric_hmn.estimator.labels import Measured
from torch_geometric_hmn.regressor.units import Units

_BLENDS = ("weights_alone", "weights_with_labels", "weights_with_some")


def _check(contents: Contents) -> None:
    check_sizes(contents)
    fields, count = contents.fields, contents.sizes["classes"]
    for name in _BLENDS:
        require({"smoothing", "magnetic"} <= fields[name].keys(), name)
        require(all(stored.are_finite(w) and len(w) == count for w in fields[name].values()), name)
    require(all(0 <= trust <= 1 for trust in fields["trust"]), "trust")
    require(contents.sizes["blends"] == 2, "validation.by_the_blend")
    require(count == 1 or not fields["target_is_vector"], "target_is_vector")
    require(fields["multi_label"] and contents.tensors["labels.given"].any(0).all(), "labels.given")


_FITTED = FITTED.with_parts(
    columns=Record(
        Units,
        center=Array("targets.center", "real", "classes", convert=Tensor.cpu),
        scale=Array("targets.scale", "real", "classes", convert=Tensor.cpu),
        names=stored.names("target_names", "classes", optional=True),
        is_vector=Field("target_is_vector", bool),
    ),
    validation_output=Array("validation.predictions", "float", "held_out classes"),
    rehearsed=Array("validation.by_the_blend", "float", "held_out blends classes"),
    memory=MEMORY.with_parts(
        labels=Record(
            Measured, **LABELS.parts, is_given=Array("labels.given", "bool", "labels classes")
        )
    ),
    blend=BLEND.with_parts(
        alone=Field("weights_alone", dict),
        with_labels=Field("weights_with_labels", dict),
        with_some=Field("weights_with_some", dict),
        trust=Field("trust", list, dim="classes"),
    ),
)
LAYOUT = stored.Layout("HyperMagRegressor", 1, _FITTED, _check)
