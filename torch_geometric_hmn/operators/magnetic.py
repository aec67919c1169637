"""The magnetic Laplacian of the EDVW walk, exact or within a tolerance."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Unpack

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.modes import builder
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.kernels.sparse import Matrix, dense_cost
from torch_geometric_hmn.operators.base import NO_INCIDENCES, Hops, Operator, Send
from torch_geometric_hmn.operators.checks import IndexLike, WholeStructure
from torch_geometric_hmn.operators.hops import Hop
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.operators.pairs import Pairs
from torch_geometric_hmn.operators.step import (
    StepPairs,
    step_hops,
    step_matrix,
    step_product,
    step_scale,
    turn,
)
from torch_geometric_hmn.operators.walk import Walk

DEFAULT_Q = 0.25
ONLY_NORMALISED = (
    "The Laplacian was stored with normalization=None, but sampled batches and layer-wise "
    "inference build the normalised one. Run on the whole data.operator(), or apply "
    "MagneticLaplacian with normalization='sym'."
)
# With up to this many times the hops' cost in pairs, listing them all is the quicker search.
_FEW_PAIRS = 8


def check_settings(
    q: float, tolerance: float, normalization: str | None = "sym", phase: str = "pair"
) -> None:
    if phase not in ("pair", "step"):
        raise ValueError(f"'phase' is {phase!r}. Use 'pair' or 'step'.")
    if phase == "step" and (tolerance or normalization is None):
        raise ValueError(
            "The step phase is exact and linear in size, and has its own normalisation. "
            "Leave out 'tolerance' and 'normalization', or use phase='pair'."
        )
    if not isinstance(q, Real) or not math.isfinite(q):
        raise ValueError(
            f"'q' is {q!r}. Use a finite number, or learn it with LearnableCharge or ChargeMatrix."
        )
    if not 0 <= tolerance < math.inf:
        raise ValueError(f"'tolerance' is {tolerance}. Use 0 for exact, or a bound such as 0.01.")
    if normalization not in ("sym", None):
        raise ValueError(f"'normalization' is {normalization!r}. Use 'sym' or None.")
    if normalization is None and tolerance:
        raise ValueError(
            "The bound holds for the normalised Laplacian only. "
            "Use tolerance=0, or normalization='sym'."
        )


@dataclass(frozen=True, eq=False, repr=False)
class MagneticOperator(Operator):
    r"""The Hermitian adjacency :math:`\mathbf{H} = \mathbf{I} - \mathbf{L}` of a hypergraph.

    .. math::
        \mathbf{H} = \mathbf{D}_s^{-1/2} \mathbf{P}_s \mathbf{D}_s^{-1/2} \odot
        \exp\left(2 \pi i \, q \, (\mathbf{P} - \mathbf{P}^\top)\right)

    The exact operator stores every connected pair. With a ``tolerance``, the part without phase
    is applied exactly by two hops, and only pairs whose phase exceeds the tolerance are stored:
    the error in spectral norm is at most the tolerance, at a cost linear in the incidences.

    That is the paper's *pair* phase. The *step* phase turns every step of the walk alike. It is
    exact, linear in the incidences, and does not fade on large hyperedges:

    .. math::
        \mathbf{H} = \left(e^{i \pi q} \hat{\mathbf{P}}
        + e^{-i \pi q} \hat{\mathbf{P}}^\top\right) / 2,
        \qquad \hat{\mathbf{P}} = \mathbf{P} \operatorname{diag}(\mathbf{P}^\top \mathbf{1})^{-1/2}

    Build it with :meth:`from_incidence`; ``operator @ x`` is ``H @ x``.

    Args:
        walk: What it was built from, unless it was stored or sampled.
        pairs: The pairs that carry a phase, unless the charge is fixed for good.
        q: The charge. It is NaN for a batch stored at several, and None if unknown.
        q_max: The largest ``|q|`` at which the error bound holds.
        tolerance: That bound; NaN or None like ``q``.
        phase: ``"pair"`` or ``"step"``.
        charged_by: The learned charge whose value of this forward pass ``q`` is, if any.
    """

    walk: Walk | None
    pairs: Pairs | StepPairs | None
    q: float | Tensor | None
    q_max: float
    tolerance: float | None
    phase: str = "pair"
    charged_by: object = None

    @staticmethod
    @builder
    def from_incidence(
        hyperedge_index: Incidence | IndexLike,
        hyperedge_weight: Tensor | None = None,
        *,
        q: float = DEFAULT_Q,
        tolerance: float = 0.0,
        q_max: float | None = None,
        phase: str = "pair",
        reuse: bool = True,
        **structure: Unpack[WholeStructure],
    ) -> "MagneticOperator":
        """Builds the operator.

        Args:
            hyperedge_index: An :class:`Incidence`, or the first argument of one.
            hyperedge_weight: ``[M]``.
            q: The charge. At 0 there is no phase, and no pair is stored.
            tolerance: The largest error allowed, in spectral norm; 0 is exact.
            q_max: The largest ``|q|`` that :meth:`with_charge` will be given, if above ``|q|``.
            phase: ``"pair"`` or ``"step"``.
            reuse: Whether it will be applied many times. The step phase is then multiplied out,
                if one matrix is quicker to apply than its hops.
            **structure: The other arguments of :class:`Incidence`.

        Raises:
            OperatorTooLargeError: If it would not fit in memory.
        """
        check_settings(q, tolerance, phase=phase)
        walk = Walk.from_incidence(hyperedge_index, hyperedge_weight, **structure)
        if phase == "step":
            product = step_matrix(walk, q) if reuse and q_max is None else None
            return StepOperator(
                step_hops(walk), None, walk, None, float(q), math.inf, 0.0, phase, product=product
            )
        scale = walk.symmetric_scale()
        q, limit = float(q), float(max(abs(q), q_max or 0.0))
        if limit == 0:
            return MagneticOperator(
                _without_phase(walk, scale), None, walk, None, q, 0.0, tolerance
            )
        if tolerance == 0:
            pairs = Pairs.of(walk.search().all_pairs(), scale, walk.dtype)
            return MagneticOperator(None, pairs.matrix(q, False), walk, pairs, q, math.inf, 0.0)
        pairs, product = _bounded_pairs(walk, scale, _least_flux(limit, tolerance), q)
        hops, stored = _without_phase(walk, scale), pairs.matrix(q, correction=True)
        return MagneticOperator(hops, stored, walk, pairs, q, limit, tolerance, product=product)

    @staticmethod
    @builder
    def from_stored(
        index: Tensor,
        weight: Tensor,
        incidence: Incidence,
        *,
        correction: bool,
        q: float | None,
        tolerance: float | None,
    ) -> "MagneticOperator":
        """From a stored Laplacian that lists its whole diagonal, or a stored ``correction``."""
        hops = None
        if correction:
            hops = MagneticOperator.from_incidence(incidence, q=0.0, dtype=weight.real.dtype).hops
        else:
            weight = (index[0] == index[1]).to(weight.dtype) - weight
        stored = _hermitian(index, weight, incidence.num_nodes)
        return MagneticOperator(hops, stored, None, None, q, math.inf, tolerance)

    def with_charge(self, q: float | Tensor) -> "MagneticOperator":
        """The operator at another charge: a scalar, or one value per ``pairs.index()``.

        The caller keeps a tensor's values within ``q_max``; checking would wait for the device.
        """
        if not isinstance(q, Tensor):
            self.require_charges_up_to(abs(q))
        stored = self.phase_pairs().matrix(q, correction=self.hops is not None)
        return replace(self, stored=stored, q=q, product=None, charged_by=None)

    def phase_pairs(self) -> Pairs | StepPairs:
        """The pairs that carry a phase."""
        if self.pairs is None:
            raise ValueError(
                "This operator's charge is fixed. To learn one, pass hyperedge_index, or "
                "MagneticOperator.from_incidence(..., q_max=0.5)."
            )
        return self.pairs

    def require_charges_up_to(self, q_max: float) -> None:
        """Raises if charges this large would break the error bound."""
        if q_max > self.q_max:
            raise ValueError(
                f"This operator serves charges up to {self.q_max}, not {q_max}. "
                f"Build it with q_max={q_max}."
            )

    def _source(self) -> Walk:
        if self.walk is None:
            raise ValueError(NO_INCIDENCES)
        return self.walk

    def fingerprint(self) -> int:
        """A hash of the memberships and of the pairs that carry a phase."""
        layout = self._source().layout
        pattern = layout.pattern
        if layout.labels is not None:
            pattern = Pattern(pattern.ptr, layout.labels[pattern.col], 0)
        return (pattern.fingerprint + 3 * self.phase_pairs().pattern.fingerprint) % 2**63

    def masked(self, mask: Tensor) -> "MagneticOperator":
        """Scales each incidence's parts of A and B by ``mask``, and keeps the normalisation."""
        walk = self._source()
        hops = None if self.hops is None else self.hops.scaled(mask)
        if self.pairs is None or self.q is None:
            return replace(self, hops=hops, walk=None, product=None)
        a, b = walk.pick_hyperedge * mask, walk.pick_node * mask
        search = replace(walk, pick_hyperedge=a, pick_node=b).search()
        pairs = Pairs.of(search.entries_at(self.pairs.pattern), walk.symmetric_scale(), walk.dtype)
        return replace(self, hops=hops, walk=None, pairs=pairs).with_charge(self.q)


@dataclass(frozen=True, eq=False, repr=False)
class StepOperator(MagneticOperator):
    """The step phase, whose ``hops`` are :func:`step_hops`."""

    def __post_init__(self) -> None:
        assert self.hops is not None and self.q is not None
        both = (hop.turned(*turn(self.q)) for hop in (self.hops.gather, self.hops.spread))
        self.__dict__["_turned"] = Hops(next(both), next(both), symmetric=False)

    @property
    def is_complex(self) -> bool:
        return isinstance(self.q, Tensor) or self.q != 0

    def _by_terms(self, send: Send, *operands: Any) -> Tensor:
        assert self.hops is not None
        return step_product(self.hops, self._turned, send, *operands)  # type: ignore[attr-defined]

    def with_charge(self, q: float | Tensor) -> "StepOperator":
        return replace(self, q=q, product=None, charged_by=None)


def _least_flux(q: float, tolerance: float) -> float:
    """Up to this ``|P_uv - P_vu|``, a pair's phase is within the tolerance."""
    return tolerance / (2 * math.pi * abs(q)) if q else math.inf


def _bounded_pairs(walk: Walk, scale: Tensor, least: float, q: float) -> tuple[Pairs, Hop | None]:
    """The pairs whose flux exceeds ``least``, and the whole operator if that is quicker."""
    search = walk.search()
    if not search.has_fewer_pairs_than(_FEW_PAIRS * search.cost_of_hops):
        return Pairs.of(search.asymmetric_pairs(least), scale, walk.dtype), None
    every = Pairs.of(search.all_pairs(), scale, walk.dtype)
    has_phase = every.flux.detach().abs() > least
    pairs = every.where(has_phase)
    cost = min(len(has_phase), dense_cost(walk.num_nodes**2, walk.dtype))
    if cost > 2.5 * search.cost_of_hops + len(pairs.flux):
        return pairs, None
    return pairs, Hop.along(replace(every, flux=every.flux * has_phase).matrix(q, False))


def phase_correction(incidence: Incidence, q: float, tolerance: float) -> tuple[Tensor, Tensor]:
    """What the bounded operator stores, as a sorted ``[2, E]`` index and complex values."""
    walk = Walk.from_incidence(incidence)
    entries = walk.search().asymmetric_pairs(_least_flux(q, tolerance))
    pairs = Pairs.of(entries, walk.symmetric_scale(), walk.dtype)
    return pairs.pattern.index(), torch.complex(*pairs.values(q, correction=True))


def magnetic_laplacian(
    hyperedge_index: Incidence | IndexLike,
    hyperedge_weight: Tensor | None = None,
    *,
    q: float = DEFAULT_Q,
    normalization: str | None = "sym",
    phase: str = "pair",
    **structure: Unpack[WholeStructure],
) -> tuple[Tensor, Tensor]:
    """The exact magnetic Laplacian as a sorted ``[2, E]`` index and complex values.

    Takes the arguments of :meth:`MagneticOperator.from_incidence`; ``normalization=None`` gives
    ``Ds - Ps * exp(i Theta)``. Every diagonal entry is listed.
    """
    check_settings(q, 0.0, normalization, phase)
    walk = Walk.from_incidence(hyperedge_index, hyperedge_weight, **structure)
    degree = walk.symmetric_degree()
    ones = torch.ones_like(degree)
    scale, diagonal = (inverse_power(degree, 0.5), ones) if normalization else (ones, degree)
    entries = walk.search().all_pairs()
    pairs = (
        StepPairs.of(entries, step_scale(walk))
        if phase == "step"
        else Pairs.of(entries, scale, walk.dtype)
    )
    row, col = pairs.pattern.row, pairs.pattern.col
    weight = -torch.complex(*pairs.values(q, correction=False))
    listed = (row == col).nonzero().view(-1)
    diagonal = diagonal.to(weight.dtype)
    weight.index_add_(0, listed, diagonal[row[listed]])
    if len(listed) == walk.num_nodes:
        return pairs.pattern.index(), weight
    missing = torch.ones_like(degree, dtype=torch.bool).index_fill_(0, row[listed].long(), False)
    nodes = missing.nonzero().view(-1).int()
    shape = walk.num_nodes, walk.num_nodes
    pattern, order = Pattern.sorted(torch.cat([row, nodes]), torch.cat([col, nodes]), shape)
    return pattern.index(), torch.cat([weight, diagonal[nodes]]).index_select(0, order)


def _without_phase(walk: Walk, scale: Tensor) -> Hops:
    """``S = Ds^-1/2 (A B + B^T A^T) Ds^-1/2 / 2`` as one pair of hops.

    The sum is the real part of ``(A + i B^T) (B^T + i A)^H``, so a row is read once for both.
    """
    factor = walk.layout.lift(scale * 0.5**0.5, "node")
    a, b = ((p * factor).to(walk.dtype) for p in (walk.pick_hyperedge, walk.pick_node))
    return Hops(walk.layout.hop(b, a).reversed(), walk.layout.hop(a, b), symmetric=True)


def _hermitian(index: Tensor, weight: Tensor, num_nodes: int) -> Matrix:
    if index.numel() and not 0 <= int(index.min()) <= int(index.max()) < num_nodes:
        raise ValueError(
            f"The stored Laplacian names nodes outside the {num_nodes} that there are. "
            "Apply MagneticLaplacian again."
        )
    pattern, order = Pattern.from_entries(index[0], index[1], (num_nodes, num_nodes))
    real, imag = weight.real.index_select(0, order), weight.imag.index_select(0, order)
    return Matrix(pattern, real, imag, hermitian=True).by_density()
