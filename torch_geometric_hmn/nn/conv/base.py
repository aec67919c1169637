"""What the two hypergraph layers share."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing

from torch_geometric_hmn.kernels.sparse import Matrix, Pattern
from torch_geometric_hmn.nn.conv.cache import OperatorCache
from torch_geometric_hmn.nn.linear import Features, as_features
from torch_geometric_hmn.operators import Operator
from torch_geometric_hmn.operators.base import join_parts
from torch_geometric_hmn.operators.memberships import storage_dtype
from torch_geometric_hmn.operators.sampled import SampledPairs

_edge_indices: WeakKeyDictionary[Pattern, EdgeIndex] = WeakKeyDictionary()


def _edge_index(pattern: Pattern) -> EdgeIndex:
    """The first hop's sources and targets, sorted by target so that ``propagate`` fuses."""
    if pattern not in _edge_indices:
        index = torch.stack([pattern.col, pattern.row])
        _edge_indices[pattern] = EdgeIndex(index, sort_order="col")
    return _edge_indices[pattern]


class HypergraphLayer(MessagePassing):
    """A layer of the form ``base + bias + scale * operator @ message``.

    ``project`` gives ``message`` and ``base``, node by node. Inside a layer, features are
    ``[N, parts, channels]``: one part if real, two if complex.
    """

    SUPPORTS_FUSED_EDGE_INDEX = True
    operator_type: type[Operator]
    out_parts = 1
    scale = 1.0

    def __init__(self, in_channels: int, out_channels: int, cached: bool, bias: bool) -> None:
        super().__init__(aggr="sum", node_dim=0)
        self.in_channels, self.out_channels, self.cached = in_channels, out_channels, cached
        self.bias = torch.nn.Parameter(torch.zeros(out_channels)) if bias else None
        self._cache = OperatorCache()

    def reset_parameters(self) -> None:
        """Draws new weights and empties the cache."""
        for child in self.children():
            child.reset_parameters()
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)
        self._cache = OperatorCache()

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
        """Runs the layer.

        Args:
            x: Node features ``[N, in_channels]``, dense or sparse.
            hyperedge_index: ``[2, I]``, nodes in row 0 and hyperedges in row 1. Or a sparse
                ``[N, M]`` incidence matrix holding the EDVW. Or a prebuilt operator, which
                brings its own weights, normalisation, tolerance and fixed charge.
            hyperedge_weight: ``[M]``.
            incidence_weight: The edge-dependent vertex weights, ``[I]``.
            num_edges: M, if it is known.
            incidence_role: ``TAIL`` or ``HEAD`` per incidence, for a directed hypergraph.

        Returns:
            ``[N, out_channels]``.
        """
        features = as_features(x)
        operator = self.resolve(
            features,
            hyperedge_index,
            hyperedge_weight=hyperedge_weight,
            incidence_weight=incidence_weight,
            num_edges=num_edges,
            incidence_role=incidence_role,
        )
        return join_parts(self.convolve(features, operator))

    def _settings(self) -> dict[str, Any]:
        """This layer's arguments for its operator's ``from_incidence``."""
        raise NotImplementedError

    def _from_sample(self, sample: SampledPairs) -> Operator:
        raise NotImplementedError

    def resolve(self, x: Features, hypergraph: Any, **given: Any) -> Any:
        """The operator for the arguments of :meth:`forward`."""
        if isinstance(hypergraph, SampledPairs):
            hypergraph = self._from_sample(hypergraph)
        if not isinstance(hypergraph, Operator):
            dtype = storage_dtype(x.real if isinstance(x, Matrix) else x)
            arguments = {"hyperedge_index": hypergraph, "num_nodes": x.size(0), "dtype": dtype}
            arguments.update(given, **self._settings())
            build = self.operator_type.from_incidence  # type: ignore[attr-defined]
            return self._cache.get(build, **arguments) if self.cached else build(**arguments)
        if not isinstance(hypergraph, self.operator_type):
            raise TypeError(
                f"{type(self).__name__} got a {type(hypergraph).__name__}. "
                f"Pass a {self.operator_type.__name__}, or hyperedge_index."
            )
        for name, value in given.items():
            if value is not None and name != "num_edges":
                raise ValueError(f"The operator already holds the hypergraph. Leave out '{name}'.")
        if hypergraph.num_nodes != x.size(0):
            raise ValueError(
                f"The operator has {hypergraph.num_nodes} nodes, but 'x' has {x.size(0)} rows. "
                "Build it for this hypergraph, with num_nodes."
            )
        return hypergraph

    def project(self, x: Features) -> tuple[Tensor, Tensor | None]:
        """What each node sends, and what it keeps."""
        raise NotImplementedError

    def convolve(self, x: Features, operator: Any) -> Tensor:
        """:meth:`forward` on features in parts and a resolved operator."""
        if self.explain and self._edge_mask is not None:
            mask = self._edge_mask
            operator = operator.masked(mask.sigmoid() if self._apply_sigmoid else mask)
        return self._convolve(x, operator)

    def _convolve(self, x: Features, operator: Operator) -> Tensor:
        if isinstance(x, Tensor) and self._is_narrow(x):
            return self._propagate_first(x, operator)
        message, base = self.project(x)
        return self._send(operator, message, base, self.bias, self.out_parts)

    def _is_narrow(self, x: Tensor) -> bool:
        """Whether propagating the input is less work than propagating the output."""
        passes_before = 1 + (x.requires_grad and torch.is_grad_enabled())
        passes_after = 1 + torch.is_grad_enabled()
        # Real input turns complex on the way, which doubles the product and the map after it.
        widening = (self.out_parts // x.size(1)) ** 2
        return x.size(2) * passes_before * widening < self.out_channels * passes_after

    def _propagate_first(self, x: Tensor, operator: Operator) -> Tensor:
        raise NotImplementedError

    def _send(
        self,
        operator: Operator,
        x: Tensor,
        base: Tensor | None,
        bias: Tensor | None,
        parts: int,
        between_hops: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        terms = base, bias, parts, between_hops
        if self.explain or torch.compiler.is_compiling():  # PyG would not fuse
            return self.message_and_aggregate(None, x, operator, terms)
        edge_index = _edge_index(operator.first_factor.pattern)
        # propagate_type: (x: Tensor, operator: Any, terms: Any)
        return self.propagate(edge_index, x=x, operator=operator, terms=terms)

    def message_and_aggregate(
        self, edge_index: Any, x: Tensor, operator: Any, terms: Any
    ) -> Tensor:
        base, bias, parts, between_hops = terms
        gathered = operator.gather(x, parts)
        if between_hops is not None:
            gathered = between_hops(gathered)
        return operator.spread(x, gathered, base, bias, parts, self.scale)
