"""The step phase: each step of the walk is turned by the same angle."""

import math

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.messages import complex_weight
from torch_geometric_hmn.kernels.modes import attached
from torch_geometric_hmn.kernels.segments import inverse_power, take
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.pair_search import Found
from torch_geometric_hmn.operators.term import Term
from torch_geometric_hmn.operators.walk import Walk


def step_scale(walk: Walk) -> Tensor:
    """``diag(P^T 1)^-1/2``, so that ``Phat = P @ diag(step_scale)`` has norm at most 1."""
    return inverse_power(walk.incidence.total(walk.arrivals(), "node"), 0.5)


def half_step(walk: Walk) -> Term:
    """``Phat / 2``. Tails and heads each have their own wiring, so no hop reads a zero."""
    incidence = walk.incidence
    tails = heads = counted = incidence.counted
    if (is_head := incidence.is_head) is not None:
        tails = attached(counted, "tails", lambda: counted.where(~is_head))
        heads = attached(counted, "heads", lambda: counted.where(is_head))
    arriving = walk.pick_node * incidence.lift(step_scale(walk) / 2, "node")
    gather = Hop(heads, arriving.to(walk.dtype), is_reversed=True)
    spread = Hop(tails, walk.pick_hyperedge.to(walk.dtype))
    return Term((gather, spread), is_real=True)


def turn(q: float | Tensor) -> tuple[float, float] | tuple[Tensor, Tensor]:
    """The cosine and the sine of a step's angle."""
    if not isinstance(q, Tensor):
        return math.cos(math.pi * q), math.sin(math.pi * q)
    if q.dim():
        raise ValueError(f"'q' has shape {list(q.shape)}, but the step phase takes one charge.")
    return torch.cos(math.pi * q), torch.sin(math.pi * q)


def step_terms(step: Term, q: float | Tensor) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """``exp(i pi q) * step`` plus its adjoint: as suits a complex result, and a real one.

    One hop of each term is turned. For a complex result it is the second, so that real features
    stay real for the first. For a real result it is the first, so that one part travels on.
    """
    gather, spread = step.hops
    turned_gather, turned_spread = (hop.turned(*turn(q)) for hop in step.hops)
    for_complex = (gather, turned_spread), (spread.reversed(), turned_gather.reversed())
    for_real = (turned_gather, spread), (turned_spread.reversed(), gather.reversed())
    return (
        tuple(Term(hops, is_real=False) for hops in for_complex),
        tuple(Term(hops, is_real=False) for hops in for_real),
    )


def step_weight(found: Found, scale: Tensor, q: float | Tensor) -> Tensor:
    """The operator at these pairs, as ``[E, 2]``, from entries of P and :func:`step_scale`."""
    pattern, forward, backward = found
    scale = (scale / 2).to(forward.dtype)
    forward = forward * take(scale, pattern.col)
    backward = backward * take(scale, pattern.row)
    cos, sin = turn(q)
    return complex_weight(cos * (forward + backward), sin * (forward - backward))
