"""Attention between a node and each of its hyperedges."""

from typing import Literal, TypeAlias

import torch
from torch import Tensor

from torch_geometric_hmn.nn.linear import NodeFeatures, as_features, linear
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


def attention_scores(
    incidence: Incidence,
    x: NodeFeatures,
    hyperedge_attr: HyperedgeAttr,
    weight: Tensor,
    att: Tensor,
    negative_slope: float,
) -> Tensor:
    """``LeakyReLU(att . [W x, W e])`` per incidence and head."""
    heads = att.size(1)
    # With att folded into W, the hyperedges' features are never mapped to the full width.
    of_node, of_hyperedge = torch.einsum(
        "hsc,hci->shi", att.view(heads, 2, -1), weight.unflatten(0, (heads, -1))
    )
    if isinstance(hyperedge_attr, Tensor):
        hyperedges = linear(as_features(hyperedge_attr), of_hyperedge, "hyperedge_attr")
    else:
        members = incidence.normalized(incidence.edvw, "hyperedge")
        hyperedges = incidence.to_hyperedges(linear(x, of_hyperedge), members)
    nodes = linear(x, of_node)
    hyperedges = hyperedges.unsqueeze(1) if hyperedges.dim() < nodes.dim() else hyperedges
    scores = incidence.lift(nodes, "node") + incidence.lift(hyperedges, "hyperedge")
    return torch.nn.functional.leaky_relu(scores, negative_slope, inplace=negative_slope >= 0)
