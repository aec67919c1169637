"""Scores each held-out node with choices that never saw its label.

The fit's own epoch, blend and trust are chosen on all held-out nodes, so those cannot judge them.
Nor may a fold take its choices from the other folds' evidence, which was built from its labels: a
blend then learns which way two linked nodes happen to agree, and is right about both. So the
choices for one part of a fold are made on the rest of that fold, whose evidence is just as blind
to it, and on evidence for the other folds that is built anew without this one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor

from torch_geometric_hmn.classifier import evidence
from torch_geometric_hmn.classifier.evidence import Sources, joined, rows_of
from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.classifier.training import PartScores
from torch_geometric_hmn.classifier.trust import fallback, fit_trust, trusted
from torch_geometric_hmn.estimator.blend_weights import Weight, blended, fit_blend, start_of
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.folds import Fold, all_held_out
from torch_geometric_hmn.estimator.labels import Labelled, Measured
from torch_geometric_hmn.estimator.scaling import Rows

_ENOUGH_IN_A_FOLD = 250  # to choose by, without help from the other folds
_NETWORKS_SHARE = 0.5  # of their usual weight, beside a blend that was fitted without them


@dataclass(frozen=True)
class _Lesson:
    """What the other folds teach one fold: a blend, and logits that show how far to trust it."""

    weights: Mapping[str, Weight]
    logits: Tensor
    labels: Labelled


@torch.no_grad()
def cross_fitted(
    x: Rows,
    graph: Graph,
    folds: list[Fold],
    sources: list[Sources],
    networks: dict[str, PartScores],
    draws: Draws,
) -> tuple[Tensor, Tensor]:
    """The held-out nodes' logits, and their probabilities after trust, fold after fold.

    Args:
        x: The features.
        graph: The hypergraph.
        folds: The fit's.
        sources: Per fold, the evidence that needs no network, for its held-out nodes.
        networks: Each network's scores for them.
        draws: The fit's.
    """
    logits, proba = [], []
    for member, (fold, lesson) in enumerate(zip(folds, _lessons(x, graph, folds, draws))):
        logits.append(torch.empty_like(fold.held_out.targets))
        proba.append(torch.empty_like(fold.held_out.targets))
        prior = fallback(fold.train)
        for part in fold.part.unique().tolist():
            scored = fold.part == part
            own = {name: scores.of(member, part) for name, scores in networks.items()}
            own |= sources[member]
            choosers = fold.held_out[~scored]
            weights = fit_blend(
                rows_of(own, ~scored), choosers, lesson.weights, num_labels=len(fold.train)
            )
            blend = blended(own.items(), weights)
            witnesses = Labelled.joined([lesson.labels, choosers])
            trust = fit_trust(torch.cat([lesson.logits, blend[~scored]]), witnesses, prior)
            logits[-1][scored] = blend[scored]
            proba[-1][scored] = trusted(blend[scored], trust, fold.train)
    return torch.cat(logits), torch.cat(proba)


def _lessons(x: Rows, graph: Graph, folds: list[Fold], draws: Draws) -> list[_Lesson]:
    nobody = folds[0].held_out[:0]
    if len(folds) < 3 or len(all_held_out(folds)) >= _ENOUGH_IN_A_FOLD * len(folds):
        return [_Lesson(start_of(nobody), nobody.targets, nobody)] * len(folds)
    # Hiding two folds at once gives each of them evidence that is blind to the other.
    blind_to: list[list[Sources]] = [[] for _ in folds]
    for a, b in combinations(range(len(folds)), 2):
        first, second = folds[a].held_out.nodes, folds[b].held_out.nodes
        known = folds[a].train[torch.isin(folds[a].train.nodes, folds[b].train.nodes)]
        both = evidence.without_networks(x, graph, known, torch.cat([first, second]), draws)
        blind_to[b].append(rows_of(both, slice(len(first))))
        blind_to[a].append(rows_of(both, slice(len(first), None)))
    return [
        _lesson(joined(sources), all_held_out(folds[:k] + folds[k + 1 :]))
        for k, sources in enumerate(blind_to)
    ]


def _lesson(sources: Sources, labels: Labelled) -> _Lesson:
    logits, is_even = torch.empty_like(labels.targets), labels.group_ids() % 2 == 0
    for half in (is_even, ~is_even):
        weights = fit_blend(rows_of(sources, ~half), labels[~half], num_labels=len(labels))
        logits[half] = blended(rows_of(sources, half).items(), weights)
    weights = fit_blend(sources, labels)
    start = start_of(labels)
    networks = {name: _NETWORKS_SHARE * w for name, w in start.items() if name not in weights}
    if isinstance(labels, Measured):  # numbers would overshoot, so the others make room
        room = 1 - sum(networks.values())
        weights = {name: [room * w for w in own] for name, own in weights.items()}
    return _Lesson(networks | weights, logits, labels)
