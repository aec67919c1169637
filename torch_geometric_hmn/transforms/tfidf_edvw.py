"""EDVW from term counts."""

from typing import cast

import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.transforms.base import HypergraphTransform, shared_out
from torch_geometric_hmn.transforms.batches import nodes_by_graph


class TfidfEDVW(HypergraphTransform):
    r"""Turns the counts in ``incidence_weight`` into tf-idf, the paper's EDVW for text.

    .. math::
        R_{ve} = \mathrm{count}_{ve} \left( 1 + \ln \frac{1 + N}{1 + |e|} \right)

    Nodes are documents and hyperedges are words. Missing counts are 1. The values equal those of
    scikit-learn's ``TfidfTransformer``.

    Args:
        normalize: Scale each node's values to unit Euclidean length.
        sublinear: Replace a count :math:`c \geq 1` by :math:`1 + \ln c`.

    Example:
        >>> words = IncidenceData.from_sets([{0: 2, 1: 1}, {1: 1}])  # per word, {document: count}
        >>> TfidfEDVW(normalize=False)(words).incidence_weight
        tensor([2.0000, 1.0000, 1.4055])
    """

    def __init__(self, normalize: bool = True, sublinear: bool = False) -> None:
        self.normalize = normalize
        self.sublinear = sublinear

    def apply(self, data: IncidenceData) -> IncidenceData:
        merged, slot = data.incidence().merged()
        counts = cast(torch.Tensor, merged.incidence_weight)
        frequency = merged.total((counts > 0).to(counts.dtype), "hyperedge")
        if self.sublinear:
            counts = torch.where(counts > 1, 1 + counts.clamp(min=1).log(), counts)
        num_documents = torch.empty(data.num_nodes, dtype=counts.dtype, device="cpu")
        for nodes in nodes_by_graph(data):
            num_documents[nodes] = len(nodes)
        documents = merged.lift(num_documents.to(counts.device), "node")
        rarity = (1 + documents) / (1 + merged.lift(frequency, "hyperedge"))
        values = counts * (1 + rarity.log())
        if self.normalize:
            values = values * merged.lift(
                inverse_power(merged.total(values.square(), "node"), 0.5), "node"
            )
        data.incidence_weight = shared_out(values, slot).to(data.dtype)
        return data
