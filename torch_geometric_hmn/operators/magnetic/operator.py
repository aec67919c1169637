"""The magnetic operator, and how each of its forms takes another charge or a mask."""

import math
from dataclasses import dataclass, replace
from typing import Self, Unpack

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.modes import builder
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.operators import cost, pair_search
from torch_geometric_hmn.operators.checks import IndexLike, WholeStructure
from torch_geometric_hmn.operators.hgnn import pairs_if_quick
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.operators.magnetic import step
from torch_geometric_hmn.operators.magnetic.pairs import Pairs, least_flux, without_phase
from torch_geometric_hmn.operators.magnetic.settings import DEFAULT_Q, check_settings
from torch_geometric_hmn.operators.operator import Operator
from torch_geometric_hmn.operators.term import Term
from torch_geometric_hmn.operators.walk import Walk

_FIXED = (
    "This operator's charge is fixed. To learn one, pass hyperedge_index, or "
    "MagneticOperator.from_incidence(..., q_max=0.5)."
)


@dataclass(eq=False, repr=False, kw_only=True)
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
        q: The charge. It is NaN for a batch stored at several, and None if unknown.
        q_max: The largest ``|q|`` at which the error bound holds.
        tolerance: That bound; NaN or None like ``q``.
        phase: ``"pair"`` or ``"step"``.
        is_charged: Whether a model has given it the learned charge of this forward pass.
    """

    is_hermitian: bool = True
    q: float | Tensor | None
    q_max: float = math.inf
    tolerance: float | None = 0.0
    phase: str = "pair"
    is_charged: bool = False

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
        q = float(q)
        limit = float(max(abs(q), q_max or 0.0))
        walk = Walk.on(Incidence.of(hyperedge_index, hyperedge_weight, **structure))
        operator: MagneticOperator
        if phase == "step":
            operator = StepOperator.on(walk, q, reuse=reuse and q_max is None)
        elif limit == 0:
            smooth = without_phase(walk, walk.entry_scale())
            operator = MagneticOperator(terms=(smooth,), q=q, q_max=0.0, tolerance=tolerance)
        elif tolerance == 0:
            pairs = Pairs.of(walk.entries(), walk.entry_scale(), walk.dtype)
            operator = PairOperator(terms=(pairs.term(q),), q=q, walk=walk, pairs=pairs)
        else:
            operator = PairOperator.bounded(walk, q, q_max=limit, tolerance=tolerance)
        return operator.prepared(reuse and q_max is None)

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
        num_nodes = incidence.num_nodes
        if index.numel() and not 0 <= int(index.min()) <= int(index.max()) < num_nodes:
            raise ValueError(
                f"The stored Laplacian names nodes outside the {num_nodes} that there are. "
                "Apply MagneticLaplacian again."
            )
        terms = []
        if correction:
            walk = Walk.from_incidence(incidence, dtype=weight.real.dtype)
            terms.append(without_phase(walk, walk.entry_scale()))
        else:
            weight = (index[0] == index[1]).to(weight.dtype) - weight
        pattern, order = Pattern.from_entries(index[0], index[1], (num_nodes, num_nodes))
        values = torch.view_as_real(weight.resolve_conj().index_select(0, order))
        hop = Hop(Wiring.along(pattern), values, is_complex=True, is_hermitian=True)
        terms.append(Term((hop,), is_real=False))
        return MagneticOperator(terms=tuple(terms), q=q, tolerance=tolerance).prepared()

    def with_charge(self, q: float | Tensor) -> "MagneticOperator":
        """The operator at another charge: a scalar, or one value per ``pairs.index()``.

        The caller keeps a tensor's values within ``q_max``; checking would wait for the device.
        """
        raise ValueError(_FIXED)

    def phase_pairs(self) -> Pairs:
        """The pairs that carry a phase."""
        raise ValueError(_FIXED)

    def fingerprint(self) -> int:
        """A hash of the memberships and of the pairs that carry a phase."""
        raise ValueError(_FIXED)

    def require_charges_up_to(self, q_max: float) -> None:
        """Raises if charges this large would break the error bound."""
        if q_max > self.q_max:
            raise ValueError(
                f"This operator serves charges up to {self.q_max}, not {q_max}. "
                f"Build it with q_max={q_max}."
            )


@dataclass(eq=False, repr=False, kw_only=True)
class PairOperator(MagneticOperator):
    """The pair phase. Its last term is that of ``pairs``; a bounded one has S before it."""

    q: float | Tensor
    walk: Walk
    pairs: Pairs

    @staticmethod
    def bounded(walk: Walk, q: float, *, q_max: float, tolerance: float) -> "PairOperator":
        incidence, scale, least = walk.incidence, walk.entry_scale(), least_flux(q_max, tolerance)
        lists_all = pair_search.has_few_pairs(incidence)
        if lists_all:
            every = Pairs.of(walk.entries(), scale, walk.dtype)
            has_phase = every.flux.detach().abs() > least
            pairs = every.where(has_phase)
        else:
            a, b = walk.pick_hyperedge, walk.pick_node
            pairs = Pairs.of(
                pair_search.asymmetric_pairs(incidence, a, b, least), scale, walk.dtype
            )
        terms = without_phase(walk, scale), pairs.term(q, is_correction=True)

        alternatives = []
        if lists_all and scale.is_cpu and cost.gains_by_multiplying_out(terms, len(has_phase)):
            (product,) = replace(every, flux=every.flux * has_phase).term(q).hops
            alternatives.append(Operator.of(product))
        return PairOperator(
            terms=terms,
            alternatives=tuple(alternatives),
            q=q,
            q_max=q_max,
            tolerance=tolerance,
            walk=walk,
            pairs=pairs,
        )

    def with_charge(self, q: float | Tensor) -> Self:
        if not isinstance(q, Tensor):
            self.require_charges_up_to(abs(q))
        smooth = self.terms[:-1]
        terms = *smooth, self.pairs.term(q, is_correction=len(smooth) > 0)
        return replace(self, terms=terms, alternatives=(), q=q, is_charged=False)

    def phase_pairs(self) -> Pairs:
        return self.pairs

    def fingerprint(self) -> int:
        incidence = self.walk.incidence
        memberships = incidence.counted.pattern
        if (ids := incidence.given_ids(memberships.col)) is not memberships.col:
            memberships = Pattern(memberships.ptr, ids, 0)
        return (memberships.fingerprint + 3 * self.pairs.pattern.fingerprint) % 2**63

    def masked(self, mask: Tensor) -> Self:
        """Scales each incidence's parts of A and B by ``mask``, and keeps the normalisation."""
        walk = self.walk
        a, b = walk.pick_hyperedge * mask, walk.pick_node * mask
        found = pair_search.entries_at(walk.incidence, a, b, self.pairs.pattern)
        pairs = Pairs.of(found, walk.entry_scale(), walk.dtype)
        smooth = [term.masked(mask) for term in self.terms[:-1]]
        return replace(self, terms=(*smooth, self.terms[-1]), pairs=pairs).with_charge(self.q)


@dataclass(eq=False, repr=False, kw_only=True)
class StepOperator(MagneticOperator):
    """The step phase: ``half_step``, turned, plus its adjoint; see ``step.step_terms``."""

    q: float | Tensor
    phase: str = "step"
    half_step: Term
    terms_for_real_part: tuple[Term, ...]

    @staticmethod
    def of_step(half_step: Term, q: float | Tensor) -> "StepOperator":
        for_complex, for_real = step.step_terms(half_step, q)
        return StepOperator(
            terms=for_complex, terms_for_real_part=for_real, q=q, half_step=half_step
        )

    @staticmethod
    def on(walk: Walk, q: float, *, reuse: bool) -> "StepOperator":
        operator = StepOperator.of_step(step.half_step(walk), q)
        num_pairs = pairs_if_quick(walk.incidence) if reuse else None
        if num_pairs is None or not cost.gains_by_multiplying_out(operator.terms, num_pairs):
            return operator
        found = walk.entries()
        weight = step.step_weight(found, step.step_scale(walk), q)
        product = Hop(Wiring.along(found[0]), weight, is_complex=True, is_hermitian=True)
        return replace(operator, alternatives=(Operator.of(product),))

    @property
    def is_complex(self) -> bool:
        return isinstance(self.q, Tensor) or self.q != 0

    def terms_for(self, out_parts: int) -> tuple[Term, ...]:
        return self.terms if out_parts == 2 else self.terms_for_real_part

    def with_charge(self, q: float | Tensor) -> "StepOperator":
        return StepOperator.of_step(self.half_step, q)

    def masked(self, mask: Tensor) -> "StepOperator":
        return StepOperator.of_step(self.half_step.masked(mask), self.q)
