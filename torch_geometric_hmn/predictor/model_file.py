"""What a fit learns, and its layout in the model file."""

from dataclasses import dataclass

from torch import Tensor

from torch_geometric_hmn.estimator import file_layout as stored
from torch_geometric_hmn.estimator.file_layout import Array, Contents, Field, Record, require
from torch_geometric_hmn.estimator.scaling import SCALING
from torch_geometric_hmn.operators.member_sets import KINDS
from torch_geometric_hmn.predictor.evidence import widths
from torch_geometric_hmn.predictor.features import Components
from torch_geometric_hmn.predictor.members import SOURCES
from torch_geometric_hmn.predictor.network import Scorer
from torch_geometric_hmn.predictor.validation import Rehearsal

_MAX_CHANNELS = 2048  # of the network, and of the reduced features; a fit stays far below


@dataclass(frozen=True)
class Fitted:
    """No part of it names a node.

    Args:
        is_directed: Whether the data had roles.
        components: How its features were reduced, if it had any.
        network: Trained on all hyperedges.
        validation: From a rehearsal on most of them.
    """

    is_directed: bool
    components: Components | None
    network: Scorer
    validation: Rehearsal


def _blank_network(contents: Contents) -> Scorer:
    partners = Array("network.weight.partners", "float", "heads width width")
    heads, width, _ = partners.read(contents).shape
    require(0 < heads * width <= _MAX_CHANNELS, partners.name)
    components = contents.sizes.get("components", 0)
    require(components <= _MAX_CHANNELS, "features.mean")
    return Scorer(*widths(components), heads, width)


def _check(contents: Contents) -> None:
    fields = contents.fields
    kinds = fields["slopes"].keys()
    require(kinds and kinds <= set(KINDS), "slopes")
    for name in ("offsets", "auc", "own_auc"):
        require(fields[name].keys() == kinds, name)
    require(fields["weights_for_members"].keys() == set(SOURCES), "weights_for_members")
    if fields["has_features"]:
        require(fields["feature_source"] != "incidence", "feature_source")
        require(contents.tensors["features.basis"].numel(), "features.basis")


_COMPONENTS = Record(
    Components,
    scaling=SCALING,
    basis=Array("features.basis", "float", "features components", convert=Tensor.cpu),
    center=Array("features.mean", "float", "components", convert=Tensor.cpu),
    names=stored.names("feature_names", optional=True),
)
_FITTED = Record(
    Fitted,
    is_directed=Field("directed", bool),
    components=stored.Maybe("has_features", _COMPONENTS),
    network=stored.Weights(_blank_network, "network.{}".format),
    validation=Record(
        Rehearsal,
        count=Field("num_validated", int),
        slopes=stored.numbers("slopes"),
        offsets=stored.numbers("offsets"),
        auc=stored.numbers("auc"),
        own_auc=stored.numbers("own_auc"),
        member_blend=stored.numbers("weights_for_members"),
        shortlisted=stored.number("shortlisted"),
    ),
)
LAYOUT = stored.Layout("HyperedgePredictor", 1, _FITTED, _check)
