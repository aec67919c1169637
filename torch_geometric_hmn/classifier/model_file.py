"""Puts a fitted classifier into the layout of the model file, and takes it out again."""

import torch

from torch_geometric_hmn.classifier.blend import Blend
from torch_geometric_hmn.classifier.experts import Exemplars, NaiveBayes
from torch_geometric_hmn.classifier.fitted import Fitted
from torch_geometric_hmn.classifier.labels import Labelled
from torch_geometric_hmn.classifier.layout import Fields, Tensors
from torch_geometric_hmn.classifier.memory import Memory
from torch_geometric_hmn.classifier.networks import Networks
from torch_geometric_hmn.classifier.scaling import Rows, Scaling
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.operators.sparse_rows import SparseRows


def to_layout(fitted: Fitted) -> tuple[Fields, Tensors]:
    """Everything in the file but the settings and the metadata."""
    memory, blend, (about, scales) = fitted.memory, fitted.blend, scaling_to_layout(fitted.scaling)
    examples, charge = blend.examples, fitted.networks.magnetic.charge
    fields = {
        **about,
        "multi_label": memory.labels.multi_label,
        "grouped": memory.labels.groups is not None,
        "num_hyperedges": memory.num_hyperedges,
        "num_classes": fitted.num_classes,
        "node_names": memory.node_names,
        "hyperedge_names": memory.hyperedge_names,
        "feature_names": fitted.feature_names,
        "class_names": fitted.class_names,
        "phase": fitted.phase,
        "trust": blend.trust,
        "fitted_tolerance": fitted.tolerance,
        "learned_charge": charge and {"initial": charge.initial, "limit": charge.q_max},
        "ridge_rate": examples.rate,
        "weights_alone": blend.alone,
        "weights_with_labels": blend.with_labels,
        "history": fitted.history,
    }
    tensors = {
        "classes": fitted.classes,
        **scales,
        "labels.nodes": memory.labels.nodes,
        "labels.targets": memory.labels.targets,
        "labels.groups": memory.labels.groups,
        "labels.incidences": memory.incidences,
        "bayes.weight": blend.bayes.weight,
        "bayes.bias": blend.bayes.bias,
        "examples.targets": examples.targets,
        "examples.coefficients": examples.coefficients,
        "validation.mask": fitted.validation_mask,
        "validation.probabilities": fitted.validation_proba,
        **_weights(fitted.networks),
    }
    if isinstance(examples.x, SparseRows):
        tensors["examples.row_starts"] = examples.x.pattern.ptr
        tensors["examples.columns"] = examples.x.pattern.col
        tensors["examples.values"] = examples.x.real
    else:
        tensors["examples.features"] = examples.x
    return fields, {name: tensor for name, tensor in tensors.items() if tensor is not None}


def from_layout(fields: Fields, on_host: Tensors, device: torch.device | str) -> Fitted:
    """The inverse of :func:`to_layout`, on ``device``. The contents must have been checked."""
    tensors = {
        name: t.to(device) for name, t in on_host.items() if not name.startswith("features.")
    }
    scaling = scaling_from_layout(fields, on_host)
    width = len(scaling.scale)
    is_dense = fields["feature_source"] == "dense"
    return Fitted(
        scaling=scaling,
        memory=Memory(
            labels=Labelled(
                tensors["labels.nodes"],
                tensors["labels.targets"],
                fields["multi_label"],
                tensors["labels.groups"] if fields["grouped"] else None,
            ),
            incidences=tensors["labels.incidences"],
            num_hyperedges=fields["num_hyperedges"],
            node_names=fields["node_names"],
            hyperedge_names=fields["hyperedge_names"],
        ),
        networks=_networks(fields, tensors, width),
        blend=Blend(
            bayes=NaiveBayes(tensors["bayes.weight"], tensors["bayes.bias"]),
            examples=Exemplars(
                x=tensors["examples.features"] if is_dense else _sparse_examples(tensors, width),
                targets=tensors["examples.targets"],
                coefficients=tensors["examples.coefficients"],
                rate=fields["ridge_rate"],
            ),
            alone={name: float(w) for name, w in fields["weights_alone"].items()},
            with_labels={name: float(w) for name, w in fields["weights_with_labels"].items()},
            trust=float(fields["trust"]),
        ),
        classes=tensors["classes"],
        num_classes=fields["num_classes"],
        class_names=fields["class_names"],
        feature_names=fields["feature_names"],
        phase=fields["phase"],
        tolerance=fields["fitted_tolerance"],
        history=fields["history"],
        validation_mask=tensors["validation.mask"],
        validation_proba=tensors["validation.probabilities"],
    )


def scaling_to_layout(scaling: Scaling) -> tuple[Fields, Tensors]:
    fields = {
        "feature_source": scaling.source,
        "features_are_counts": scaling.are_counts,
        "num_features": scaling.width,
    }
    tensors = {"scale": scaling.scale, "center": scaling.center, "columns": scaling.columns}
    return fields, {f"features.{name}": t for name, t in tensors.items() if t is not None}


def scaling_from_layout(fields: Fields, tensors: Tensors) -> Scaling:
    is_dense = fields["feature_source"] == "dense"
    return Scaling(
        source=fields["feature_source"],
        width=fields["num_features"],
        scale=tensors["features.scale"],
        center=tensors["features.center"] if is_dense else None,
        columns=None if is_dense else tensors["features.columns"],
        are_counts=fields["features_are_counts"],
    )


def _sparse_examples(tensors: Tensors, width: int) -> Rows:
    ptr, col = tensors["examples.row_starts"].int(), tensors["examples.columns"].int()
    return SparseRows(Pattern(ptr, col, width), tensors["examples.values"])


def _weights(networks: Networks) -> Tensors:
    """The networks' parameters by their names in the file."""
    smoothing, magnetic = networks.smoothing, networks.magnetic
    weights: Tensors = {
        "smoothing.hidden.weight": smoothing.first,
        "smoothing.hidden.bias": smoothing.first_bias,
        "smoothing.output.weight": smoothing.second,
        "smoothing.output.bias": smoothing.bias,
    }
    names = ["hidden", *(f"output.{k}" for k in range(len(magnetic.second)))]
    for name, layer in zip(names, magnetic.layers()):
        assert layer.bias is not None
        weights[f"magnetic.{name}.self"] = layer.lin_self.weight
        weights[f"magnetic.{name}.neighbours"] = layer.lin_neigh.weight
        weights[f"magnetic.{name}.bias"] = layer.bias
    if magnetic.charge is not None:
        weights["charge.offset"] = magnetic.charge.offset
    return weights


@torch.no_grad()
def _networks(fields: Fields, tensors: Tensors, width: int) -> Networks:
    bias, charge = tensors["smoothing.output.bias"], fields["learned_charge"]
    members, num_classes = bias.shape
    charge = None if charge is None else (charge["initial"], charge["limit"])
    networks = Networks(width, num_classes, members, charge)
    for name, weight in _weights(networks).items():
        if (weight.shape, weight.dtype) != (tensors[name].shape, tensors[name].dtype):
            raise ValueError(f"{name} does not fit the rest")
    networks.allocate(bias.device)
    for name, weight in _weights(networks).items():
        weight.copy_(tensors[name])
    return networks
