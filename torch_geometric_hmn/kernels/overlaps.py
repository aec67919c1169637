"""Products of two sparse matrices, found on the host: which nodes overlap, and by how much."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.cpu import threads
from torch_geometric_hmn.kernels.modes import Context, is_transformed
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import sum_by, take

_SAMPLED_ROWS = 64


def paths_per_row(left: Pattern, right: Pattern) -> np.ndarray:
    """The steps to list each row of ``left @ right``; at least its number of entries."""
    from torch_geometric_hmn.kernels.cpu import pair_loops

    return pair_loops.paths_per_row(array(left.ptr), array(left.col), array(right.ptr))


def most_entries(paths: np.ndarray) -> int:
    """A bound on the size of a square product, from its :func:`paths_per_row`."""
    return int(np.minimum(paths, len(paths)).sum())


def comes_sorted(paths: np.ndarray) -> bool:
    """Whether reading off whole rows costs less than filling them. They are then sorted."""
    return bool(len(paths) ** 2 <= paths.sum())


def estimate_entries(left: Pattern, right: Pattern, paths: np.ndarray) -> int:
    """About how many entries ``left @ right`` has, from a few rows drawn by their size."""
    bounds = np.minimum(paths, len(paths))
    total = int(bounds.sum())
    if total == 0:
        return 0
    draws = (np.arange(_SAMPLED_ROWS) + 0.5) * (total / _SAMPLED_ROWS)
    rows = bounds.cumsum().searchsorted(draws, side="right")
    ones = torch.ones(max(left.num_entries, right.num_entries), dtype=torch.float32, device="cpu")
    counts, _, _ = _accumulate([rows], (left, ones), (right, ones), paths, None)
    return round(total * float(np.mean(counts / bounds[rows])))


def product(
    left: tuple[Pattern, Tensor],
    right: tuple[Pattern, Tensor],
    paths: np.ndarray,
    floor: Tensor | None = None,
) -> tuple[Pattern, Tensor]:
    """The square product of two non-negative matrices, or its entries above each row's floor."""
    steps = np.append(0, paths.cumsum())
    shares = int(np.clip(steps[-1] // threads.MIN_STEPS_PER_THREAD, 1, torch.get_num_threads()))
    cuts = steps.searchsorted(np.arange(1, shares) * (steps[-1] // shares))
    rows = np.split(np.arange(len(paths)), cuts)
    counts, col, values = _accumulate(rows, left, right, paths, floor)
    ptr = np.append(0, counts.cumsum()).astype(np.int32)
    found = [torch.from_numpy(part).to(left[1].device) for part in (ptr, col, values)]
    return Pattern(found[0], found[1], len(paths)), found[2]


def _accumulate(
    shares: list[np.ndarray],
    left: tuple[Pattern, Tensor],
    right: tuple[Pattern, Tensor],
    paths: np.ndarray,
    floor: Tensor | None,
) -> list[np.ndarray]:
    """The counts, columns and values of the product's rows, with a thread for each share."""
    from torch_geometric_hmn.kernels.cpu import pair_loops

    num_nodes = len(paths)
    least = np.full(num_nodes, -np.inf) if floor is None else array(floor).astype(np.float64)
    factors = [array(part) for (m, values) in (left, right) for part in (m.ptr, m.col, values)]
    bounds = np.minimum(paths, num_nodes if floor is None else 4)
    scan = comes_sorted(paths)
    pieces = {}

    def fill(share: int) -> None:
        rows = shares[share]
        capacity = min(int(bounds[rows].sum()), 1 << 26) + num_nodes
        pieces[share] = pair_loops.accumulate_rows(rows, *factors, least, capacity, scan)

    threads.run(fill, range(len(shares)))
    in_order = map(pieces.get, range(len(shares)))
    return list(map(np.concatenate, zip(*in_order)))


def look_up(memberships: Pattern, a: Tensor, b: Tensor, pairs: Pattern) -> Tensor:
    """``[2, pairs]``: the entries ``(u, v)`` and ``(v, u)`` of ``A B^T``, without autograd."""
    out = a.new_empty((2, pairs.num_entries), device="cpu")
    _visit(memberships, a, b, pairs, out, out.new_empty(2, 0))
    return out.to(a.device)


def _visit(
    memberships: Pattern, a: Tensor, b: Tensor, pairs: Pattern, values: Tensor, grads: Tensor
) -> None:
    from torch_geometric_hmn.kernels.cpu import pair_loops

    nodes = np.arange(pairs.num_rows)
    structure = [array(part) for part in (pairs.ptr, pairs.col, memberships.ptr, memberships.col)]
    operands = [array(part.contiguous()) for part in (a, b, values, grads)]
    threads.over_rows(
        pair_loops.shared_hyperedges,
        structure[0],
        pairs.num_entries * 16,
        nodes,
        *structure,
        memberships.num_cols,
        *operands,
    )


class _Entries(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Context,
        a: Tensor,
        b: Tensor,
        memberships: Pattern,
        pairs: Pattern,
        known: tuple[Tensor, Tensor] | None,
    ) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(a, b)
        ctx.patterns = memberships, pairs
        uv, vu = look_up(memberships, a, b, pairs) if known is None else known
        return uv.detach(), vu.detach()

    @staticmethod
    def backward(ctx: Context, uv: Tensor, vu: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        memberships, pairs = ctx.patterns
        if torch.is_grad_enabled():
            raise NotImplementedError(
                "Second derivatives for the hypergraph's weights are not available through "
                "stored pairs. Detach the weights, or call backward without create_graph."
            )
        mirror = pairs.transposed[1]
        total = uv + vu.index_select(0, mirror)
        grads = a.new_zeros((2, len(a)), device="cpu")
        _visit(memberships, a, b, pairs, torch.stack([total, total[mirror]]), grads)
        for_a, for_b = grads.to(a.device)
        return for_a, for_b, None, None, None


def entries(
    memberships: Pattern,
    a: Tensor,
    b: Tensor,
    pairs: Pattern,
    known: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """:func:`look_up` with autograd, for sorted symmetric ``pairs``, unless already ``known``."""
    if is_transformed():
        return _plain_entries(memberships, a, b, pairs)
    return _Entries.apply(a, b, memberships, pairs, known)


def _plain_entries(
    memberships: Pattern, a: Tensor, b: Tensor, pairs: Pattern
) -> tuple[Tensor, Tensor]:
    """The same in ordinary operations: each hyperedge of one node is sought among the other's."""
    degree, u, v = memberships.ptr.diff().long(), pairs.row.long(), pairs.col.long()
    swapped = degree[u] > degree[v]
    fewer, other = torch.where(swapped, v, u), torch.where(swapped, u, v)
    pair = torch.repeat_interleave(degree[fewer])
    first = memberships.ptr[fewer] - (degree[fewer].cumsum(0) - degree[fewer])
    own = first[pair] + torch.arange(len(pair), device=pair.device)
    keys = memberships.row.long() * memberships.num_cols + memberships.col
    sought = other[pair] * memberships.num_cols + memberships.col[own]
    found = torch.searchsorted(keys, sought).clamp(max=len(keys) - 1)
    shared = keys[found] == sought
    pair, own, found = pair[shared], own[shared], found[shared]
    at_u, at_v = torch.where(swapped[pair], found, own), torch.where(swapped[pair], own, found)
    uv, vu = take(a, at_u) * take(b, at_v), take(b, at_u) * take(a, at_v)
    return sum_by(uv, pair, len(u)), sum_by(vu, pair, len(u))
