"""Attention between a node and each of its hyperedges."""

from typing import Literal, TypeAlias

import torch
from torch import Tensor

from torch_geometric_hmn.nn.hyperedge_state import HyperedgeState
from torch_geometric_hmn.nn.linear import (
    FeatureLinear,
    NodeFeatures,
    as_features,
    is_unhooked,
    linear,
)
from torch_geometric_hmn.operators import Incidence

HyperedgeAttr: TypeAlias = Tensor | Literal["mean"] | None
# The hyperedge_index, and a coefficient for each of its columns and each head.
AttentionWeights: TypeAlias = tuple[Tensor, Tensor]


def check_attention(
    attr: HyperedgeAttr, attends: bool, hyperedge_dim: int | None, is_returned: bool
) -> None:
    """Refuses what a layer's attention lacks, and what a layer without any would ignore."""
    if is_returned and not attends:
        raise ValueError("This layer has no attention to return. Pass use_attention=True.")
    if hyperedge_dim is not None:
        return  # HyperedgeState checks the rest
    if not attends and attr is not None:
        raise ValueError(
            "Without a hyperedge_dim, 'hyperedge_attr' serves attention alone. Leave it out, or "
            "build the layer with use_attention=True. EDVW go in as incidence_weight=."
        )
    is_mean = isinstance(attr, str) and attr == "mean"
    if attends and not (is_mean or isinstance(attr, Tensor)):
        raise ValueError(
            "Attention needs 'hyperedge_attr': a row per hyperedge, as wide as 'x'. "
            "To use the mean of each hyperedge's members, pass hyperedge_attr='mean'."
        )


def attention_scores(
    incidence: Incidence,
    x: NodeFeatures,
    hyperedge_attr: HyperedgeAttr,
    lin: FeatureLinear,
    state: HyperedgeState,
    att: Tensor,
    negative_slope: float,
) -> Tensor:
    """``LeakyReLU(att . [W x, W e])`` per incidence and head.

    If ``state`` has a map, that takes the place of W for the hyperedges.
    """
    heads = att.size(1)
    halves = att.view(heads, 2, -1)
    is_mean = not isinstance(hyperedge_attr, Tensor)
    attr = x if is_mean else as_features(hyperedge_attr, "hyperedge_attr")
    entering = None if state.lin is None else state.enter(hyperedge_attr, x)
    if entering is None and is_unhooked(lin, FeatureLinear):
        # With att folded into W, the rows are never mapped to the full width.
        of_node, of_hyperedge = torch.bmm(halves, lin.weight.unflatten(0, (heads, -1))).unbind(1)
        nodes = linear(x, of_node)
        hyperedges = linear(attr, of_hyperedge, names=("hyperedge_attr", "hyperedge_dim"))
    else:
        entering = lin(attr) if entering is None else entering
        nodes = (lin(x).unflatten(-1, (heads, -1)) * halves[:, 0]).sum(-1)
        hyperedges = (entering.unflatten(-1, (heads, -1)) * halves[:, 1]).sum(-1)
    if is_mean:
        members = incidence.normalized(incidence.edvw, "hyperedge")
        hyperedges = incidence._send("hyperedge", hyperedges, members, "sum")
    if hyperedges.dim() > nodes.dim():
        raise ValueError("'hyperedge_attr' is a batch, but 'x' is not. Expand x to [B, N, C].")
    hyperedges = hyperedges.unsqueeze(1) if hyperedges.dim() < nodes.dim() else hyperedges
    scores = incidence.lift(nodes, "node") + incidence.lift(hyperedges, "hyperedge")
    return torch.nn.functional.leaky_relu(scores, negative_slope, inplace=negative_slope >= 0)
