"""The stationary distribution of a sparse Markov chain, to a known accuracy."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import bicgstab

from torch_geometric_hmn.operators.spectral.elimination import plan_elimination

# Of a group's whole weight. This bounds the worst case: the error is usually far smaller.
_MOST_ERROR = 1e-7
_FEW_STEPS, _MANY_STEPS = 1000, 10_000
# A state is bypassed if that takes at most so many detours, while the chain grows at most so much.
_MOST_DETOURS, _MOST_GROWTH, _MOST_ROUNDS = 100, 4, 200


def stationary_weights(chain: csr_array, group: np.ndarray) -> np.ndarray:
    """Weights that are proportional, within each group, to the stationary distribution.

    Args:
        chain: The chance of each step, with none from a state to itself.
        group: Per state, its strongly connected group, which no step leaves.
    """
    chain = csr_array(diags_array(1 / chain.sum(axis=1)) @ chain)
    with np.errstate(all="ignore"):  # each method checks its own result
        weights = _by_iteration(chain, group, _FEW_STEPS)
        if weights is None:
            weights = _by_elimination(chain, group)
        if weights is None:
            weights = _by_iteration(chain, group, _MANY_STEPS)
    if weights is None:
        raise ValueError(
            "The stationary distribution cannot be computed accurately: the walk almost never "
            "passes between parts of a component. Pass a teleport probability, such as "
            "teleport=0.15."
        )
    return weights


def _by_elimination(chain: csr_array, group: np.ndarray) -> np.ndarray | None:
    """For walks that mix slowly because of narrow cuts, which keep the fill low."""
    from torch_geometric_hmn.kernels.cpu.elimination_loops import reduce_states

    if (plan := plan_elimination(chain)) is None:
        return None
    ordered = chain[plan.order][:, plan.order]
    both_ways = csr_array(ordered + 1j * ordered.T)  # the real part keeps its zeros
    logs = np.empty(len(group))
    logs[plan.order] = reduce_states(
        both_ways.indptr, both_ways.indices, both_ways.data.real.copy(), plan.parent, plan.counts
    )
    peaks = np.full(group.max() + 1, -np.inf)
    np.maximum.at(peaks, group, logs)
    return np.exp(logs - peaks[group]) if np.isfinite(logs).all() else None


def _by_iteration(chain: csr_array, group: np.ndarray, steps: int) -> np.ndarray | None:
    """First bypasses states with few neighbours, of which tails and most traps are made."""
    random, most_entries = np.random.default_rng(0), _MOST_GROWTH * chain.nnz
    duration = np.ones(len(group))
    rounds: list[tuple[np.ndarray, csr_array, np.ndarray]] = []
    while len(rounds) < _MOST_ROUNDS and chain.nnz <= most_entries:
        source, target = chain.nonzero()
        detours = np.diff(chain.indptr) * np.bincount(target, minlength=len(group))
        is_bypassed = (detours > 0) & (detours <= _MOST_DETOURS)
        rank = detours * (1 + random.random(len(group)))
        is_bypassed[np.where(rank[source] > rank[target], source, target)] = False  # no neighbours
        if not is_bypassed.any():
            break
        kept = ~is_bypassed
        rows = chain[kept]
        into = rows[:, is_bypassed]
        chain = rows[:, kept] + into @ chain[is_bypassed][:, kept]
        chain = chain - diags_array(chain.diagonal())
        group = group[kept]
        stay = np.where(np.bincount(group)[group] > 1, 1 / chain.sum(axis=1), 1)
        chain = csr_array(diags_array(stay) @ chain)
        duration = stay * (duration[kept] + into @ duration[is_bypassed])
        rounds.append((kept, into, stay))
    if (weights := _visits_between_returns(chain, group, duration, steps)) is None:
        return None
    for kept, into, stay in reversed(rounds):
        known, weights = weights * stay, np.empty(len(kept))
        weights[kept], weights[~kept] = known, known @ into
    return weights if np.isfinite(weights.sum()) else None


def _visits_between_returns(
    chain: csr_array, group: np.ndarray, duration: np.ndarray, steps: int
) -> np.ndarray | None:
    """To a much-visited state of each group, or ``None`` if their error may be too large.

    A visit to a state stands for ``duration`` steps of the walk.
    """
    guess = np.ones(len(group))
    for _ in range(10):
        guess += guess @ chain
    by_visits = (-guess).argsort(kind="stable")
    anchors = by_visits[np.unique(group[by_visits], return_index=True)[1]]
    is_anchor = np.bincount(anchors, minlength=len(group)).astype(float)
    system = csr_array(eye_array(len(group)) - chain @ diags_array(1 - is_anchor))

    # A small residual proves nothing by itself: each state's counts once per step that the walk
    # takes from there to the anchor, and times / slack is at least that many.
    times = _solve(system, duration, np.zeros(len(group)), 0.1, steps)
    slack = (system @ times / duration).min()
    if not slack > 0:
        return None
    visits = _solve(system.T, is_anchor, guess / guess.max(), 1e-12, steps)
    residual = abs(is_anchor - visits @ system) + np.finfo(float).eps * abs(visits)
    error = np.bincount(group, residual * abs(times) / slack)
    is_accurate = error <= _MOST_ERROR * np.bincount(group, visits * duration)
    return visits.clip(min=0) if is_accurate.all() else None


def _solve(
    system: csr_array, target: np.ndarray, start: np.ndarray, residual: float, steps: int
) -> np.ndarray:
    # BiCGSTAB can break down, or lose track of its residual. A second run mends both.
    for _ in range(2):
        start, unfinished = bicgstab(system, target, start, rtol=0, atol=residual, maxiter=steps)
        if unfinished > 0:
            break
    return start
