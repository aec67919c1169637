"""Finds the pairs of nodes that an operator stores, or refuses if they would not fit."""

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import pairs as search
from torch_geometric_hmn.kernels.arrays import take
from torch_geometric_hmn.kernels.pairs import Reach
from torch_geometric_hmn.kernels.sparse import Pattern
from torch_geometric_hmn.operators.memberships import Memberships
from torch_geometric_hmn.utils.memory import bytes_available

# At the peak of building an operator and taking one training step with a learned Q.
_NUMBERS_PER_ENTRY = 20
_MAX_ENTRIES = 2**31 - 1
_ALWAYS_FITS = 10**6

Entries = tuple[Pattern, Tensor, Tensor]


class OperatorTooLargeError(MemoryError, ValueError):
    """An operator would not fit in memory. Raised before anything large is allocated."""


def bytes_needed(num_entries: int, dtype: torch.dtype) -> int:
    return num_entries * _NUMBERS_PER_ENTRY * dtype.itemsize


def most_entries(wanted: int, dtype: torch.dtype, device: torch.device) -> int:
    """How many entries fit. A modest request is granted without asking the system."""
    if wanted <= _ALWAYS_FITS:
        return wanted
    return min(bytes_available(device) // bytes_needed(1, dtype), _MAX_ENTRIES)


def _refuse_if_too_large(reach: Reach, dtype: torch.dtype, cap: int | None = None) -> None:
    count = reach.at_most() if cap is None else min(cap, reach.at_most())
    most = most_entries(count, dtype, reach.member.device)
    if count <= most or (count := min(count, reach.estimate())) <= most:
        return
    available = bytes_available(reach.member.device)
    kind, remedy = "exact", "Pass tolerance=0.01 for the bounded operator, which is linear in size"
    if cap is not None:
        kind, remedy = "bounded", "Raise the tolerance"
    raise OperatorTooLargeError(
        f"The {kind} operator would store about {count:,} pairs of nodes and need about "
        f"{bytes_needed(count, dtype) / 2**30:,.1f} GiB, but {available / 2**30:,.1f} GiB are "
        f"free (and the limit is {_MAX_ENTRIES:,} pairs). {remedy}, or drop the largest "
        "hyperedges, or train on batches from HypergraphNeighborLoader."
    )


def all_pairs(
    memberships: Memberships, a: Tensor, b: Tensor, reached: tuple[Reach, Tensor] | None = None
) -> Entries:
    """Every connected pair ``(u, v)``, sorted, with the entries uv and vu of ``A B^T``."""
    reach, order = reached or memberships.reach()
    _refuse_if_too_large(reach, memberships.dtype)
    symmetric = a is b
    a = a.to(memberships.dtype)
    b = a if symmetric else b.to(memberships.dtype)
    pattern, values = reach.product(a.detach(), take(b.detach(), order))
    # The pattern is symmetric, so transposing it sorts it and mirrors the values.
    if not reach.is_dense:
        pattern, order = pattern.transposed
        values = take(values, order)
    mirrored = values if symmetric else take(values, pattern.transposed[1])
    known = (values, mirrored) if reach.is_dense else (mirrored, values)
    return pattern, *search.entries(memberships.pattern, a, b, pattern, known)


def asymmetric_pairs(memberships: Memberships, a: Tensor, b: Tensor, least: float) -> Entries:
    """The pairs with ``|P_uv - P_vu| > least``, for row-stochastic ``A`` and ``B^T``.

    One of the two then exceeds ``least``. A hyperedge has at most ``2 / least`` members whose B
    is ``least / 2`` or more, and the others add less than ``least / 2`` to any entry of P, so
    accumulating the heavy members alone finds every candidate without forming P.
    """
    pattern, num_nodes = memberships.pattern, memberships.num_nodes
    leave, land = a.detach(), b.detach()
    is_heavy = land >= least / 2
    heavy = is_heavy.nonzero().view(-1)
    shape = pattern.num_cols, num_nodes
    members, order = Pattern.from_entries(pattern.col[heavy], pattern.row[heavy], shape)
    begin = memberships.at_hyperedges(members.ptr)
    end = torch.where(leave > 0, memberships.at_hyperedges(members.ptr[1:]), begin)
    reach = Reach(pattern, begin, end, members.col)
    _refuse_if_too_large(reach, memberships.dtype, cap=int(2 * num_nodes / least))

    largest_light = land.new_zeros(pattern.num_cols)
    largest_light.scatter_reduce_(0, pattern.col.long(), land * ~is_heavy, "amax")
    light_bound = memberships.node_sums(leave * memberships.at_hyperedges(largest_light))
    floor = least * (1 - 1e-6) - light_bound  # the margin keeps rounding from losing a pair
    candidates, _ = reach.product(leave, land[heavy[order]], floor)

    there, back = search.look_up(pattern, leave, land, candidates)
    kept = (there - back > least).nonzero().view(-1).int()  # each pair once, from its stronger side
    u, v, there, back = (take(x, kept) for x in (candidates.row, candidates.col, there, back))
    pairs, order = Pattern.sorted(torch.cat([u, v]), torch.cat([v, u]), (num_nodes, num_nodes))
    known = take(torch.cat([there, back]), order), take(torch.cat([back, there]), order)
    return pairs, *search.entries(pattern, a, b, pairs, known)
