"""A sampled part of a hypergraph's operators, normalised as the whole."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.operators.hgnn import HGNNOperator, check_normalization
from torch_geometric_hmn.operators.magnetic import MagneticOperator
from torch_geometric_hmn.operators.pairs import Pairs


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
        q: The charge that the hypergraph's Laplacian was stored at, if it has one.
    """

    pattern: Pattern
    hgnn_weight: Tensor
    hgnn_scale: Tensor
    magnitude: Tensor
    flux: Tensor
    num_hops: int
    q: float | None = None

    @property
    def num_nodes(self) -> int:
        return self.pattern.num_rows

    def check_depth(self, num_layers: int) -> None:
        if num_layers > self.num_hops:
            raise ValueError(
                f"The batch reaches {self.num_hops} hops, but the model has at least {num_layers} "
                "layers. Give 'num_neighbors' a count per layer."
            )

    def counted(self, x: Any, out: Tensor) -> Tensor:
        """Returns a layer's output, unless autograd shows too many layers on this batch behind it."""
        if out.grad_fn is None or torch.compiler.is_compiling():
            return out
        key, depth, seen = ("layers", self.pattern.ptr.data_ptr()), 0, set()
        pending = [getattr(x, "grad_fn", None)]
        while pending:
            if (step := pending.pop()) is None or step in seen:
                continue
            seen.add(step)
            if key in step.metadata:
                depth = max(depth, step.metadata[key])
            else:
                pending += [earlier for earlier, _ in step.next_functions]
        self.check_depth(depth + 1)
        out.grad_fn.metadata[key] = depth + 1  # type: ignore[index]
        return out

    def hgnn(self, normalization: str) -> HGNNOperator:
        check_normalization(normalization)
        pattern, weight, scale = self.pattern, self.hgnn_weight, self.hgnn_scale
        if normalization == "rw":
            weight = weight * scale[pattern.col] * inverse_power(scale)[pattern.row]
        return HGNNOperator(None, Matrix(pattern, weight), normalization)

    def magnetic(self, q: float) -> MagneticOperator:
        pairs = Pairs(self.pattern, self.magnitude, self.flux, symmetric=False)
        return MagneticOperator(None, pairs.matrix(q, False), None, pairs, q, math.inf, None)
