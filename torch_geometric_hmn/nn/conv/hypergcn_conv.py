"""The HyperGCN layer."""

from typing import Any, Unpack

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from torch_geometric_hmn.nn.conv.arguments import Hypergraph
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.linear import FeatureLinear, as_features, as_output
from torch_geometric_hmn.operators import Incidence, Structure, inverse_power


class HyperGCNConv(HypergraphLayer):
    r"""The layer from `"HyperGCN: A New Method of Training Graph Convolutional Networks on
    Hypergraphs" <https://arxiv.org/abs/1809.02589>`_, with mediators.

    In each hyperedge it joins the two members whose rows of :math:`\mathbf{X} \mathbf{W}` lie
    furthest apart along a random direction, and joins every other member to both. Each of those
    edges has the weight :math:`w_e / (2 |e| - 3)`, times the EDVW at its two ends, scaled to a mean
    of 1 in the hyperedge. On that graph,

    .. math::
        \mathbf{X}' = \mathbf{D}^{-1/2} (\mathbf{A} + \mathbf{I}) \mathbf{D}^{-1/2}
        \mathbf{X} \mathbf{W} + \mathbf{b}.

    The direction is drawn with the weights and saved with them, so the layer gives the same result
    at each call. Among equal rows, the node with the higher number lies further along it, so
    where features repeat, the result depends on the numbering. The layer has no direction in the
    hypergraph, so tails and heads are alike.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        out_channels: Size of each output row.
        bias: Whether to learn :math:`\mathbf{b}`.
        **kwargs: For :class:`HypergraphLayer`, such as ``cached``.

    Example:
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> HyperGCNConv(8, 16)(x, index).shape
        torch.Size([4, 16])
    """

    direction: Tensor

    def __init__(
        self, in_channels: int, out_channels: int, bias: bool = True, **kwargs: Any
    ) -> None:
        if kwargs.get("aggr", "sum") not in ("sum", "add"):
            raise ValueError("HyperGCNConv adds up three kinds of edges, so leave out 'aggr'.")
        super().__init__(**kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.lin = FeatureLinear(in_channels, out_channels)
        self.bias = torch.nn.Parameter(torch.zeros(out_channels)) if bias else None
        self.register_buffer("direction", torch.randn(out_channels))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.direction.normal_()
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Hypergraph,
        hyperedge_weight: Tensor | None = None,
        **structure: Unpack[Structure],
    ) -> Tensor:
        """Runs the layer. The arguments are those of :meth:`HypergraphLayer.incidence`."""
        h = self.lin(as_features(x))
        incidence = self.incidence(h, hyperedge_index, hyperedge_weight, **structure)
        incidence = self.opened(incidence.compact().undirected())
        position = (h.detach() * self.direction).sum(-1)  # [N], or [N, B] for a batch
        edges = star_edges(incidence, position)

        degree = torch.ones_like(position)
        for senders, receivers in edges:
            sent = incidence.lift(incidence.total(senders, "hyperedge"), "hyperedge")
            degree = degree + incidence.total(receivers * sent, "node")
        scale = degree.rsqrt().unsqueeze(-1).to(h.dtype)

        out = scaled = scale * h  # the self-loops
        for senders, receivers in edges:
            sums = self.send(incidence.hop("hyperedge", senders), scaled)
            out = self.send(incidence.hop("node", receivers), sums, scaled, add=out)
        out = scale * out
        return as_output(out if self.bias is None else out + self.bias)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels})"


def star_edges(incidence: Incidence, position: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The graph, as three pairs of weights per incidence: those of senders and of receivers.

    A member is its hyperedge's highest, its lowest or a mediator, and sends to all that are not.
    """
    shape = -1, *[1] * (position.dim() - 1)
    share = incidence.share
    size = incidence.lift(incidence.total(share, "hyperedge"), "hyperedge")
    edvw = (size * incidence.normalized(incidence.edvw, "hyperedge")).view(shape)
    is_member = edvw > 0
    hyperedge_weight = incidence.entry_weight * inverse_power(share)
    weight = edvw * (hyperedge_weight / (2 * size - 3).clamp(min=1)).view(shape)

    # Ranks from 1 leave no ties, and 0 for what is no member.
    order = position.sort(dim=0, stable=True).indices
    rank = incidence.lift(order.argsort(dim=0).int() + 1, "node")
    is_highest = is_largest(incidence, rank * is_member)
    is_lowest = is_largest(incidence, (position.size(0) + 1 - rank) * is_member) & ~is_highest
    is_mediator = ~(is_highest | is_lowest)
    return [(edvw * is_in, weight * ~is_in) for is_in in (is_highest, is_lowest, is_mediator)]


def is_largest(incidence: Incidence, values: Tensor) -> Tensor:
    """Per incidence, whether no value in its hyperedge is larger."""
    hyperedge = incidence.hyperedge_index[1]
    largest = scatter(values, hyperedge, dim=0, dim_size=incidence.num_edges, reduce="max")
    return values == incidence.lift(largest, "hyperedge")
