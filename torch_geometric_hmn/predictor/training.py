"""Trains the folds' networks, and calibrates them on what each held out."""

import math
from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm.auto import tqdm

from torch_geometric_hmn.classifier.blend_weights import blended, fit_blend
from torch_geometric_hmn.classifier.draws import Draws
from torch_geometric_hmn.classifier.labels import Labels
from torch_geometric_hmn.operators.member_sets import KINDS
from torch_geometric_hmn.predictor.examples import Batch
from torch_geometric_hmn.predictor.network import FOLDS, Network, log_odds

Weights = dict[str, float]

_EPOCHS, _RATE, _WARM_UP, _DECAY = 4, 0.015, 10, 0.3
_ENOUGH_SOURCES = 10  # hyperedges that have a negative of a kind, for that kind to be learned


def train(network: Network, batches: list[Batch], draws: Draws, progress: bool | None) -> None:
    """Each fold's network learns from the other folds. Nothing is chosen by the held-out ones."""
    counts = torch.cat([batch.kind for batch in batches]).bincount(minlength=1 + len(KINDS))
    offset, folds = (counts.float() + 1e-6).log(), torch.arange(FOLDS, device=draws.device)
    order = [k for _ in range(_EPOCHS) for k in draws.order(len(batches)).tolist()]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_DECAY, fused=True)
    hidden = None if progress is None else not progress
    for step, k in enumerate(tqdm(order, desc="training", disable=hidden)):
        batch, rate = batches[k], min((step + 1) / _WARM_UP, 1 - step / len(order))
        optimizer.param_groups[0]["lr"] = _RATE * rate
        optimizer.zero_grad()
        scores = (network(batch.description) + offset).transpose(1, 2)
        losses = F.cross_entropy(scores, batch.kind[:, None].expand(-1, FOLDS), reduction="none")
        (losses * (batch.fold[:, None] != folds)).mean().backward()
        optimizer.step()
    optimizer.zero_grad()


def evidence_of(odds: Tensor) -> dict[str, Tensor]:
    """What a blend weighs, from the network's log-odds ``[..., kinds]``."""
    return {**dict(zip(KINDS, odds.unbind(-1))), "constant": torch.ones_like(odds[..., 0])}


def against(odds: Tensor, blends: Iterable[Weights]) -> Tensor:
    """The log-odds of being true, among as many false ones in equal parts of the blends' kinds."""
    logits = torch.stack([blended(evidence_of(odds).items(), weights) for weights in blends])
    return math.log(len(logits)) - (-logits).logsumexp(0)


@torch.no_grad()
def calibrate(network: Network, batches: list[Batch]) -> tuple[dict[str, Weights], Tensor, Tensor]:
    """Per kind, the blend that gives the log-odds against it. Also what it was fitted on.

    That is each example's kind, and its log-odds from the network that was not trained on it.
    """
    odds = torch.cat([log_odds(network(batch.description), batch.fold) for batch in batches])
    kind, source = (torch.cat([getattr(b, name) for b in batches]) for name in ("kind", "source"))
    blends = {}
    for place, name in enumerate(KINDS, 1):
        if len(source[kind == place].unique()) < _ENOUGH_SOURCES:
            continue
        rows = ((kind == 0) | (kind == place)).nonzero().view(-1)
        labels = Labels(rows, (kind[rows, None] == 0).float(), multi_label=True)
        prior = float(labels.prior_logits())
        evidence = {key: values[rows, None] for key, values in evidence_of(odds).items()}
        blends[name] = fit_blend(evidence, labels, {name: 1.0, "constant": prior})
        blends[name]["constant"] -= prior
    return blends, kind, odds
