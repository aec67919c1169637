"""PyG's explainers that read ids from the index, made to read ``hyperedge_index`` rightly.

PyG's own classes run on these layers too, but they take a hyperedge's id for a node's.
``GNNExplainer`` reads no ids, so it needs no such class.
"""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.explain import Explanation, algorithm
from torch_geometric.explain.algorithm.utils import clear_masks
from torch_geometric.nn import MessagePassing

from torch_geometric_hmn.operators import Incidence

_LEFT_BY_GRAPH_MASK = (
    "explain_message",
    "message_scale",
    "message_replacement",
    "latest_messages",
    "latest_source_embeddings",
    "latest_target_embeddings",
)


def _within_reach(
    model: torch.nn.Module, node_index: int | Tensor | None, edge_index: Tensor, num_nodes: int
) -> tuple[Tensor | None, Tensor | None]:
    """Masks of the nodes and incidences whose messages can reach these nodes."""
    if node_index is None:
        return None, None
    incidence = Incidence(edge_index, num_nodes=num_nodes).compact()
    nodes = torch.zeros(num_nodes, dtype=torch.bool, device=edge_index.device)
    nodes[node_index], incidences = True, None
    for _ in (module for module in model.modules() if isinstance(module, MessagePassing)):
        hyperedges = incidence.total(incidence.lift(nodes, "node").int(), "hyperedge") > 0
        incidences = incidence.lift(hyperedges, "hyperedge")
        nodes = nodes | (incidence.total(incidences.int(), "node") > 0)
    return nodes, incidences


class PGExplainer(algorithm.PGExplainer):
    """PyG's ``PGExplainer``. A hyperedge's embedding is the mean of its members' embeddings."""

    _get_hard_masks = staticmethod(_within_reach)

    def _get_inputs(
        self, embedding: Tensor, edge_index: Tensor, index: int | None = None
    ) -> Tensor:
        incidence = Incidence(edge_index, num_nodes=len(embedding)).compact()
        both = torch.cat([embedding, incidence.to_hyperedges(embedding, reduce="mean")])
        node, hyperedge = incidence.hyperedge_index
        return super()._get_inputs(both, torch.stack([node, hyperedge + len(embedding)]), index)


class AttentionExplainer(algorithm.AttentionExplainer):
    """PyG's ``AttentionExplainer``. For some nodes, it keeps the incidences that can reach them."""

    _get_hard_masks = staticmethod(_within_reach)


class GraphMaskExplainer(algorithm.GraphMaskExplainer):
    """PyG's ``GraphMaskExplainer``. A closed gate removes an incidence, with no stand-in message.

    Unlike PyG's class, it leaves the model as it found it.
    """

    _get_hard_masks = staticmethod(_within_reach)

    def forward(self, model: torch.nn.Module, *args: Any, **kwargs: Any) -> Explanation:
        learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
        try:
            return super().forward(model, *args, **kwargs)
        finally:
            for module in model.modules():
                for name in _LEFT_BY_GRAPH_MASK:
                    module.__dict__.pop(name, None)
                    module._parameters.pop(name, None)
            clear_masks(model)
            for parameter in learned:
                parameter.requires_grad_()
