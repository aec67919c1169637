"""Finds the pairs of nodes that an operator stores, or refuses if they would not fit."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes, overlaps
from torch_geometric_hmn.kernels.modes import lazy
from torch_geometric_hmn.kernels.overlaps import Partners
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import max_by, sum_by, take
from torch_geometric_hmn.operators.hops import Layout
from torch_geometric_hmn.utils.memory import bytes_available
from torch_geometric_hmn.utils.options import Option, OptionError

# At the peak of building an operator and taking one training step with a learned Q.
_NUMBERS_PER_ENTRY = 20
_MAX_ENTRIES = 2**31 - 1
_ALWAYS_FITS = 10**6
# Multiplying out must pay for itself within a short training run.
_MAX_STEPS_PER_MEMBERSHIP = 2000


class Entries(NamedTuple):
    """Sorted pairs ``(u, v)``, with a matrix's entries at ``(u, v)`` and at ``(v, u)``."""

    pattern: Pattern
    forward: Tensor
    backward: Tensor


class OperatorTooLargeError(OptionError, MemoryError):
    """An operator would not fit in memory. Raised before anything large is allocated."""


def require_values() -> None:
    if modes.is_traced():
        raise ValueError(
            "Which pairs of nodes carry a phase depends on the hypergraph's values, so their "
            "search cannot be traced or exported. Build MagneticOperator.from_incidence(...) "
            "first, and pass it in place of hyperedge_index."
        )


def bytes_needed(num_entries: int, dtype: torch.dtype) -> int:
    return num_entries * _NUMBERS_PER_ENTRY * dtype.itemsize


def most_entries(wanted: int, dtype: torch.dtype, device: torch.device) -> int:
    """How many entries fit. A modest request is granted without asking the system."""
    if wanted <= _ALWAYS_FITS:
        return wanted
    return min(bytes_available(device) // bytes_needed(1, dtype), _MAX_ENTRIES)


def _refuse_if_too_large(partners: Partners, dtype: torch.dtype, cap: int | None = None) -> None:
    count = partners.at_most() if cap is None else min(cap, partners.at_most())
    most = most_entries(count, dtype, partners.member.device)
    if count <= most or (count := min(count, partners.estimate())) <= most:
        return
    available = bytes_available(partners.member.device)
    kind = "exact" if cap is None else "bounded"
    bounded = (
        "Pass ",
        Option("tolerance", 0.01),
        " for the bounded operator, which is linear in size",
    )
    remedy = bounded if cap is None else ("Raise ", Option("tolerance"))
    raise OperatorTooLargeError(
        f"The {kind} operator would store about {count:,} pairs of nodes and need about "
        f"{bytes_needed(count, dtype) / 2**30:,.1f} GiB, but {available / 2**30:,.1f} GiB are "
        f"free (and the limit is {_MAX_ENTRIES:,} pairs). ",
        *remedy,
        ", or drop the largest hyperedges, or train on batches from HypergraphNeighborLoader.",
    )


@dataclass(frozen=True, eq=False, repr=False)
class PairSearch:
    """Finds entries of ``A B^T``.

    Args:
        layout: The incidences.
        a: A's value at each entry of ``layout.pattern``.
        b: Likewise for B.
        is_head: Per incidence, if there are roles. Two tails, or two heads, are then no pair.
        dtype: What the entries will be stored in.
    """

    layout: Layout
    a: Tensor
    b: Tensor
    is_head: Tensor | None
    dtype: torch.dtype

    @lazy
    def _partners(self) -> tuple[Partners, Tensor]:
        """Who pairs with whom, and the membership behind each of ``Partners.member``."""
        pattern, hyperedge = self.layout.pattern, self.layout.pattern.col
        if self.is_head is None:
            members, order = pattern.transposed
            begin, end = take(members.ptr, hyperedge), take(members.ptr[1:], hyperedge)
            return Partners(pattern, begin, end, members.col), order
        # Each hyperedge lists its tails, then those that are both, then its heads.
        heads, tails = (self.layout.merge(side.int()) > 0 for side in (self.is_head, ~self.is_head))
        rank = 1 + heads.int() - tails.int()
        shape = 3 * pattern.num_cols, pattern.num_rows
        members, order = Pattern.from_entries(3 * hyperedge + rank, pattern.row, shape)
        begin = members.ptr[3 * hyperedge + (rank == 0)]
        end = members.ptr[3 * hyperedge + 3 - (rank == 2).int()]
        return Partners(pattern, begin, end, members.col), order

    @property
    def partners(self) -> Partners:
        return self._partners[0]

    @property
    def cost_of_hops(self) -> int:
        """In stored entries: each membership is read twice, and each hyperedge's row is too."""
        return 2 * (len(self.a) + self.layout.num_edges)

    def has_fewer_pairs_than(self, count: float) -> bool:
        """Whether :meth:`all_pairs` is quick, and finds about ``count`` pairs or fewer."""
        partners = self.partners
        if partners.work.sum() > _MAX_STEPS_PER_MEMBERSHIP * len(self.a):
            return False
        found = partners.at_most() if partners.at_most() < count else partners.estimate()
        return found < count and found <= most_entries(found, self.dtype, self.a.device)

    def all_pairs(self) -> Entries:
        """Every connected pair."""
        partners, order = self._partners
        _refuse_if_too_large(partners, self.dtype)
        symmetric = self.a is self.b
        a = self.a.to(self.dtype)
        b = a if symmetric else self.b.to(self.dtype)
        pattern, values = partners.product(a.detach(), take(b.detach(), order))
        # The pattern is symmetric, so transposing it sorts it and mirrors the values.
        if not partners.is_dense:
            pattern, order = pattern.transposed
            values = take(values, order)
        mirrored = values if symmetric else take(values, pattern.transposed[1])
        known = (values, mirrored) if partners.is_dense else (mirrored, values)
        return Entries(pattern, *overlaps.entries(self.layout.pattern, a, b, pattern, known))

    def entries_at(self, pairs: Pattern) -> Entries:
        """The entries of these pairs, which are sorted and come both ways."""
        return Entries(pairs, *overlaps.entries(self.layout.pattern, self.a, self.b, pairs))

    def asymmetric_pairs(self, least: float) -> Entries:
        """The pairs with ``|P_uv - P_vu| > least``, for row-stochastic ``A`` and ``B^T``.

        One of the two then exceeds ``least``. A hyperedge has at most ``2 / least`` members whose
        B is ``least / 2`` or more, and the others add less than ``least / 2`` to any entry of P,
        so accumulating the heavy members alone finds every candidate without forming P.
        """
        pattern, a, b = self.layout.pattern, self.a.detach(), self.b.detach()
        num_nodes, hyperedge, is_heavy = pattern.num_rows, pattern.col, b >= least / 2
        heavy = is_heavy.nonzero().view(-1)
        shape = pattern.num_cols, num_nodes
        members, order = Pattern.from_entries(hyperedge[heavy], pattern.row[heavy], shape)
        begin = take(members.ptr, hyperedge)
        end = torch.where(a > 0, take(members.ptr[1:], hyperedge), begin)
        partners = Partners(pattern, begin, end, members.col)
        _refuse_if_too_large(partners, self.dtype, cap=int(2 * num_nodes / least))

        largest_light = take(max_by(b * ~is_heavy, hyperedge, pattern.num_cols), hyperedge)
        light_bound = sum_by(a * largest_light, pattern.row, num_nodes)
        floor = least * (1 - 1e-6) - light_bound  # the margin keeps rounding from losing a pair
        candidates, _ = partners.product(a, b[heavy[order]], floor)

        uv, vu = overlaps.look_up(pattern, a, b, candidates)
        kept = (uv - vu > least).nonzero().view(-1).int()  # each pair once, from its stronger side
        u, v, uv, vu = (take(x, kept) for x in (candidates.row, candidates.col, uv, vu))
        pairs, order = Pattern.sorted(torch.cat([u, v]), torch.cat([v, u]), (num_nodes, num_nodes))
        known = take(torch.cat([uv, vu]), order), take(torch.cat([vu, uv]), order)
        return Entries(pairs, *overlaps.entries(pattern, self.a, self.b, pairs, known))
