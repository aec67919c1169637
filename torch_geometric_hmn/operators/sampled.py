"""A sampled part of a hypergraph's operators, normalised as the whole."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.operators.hgnn import HGNNOperator, check_normalization
from torch_geometric_hmn.operators.magnetic import ONLY_NORMALISED, MagneticOperator
from torch_geometric_hmn.operators.pair_search import Entries
from torch_geometric_hmn.operators.pairs import Pairs
from torch_geometric_hmn.operators.step import StepPairs


@dataclass(frozen=True, eq=False, repr=False)
class SampledPairs:
    """What a batch of ``HypergraphNeighborLoader`` hands to a layer as its ``hyperedge_index``.

    Args:
        pattern: The sampled pairs, a row per receiving node.
        hgnn_weight: Unbiased estimates of the symmetric HGNN operator's entries.
        magnitude: Unbiased estimates of S.
        forward: The exact P.
        backward: The exact ``P.T``.
        scales: Per node: the roots of its degrees in HGNN and in the symmetrised walk, and the
            step phase's scale.
        num_hops: How many layers the sample serves.
        q: The charge that the hypergraph's Laplacian was stored at, if it has one.
        phase: Its phase, likewise.
        unnormalised: Whether it was stored with ``normalization=None``, which no sample estimates.
    """

    pattern: Pattern
    hgnn_weight: Tensor
    magnitude: Tensor
    forward: Tensor
    backward: Tensor
    scales: Tensor
    num_hops: int
    q: float | None = None
    phase: str | None = None
    unnormalised: bool = False

    @property
    def num_nodes(self) -> int:
        return self.pattern.num_rows

    def check_depth(self, num_layers: int) -> None:
        if num_layers > self.num_hops:
            raise ValueError(
                f"The batch reaches {self.num_hops} hops, but the model has at least {num_layers} "
                "layers. Give 'num_neighbors' a count per layer."
            )

    def depth_checked(self, x: Tensor, out: Tensor) -> Tensor:
        """Returns a layer's output, unless autograd shows that too many layers led to it."""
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
        pattern, weight, scale = self.pattern, self.hgnn_weight, self.scales[:, 0]
        if normalization == "rw":
            weight = weight * scale[pattern.col] * inverse_power(scale)[pattern.row]
        return HGNNOperator(None, Matrix(pattern, weight), normalization)

    def magnetic(self, q: float, phase: str = "pair") -> MagneticOperator:
        if self.unnormalised:
            raise ValueError(ONLY_NORMALISED)
        pattern, forward, backward = self.pattern, self.forward, self.backward
        pairs: Pairs | StepPairs = Pairs(
            pattern, self.magnitude, forward - backward, symmetric=False
        )
        if phase == "step":
            root = self.scales[:, 1]
            # How many times its true value each sampled entry counts.
            times = 2 * self.magnitude * root[pattern.row] * root[pattern.col]
            times = times * inverse_power(forward + backward)
            entries = Entries(pattern, times * forward, times * backward)
            pairs = replace(StepPairs.of(entries, self.scales[:, 2]), symmetric=False)
        return MagneticOperator(None, pairs.matrix(q, False), None, pairs, q, math.inf, None, phase)
