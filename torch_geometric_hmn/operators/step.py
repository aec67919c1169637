"""The step phase: each step of the walk is turned by the same angle."""

import math
from dataclasses import dataclass

from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import inverse_power, take
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.operators.base import Hops, Send
from torch_geometric_hmn.operators.hops import Hop
from torch_geometric_hmn.operators.pair_search import Entries
from torch_geometric_hmn.operators.walk import Walk


def step_scale(walk: Walk) -> Tensor:
    """``diag(P^T 1)^-1/2``, so that ``Phat = P @ diag(step_scale)`` has norm at most 1."""
    return inverse_power(walk.layout.total(walk.arrivals(), "node"), 0.5)


def step_hops(walk: Walk) -> Hops:
    """``Phat / 2``. Tails and heads each have their own pattern, so no hop reads a zero."""
    tails = heads = walk.layout
    if walk.is_head is not None:
        tails, heads = walk.layout.where(~walk.is_head), walk.layout.where(walk.is_head)
    right = walk.pick_node * walk.layout.lift(step_scale(walk) / 2, "node")
    gather = heads.hop(right.to(walk.dtype)).reversed()
    return Hops(gather, tails.hop(walk.pick_hyperedge.to(walk.dtype)), symmetric=True)


def step_matrix(walk: Walk, q: float) -> Hop | None:
    """The operator multiplied out, if that is quicker to apply. Only the CPU looks for it."""
    weights = walk.pick_hyperedge, walk.pick_node
    if modes.is_plain() or not weights[0].is_cpu or any(map(modes.carries_derivatives, weights)):
        return None
    search = walk.search()
    # With roles, the four hops together read each membership twice, and otherwise four times.
    cost = search.cost_of_hops * (0.75 if walk.is_head is not None else 1.5)
    if not search.has_fewer_pairs_than(cost):
        return None
    return Hop.along(StepPairs.of(search.all_pairs(), step_scale(walk)).matrix(q))


def turn(q: float | Tensor) -> tuple[float, float] | tuple[Tensor, Tensor]:
    """The cosine and the sine of a step's angle."""
    if not isinstance(q, Tensor):
        return math.cos(math.pi * q), math.sin(math.pi * q)
    if q.dim():
        raise ValueError(f"'q' has shape {list(q.shape)}, but the step phase takes one charge.")
    return (math.pi * q).cos(), (math.pi * q).sin()


def step_product(
    hops: Hops,
    turned: Hops,
    send: Send,
    x: Tensor,
    base: Tensor | None,
    bias: Tensor | None,
    out_parts: int,
    scale: float,
) -> Tensor:
    """``Operator.multiply`` for ``exp(i pi q) Phat / 2`` plus its adjoint.

    ``turned`` is :func:`step_hops` with each hop times ``exp(i pi q)``. Each direction takes one
    turned hop: the first for a real result, so that only a real part travels on, and otherwise
    the second, so that real input stays real for the first.
    """
    if x.dim() == 2:
        base = None if base is None else base.unsqueeze(1)
        return step_product(hops, turned, send, x.unsqueeze(1), base, bias, 1, scale).squeeze(1)
    first, second = (turned, hops) if out_parts == 1 else (hops, turned)
    parts, out = min(x.size(1), out_parts), base
    down, up = (first.gather, second.spread), (first.spread.reversed(), second.gather.reversed())
    for gather, spread in (down, up):
        gathered = send(gather, x, None, None, parts, 1.0)
        out, bias = send(spread, gathered, out, bias, out_parts, scale), None
    assert out is not None
    return out


@dataclass(frozen=True, eq=False, repr=False)
class StepPairs:
    """The step phase's operator, entry by entry.

    Args:
        pattern: The pairs.
        even: ``(Phat + Phat.T) / 2`` at those places.
        odd: ``(Phat - Phat.T) / 2`` at those places.
        symmetric: False for a sample, whose pairs go one way.
    """

    pattern: Pattern
    even: Tensor
    odd: Tensor
    symmetric: bool = True

    @staticmethod
    def of(entries: Entries, scale: Tensor) -> "StepPairs":
        """From entries of P, and :func:`step_scale`."""
        pattern, scale = entries.pattern, (scale / 2).to(entries.forward.dtype)
        forward = entries.forward * take(scale, pattern.col)
        backward = entries.backward * take(scale, pattern.row)
        return StepPairs(pattern, forward + backward, forward - backward)

    def values(self, q: float | Tensor, correction: bool = False) -> tuple[Tensor, Tensor]:
        cos, sin = turn(q)
        return cos * self.even, sin * self.odd

    def matrix(self, q: float | Tensor, correction: bool = False) -> Matrix:
        return Matrix(self.pattern, *self.values(q), self.symmetric).by_density()
