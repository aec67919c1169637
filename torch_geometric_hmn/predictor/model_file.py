"""What a fit learns, and its layout in the model file. Users' files depend on every name here."""

from dataclasses import dataclass

import torch

from torch_geometric_hmn.classifier.layout import Fields, Tensors
from torch_geometric_hmn.classifier.model_file import scaling_from_layout, scaling_to_layout
from torch_geometric_hmn.io.output.contents import are_finite, are_names, require
from torch_geometric_hmn.operators.member_sets import KINDS
from torch_geometric_hmn.predictor.evidence import widths
from torch_geometric_hmn.predictor.features import Components
from torch_geometric_hmn.predictor.members import SOURCES
from torch_geometric_hmn.predictor.network import Scorer
from torch_geometric_hmn.predictor.validation import Rehearsal

KIND, VERSION = "HyperedgePredictor", 1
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


def to_layout(fitted: Fitted) -> tuple[Fields, Tensors]:
    """Everything in the file but the settings and the metadata."""
    validation = fitted.validation
    fields = {
        "directed": fitted.is_directed,
        "has_features": fitted.components is not None,
        "num_validated": validation.count,
        "slopes": {kind: slope for kind, (slope, _) in validation.curves.items()},
        "offsets": {kind: offset for kind, (_, offset) in validation.curves.items()},
        "auc": validation.auc,
        "own_auc": validation.own_auc,
        "weights_for_members": validation.member_blend,
        "shortlisted": validation.shortlisted,
    }
    tensors = {f"network.{name}": value for name, value in fitted.network.state_dict().items()}
    if (components := fitted.components) is not None:
        about, scales = scaling_to_layout(components.scaling)
        fields |= about | {"feature_names": components.names}
        tensors |= scales | {"features.basis": components.basis, "features.mean": components.center}
    return fields, tensors


def from_layout(fields: Fields, tensors: Tensors) -> Fitted:
    """The inverse of :func:`to_layout`. Raises unless the parts fit together."""
    require(all(bool(tensor.isfinite().all()) for tensor in tensors.values()), "a tensor")
    require(isinstance(fields["directed"], bool), "directed")
    components = _components(fields, tensors) if fields["has_features"] else None
    heads, width, inner = tensors["network.weight.partners"].shape
    require(0 < heads * width <= _MAX_CHANNELS and width == inner, "network.weight.partners")
    network = Scorer(*widths(0 if components is None else len(components.center)), heads, width)
    state = {name: tensors[f"network.{name}"] for name in network.state_dict()}
    for name, expected in network.state_dict().items():
        require(state[name].shape == expected.shape, f"network.{name}")
    network.load_state_dict(state)
    kinds = [kind for kind in KINDS if kind in fields["slopes"]]
    require(bool(kinds), "slopes")
    slopes, offsets = _numbers(fields["slopes"], kinds), _numbers(fields["offsets"], kinds)
    validation = Rehearsal(
        count=int(fields["num_validated"]),
        curves={kind: (slopes[kind], offsets[kind]) for kind in kinds},
        auc=_numbers(fields["auc"], kinds),
        own_auc=_numbers(fields["own_auc"], kinds),
        member_blend=_numbers(fields["weights_for_members"], list(SOURCES)),
        shortlisted=_numbers(fields, ["shortlisted"])["shortlisted"],
    )
    return Fitted(fields["directed"], components, network, validation)


def _components(fields: Fields, tensors: Tensors) -> Components:
    scaling = scaling_from_layout(fields, tensors)
    basis, center = tensors["features.basis"], tensors["features.mean"]
    require(scaling.source in ("dense", "sparse"), "feature_source")
    per_column = scaling.center if scaling.columns is None else scaling.columns
    require(per_column is not None and per_column.shape == scaling.scale.shape, "features.scale")
    fits = (
        basis.dim() == 2
        and center.dim() == 1
        and basis.shape == (*scaling.scale.shape, *center.shape)
    )
    require(fits and basis.numel() > 0 and basis.dtype == center.dtype == torch.float32, "features")
    require(len(center) <= _MAX_CHANNELS, "features.mean")
    is_sparse = scaling.columns is not None
    require(scaling.width >= len(basis) if is_sparse else scaling.width == len(basis), "features")
    names = fields["feature_names"]
    require(names is None or are_names(names), "feature_names")
    return Components(scaling, basis, center, names)


def _numbers(given: Fields, names: list[str]) -> dict[str, float]:
    require(are_finite(given[name] for name in names), "a number")
    return {name: float(given[name]) for name in names}
