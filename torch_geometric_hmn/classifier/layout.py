"""What a fit learns, and its layout in the model file."""

from dataclasses import dataclass
from types import NoneType
from typing import Generic, TypeVar

from torch import Tensor

from torch_geometric_hmn.classifier.blend import Blend
from torch_geometric_hmn.classifier.classes import MAX_SCORES, Classes
from torch_geometric_hmn.classifier.experts import Exemplars, NaiveBayes
from torch_geometric_hmn.classifier.likeness import REFITTED
from torch_geometric_hmn.classifier.memory import Memory
from torch_geometric_hmn.classifier.migrations import MIGRATIONS
from torch_geometric_hmn.classifier.networks import Networks
from torch_geometric_hmn.estimator import file_layout as stored
from torch_geometric_hmn.estimator.file_layout import Array, Contents, Field, Record, require
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.estimator.scaling import SCALING_OF_MIXED, Scaling
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.operators.sparse_rows import SparseRows

Columns = TypeVar("Columns")

_MAX_EMPTY_COLUMNS = 100_000  # at the end of a 0/1 matrix, with neither a label nor a name
_SOURCES_ALONE = {
    *("smoothing", "magnetic", "prior", "bayes_sharp", "bayes_smooth"),
    *("ridge", "nearest_1", "nearest_5", "nearest_30"),
}
_SOURCES_FROM_LABELS = {
    *("hyperedges_sharp", "hyperedges_smooth", "beliefs_1", "beliefs_3"),
    *(f"{name}_{hops}" for name in ("labels", "label_odds") for hops in (1, 2, 3)),
}
_SOURCES_OF_LATER_VERSIONS = {"spreading", *REFITTED}
_SOURCES_BY_PHASE = {"pair": set(), "step": {"successors", "predecessors", "degrees", "flow"}}
_STORED_NAMES = {
    "smoothing.first_bias": "smoothing.hidden.bias",
    "smoothing.first": "smoothing.hidden.weight",
    "smoothing.second": "smoothing.output.weight",
    "smoothing.bias": "smoothing.output.bias",
    "magnetic.first": "magnetic.hidden",
    "magnetic.second": "magnetic.output",
    "magnetic.charge": "charge",
    "lin_self.weight": "self",
    "lin_neigh.weight": "neighbours",
}


@dataclass(frozen=True)
class Fitted(Generic[Columns]):
    """``columns`` says what the columns of targets and scores mean."""

    columns: Columns
    scaling: Scaling
    memory: Memory
    charge: dict[str, float] | None
    networks: Networks
    blend: Blend
    feature_names: list[str] | None
    phase: str
    tolerance: float
    history: dict[str, list[float]]
    validation_mask: Tensor
    validation_output: Tensor
    rehearsed: Tensor | None = None  # for the intervals of numbers; see Blend.fit

    @property
    def held_out(self) -> Labelled:
        """The labels of ``validation_mask``."""
        return self.memory.labels[self.validation_mask[self.memory.labels.nodes]]


def _stored_name(name: str) -> str:
    for own, in_file in _STORED_NAMES.items():
        name = name.replace(own, in_file)
    return name


def _blank_networks(contents: Contents) -> Networks:
    members, num_classes = (
        Array("smoothing.output.bias", "float", "folds classes").read(contents).shape
    )
    require(0 < members < len(contents.tensors), "the number of folds")  # each has its own tensors
    charge = contents.fields["learned_charge"]
    return Networks(contents.sizes["features"], num_classes, members, charge)


def check_sizes(contents: Contents) -> None:
    sizes = contents.sizes
    require(min(sizes[dim] for dim in ("classes", "features", "labels", "examples")), "a count")
    require(sizes["classes_twice"] == 2 * sizes["classes"], "bayes.bias")
    require(sizes["held_out"] == contents.tensors["validation.mask"].sum(), "validation.mask")


def _check(contents: Contents) -> None:
    check_sizes(contents)
    fields, sizes = contents.fields, contents.sizes
    alone = _SOURCES_ALONE | ({"constant"} if fields["multi_label"] else set())
    require(fields["weights_alone"].keys() == alone, "weights_alone")
    with_labels = alone | _SOURCES_FROM_LABELS | _SOURCES_BY_PHASE[fields["phase"]]
    if (fields["phase"], fields["feature_source"]) == ("step", "sparse"):
        with_labels.add("lengths")
    given = fields["weights_with_labels"].keys() - _SOURCES_OF_LATER_VERSIONS
    require(given == with_labels, "weights_with_labels")
    some = fields["weights_with_some"] or fields["weights_with_labels"]
    require(
        some.keys() == fields["weights_with_labels"].keys() - set(REFITTED), "weights_with_some"
    )
    # Memory is taken by this count, so something else in the file must bear it out.
    named_or_seen = max(len(fields["class_names"] or ()), int(contents.tensors["classes"][-1]) + 1)
    empty_columns = _MAX_EMPTY_COLUMNS if fields["multi_label"] else 0
    require(fields["num_classes"] <= named_or_seen + empty_columns, "num_classes")
    require(sizes["nodes"] * fields["num_classes"] <= MAX_SCORES, "num_classes")


LABELS = Record(
    Labelled,
    nodes=Array("labels.nodes", "long", "labels", ids_of="nodes", ascending=True),
    targets=Array("labels.targets", "float", "labels classes"),
    multi_label=Field("multi_label", bool),
    groups=stored.Maybe("grouped", Array("labels.groups", "long", "labels")),
)
MEMORY = Record(
    Memory,
    labels=LABELS,
    num_hyperedges=Field("num_hyperedges", int, lambda n: 0 <= n < 2**31, dim="hyperedges"),
    incidences=Array("labels.incidences", "index", "two incidences", ids_of="labels hyperedges"),
    node_names=stored.names("node_names", "nodes", optional=True),
    hyperedge_names=stored.names("hyperedge_names", "hyperedges", optional=True),
)
_SPARSE_EXAMPLES = Record(
    SparseRows,
    real=Array("examples.values", "float", "entries"),
    pattern=Record(
        lambda ptr, col, num_cols: Pattern(ptr.int(), col.int(), num_cols),
        ptr=Array("examples.row_starts", "index", "starts", starts_of=("examples", "entries")),
        col=Array("examples.columns", "index", "entries", ids_of="features"),
        num_cols=stored.Size("features"),
    ),
)
_DENSE_EXAMPLES = Array("examples.features", "float", "examples features")
BLEND = Record(
    Blend,
    bayes=Record(
        NaiveBayes,
        weight=Array("bayes.weight", "float", "features classes_twice"),
        bias=Array("bayes.bias", "float", "classes_twice"),
    ),
    examples=Record(
        Exemplars,
        targets=Array("examples.targets", "float", "examples classes"),
        coefficients=Array("examples.coefficients", "float", "examples classes"),
        rate=stored.number("ridge_rate", 0, 2**63),
        x=stored.When("feature_source", "dense", _DENSE_EXAMPLES, _SPARSE_EXAMPLES),
    ),
    alone=stored.numbers("weights_alone"),
    with_labels=stored.numbers("weights_with_labels"),
    with_some=stored.numbers("weights_with_some", optional=True),
    trust=stored.number("trust", 0, 1),
)
FITTED = Record(
    Fitted,
    columns=Record(
        Classes,
        count=Field("num_classes", int, dim="class_ids"),
        ids=Array("classes", "long", "classes", ids_of="class_ids", ascending=True),
        names=stored.names("class_names", optional=True),
    ),
    feature_names=stored.names("feature_names", optional=True),
    validation_mask=Array("validation.mask", "bool", "nodes"),
    validation_output=Array("validation.probabilities", "float", "held_out classes"),
    scaling=SCALING_OF_MIXED,
    memory=MEMORY,
    blend=BLEND,
    charge=Field("learned_charge", (dict, NoneType)),
    networks=stored.Weights(_blank_networks, _stored_name),
    phase=Field("phase", str, _SOURCES_BY_PHASE.__contains__),
    tolerance=stored.number("fitted_tolerance", 0),
    history=Field("history", dict),
)
LAYOUT = stored.Layout("HyperMagClassifier", 3, FITTED, _check, MIGRATIONS)
