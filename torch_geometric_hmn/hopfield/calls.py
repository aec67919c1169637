"""The new positives of many classes, with probabilities and evidence, a block at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from torch_geometric_hmn.hopfield import calibration
from torch_geometric_hmn.hopfield.hierarchy import Parents, parents_first, reconcile
from torch_geometric_hmn.hopfield.network import Links
from torch_geometric_hmn.hopfield.solver import Parameters, Solver
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.hopfield.validation import blocks

NUM_SUPPORTERS = 3
_FOUND = np.dtype([("node", np.int32), ("score", np.float32), ("probability", np.float32)])


@dataclass(frozen=True)
class Listing:
    """Which nodes to list. A listed node is also listed for each ancestor that it lacks.

    Args:
        top: List this many per class, whatever their scores, and for all classes. By default a
            class lists the nodes that score above 0, and its best one in any case.
        min_probability: Leave out what is less probable.
        all_classes: List classes that cross-validation shows to be unpredictable too.
    """

    top: int | None = None
    min_probability: float = 0.0
    all_classes: bool = False

    def __post_init__(self) -> None:
        check_top(self.top)
        if not 0 <= self.min_probability <= 1:
            raise ValueError(f"The least probability is {self.min_probability}. Use 0 to 1.")


class Calls(NamedTuple):
    """A row per call, by class and then from the most probable down.

    Attributes:
        label: The class.
        node: The node.
        score: Its final field.
        probability: That it is a positive.
        num_supporters: How many of its neighbours are known positives.
        supporters: ``[calls, 3]``: those with the strongest edges, then -1. Without any, the first
            is the positive at the end of the strongest two-hop walk.
        via: The middle of that walk, or -1.
    """

    label: np.ndarray
    node: np.ndarray
    score: np.ndarray
    probability: np.ndarray
    num_supporters: np.ndarray
    supporters: np.ndarray
    via: np.ndarray


def check_top(top: int | None) -> None:
    if top is not None and top < 1:
        raise ValueError(f"'top' is {top}. Ask for at least one candidate per class.")


def best_nodes(score: np.ndarray, top: int | None) -> np.ndarray:
    """Those above 0, or else the ``top`` ones that are above minus infinity; the best first."""
    least = 0.0 if top is None else np.sort(score)[-top:][0]
    kept = np.flatnonzero(score > 0 if top is None else (score >= least) & (score > -np.inf))
    return kept[np.argsort(-score[kept], kind="stable")[:top]]


def find_calls(
    solver: Solver,
    labels: SparseLabels,
    *,
    parents: Parents,
    curves: calibration.Curves,
    listed: np.ndarray,
    least_calls: int,
    listing: Listing,
    parameters: Parameters | None = None,
) -> tuple[Parameters, Calls]:
    """Runs the dynamics on all labels, after learning the parameters unless they are given.

    Args:
        solver: Gives the network and the settings.
        labels: Of all classes.
        parents: Of each class.
        curves: For the probabilities.
        listed: The classes to list by default.
        least_calls: How many nodes each lists by default, at least. With 0, as in models of file
            version 1, a call that would imply a class that is not listed is left out too.
        listing: The user's choice.
        parameters: A row per class.
    """
    order = parents_first(parents)
    listed = listed | listing.all_classes | (listing.top is not None)
    unlisted_above: list[set[int]] = [set() for _ in order]
    children: list[list[int]] = [[] for _ in order]
    for index in order:
        for parent in parents[index]:
            children[parent].append(index)
            if not least_calls:
                unlisted_above[index] |= unlisted_above[parent] if listed[parent] else {parent}

    upwards = np.array(order[::-1], int)
    if all(labels.group[c] == labels.group[p] for c in order for p in parents[c]):
        upwards = upwards[labels.group[upwards].argsort(kind="stable")]  # blocks share a mask
    learned = parameters or solver.initial_parameters(len(order))
    # One growing store: many small arrays between the blocks' large ones would fragment the heap.
    store, spans = bytearray(), np.zeros((len(order), 2), int)

    def found(index: int) -> np.ndarray:
        start, count = spans[index]
        return np.frombuffer(store, _FOUND, count, start).copy()

    for block in blocks(solver, upwards, "Predicting"):
        sign = labels.signs(block)
        used, outcome = solver.on(sign).solve(parameters and parameters.of(block), clamp=False)
        if parameters is None:
            for whole, part in zip(learned, used):
                whole[block] = part
        levels = calibration.levels(outcome.scores, sign, used.f_score, solver.plain)
        open_scores = np.ascontiguousarray(np.where(sign > 0, -np.inf, outcome.scores).T)
        for column, (index, score) in enumerate(zip(block, open_scores)):
            own = np.concatenate([np.zeros(0, int), *(found(c)["node"] for c in children[index])])
            own = own[score[own] > -np.inf]
            if listed[index] and 0 < labels.sizes[index] < labels.num_labelled[index]:
                called = best_nodes(score, listing.top)
                if listing.top is None and len(called) < least_calls:
                    called = best_nodes(score, least_calls)
                for ancestor in unlisted_above[index]:
                    called = called[np.isin(called, labels.members(ancestor))]
                own = np.r_[own, called]
            own = np.unique(own)
            chance = curves.probability(index, levels[own, column], sign[own, column] < 0)
            spans[index] = len(store), len(own)
            store += np.rec.fromarrays([own, score[own], chance], _FOUND).tobytes()

    each = list(map(found, range(len(order))))
    reconcile([own["probability"] for own in each], parents, [own["node"] for own in each])
    for index, own in enumerate(each):
        own = own[np.lexsort((-own["score"], -own["probability"]))]
        each[index] = own[own["probability"] >= listing.min_probability]
    return learned, _with_evidence(solver.problem.network.total, labels, each)


def _with_evidence(links: Links, labels: SparseLabels, each: list[np.ndarray]) -> Calls:
    from torch_geometric_hmn.hopfield.loops.neighbours import supporters

    counts, found = list(map(len, each)), np.concatenate(each)
    total, matrix = len(found), links.matrix
    calls = Calls(
        label=np.repeat(np.arange(len(each), dtype=np.int32), counts),
        node=found["node"].copy(),
        score=found["score"].copy(),
        probability=found["probability"].copy(),
        num_supporters=np.zeros(total, np.int32),
        supporters=np.full((total, NUM_SUPPORTERS), -1, np.int32),
        via=np.full(total, -1, np.int32),
    )
    for index, stop in enumerate(np.cumsum(counts)):
        if counts[index]:
            rows = slice(stop - counts[index], stop)
            supporters(
                matrix.indptr,
                matrix.indices,
                matrix.data,
                positives=np.sort(labels.members(index)),
                nodes=calls.node[rows],
                count=calls.num_supporters[rows],
                strongest=calls.supporters[rows],
                via=calls.via[rows],
            )
    return calls
