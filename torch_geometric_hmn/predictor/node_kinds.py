"""The types of the nodes: as the data gives them, or as its hyperedges betray them."""

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import lsmr

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.node_types import type_names
from torch_geometric_hmn.operators.member_sets import MemberSets
from torch_geometric_hmn.transforms.negatives import node_types

MAX_TYPES = 16  # that get a column
_STEPS, _SAME_VALUE = 300, 1e-4
_STRAY_SHARE, _SLACK, _LOOSE_ROUNDS, _LOOSE_DRAWS = 0.1, 0.3, 2, 8
_LEAST_SHARE, _LEAST_NODES, _COVERED, _SETS_PER_NODE = 0.03, 2, 0.9, 1.5


def named_types(data: IncidenceData) -> np.ndarray | None:
    """Each node's type by name, or else by its number as text."""
    types, names = node_types(data), type_names(data)
    if types is None:
        return None
    return np.array(names)[types] if names and types.dtype.kind in "iu" else types.astype(str)


def commonest_types(data: IncidenceData) -> list[str]:
    types = named_types(data)
    if types is None:
        return []
    names, counts = np.unique(types, return_counts=True)
    return names[np.argsort(-counts, kind="stable")[:MAX_TYPES]].tolist()


def type_flags(data: IncidenceData, fitted: list[str]) -> np.ndarray | None:
    """``[N, types]``: a 1 where a node is of that fitted type."""
    if not fitted:
        return None
    types = named_types(data)
    if types is None or not np.isin(fitted, types).any():
        raise ValueError(
            f"The predictor was fitted on nodes of the types {fitted}. Give the data the same "
            "'node_type' and 'node_type_names', or fit anew."
        )
    return (types[:, None] == fitted).astype(np.float32)


def guessed_types(sets: MemberSets) -> np.ndarray | None:
    """Groups of nodes from which nearly every hyperedge takes a fixed number, if there are any.

    Numbers on the nodes can add up to the same in every hyperedge only by being equal within each
    such group. So it takes random numbers, finds the nearest that do, and groups them by value.
    """
    sets = sets[np.flatnonzero(sets.sizes > 1)]
    types = _groups(sets, _balanced(sets))
    if types is not None:
        return types
    # One stray hyperedge forces all numbers to be equal. The first sifting may miss a few.
    usual = _without_strays(sets, judged_by=sets)
    usual = _without_strays(sets, judged_by=usual)
    return _groups(usual, _balanced(usual))


def _without_strays(sets: MemberSets, judged_by: MemberSets) -> MemberSets:
    """The sets whose sums are nearest to the usual one, for loosely balanced numbers."""
    misfit = np.zeros(len(sets))
    for seed in range(_LOOSE_DRAWS):
        value = _balanced(judged_by, seed, _SLACK, _LOOSE_ROUNDS)
        sums = np.bincount(sets.owner, value[sets.node])
        misfit += abs(sums - np.median(sums))
    return sets[misfit.argsort()[: round((1 - _STRAY_SHARE) * len(sets))]]


def _balanced(sets: MemberSets, seed: int = 0, slack: float = 0.0, rounds: int = 1) -> np.ndarray:
    """Random numbers on the nodes, moved towards having the same sum in every set."""
    entries = np.ones(len(sets.node)), sets.node, sets.ptr
    members = scipy.sparse.csr_array(entries, shape=(len(sets), sets.num_nodes))
    sums = scipy.sparse.hstack([members, -np.ones((len(sets), 1))], format="csr")
    scale = np.append(sets.degree.clip(min=1), len(sets)) ** -0.5  # the solver then needs few steps
    sums = sums @ scipy.sparse.diags(scale)
    value = np.random.default_rng(seed).standard_normal(len(scale)) / scale
    for _ in range(rounds):
        value -= lsmr(sums, sums @ value, slack, atol=1e-10, btol=1e-10, maxiter=_STEPS)[0]
    return (value * scale)[:-1]


def _groups(sets: MemberSets, value: np.ndarray) -> np.ndarray | None:
    """The nodes' groups of equal value, -1 for none, if two or more hold most of the members."""
    order = np.argsort(value)
    group = np.empty(len(value), np.int64)
    group[order] = np.append(0, np.diff(value[order]) > _SAME_VALUE * _spacing(sets)).cumsum()
    share = np.bincount(group, sets.degree) / len(sets.node)
    is_type = (share >= _LEAST_SHARE) & (np.bincount(group) >= _LEAST_NODES)
    # Hardly more hyperedges than nodes can agree on groups by chance.
    is_tested = len(np.unique(sets.keys)) >= _SETS_PER_NODE * is_type[group].sum()
    if is_type.sum() < 2 or share[is_type].sum() < _COVERED or not is_tested:
        return None
    return np.where(is_type[group], group, -1)


def _spacing(sets: MemberSets) -> float:
    """So that unrelated values do not form chains, however many nodes there are."""
    return min(1.0, 1000 / sets.num_nodes)
