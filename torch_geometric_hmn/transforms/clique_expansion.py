"""The graph that joins the members of each hyperedge."""

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators.host_matrices import product_size, scipy_matrix
from torch_geometric_hmn.transforms.base import HypergraphTransform, without_edges


class CliqueExpansion(HypergraphTransform):
    r"""Turns a hypergraph into a plain ``Data`` with an edge wherever two nodes share a hyperedge.

    .. math::
        A = Y \operatorname{diag}(w) Y^\top

    gives ``edge_index`` and ``edge_weight``, without self-loops. In a directed hypergraph edges
    run from tails to heads. A hyperedge of :math:`k` members makes :math:`k (k - 1)` edges.

    Args:
        use_edvw: Put the EDVW :math:`R` in the place of :math:`Y`, though not for tails.
        max_edges: Refuse a hypergraph that may need more edges than this. Each takes about 50
            bytes while it is built.

    Example:
        >>> CliqueExpansion()(IncidenceData.from_sets([[0, 1, 2]])).edge_index.tolist()
        [[0, 0, 1, 1, 2, 2], [1, 2, 0, 2, 0, 1]]
    """

    def __init__(self, use_edvw: bool = False, max_edges: int = 200_000_000) -> None:
        self.use_edvw = use_edvw
        self.max_edges = max_edges

    def apply(self, data: IncidenceData) -> Data:
        merged, shape = data.incidence().merged()[0], (data.num_nodes, data.num_hyperedges)
        leaving, arriving = merged.entry_weight, merged.edvw
        if not self.use_edvw:
            heads_counted = (
                merged.is_counted if merged.is_head is None else merged.is_counted & merged.is_head
            )
            arriving = heads_counted.to(arriving.dtype)
        elif merged.is_head is None:
            leaving = leaving * arriving
        tails, heads = (
            scipy_matrix(merged.wiring.row, merged.wiring.col, values.to(data.dtype), shape)
            for values in (leaving, arriving)
        )
        tails.eliminate_zeros()
        heads.eliminate_zeros()
        if (size := product_size(heads, by_hyperedge := tails.T.tocsr())) > self.max_edges:
            raise ValueError(
                f"The clique expansion may have {size:,} edges, more than max_edges = "
                f"{self.max_edges:,}. Use StarExpansion, or drop the largest hyperedges."
            )
        # Transposing sorts the product's columns in linear time.
        entries = (heads @ by_hyperedge).T.tocsr().tocoo()
        kept, device = entries.row != entries.col, merged.device
        index = torch.from_numpy(np.stack([entries.row[kept], entries.col[kept]]))
        return Data(
            edge_index=index.to(device, torch.long),
            edge_weight=torch.from_numpy(entries.data[kept]).to(device),
            **without_edges(data),
        )
