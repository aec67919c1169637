"""Hyperedge weights from the spread of the EDVW."""

import math
from typing import cast

from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.kernels.segments import sum_by
from torch_geometric_hmn.transforms.base import HypergraphTransform


class StdHyperedgeWeight(HypergraphTransform):
    """Weights each hyperedge by the population standard deviation of its members' EDVW.

    A hyperedge whose members all weigh the same gets ``offset``, and operators ignore one of
    weight 0. In a directed hypergraph only the heads count.

    Args:
        offset: Added to every weight. The paper has 0, and HyperNetX 1.

    Example:
        >>> StdHyperedgeWeight()(IncidenceData.from_sets([{0: 1, 1: 5}])).hyperedge_weight
        tensor([2.])
    """

    def __init__(self, offset: float = 0.0) -> None:
        if not 0 <= offset < math.inf:
            raise ValueError(f"'offset' is {offset}. Give a finite number that is at least 0.")
        self.offset = offset

    def apply(self, data: IncidenceData) -> IncidenceData:
        if data.incidence_weight is None:
            raise ValueError(
                "StdHyperedgeWeight needs 'incidence_weight'. Set it, or apply TfidfEDVW or "
                "DegreeEDVW first."
            )
        merged, count = data.incidence().merged()[0], data.num_hyperedges
        hyperedge, edvw = merged.wiring.col.long(), cast(Tensor, merged.incidence_weight)
        if merged.is_head is not None:
            hyperedge, edvw = hyperedge[merged.is_head], edvw[merged.is_head]
        size = hyperedge.bincount(minlength=count).clamp(min=1)
        # Measured from one member, equal values have a spread of exactly 0.
        edvw = edvw - edvw.new_zeros(count).scatter_(0, hyperedge, edvw.detach())[hyperedge]
        deviation = edvw - (sum_by(edvw, hyperedge, count) / size)[hyperedge]
        variance = sum_by(deviation.square(), hyperedge, count) / size
        std = variance.masked_fill(variance == 0, 1).sqrt() * (variance > 0)
        data.hyperedge_weight = (std + self.offset).to(data.dtype)
        return data
