"""How well held-out hyperedges rank within a pool, and from that, how to weigh the evidence."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from torch_geometric_hmn.estimator.blend_weights import blended, fit_blend
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.operators.member_sets import MemberSets
from torch_geometric_hmn.predictor import gaps
from torch_geometric_hmn.predictor.evidence import KnownHyperedges
from torch_geometric_hmn.predictor.examples import Examples
from torch_geometric_hmn.predictor.forest import NUM_PARTS, Forests
from torch_geometric_hmn.predictor.mixture import Mixture
from torch_geometric_hmn.predictor.network import Scorer
from torch_geometric_hmn.predictor.pool import SOURCES, Pool, part_of, sources

RANKINGS = ("predictor", "gaps", "likeness")
_START = {"trees": 0.7, "neighbours": 0.3}
_LEAST_DRAWN, _PULL, _LEAST_SLOPE = 200, 3.0, 0.01
_DOUBT = 0.005


@dataclass(frozen=True)
class PoolResult:
    """What the held-out hyperedges showed of a pool.

    Args:
        size: How many candidates they were ranked among.
        count: How many of them there were.
        true_share: The estimated share of true candidates; 0 if they did not stand out.
        auc: For each of ``RANKINGS``, how often one beat a false candidate.
        weights: They turn the sources into the log-odds of being true.
    """

    size: int
    count: int
    true_share: float
    auc: dict[str, float]
    weights: dict[str, float]

    @property
    def stands_out(self) -> bool:
        """If not, nearly all candidates are true, or the hypergraph does not show which are."""
        return self.true_share > 0


def trial(
    pool: Pool,
    examples: Examples,
    hidden: np.ndarray,
    known: KnownHyperedges,
    forests: Forests,
    network: Scorer,
) -> dict[str, Tensor]:
    """Scores hidden hyperedges and a sample of the pool, by models that never saw the former."""
    first = replace(pool, groups=pool.groups[:1])
    true = first.disguised(hidden, examples, known.sets)
    sample = pool.drawn(pool.groups[0], max(3 * len(true), _LEAST_DRAWN), examples, known.sets)
    sets, evidence = MemberSets.joined([true, sample]), pool.evidence(known)
    known_sets = evidence.known.sets
    plain = {
        "gaps": sets.count(gaps.closes_gap(known_sets, sets)),
        "likeness": gaps.most_alike(known_sets, sets)[1][:, 0].copy(),
        "part": part_of(sets, pool.hashes),
        "is_hidden": np.arange(len(sets)) < len(true),
    }
    found = sources(evidence, forests, network, sets, pool.hashes)
    return found | {name: torch.from_numpy(values) for name, values in plain.items()}


def assess(trials: list[dict[str, Tensor]], size: int) -> PoolResult:
    """Each figure is for weights that were fitted on other parts than the one that they score."""
    found = {name: torch.cat([one[name] for one in trials]) for name in trials[0]}
    evidence = {name: found[name] for name in SOURCES}
    is_hidden = found["is_hidden"]
    if not is_hidden.any():  # as when none of the latest hyperedges has the candidates' size
        return PoolResult(size, 0, 0.0, dict.fromkeys(RANKINGS, 0.5), dict.fromkeys(SOURCES, 0.0))
    fair = torch.empty(len(is_hidden), dtype=torch.float32)
    for part in range(NUM_PARTS):
        is_scored = found["part"] == part
        others = {name: values[~is_scored] for name, values in evidence.items()}
        weights = _weights(others, is_hidden[~is_scored], _START, _PULL)
        fair[is_scored] = blended(evidence.items(), weights)[is_scored, 0]
    mixed = Mixture.fit(fair[is_hidden].numpy(), fair[~is_hidden].numpy(), size)
    rankings = dict(zip(RANKINGS, (fair, found["gaps"], found["likeness"])))
    auc = {name: mixed.against_false(roc_auc_score(is_hidden, s)) for name, s in rankings.items()}

    weights = _calibrated(evidence, is_hidden, mixed)
    return PoolResult(size, int(is_hidden.sum()), mixed.true_share, auc, weights)


def _calibrated(evidence: dict[str, Tensor], is_hidden: Tensor, mixed: Mixture) -> dict[str, float]:
    """The weights that tell hidden from offered, stretched and shifted to tell true from false."""
    weights = _weights(evidence, is_hidden, _START, _PULL)
    scores = blended(evidence.items(), weights)[~is_hidden]
    chance = torch.from_numpy(mixed.probabilities(scores[:, 0].numpy()))
    chance = chance.clamp(_DOUBT, 1 - _DOUBT)  # or a clean gap would round many to a tie at 1
    line = _weights({"slope": scores, "offset": torch.ones_like(scores)}, chance, {}, pull=0.0)
    slope = max(line["slope"], _LEAST_SLOPE)
    weights = {name: slope * weight for name, weight in weights.items()}
    weights["constant"] += line["offset"]
    return weights


def _weights(
    evidence: dict[str, Tensor], target: Tensor, start: dict[str, float], pull: float
) -> dict[str, float]:
    labels = Labelled(torch.arange(len(target)), target.float().unsqueeze(1), multi_label=True)
    return fit_blend(evidence, labels, start, pull)
