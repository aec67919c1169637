"""A sampled part of a hypergraph's operators, normalised as the whole."""

import math
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.operators.checks import check_agrees, check_built_with
from torch_geometric_hmn.operators.hgnn import HGNNOperator, check_normalization
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.magnetic.operator import MagneticOperator
from torch_geometric_hmn.operators.magnetic.pairs import Pairs
from torch_geometric_hmn.operators.magnetic.settings import ONLY_NORMALISED, check_settings
from torch_geometric_hmn.operators.magnetic.step import step_weight
from torch_geometric_hmn.operators.operator import Kind, Settings
from torch_geometric_hmn.operators.term import Term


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

    def count_layer(self, x: Tensor, out: Tensor) -> None:
        """Raises if autograd shows that too many layers led to this layer's output."""
        if out.grad_fn is None or torch.compiler.is_compiling():
            return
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

    def check_agrees(self, **given: object) -> None:
        """Refuses a count of nodes that is not the sample's, and weights beside it."""
        check_agrees("operator", self.num_nodes, 0, {**given, "num_edges": None})

    def as_operator(self, kind: type[Kind], required: Settings, preferred: Settings) -> Kind:
        """The sample's estimate of that operator, at the settings of any stored Laplacian."""
        settings: dict[str, Any] = {**preferred, **required}
        if kind is HGNNOperator:
            return cast(Kind, self.hgnn(settings["normalization"]))
        q, phase = settings["q"], self.phase or settings["phase"]
        if self.q is not None and settings["q_max"] is None:  # a learned charge has a q_max
            check_built_with("q", q if math.isnan(self.q) else required.get("q"), self.q)
            q = self.q
        check_built_with("phase", required.get("phase"), self.phase)
        check_settings(q, settings["tolerance"], phase=phase)
        return cast(Kind, self.magnetic(q, phase))

    def hgnn(self, normalization: str) -> HGNNOperator:
        check_normalization(normalization)
        pattern, weight, scale = self.pattern, self.hgnn_weight, self.scales[:, 0]
        if normalization == "rw":
            weight = weight * scale[pattern.col] * inverse_power(scale)[pattern.row]
        term = Term((Hop(Wiring.along(pattern), weight),), is_real=True)
        return HGNNOperator(terms=(term,), is_hermitian=False, normalization=normalization)

    def magnetic(self, q: float | Tensor, phase: str = "pair") -> "SampledOperator":
        if self.unnormalised:
            raise ValueError(ONLY_NORMALISED)
        pattern, forward, backward = self.pattern, self.forward, self.backward
        wiring = Wiring.along(pattern)
        if phase == "step":
            root = self.scales[:, 1]
            # How many times its true value each sampled entry counts.
            times = 2 * self.magnitude * root[pattern.row] * root[pattern.col]
            times = times * inverse_power(forward + backward)
            weight = step_weight((pattern, times * forward, times * backward), self.scales[:, 2], q)
        else:
            weight = Pairs(wiring, self.magnitude, forward - backward).weight(q)
        term = Term((Hop(wiring, weight, is_complex=True),), is_real=False)
        return SampledOperator(
            terms=(term,), is_hermitian=False, q=q, tolerance=None, phase=phase, sample=self
        )


@dataclass(eq=False, repr=False, kw_only=True)
class SampledOperator(MagneticOperator):
    """A sample's magnetic operator. Its pairs go one way, so it is not Hermitian."""

    sample: SampledPairs

    def with_charge(self, q: float | Tensor) -> "SampledOperator":
        return self.sample.magnetic(q, self.phase)

    def phase_pairs(self) -> Pairs:
        raise ValueError(
            "A ChargeMatrix cannot be used on a sampled batch. Use a fixed q or LearnableCharge."
        )
