"""Rehearses the fit without a fold, to calibrate it and to say how good it is.

The held-out hyperedges take no part in the rehearsal's training, not even in describing others.
Two hyperedges that share members would otherwise give each other away.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.estimator.blend_weights import fit_blend
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.member_sets import KINDS
from torch_geometric_hmn.predictor import members
from torch_geometric_hmn.predictor.evidence import Evidence
from torch_geometric_hmn.predictor.examples import Examples
from torch_geometric_hmn.predictor.training import trained

FOLDS = 5
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 300, 2000
_EXAMPLES, _HEADS, _WIDTH = 6000, 2, 32  # less than the fit has, so the figures tend to be low
_ENOUGH_NEGATIVES, _LEAST_SLOPE = 10, 0.05

Curve = tuple[float, float]


@dataclass(frozen=True)
class Rehearsal:
    """What the held-out hyperedges showed.

    Args:
        count: How many there were.
        slopes: Per kind of negative, they calibrate the log-odds against it.
        offsets: Likewise.
        auc: Per kind, of the default probabilities.
        own_auc: Per kind, of the probabilities against that kind alone.
        member_blend: The weights that rank missing members.
        shortlisted: The share of hidden members that their shortlists held.
    """

    count: int
    slopes: dict[str, float]
    offsets: dict[str, float]
    auc: dict[str, float]
    own_auc: dict[str, float]
    member_blend: dict[str, float]
    shortlisted: float

    @property
    def curves(self) -> dict[str, Curve]:
        return {kind: (slope, self.offsets[kind]) for kind, slope in self.slopes.items()}


def validate(examples: Examples, progress: bool | None) -> Rehearsal:
    """Uses as many folds as it takes to hold out enough."""
    scored, riddles, count = [], [], 0
    for hidden, known in examples.folds(
        FOLDS, max(examples.affordable(_MOST_HELD_OUT), _ENOUGH_HELD_OUT)
    ):
        inner = Examples(known, examples.draws, examples.random)
        network = trained(inner, _EXAMPLES, _HEADS, _WIDTH, "validating", progress)
        evidence, (sets, kinds, place) = Evidence(known), examples.candidates(hidden)
        scored.append(
            (network.judge(evidence, sets), *map(torch.from_numpy, (kinds, hidden[place])))
        )
        riddles.append(members.riddles(examples, hidden, evidence, network))
        if (count := count + len(hidden)) >= _ENOUGH_HELD_OUT:
            break
    odds, kind, source = map(torch.cat, zip(*scored))
    # Each kind's negatives meet their own sources, as some hyperedges have none of a kind.
    duels = {}
    for k, name in enumerate(KINDS, 1):
        if int((kind == k).sum()) >= _ENOUGH_NEGATIVES:
            rows = (kind == k) | ((kind == 0) & torch.isin(source, source[kind == k]))
            duels[name] = odds[rows], kind[rows] == 0
    curves = {name: _curve(*duel, name) for name, duel in duels.items()}
    if not curves:
        raise ValueError(
            "Nearly every change to a hyperedge gives another hyperedge, so there are no false "
            "ones to learn from. Give a sparser hypergraph."
        )
    auc = {name: _auc(*duel, curves, default_kinds(curves)) for name, duel in duels.items()}
    own_auc = {name: _auc(*duel, curves, [name]) for name, duel in duels.items()}
    slopes, offsets = (dict(zip(curves, values)) for values in zip(*curves.values()))
    return Rehearsal(count, slopes, offsets, auc, own_auc, *members.fit_ranking(riddles))


def default_kinds(kinds: Iterable[str]) -> list[str]:
    return [kind for kind in kinds if kind != "neighbours"] or ["neighbours"]


def against(odds: Tensor, curves: dict[str, Curve], kinds: list[str]) -> Tensor:
    """The log-odds of being true, among as many false ones in equal parts of these kinds."""
    logits = [curves[name][0] * odds[:, KINDS.index(name)] + curves[name][1] for name in kinds]
    return math.log(len(kinds)) - (-torch.stack(logits)).logsumexp(0)


def _curve(odds: Tensor, is_true: Tensor, kind: str) -> Curve:
    labels = Labelled(torch.arange(len(odds)), is_true.float().unsqueeze(1), multi_label=True)
    own = odds[:, KINDS.index(kind), None]
    evidence = {"slope": own, "offset": torch.ones_like(own)}
    weights = fit_blend(evidence, labels, {"slope": 0.7}, pull=1.0)
    return max(weights["slope"], _LEAST_SLOPE), weights["offset"]


def _auc(odds: Tensor, is_true: Tensor, curves: dict[str, Curve], kinds: list[str]) -> float:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(array(is_true), array(against(odds, curves, kinds))))
