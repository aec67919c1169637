"""A sampled part of a hypergraph's operators, normalised as the whole."""

from dataclasses import dataclass

from torch import Tensor

from torch_geometric_hmn.kernels.sparse import Matrix, Pattern
from torch_geometric_hmn.operators.hgnn import HGNNOperator, check_normalization
from torch_geometric_hmn.operators.magnetic import MagneticOperator
from torch_geometric_hmn.operators.memberships import inverse_power
from torch_geometric_hmn.operators.phase import Pairs


@dataclass(frozen=True, eq=False, repr=False)
class SampledPairs:
    """What a batch of ``HypergraphNeighborLoader`` hands to a layer as its ``hyperedge_index``.

    Args:
        pattern: The sampled pairs, a row per receiving node.
        hgnn_weight: Unbiased estimates of the symmetric HGNN operator's entries.
        hgnn_scale: The square root of each node's degree in that operator.
        magnitude: Unbiased estimates of S.
        flux: The exact ``P - P.T``.
        num_hops: How many layers the sample serves.
    """

    pattern: Pattern
    hgnn_weight: Tensor
    hgnn_scale: Tensor
    magnitude: Tensor
    flux: Tensor
    num_hops: int

    def hgnn(self, normalization: str) -> HGNNOperator:
        check_normalization(normalization)
        pattern, weight, scale = self.pattern, self.hgnn_weight, self.hgnn_scale
        if normalization == "rw":
            weight = weight * scale[pattern.col] * inverse_power(scale)[pattern.row]
        return HGNNOperator(None, Matrix(pattern, weight))

    def magnetic(self, q: float) -> MagneticOperator:
        pairs = Pairs(self.pattern, self.magnitude, self.flux, symmetric=False)
        return MagneticOperator(None, None, pairs=pairs).with_charge(q)
