"""Rehearses the fit without a fold, to calibrate it and to say how good it is.

The held-out hyperedges take no part in the rehearsal's training, not even in describing examples.
Two hyperedges that share members would otherwise give each other away.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from torch_geometric_hmn.estimator.blend_weights import fit_blend
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.predictor import members
from torch_geometric_hmn.predictor.evidence import Evidence
from torch_geometric_hmn.predictor.examples import Examples
from torch_geometric_hmn.predictor.network import Scorer
from torch_geometric_hmn.predictor.pool import Pool
from torch_geometric_hmn.predictor.pool_trial import PoolResult, assess, trial
from torch_geometric_hmn.predictor.training import trained

FOLDS = 5
VALIDATED_KINDS = (*KINDS, "swapped")
_ENOUGH_HELD_OUT, _ENOUGH_FOR_A_POOL, _MOST_HELD_OUT = 300, 700, 2000
_EXAMPLES, _HEADS, _WIDTH = 6000, 2, 32  # less than the fit has, so the figures tend to be low
_POOL_EXAMPLES, _TREES = 2500, 25
_ENOUGH_NEGATIVES, _LEAST_SLOPE = 10, 0.05


@dataclass(frozen=True)
class Rehearsal:
    """What the held-out hyperedges showed.

    Args:
        count: How many there were.
        by_time: Whether they were the latest ones.
        slopes: Per kind of negative, they calibrate the log-odds against it.
        offsets: Likewise.
        default_kinds: Those that a default probability allows for.
        cap: With types, a slope and an offset that calibrate the log-odds against negatives by
            degree for neighbours too. The former are near misses already, and so set the order.
        auc: Per kind, and for swapped members, of the default probabilities.
        own_auc: Per kind, of the probabilities against that kind alone.
        member_blend: The weights that rank missing members.
        shortlisted: The share of hidden members that their shortlists held.
    """

    count: int
    by_time: bool
    slopes: dict[str, float]
    offsets: dict[str, float]
    default_kinds: list[str]
    cap: dict[str, float]
    auc: dict[str, float]
    own_auc: dict[str, float]
    member_blend: dict[str, float]
    shortlisted: float

    def against(self, odds: Tensor, kinds: list[str] | None) -> Tensor:
        """The log-odds of being true, among as many false ones in equal parts of these kinds.

        Without ``kinds`` it is the least against any one, so it is not too high for any mixture.
        """
        named = kinds or self.default_kinds
        logits = [self.slopes[k] * odds[:, KINDS.index(k)] + self.offsets[k] for k in named]
        if kinds:
            return math.log(len(kinds)) - (-torch.stack(logits)).logsumexp(0)
        if self.cap:
            logits.append(self.cap["slope"] * odds[:, KINDS.index("degree")] + self.cap["offset"])
        return torch.stack(logits).amin(0)


def validate(
    examples: Examples, pool: Pool | None, progress: bool | None
) -> tuple[Rehearsal, PoolResult | None]:
    """Uses as many folds as it takes to hold out enough."""
    scored, riddles, trials = [], [], []
    count = 0
    enough = _ENOUGH_HELD_OUT if pool is None else _ENOUGH_FOR_A_POOL
    most = max(examples.affordable(_MOST_HELD_OUT), _ENOUGH_HELD_OUT)
    for hidden, known in examples.held_out(FOLDS, most):
        inner = examples.within(known)
        network = trained(inner, _EXAMPLES, _HEADS, _WIDTH, "validating", progress)
        turns = examples.in_turn(hidden, known)
        for some, others in turns:
            scored.append(_scored(examples, some, Evidence(others), network))
        riddles.append(members.riddles(examples, hidden, Evidence(known), network))
        if pool is not None:
            forests = pool.learn(inner, _POOL_EXAMPLES, _TREES)
            trials += [trial(pool, examples, *turn, forests, network) for turn in turns]
        count += len(hidden)
        if count >= enough:
            break
    duels = _duels(*map(torch.cat, zip(*scored)))
    rehearsal = _rehearsal(examples, count, duels, riddles)
    return rehearsal, None if pool is None else assess(trials, len(pool.groups[0]))


def _rehearsal(
    examples: Examples,
    count: int,
    duels: dict[str, tuple[Tensor, Tensor]],
    riddles: list[dict[str, Tensor]],
) -> Rehearsal:
    curves = {name: _curve(*duel, name) for name, duel in duels.items() if name in KINDS}
    default_kinds, cap = list(curves), {}
    if examples.is_typed and {"degree", "neighbours"} <= curves.keys():
        spared = {"neighbours"} if examples.guessed_type is not None else {"neighbours", "uniform"}
        default_kinds = [name for name in curves if name not in spared]
        cap = _curve(*duels["neighbours"], "degree")
    member_blend, shortlisted = members.fit_ranking(riddles)
    rehearsal = Rehearsal(
        count=count,
        by_time=examples.cut is not None,
        slopes={name: curve["slope"] for name, curve in curves.items()},
        offsets={name: curve["offset"] for name, curve in curves.items()},
        default_kinds=default_kinds,
        cap=cap,
        auc={},
        own_auc={},
        member_blend=member_blend,
        shortlisted=shortlisted,
    )
    for name, (odds, is_true) in duels.items():
        rehearsal.auc[name] = float(roc_auc_score(is_true, rehearsal.against(odds, None)))
    for name in curves:
        odds, is_true = duels[name]
        rehearsal.own_auc[name] = float(roc_auc_score(is_true, rehearsal.against(odds, [name])))
    return rehearsal


def _scored(
    examples: Examples, hidden: np.ndarray, evidence: Evidence, network: Scorer
) -> tuple[Tensor, Tensor, Tensor]:
    """The odds of hidden hyperedges and of their false copies, the kind of each, and its source."""
    sets, kind, place = examples.candidates(hidden)
    swapped, swapped_place = examples.swapped(hidden)
    odds = network.judge(evidence, MemberSets.joined([sets, swapped]))
    kind = np.append(kind, np.full(len(swapped), len(VALIDATED_KINDS)))
    return odds, torch.from_numpy(kind), torch.from_numpy(hidden[np.append(place, swapped_place)])


def _duels(odds: Tensor, kind: Tensor, source: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
    """Each kind's negatives with their own sources, as some hyperedges have none of a kind."""
    duels = {}
    for k, name in enumerate(VALIDATED_KINDS, 1):
        if int((kind == k).sum()) >= _ENOUGH_NEGATIVES:
            rows = (kind == k) | ((kind == 0) & torch.isin(source, source[kind == k]))
            duels[name] = odds[rows], kind[rows] == 0
    if duels.keys().isdisjoint(KINDS):
        raise ValueError(
            "Nearly every change to a hyperedge gives another hyperedge, so there are no false "
            "ones to learn from. Give a sparser hypergraph."
        )
    return duels


def _curve(odds: Tensor, is_true: Tensor, kind: str) -> dict[str, float]:
    """The slope and the offset that calibrate the log-odds against this kind."""
    labels = Labelled(torch.arange(len(odds)), is_true.float().unsqueeze(1), multi_label=True)
    own = odds[:, KINDS.index(kind), None]
    evidence = {"slope": own, "offset": torch.ones_like(own)}
    weights = fit_blend(evidence, labels, {"slope": 0.7}, pull=1.0)
    return weights | {"slope": max(weights["slope"], _LEAST_SLOPE)}
