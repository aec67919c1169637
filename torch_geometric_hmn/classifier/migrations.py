"""Brings an older model file's contents to today's layout, a version at a time.

A step reads and writes plain fields and tensors only, so no change to a class can affect it.
"""

from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.estimator.file_layout import Array, Contents, number


def _from_version_1(contents: Contents) -> None:
    """Version 1 was a tree of the classes of release 0.1.0, with numbered tensors as leaves."""
    described, numbered = contents.fields, contents.tensors

    def plain(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "tensor" in value:
            return numbered[value["tensor"]]
        if "csr" in value:
            return list(map(plain, value["csr"]))
        content = value["mapping" if "mapping" in value else "fields"]
        return {key: plain(item) for key, item in content.items()}

    tree = plain(described)
    state, weights = tree["state"], tree["networks"]
    scaling, memory, blend = state["scaling"], state["memory"], state["blend"]
    labels, examples = memory["labels"], blend["examples"]
    fields = {
        "settings": described["settings"],
        "metadata": described["metadata"],
        "feature_source": scaling["source"],
        "features_are_counts": scaling["are_counts"],
        "multi_label": labels["multi_label"],
        "num_features": scaling["width"],
        "num_hyperedges": memory["num_hyperedges"],
        "num_classes": state["num_classes"],
        "node_names": memory["node_names"],
        "hyperedge_names": memory["hyperedge_names"],
        "feature_names": state["feature_names"],
        "class_names": state["class_names"],
        "grouped": False,
        "phase": "pair",
        "trust": 1.0,
        "fitted_tolerance": state["tolerance"],
        "learned_charge": None,
        "ridge_rate": examples["rate"],
        "weights_alone": blend["alone"],
        "weights_with_labels": blend["with_labels"],
        "history": state["history"],
    }
    tensors = {
        "classes": state["classes"],
        "features.scale": scaling["scale"],
        "labels.nodes": labels["nodes"],
        "labels.targets": labels["targets"],
        "labels.incidences": memory["incidences"],
        "bayes.weight": blend["bayes"]["weight"],
        "bayes.bias": blend["bayes"]["bias"],
        "examples.targets": examples["targets"],
        "examples.coefficients": examples["coefficients"],
        "validation.mask": state["validation_mask"],
        "validation.logits": state["validation_logits"],
        "smoothing.hidden.weight": weights["smoothing.first"],
        "smoothing.hidden.bias": weights["smoothing.first_bias"],
        "smoothing.output.weight": weights["smoothing.second"],
        "smoothing.output.bias": weights["smoothing.bias"],
    }
    if isinstance(examples["x"], Tensor):
        tensors |= {"features.center": scaling["center"], "examples.features": examples["x"]}
    else:
        tensors["features.columns"] = scaling["columns"]
        names = "examples.row_starts", "examples.columns", "examples.values"
        tensors.update(zip(names, examples["x"], strict=True))
    layers = [("hidden", "first")]
    layers += [(f"output.{k}", f"second.{k}") for k in range(len(weights["smoothing.bias"]))]
    for new, old in layers:
        tensors[f"magnetic.{new}.self"] = weights[f"magnetic.{old}.lin_self.weight"]
        tensors[f"magnetic.{new}.neighbours"] = weights[f"magnetic.{old}.lin_neigh.weight"]
        tensors[f"magnetic.{new}.bias"] = weights[f"magnetic.{old}.bias"]
    if described["settings"]["learn_q"]:
        bits = weights["magnetic.charge._extra_state"][:2].long()
        initial, limit = bits.view(torch.float64).tolist()
        fields["learned_charge"] = {"initial": initial, "limit": limit}
        tensors["charge.offset"] = weights["magnetic.charge.offset"]
    contents.fields, contents.tensors = fields, tensors


def _from_version_2(contents: Contents) -> None:
    """Version 2 kept the held-out nodes' logits, and mixed them with the prior by one trust."""
    logits = Array("validation.logits", "float", "held_out classes", convert=Tensor.cpu).read(
        contents
    )
    targets = Array("labels.targets", "float", "labels classes", convert=Tensor.cpu).read(contents)
    trust = number("trust", 0, 1).read(contents)
    count, num_classes = targets.shape
    if contents.fields["multi_label"]:
        proba, prior = logits.sigmoid(), (targets.sum(0) + 0.5) / (count + 1)
    else:
        proba, shares = logits.softmax(1), (targets.sum(0) + 0.5) / (count + num_classes / 2)
        chi_square = count * num_classes * (shares - shares.mean()).square().sum()
        evened = (num_classes - 1) / chi_square.clamp(min=num_classes - 1)
        prior = shares.lerp(shares.mean(), evened)
    contents.tensors["validation.probabilities"] = proba.lerp(prior, 1 - trust)
    contents.fields |= {"features_are_mixed": False, "weights_with_some": None}


MIGRATIONS = {1: _from_version_1, 2: _from_version_2}
