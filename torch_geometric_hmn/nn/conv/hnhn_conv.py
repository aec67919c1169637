"""The HNHN layer."""

from typing import Any, Unpack

from torch import Tensor
from torch.nn.functional import relu

from torch_geometric_hmn.nn.conv.arguments import Hypergraph
from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.hyperedge_state import HyperedgeState
from torch_geometric_hmn.nn.linear import FeatureLinear, as_features, as_output
from torch_geometric_hmn.operators import Incidence, Structure, Term

_MAX_POWER = 30  # such a power of any size or degree is finite in float64


class HNHNConv(HypergraphLayer):
    r"""The layer from `"HNHN: Hypergraph Networks with Hyperedge Neurons"
    <https://arxiv.org/abs/2006.12278>`_.

    .. math::
        \mathbf{e} = \operatorname{ReLU}\left(\operatorname{mean}_{v \in e}
        (\mathbf{W}_1 \mathbf{x}_v + \mathbf{b}_1)\right), \qquad
        \mathbf{x}'_v = \operatorname{mean}_{e \ni v} (\mathbf{W}_2 \mathbf{e} + \mathbf{b}_2)

    In the first mean a node counts by its EDVW times its degree to the power ``beta``. In the
    second a hyperedge counts by its weight times its size to the power ``alpha``. The layer has
    no direction, so tails and heads are alike.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        out_channels: Size of each output row.
        alpha: Above 0, large hyperedges count more.
        beta: Above 0, nodes that are in many hyperedges count more.
        bias: Whether to learn the two biases.
        hyperedge_dim: Size of each row of ``hyperedge_attr``, whose image is added before the ReLU.
        **kwargs: For :class:`HypergraphLayer`, such as ``cached`` and ``aggr``.

    Example:
        >>> import torch
        >>> x, index = torch.randn(4, 8), torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> HNHNConv(8, 16, alpha=-1.5, beta=-0.5)(x, index).shape
        torch.Size([4, 16])
    """

    keeps_width = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        alpha: float = 0.0,
        beta: float = 0.0,
        bias: bool = True,
        *,
        hyperedge_dim: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        if not (abs(alpha) <= _MAX_POWER and abs(beta) <= _MAX_POWER):
            raise ValueError(
                f"'alpha' is {alpha} and 'beta' {beta}. Keep both within ±{_MAX_POWER}."
            )
        self.alpha, self.beta, self.hyperedge_dim = alpha, beta, hyperedge_dim
        self.lin_node = FeatureLinear(in_channels, out_channels, bias)
        self.lin_hyperedge = FeatureLinear(out_channels, out_channels, bias)
        self.state = HyperedgeState(hyperedge_dim, out_channels)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Hypergraph,
        hyperedge_weight: Tensor | None = None,
        hyperedge_attr: Tensor | None = None,
        *,
        return_hyperedge_attr: bool = False,
        **structure: Unpack[Structure],
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Runs the layer. The other arguments are those of :meth:`HypergraphLayer.incidence`.

        Args:
            hyperedge_attr: ``[M, hyperedge_dim]``. It may be left out where it is returned.
            return_hyperedge_attr: Whether to return the hyperedges' new features too. They are
                ``hyperedge_dim`` wide or, without one, ``out_channels``.
        """
        features = as_features(x)
        entering = self.state.enter(hyperedge_attr, features, return_hyperedge_attr)
        incidence = self.incidence(
            features, hyperedge_index, hyperedge_weight, hyperedge_attr, **structure
        )
        if entering is None and not return_hyperedge_attr:
            incidence = incidence.compact()
        chain = self.opened(incidence).derived(hops, alpha=self.alpha, beta=self.beta)
        up, down = self.hold(incidence, chain).hops

        hyperedges = self.send(up, features, lin=self.lin_node, add=entering)
        hyperedges = relu(hyperedges, inplace=not self.is_watched)
        out = as_output(self.send(down, hyperedges, lin=self.lin_hyperedge))
        return (out, self.state.leave(hyperedges)) if return_hyperedge_attr else out

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, alpha={self.alpha}, "
            f"beta={self.beta}{self.describe_aggr()})"
        )


def hops(incidence: Incidence, alpha: float, beta: float) -> Term:
    incidence = incidence.undirected()
    up, down = incidence.edvw, incidence.entry_weight
    if beta:
        is_open = down > 0
        degree = incidence.total(incidence.share * is_open, "node").clamp(min=1)
        up = up * incidence.lift(degree**beta, "node")
    if alpha:
        size = incidence.total(incidence.share, "hyperedge").clamp(min=1)
        down = down * incidence.lift(size**alpha, "hyperedge")
    gather = incidence.hop("hyperedge", incidence.normalized(up, "hyperedge"))
    spread = incidence.hop("node", incidence.normalized(down, "node"))
    return Term((gather, spread), is_real=True)
