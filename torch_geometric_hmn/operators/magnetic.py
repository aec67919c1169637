"""The magnetic Laplacian of the EDVW walk, exact or within a tolerance."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import pairs as search
from torch_geometric_hmn.kernels.arrays import builder
from torch_geometric_hmn.kernels.sparse import Matrix, Pattern
from torch_geometric_hmn.operators.base import Hops, Operator
from torch_geometric_hmn.operators.memberships import inverse_power
from torch_geometric_hmn.operators.pairs import all_pairs, asymmetric_pairs
from torch_geometric_hmn.operators.phase import Pairs
from torch_geometric_hmn.operators.walk import Walk


def check_settings(q: float, tolerance: float, normalization: str | None = "sym") -> None:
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

    Build it with :meth:`from_incidence`; ``operator @ x`` is ``H @ x``.
    """

    walk: Walk | None = None
    scale: Tensor | None = None
    pairs: Pairs | None = None
    q: float | Tensor | None = None
    q_max: float = math.inf
    tolerance: float = 0.0

    @staticmethod
    @builder
    def from_incidence(
        hyperedge_index: Any,
        hyperedge_weight: Tensor | None = None,
        *,
        q: float = 0.25,
        tolerance: float = 0.0,
        q_max: float | None = None,
        **structure: Any,
    ) -> "MagneticOperator":
        """Builds the operator.

        Args:
            hyperedge_index: ``[2, I]``, or a sparse ``[N, M]`` incidence matrix.
            hyperedge_weight: ``[M]``.
            q: The charge. At 0 there is no phase, and no pair is stored.
            tolerance: The largest error allowed, in spectral norm; 0 is exact.
            q_max: The largest ``|q|`` that :meth:`with_charge` will be given, if above ``|q|``.
            **structure: ``incidence_weight``, ``incidence_role``, ``num_nodes``, ``num_edges``
                and ``dtype``.

        Raises:
            OperatorTooLargeError: If it would not fit in memory.
        """
        check_settings(q, tolerance)
        walk = Walk.from_incidence(hyperedge_index, hyperedge_weight, **structure)
        members, scale = walk.memberships, inverse_power(walk.symmetric_degree(), 0.5)
        q, q_max = float(q), float(max(abs(q), q_max or 0.0))
        if q_max == 0:
            return MagneticOperator(_without_phase(walk, scale), None, walk, scale, None, q, 0.0)
        if tolerance == 0:
            hops, entries, q_max = None, all_pairs(members, walk.leave, walk.land), math.inf
        else:
            least = tolerance / (2 * math.pi * q_max)
            hops = _without_phase(walk, scale)
            entries = asymmetric_pairs(members, walk.leave, walk.land, least)
        pairs = Pairs.of(entries, scale, members.dtype)
        return MagneticOperator(hops, None, walk, scale, pairs, q, q_max, tolerance).with_charge(q)

    @staticmethod
    @builder
    def from_laplacian(index: Tensor, weight: Tensor, num_nodes: int) -> "MagneticOperator":
        """Wraps a stored Hermitian Laplacian that lists its whole diagonal."""
        on_diagonal = (index[0] == index[1]).to(weight.dtype)
        return MagneticOperator(None, _hermitian(index, on_diagonal - weight, num_nodes))

    @staticmethod
    @builder
    def from_correction(index: Tensor, weight: Tensor, **structure: Any) -> "MagneticOperator":
        """Rebuilds a bounded operator from its stored entries and its hypergraph."""
        plain = MagneticOperator.from_incidence(q=0.0, dtype=weight.real.dtype, **structure)
        return MagneticOperator(plain.hops, _hermitian(index, weight, plain.num_nodes))

    def with_charge(self, q: float | Tensor) -> "MagneticOperator":
        """The operator at another charge: a scalar, or one value per ``pairs.index()``.

        The caller keeps a tensor's values within ``q_max``; checking would wait for the device.
        """
        if not isinstance(q, Tensor):
            self.require_charges_up_to(abs(q))
        pairs = self.phase_pairs()
        real, imag = pairs.values(q, correction=self.hops is not None)
        stored = Matrix(pairs.pattern, real, imag, hermitian=pairs.symmetric)
        return replace(self, stored=stored.by_density(), q=q)

    def phase_pairs(self) -> Pairs:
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

    def _source(self) -> tuple[Walk, Tensor]:
        if self.walk is None or self.scale is None:
            raise ValueError("This operator has no incidences. Pass hyperedge_index instead.")
        return self.walk, self.scale

    def fingerprint(self) -> int:
        """A hash of the memberships and of the pairs that carry a phase."""
        memberships, pairs = self._source()[0].memberships.pattern, self.phase_pairs().pattern
        return (memberships.fingerprint + 3 * pairs.fingerprint) % 2**63

    def masked(self, mask: Tensor) -> "MagneticOperator":
        """Scales each incidence's entries of A and B by ``mask``, keeping the normalisation."""
        walk, scale = self._source()
        members, share = walk.memberships, walk.memberships.mean_of(mask)
        walk = Walk(members, walk.leave * share, walk.land * share)
        hops = None if self.hops is None else _without_phase(walk, scale)
        if self.pairs is None or self.q is None:
            return replace(self, hops=hops, walk=walk)
        pattern = self.pairs.pattern
        there, back = search.entries(members.pattern, walk.leave, walk.land, pattern)
        pairs = Pairs.of((pattern, there, back), scale, members.dtype)
        return replace(self, hops=hops, walk=walk, pairs=pairs).with_charge(self.q)


def magnetic_laplacian(
    hyperedge_index: Any,
    hyperedge_weight: Tensor | None = None,
    *,
    q: float = 0.25,
    normalization: str | None = "sym",
    **structure: Any,
) -> tuple[Tensor, Tensor]:
    """The exact magnetic Laplacian as a sorted ``[2, E]`` index and complex values.

    Takes the arguments of :meth:`MagneticOperator.from_incidence`; ``normalization=None`` gives
    ``Ds - Ps * exp(i Theta)``. Every diagonal entry is listed.
    """
    check_settings(q, 0.0, normalization)
    walk = Walk.from_incidence(hyperedge_index, hyperedge_weight, **structure)
    members, degree = walk.memberships, walk.symmetric_degree()
    ones = torch.ones_like(degree)
    scale, diagonal = (inverse_power(degree, 0.5), ones) if normalization else (ones, degree)
    pairs = Pairs.of(all_pairs(members, walk.leave, walk.land), scale, members.dtype)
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
    members = walk.memberships
    factor = members.at_nodes(scale * 0.5**0.5)
    leave, land = (walk.leave * factor).to(members.dtype), (walk.land * factor).to(members.dtype)
    left, right = Matrix(members.pattern, leave, land), Matrix(members.pattern, land, leave)
    return Hops.of(left, right, symmetric=True)


def _hermitian(index: Tensor, weight: Tensor, num_nodes: int) -> Matrix:
    if index.numel() and not 0 <= int(index.min()) <= int(index.max()) < num_nodes:
        raise ValueError(
            f"The stored Laplacian names nodes outside the {num_nodes} that there are. "
            "Apply MagneticLaplacian again."
        )
    pattern, order = Pattern.from_entries(index[0], index[1], (num_nodes, num_nodes))
    real, imag = weight.real.index_select(0, order), weight.imag.index_select(0, order)
    return Matrix(pattern, real, imag, hermitian=True).by_density()
