"""Entries of ``A B^T`` for two ``[N, M]`` matrices with one pattern, found on the host."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels import threads
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.modes import is_transformed, lazy
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import sum_by, take

_SAMPLED_ROWS = 64


@dataclass(frozen=True, eq=False, repr=False)
class Partners:
    """Whom each node pairs with: entry ``m`` of ``pattern`` with ``member[begin[m]:end[m]]``."""

    pattern: Pattern
    begin: Tensor
    end: Tensor
    member: Tensor

    @lazy
    def work(self) -> np.ndarray:
        """Per node, the steps to list its pairs; at least their number."""
        lengths, ptr = array(self.end - self.begin), array(self.pattern.ptr)
        filled, work = ptr[1:] > ptr[:-1], np.zeros(len(ptr) - 1, np.int64)
        work[filled] = np.add.reduceat(lengths, ptr[:-1][filled], dtype=np.int64)
        return work

    @lazy
    def is_dense(self) -> bool:
        """Whether reading off whole rows costs less than filling them. They are then sorted."""
        return bool(self.pattern.num_rows**2 <= self.work.sum())

    def at_most(self) -> int:
        return int(np.minimum(self.work, self.pattern.num_rows).sum())

    def estimate(self) -> int:
        """About how many entries the product has, from a few rows drawn by their size."""
        bounds = np.minimum(self.work, self.pattern.num_rows)
        total = int(bounds.sum())
        if total == 0:
            return 0
        draws = (np.arange(_SAMPLED_ROWS) + 0.5) * (total / _SAMPLED_ROWS)
        rows = bounds.cumsum().searchsorted(draws, side="right")
        left, right = np.ones(len(self.begin), np.float32), np.ones(len(self.member), np.float32)
        counts = self._accumulate([rows], left, right, None)[0][0]
        return round(total * float(np.mean(counts / bounds[rows])))

    def product(
        self, left: Tensor, right: Tensor, floor: Tensor | None = None
    ) -> tuple[Pattern, Tensor]:
        """The product's entries above each row's ``floor``, or all of them."""
        num_nodes, steps = self.pattern.num_rows, np.append(0, self.work.cumsum())
        shares = int(np.clip(steps[-1] // threads.MIN_STEPS_PER_THREAD, 1, torch.get_num_threads()))
        cuts = steps.searchsorted(np.arange(1, shares) * (steps[-1] // shares))
        pieces = self._accumulate(
            np.split(np.arange(num_nodes), cuts), array(left), array(right), floor
        )
        counts, col, values = (np.concatenate(piece) for piece in zip(*pieces))
        parts = np.append(0, counts.cumsum()).astype(np.int32), col, values
        ptr, columns, entries = (torch.from_numpy(part).to(left.device) for part in parts)
        return Pattern(ptr, columns, num_nodes), entries

    def _accumulate(
        self, shares: list[np.ndarray], left: np.ndarray, right: np.ndarray, floor: Tensor | None
    ) -> list[Any]:
        from torch_geometric_hmn.kernels.loops import pair_loops

        num_nodes = self.pattern.num_rows
        least = np.full(num_nodes, -np.inf) if floor is None else array(floor).astype(np.float64)
        ptr, begin, end, member = map(array, (self.pattern.ptr, self.begin, self.end, self.member))
        bounds = np.minimum(self.work, num_nodes if floor is None else 4)
        pieces: list[Any] = [None] * len(shares)

        def fill(share: int) -> None:
            rows = shares[share]
            capacity = min(int(bounds[rows].sum()), 1 << 26) + num_nodes
            pieces[share] = pair_loops.accumulate_rows(
                rows, ptr, left, begin, end, member, right, least, capacity, self.is_dense
            )

        threads.run(fill, range(len(shares)))
        return pieces


def look_up(
    memberships: Pattern, a: Tensor, b: Tensor, pairs: Pattern, rows: Tensor | None = None
) -> Tensor:
    """``[2, pairs]``: the entries ``(u, v)`` and ``(v, u)`` of ``A B^T``, without autograd.

    ``rows`` names the node of each row of ``pairs``, if they are not 0, 1, 2 and so on.
    """
    out = a.new_empty((2, pairs.num_entries), device="cpu")
    _visit(memberships, a, b, pairs, rows, out, out.new_empty(2, 0))
    return out.to(a.device)


def _visit(
    memberships: Pattern,
    a: Tensor,
    b: Tensor,
    pairs: Pattern,
    rows: Tensor | None,
    values: Tensor,
    grads: Tensor,
) -> None:
    from torch_geometric_hmn.kernels.loops import pair_loops

    nodes = np.arange(pairs.num_rows) if rows is None else array(rows.long())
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
        ctx: Any,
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
    def backward(ctx: Any, uv: Tensor, vu: Tensor) -> tuple[Tensor | None, ...]:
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
        _visit(memberships, a, b, pairs, None, torch.stack([total, total[mirror]]), grads)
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
