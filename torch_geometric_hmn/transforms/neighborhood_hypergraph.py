"""A hypergraph from the neighbourhoods of a graph."""

import numpy as np
import scipy.sparse
import torch

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.operators.checks import check_hypergraph
from torch_geometric_hmn.operators.host_matrices import product_size, scipy_matrix
from torch_geometric_hmn.transforms.base import HypergraphBuilder


class NeighborhoodHypergraph(HypergraphBuilder):
    r"""Makes a hyperedge of each node's neighbourhood in ``edge_index``.

    Hyperedge :math:`e` holds the nodes whose messages reach node :math:`e` within ``num_hops``.
    If there is an ``edge_weight``, the EDVW are the entries of :math:`(A + I)^{k}`, where a
    node's own self-loop takes the place of its 1 in :math:`I`. The graph stays in the data.

    If ``directed``, hyperedge :math:`e` leads from node :math:`e`, its only tail, to the nodes
    that its edges point to. The heads' EDVW are ``edge_weight``, or over several hops the entries
    of :math:`A (A + I)^{k - 1}`. With one hop, the hypergraph's walk is the graph's.

    Args:
        num_hops: The radius :math:`k` of the neighbourhoods.
        include_center: Whether node :math:`e` is a member of hyperedge :math:`e`.
        max_incidences: Refuse a further hop that may need more incidences than this.
        directed: Keep the edges' direction.

    Example:
        >>> from torch_geometric.data import Data
        >>> graph = Data(edge_index=torch.tensor([[0, 0], [1, 2]]), num_nodes=3)
        >>> data = NeighborhoodHypergraph(directed=True)(graph)
        >>> data.hyperedge_index.tolist(), data.incidence_role.tolist()
        ([[0, 1, 2, 1, 2], [0, 1, 2, 0, 0]], [-1, -1, -1, 1, 1])
    """

    def __init__(
        self,
        num_hops: int = 1,
        include_center: bool = True,
        max_incidences: int = 200_000_000,
        *,
        directed: bool = False,
    ) -> None:
        if num_hops < 1:
            raise ValueError(f"'num_hops' is {num_hops}. Give at least 1.")
        if directed and not include_center:
            raise ValueError("A directed hyperedge's tail is its center. Drop 'include_center'.")
        self.num_hops, self.directed = num_hops, directed
        self.include_center = include_center
        self.max_incidences = max_incidences

    def apply(self, data: IncidenceData) -> IncidenceData:
        if data.edge_index is None:
            raise ValueError("The data has no 'edge_index'. Set it, or use KNNHypergraph.")
        count, given, device = data.num_nodes, data.edge_weight, data.edge_index.device
        try:
            check_hypergraph(
                data.edge_index, incidence_weight=given, num_nodes=count, num_edges=count
            )
        except ValueError as error:
            raise ValueError(
                f"Read as incidences, the graph's edges are invalid: {error}"
            ) from None
        source, target = data.edge_index
        weight = (
            torch.ones(len(source), dtype=torch.bool) if given is None else given.cpu().double()
        )
        center, member = (source, target) if self.directed else (target, source)
        edges = scipy_matrix(center, member, weight, (count, count))
        loops = scipy.sparse.diags_array(edges.diagonal() == 0, dtype=edges.dtype, format="csr")
        step = edges + loops
        reach = edges if self.directed else step
        for _ in range(self.num_hops - 1):
            if (size := product_size(reach, step)) > self.max_incidences:
                raise ValueError(
                    f"Neighbourhoods of {self.num_hops} hops may need {size:,} incidences or more. "
                    "Lower 'num_hops', or raise 'max_incidences'."
                )
            reach = reach @ step
        reach.sort_indices()
        entries = reach.tocoo()
        kept = slice(None) if self.include_center else entries.row != entries.col
        index, edvw = np.stack([entries.col[kept], entries.row[kept]]), entries.data[kept]
        if self.directed:
            role = np.repeat(np.array([TAIL, HEAD], np.int8), [count, len(edvw)])
            data.incidence_role = torch.from_numpy(role).to(device)
            index = np.concatenate([np.tile(np.arange(count), (2, 1)), index], axis=1)
            edvw = np.concatenate([np.ones(count), edvw])
        data.hyperedge_index = torch.from_numpy(index).to(device, torch.long)
        data.num_hyperedges = count
        if given is not None:
            dtype = given.dtype if given.is_floating_point() else data.dtype
            data.incidence_weight = torch.from_numpy(edvw).to(dtype).to(device)
        return data
