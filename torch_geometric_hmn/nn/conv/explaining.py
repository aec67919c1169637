"""How a layer meets PyG's explainers, which expect one mask entry per column of the index."""

from torch import Tensor
from torch_geometric.nn import MessagePassing

from torch_geometric_hmn.nn.conv.arguments import CheckedHypergraph
from torch_geometric_hmn.nn.linear import NodeFeatures
from torch_geometric_hmn.operators import Incidence


def mask_of(layer: MessagePassing) -> Tensor | None:
    """What an explainer scales each incidence by in this layer, if anything."""
    if type(layer).explain_message is not MessagePassing.explain_message:
        raise ValueError(
            "A hypergraph layer applies an explainer's mask to its incidences, not to its "
            "messages, so explain_message cannot be overridden. Override message instead."
        )
    if layer._edge_mask is None:
        return getattr(layer, "message_scale", None)  # GraphMask's gates
    return layer._edge_mask.sigmoid() if layer._apply_sigmoid else layer._edge_mask


def show_inputs(layer: MessagePassing, x: NodeFeatures, graph: CheckedHypergraph) -> None:
    """Leaves on the layer what GraphMask computes each incidence's gate from."""
    if "explain_message" not in layer.__dict__ or not isinstance(graph, Incidence):
        return
    if not isinstance(x, Tensor) or x.is_sparse or x.numel() == 0:
        return
    x = x.detach().real if x.is_complex() else x.detach()
    x = x if x.dim() == 2 else x[:, 0]
    layer.latest_source_embeddings = graph.lift(x, "node")
    layer.latest_target_embeddings = graph.lift(
        graph._send("hyperedge", x, None, "mean"), "hyperedge"
    )
    # A message is a linear map of its source, so it would tell the gate nothing more.
    layer.latest_messages = x.new_zeros(graph.num_incidences, layer.out_channels)
