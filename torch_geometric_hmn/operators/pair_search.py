"""Finds entries of ``A B^T`` for two ``[N, M]`` matrices, or refuses if they would not fit.

A and B are given by a value per incidence. With roles, two tails or two heads are no pair.
"""

from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels import arrays, modes, overlaps
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import max_by, sum_by, take
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.utils.memory import OperatorTooLargeError, bytes_available
from torch_geometric_hmn.utils.options import Option

# Sorted pairs (u, v), with a matrix's entries at (u, v) and at (v, u).
Found: TypeAlias = tuple[Pattern, Tensor, Tensor]

# At the peak of building an operator and taking one training step with a learned Q.
_NUMBERS_PER_ENTRY = 20
_MAX_ENTRIES = 2**31 - 1
_ALWAYS_FITS = 10**6
# Listing the pairs must pay for itself within a short training run.
_MAX_PATHS_PER_MEMBERSHIP = 2000
_FEW_PAIRS = 16  # per incidence and hyperedge
# A device holds all paths at once, in about 60 bytes each. Past this, the host searches.
_MAX_PATHS_ON_DEVICE = 1 << 24


def bytes_needed(num_entries: int, dtype: torch.dtype) -> int:
    return num_entries * _NUMBERS_PER_ENTRY * dtype.itemsize


def most_entries(wanted: int, dtype: torch.dtype, device: torch.device) -> int:
    """How many entries fit. A modest request is granted without asking the system."""
    if wanted <= _ALWAYS_FITS:
        return wanted
    return min(bytes_available(device) // bytes_needed(1, dtype), _MAX_ENTRIES)


def _factors(incidence: Incidence) -> tuple[Wiring, Pattern, Pattern, Tensor]:
    """Two patterns whose product has the pairs: nodes by groups, and groups by their members.

    Also returns the wiring of which the first lists the entries, and the second's order of them.
    A group is a hyperedge or, with roles, one side of it. A node pairs with the other side.
    """
    counted = incidence.counted
    sides = incidence.by_role(counted)
    own = sides.pattern
    left = own if sides is counted else Pattern(own.ptr, own.col ^ 1, own.num_cols)
    return sides, left, *own.transposed


def require_values() -> None:
    if modes.is_traced():
        raise ValueError(
            "Which pairs of nodes carry a phase depends on the hypergraph's values, so their "
            "search cannot be traced or exported. Build MagneticOperator.from_incidence(...) "
            "first, and pass it in place of hyperedge_index."
        )


def estimate_pairs(incidence: Incidence) -> int:
    """About how many pairs :func:`all_pairs` would find."""
    _, left, right, _ = _factors(incidence)
    return overlaps.estimate_entries(left, right, overlaps.paths_per_row(left, right))


def count_if_quick(incidence: Incidence) -> int | None:
    """:func:`estimate_pairs`, unless listing them would be slow or not fit. For the CPU."""
    require_values()
    _, left, right, _ = _factors(incidence)
    paths = overlaps.paths_per_row(left, right)
    if paths.sum() > _MAX_PATHS_PER_MEMBERSHIP * left.num_entries:
        return None
    count = overlaps.estimate_entries(left, right, paths)
    return count if count <= most_entries(count, incidence.dtype, incidence.device) else None


def has_few_pairs(incidence: Incidence) -> bool:
    """Whether listing all pairs is quicker than :func:`asymmetric_pairs`."""
    few = _FEW_PAIRS * (incidence.num_incidences + incidence.num_edges)
    if incidence.wiring.row.is_cpu:
        count = count_if_quick(incidence)
        return count is not None and count < few
    sizes = incidence.total(incidence.counted.used, "hyperedge")
    return int(sizes.square().sum()) <= min(4 * few, _MAX_PATHS_ON_DEVICE)


def all_pairs(incidence: Incidence, a: Tensor, b: Tensor) -> Found:
    """Every connected pair."""
    require_values()
    dtype, is_symmetric = incidence.dtype, a is b
    if (listed := paths_on_device(incidence)) is not None:
        paths, first, second = listed
        pattern = paths.pattern
        products = take(a.to(dtype), first) * take(b.to(dtype), second)
        forward = sum_by(products, paths.slot, pattern.num_entries)
        return pattern, forward, take(forward, pattern.transposed[1])

    sides, left, right, order = _factors(incidence)
    counts = overlaps.paths_per_row(left, right)
    _refuse_if_too_large(incidence, left, right, counts)
    of_a = sides.merge(a.detach()).to(dtype)
    of_b = of_a if is_symmetric else sides.merge(b.detach()).to(dtype)
    pattern, values = overlaps.product((left, of_a), (right, take(of_b, order)), counts)
    # The pattern is symmetric, so transposing it sorts it and mirrors the values.
    is_sorted = overlaps.comes_sorted(counts)
    if not is_sorted:
        pattern, order = pattern.transposed
        values = take(values, order)
    mirrored = values if is_symmetric else take(values, pattern.transposed[1])
    known = (values, mirrored) if is_sorted else (mirrored, values)
    if not (modes.is_transformed() or incidence.is_learned):
        return pattern, *known
    return entries_at(incidence, a.to(dtype), b.to(dtype), pattern, known)


def paths_on_device(incidence: Incidence) -> tuple[Wiring, Tensor, Tensor] | None:
    """Each path from a node through a hyperedge to a node, and its two incidences.

    None on the CPU, whose loops are faster, and where there are too many paths.
    """
    if incidence.wiring.row.is_cpu:
        return None
    counted = incidence.counted
    sides = incidence.by_role(counted)

    def listed() -> tuple[Wiring, Tensor, Tensor] | None:
        num_groups = sides.shape[1]
        ptr, order = arrays.group(torch.where(sides.used, sides.col, num_groups), num_groups + 1)
        partners = sides.col if sides is counted else sides.col ^ 1
        sizes = take(ptr.diff(), partners).long() * sides.used
        count = int(sizes.sum())
        if count > _MAX_PATHS_ON_DEVICE:
            return None
        first = torch.repeat_interleave(sizes, output_size=count)
        shift = take(ptr, partners) - (sizes.cumsum(0) - sizes)
        second = take(order, torch.arange(count, device=first.device) + take(shift, first))
        shape = incidence.num_nodes, incidence.num_nodes
        return Wiring.between(take(sides.row, first), take(sides.row, second), shape), first, second

    # Learned weights change only the entries, so then the paths are worth their memory.
    return modes.attached(sides, "paths", listed) if incidence.is_learned else listed()


def entries_at(
    incidence: Incidence,
    a: Tensor,
    b: Tensor,
    pairs: Pattern,
    known: tuple[Tensor, Tensor] | None = None,
) -> Found:
    """The entries of sorted pairs that come both ways. ``known`` ones only gain their gradient."""
    counted = incidence.counted
    return pairs, *overlaps.entries(
        counted.pattern, counted.merge(a), counted.merge(b), pairs, known
    )


def asymmetric_pairs(incidence: Incidence, a: Tensor, b: Tensor, least: float) -> Found:
    """The pairs with ``|P_uv - P_vu| > least``, for row-stochastic ``A`` and ``B^T``.

    One of the two then exceeds ``least``. A hyperedge has at most ``2 / least`` members whose
    B is ``least / 2`` or more, and the others add less than ``least / 2`` to any entry of P,
    so accumulating the heavy members alone finds every candidate without forming P.
    """
    require_values()
    counted, num_nodes = incidence.counted, incidence.num_nodes
    memberships = counted.pattern
    of_a, of_b = counted.merge(a.detach()), counted.merge(b.detach())
    node, hyperedge = memberships.row, memberships.col

    is_heavy = of_b >= least / 2
    heavy = is_heavy.nonzero().view(-1)
    shape = memberships.num_cols, num_nodes
    right, order = Pattern.from_entries(hyperedge[heavy], node[heavy], shape)
    left, of_left = memberships, of_a
    if incidence.is_head is not None:  # no walk starts at a head
        left, tails = memberships.where(of_a > 0)
        of_left = take(of_a, tails)
    counts = overlaps.paths_per_row(left, right)
    _refuse_if_too_large(incidence, left, right, counts, cap=int(2 * num_nodes / least))

    largest_light = take(max_by(of_b * ~is_heavy, hyperedge, memberships.num_cols), hyperedge)
    light_bound = sum_by(of_a * largest_light, node, num_nodes)
    floor = least * (1 - 1e-6) - light_bound  # the margin keeps rounding from losing a pair
    factors = (left, of_left), (right, of_b[heavy[order]])
    candidates, _ = overlaps.product(*factors, counts, floor)

    uv, vu = overlaps.look_up(memberships, of_a, of_b, candidates)
    kept = (uv - vu > least).nonzero().view(-1).int()  # each pair once, from its stronger side
    u, v, uv, vu = (take(x, kept) for x in (candidates.row, candidates.col, uv, vu))
    pairs, order = Pattern.sorted(torch.cat([u, v]), torch.cat([v, u]), (num_nodes, num_nodes))
    known = take(torch.cat([uv, vu]), order), take(torch.cat([vu, uv]), order)
    if not (modes.is_transformed() or incidence.is_learned):
        return pairs, *known
    return entries_at(incidence, a, b, pairs, known)


def _refuse_if_too_large(
    incidence: Incidence, left: Pattern, right: Pattern, paths: np.ndarray, cap: int | None = None
) -> None:
    count = overlaps.most_entries(paths)
    count = count if cap is None else min(cap, count)
    most = most_entries(count, incidence.dtype, incidence.device)
    if count > most:
        count = min(count, overlaps.estimate_entries(left, right, paths))
    if count <= most:
        return
    remedy: tuple[str | Option, ...] = "Raise ", Option("tolerance")
    if cap is None:
        linear = " for the bounded operator, which is linear in size"
        remedy = "Pass ", Option("tolerance", 0.01), linear
    needed = bytes_needed(count, incidence.dtype) / 2**30
    available = bytes_available(incidence.device) / 2**30
    raise OperatorTooLargeError(
        f"The {'exact' if cap is None else 'bounded'} operator would store about {count:,} pairs "
        f"of nodes and need about {needed:,.1f} GiB, but {available:,.1f} GiB are free (and the "
        f"limit is {_MAX_ENTRIES:,} pairs). ",
        *remedy,
        ", or drop the largest hyperedges, or train on batches from HypergraphNeighborLoader.",
    )
