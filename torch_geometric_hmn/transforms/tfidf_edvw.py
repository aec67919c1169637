"""EDVW from term counts."""

import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators.memberships import sum_by
from torch_geometric_hmn.transforms.base import HypergraphTransform
from torch_geometric_hmn.transforms.memberships import memberships


class TfidfEDVW(HypergraphTransform):
    r"""Turns the counts in ``incidence_weight`` into tf-idf, the paper's EDVW for text.

    .. math::
        R_{ve} = \mathrm{count}_{ve} \left( 1 + \ln \frac{1 + N}{1 + |e|} \right)

    Nodes are documents and hyperedges are words. Missing counts are 1. The values equal those of
    scikit-learn's ``TfidfTransformer``.

    Args:
        normalize: Scale each node's values to unit Euclidean length.
        sublinear: Replace a count :math:`c \geq 1` by :math:`1 + \ln c`.
    """

    def __init__(self, normalize: bool = True, sublinear: bool = False) -> None:
        self.normalize = normalize
        self.sublinear = sublinear

    def apply(self, data: IncidenceData) -> IncidenceData:
        members = memberships(data)
        counts = members.edvw
        frequency = sum_by((counts > 0).double(), members.hyperedge, data.num_hyperedges)
        if self.sublinear:
            counts = torch.where(counts > 1, 1 + counts.clamp(min=1).log(), counts)
        values = counts * (1 + ((1 + data.num_nodes) / (1 + frequency)).log())[members.hyperedge]
        if self.normalize:
            squares = sum_by(values.square(), members.node, data.num_nodes)
            values = values * squares.masked_fill(squares == 0, 1).rsqrt()[members.node]
        data.incidence_weight = members.per_incidence(values, data)
        return data
