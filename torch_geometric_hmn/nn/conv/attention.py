"""Attention between a node and each of its hyperedges."""

from typing import Any, Literal, TypeAlias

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


def check_attention(use_attention: bool, hyperedge_attr: HyperedgeAttr) -> None:
    if not use_attention and hyperedge_attr is not None:
        raise ValueError(
            "'hyperedge_attr' serves attention alone. Leave it out, or build the layer with "
            "use_attention=True. EDVW go in as incidence_weight=."
        )
    is_mean = isinstance(hyperedge_attr, str) and hyperedge_attr == "mean"
    if use_attention and not (is_mean or isinstance(hyperedge_attr, Tensor)):
        raise ValueError(
            "Attention needs 'hyperedge_attr': a row per hyperedge, as wide as 'x'. "
            "To use the mean of each hyperedge's members, pass hyperedge_attr='mean'."
        )


def stated_edges(num_edges: int | None, hyperedge_attr: HyperedgeAttr) -> int | None:
    """The number of hyperedges, if either argument gives it."""
    if not isinstance(hyperedge_attr, Tensor):
        return num_edges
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
    lin: torch.nn.Module,
    att: Tensor,
    negative_slope: float,
) -> Tensor:
    """``LeakyReLU(att . [W x, W e])`` per incidence and head."""
    heads, halves = att.size(1), att.view(att.size(1), 2, -1)

    def scores_of(rows: NodeFeatures, half: int, name: str) -> Tensor:
        if not is_unhooked(lin, FeatureLinear):
            return (lin(rows).unflatten(-1, (heads, -1)) * halves[:, half]).sum(-1)
        # With att folded into W, the rows are never mapped to the full width.
        weight: Any = lin.weight
        folded = torch.bmm(halves[:, half : half + 1], weight.unflatten(0, (heads, -1)))
        return linear(rows, folded.squeeze(1), name)

    nodes = scores_of(x, 0, "x")
    if isinstance(hyperedge_attr, Tensor):
        hyperedges = scores_of(as_features(hyperedge_attr), 1, "hyperedge_attr")
    else:
        members = incidence.normalized(incidence.edvw, "hyperedge")
        hyperedges = incidence._send("hyperedge", scores_of(x, 1, "x"), members, "sum")
    if hyperedges.dim() > nodes.dim():
        raise ValueError("'hyperedge_attr' is a batch, but 'x' is not. Expand x to [B, N, C].")
    hyperedges = hyperedges.unsqueeze(1) if hyperedges.dim() < nodes.dim() else hyperedges
    scores = incidence.lift(nodes, "node") + incidence.lift(hyperedges, "hyperedge")
    return torch.nn.functional.leaky_relu(scores, negative_slope, inplace=negative_slope >= 0)
