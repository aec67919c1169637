"""What the two hypergraph networks share."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.nn.activation import check_probability
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.linear import as_features
from torch_geometric_hmn.operators.base import join_parts, split_parts
from torch_geometric_hmn.operators.sampled import SampledPairs


class LayerStack(torch.nn.Module):
    """Layers on one operator, which the first of them builds, caches and charges."""

    convs: Any

    def __init__(self, convs: Iterable[HypergraphLayer], dropout: float) -> None:
        super().__init__()
        check_probability(dropout)
        self.convs, self.dropout = torch.nn.ModuleList(convs), dropout

    @property
    def num_layers(self) -> int:
        return len(self.convs)

    def reset_parameters(self) -> None:
        """Draws new weights and empties the cache."""
        for conv in self.convs:
            conv.reset_parameters()

    def after_layer(self, layer: int, x: Tensor) -> Tensor:
        """The node-wise step on that layer's output; after the last layer, the logits."""
        raise NotImplementedError

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Any,
        hyperedge_weight: Tensor | None = None,
        *,
        incidence_weight: Tensor | None = None,
        num_edges: int | None = None,
        incidence_role: Tensor | None = None,
    ) -> Tensor:
        """Returns logits ``[N, out_channels]``. The arguments are those of a layer."""
        if isinstance(hyperedge_index, SampledPairs) and hyperedge_index.num_hops < self.num_layers:
            raise ValueError(
                f"The batch reaches {hyperedge_index.num_hops} hops, but the model has "
                f"{self.num_layers} layers. Give 'num_neighbors' a count per layer."
            )
        features: Any = as_features(x)
        operator = self.convs[0].resolve(
            features,
            hyperedge_index,
            hyperedge_weight=hyperedge_weight,
            incidence_weight=incidence_weight,
            num_edges=num_edges,
            incidence_role=incidence_role,
        )
        for layer, conv in enumerate(self.convs):
            if conv._forward_hooks or conv._forward_pre_hooks:  # they expect ordinary tensors
                out = split_parts(conv(join_parts(features) if layer else x, operator))
            else:
                out = conv.convolve(features, operator)
            features = self.after_layer(layer, out)
        return features


def layer_sizes(first: int, hidden: int, num_layers: int, last: int) -> list[tuple[int, int]]:
    if num_layers < 1:
        raise ValueError(f"'num_layers' is {num_layers}. Use at least 1.")
    sizes = [first, *[hidden] * (num_layers - 1), last]
    return list(zip(sizes, sizes[1:]))
