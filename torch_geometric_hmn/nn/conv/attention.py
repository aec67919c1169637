"""Attention between a node and each of its hyperedges."""

from typing import Literal, TypeAlias

import torch
from torch import Tensor

from torch_geometric_hmn.nn.linear import (
    FeatureLinear,
    NodeFeatures,
    as_features,
    is_unhooked,
    linear,
)
from torch_geometric_hmn.operators import Incidence

HyperedgeAttr: TypeAlias = Tensor | Literal["mean"] | None


def stated_edges(num_edges: int | None, hyperedge_attr: HyperedgeAttr, attends: bool) -> int | None:
    """The number of hyperedges, if either argument gives it. Checks ``hyperedge_attr`` too."""
    if not attends and hyperedge_attr is not None:
        raise ValueError(
            "'hyperedge_attr' serves attention alone. Leave it out, or build the layer with "
            "use_attention=True. EDVW go in as incidence_weight=."
        )
    if not attends or (isinstance(hyperedge_attr, str) and hyperedge_attr == "mean"):
        return num_edges
    if not isinstance(hyperedge_attr, Tensor):
        raise ValueError(
            "Attention needs 'hyperedge_attr': a row per hyperedge, as wide as 'x'. "
            "To use the mean of each hyperedge's members, pass hyperedge_attr='mean'."
        )
    if hyperedge_attr.dim() not in (2, 3):
        raise ValueError(
            f"'hyperedge_attr' has shape {list(hyperedge_attr.shape)}. Give it a row per "
            "hyperedge, as wide as 'x'. EDVW go in as incidence_weight=."
        )
    return hyperedge_attr.size(-2) if num_edges is None else num_edges


def attention_scores(
    incidence: Incidence,
    x: NodeFeatures,
    hyperedge_attr: HyperedgeAttr,
    lin: FeatureLinear,
    att: Tensor,
    negative_slope: float,
) -> Tensor:
    """``LeakyReLU(att . [W x, W e])`` per incidence and head."""
    heads = att.size(1)
    halves = att.view(heads, 2, -1)
    is_mean = not isinstance(hyperedge_attr, Tensor)
    attr = x if is_mean else as_features(hyperedge_attr)
    if is_unhooked(lin, FeatureLinear):
        # With att folded into W, the rows are never mapped to the full width.
        of_node, of_hyperedge = torch.bmm(halves, lin.weight.unflatten(0, (heads, -1))).unbind(1)
        nodes = linear(x, of_node)
        hyperedges = linear(attr, of_hyperedge, name="hyperedge_attr")
    else:
        nodes = (lin(x).unflatten(-1, (heads, -1)) * halves[:, 0]).sum(-1)
        hyperedges = (lin(attr).unflatten(-1, (heads, -1)) * halves[:, 1]).sum(-1)
    if is_mean:
        members = incidence.normalized(incidence.edvw, "hyperedge")
        hyperedges = incidence._send("hyperedge", hyperedges, members, "sum")
    if hyperedges.dim() > nodes.dim():
        raise ValueError("'hyperedge_attr' is a batch, but 'x' is not. Expand x to [B, N, C].")
    hyperedges = hyperedges.unsqueeze(1) if hyperedges.dim() < nodes.dim() else hyperedges
    scores = incidence.lift(nodes, "node") + incidence.lift(hyperedges, "hyperedge")
    return torch.nn.functional.leaky_relu(scores, negative_slope, inplace=negative_slope >= 0)
