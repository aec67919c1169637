"""How far the held-out nodes bear the blend out, and so how far it may depart from the prior."""

import torch
from torch import Tensor

from torch_geometric_hmn.estimator.labels import Labelled, probabilities

_STEPS = 400
_MAX_VALUES = 100_000


def fallback(labels: Labelled) -> Tensor:
    """The prior, evened out as far as chance could explain its differences (James and Stein)."""
    prior = labels.prior()
    if labels.multi_label:
        return prior
    even = prior.mean()
    chi_square = len(labels) * (prior - even).square().sum() / even
    return prior.lerp(even, (len(prior) - 1) / chi_square.clamp(min=len(prior) - 1))


def trusted(logits: Tensor, trust: float, labels: Labelled) -> Tensor:
    """What to expect of the targets, given the blend's logits and the labels behind them."""
    return probabilities(logits, labels.multi_label).lerp(fallback(labels), 1 - trust)


def fit_trust(logits: Tensor, held_out: Labelled, prior: Tensor) -> float:
    """The share ``t`` in ``t * blend + (1 - t) * prior``.

    It is the posterior mean, from a start that leans to doubt. So it is a third without held-out
    nodes, and near 1 only if many favour the blend. A group of nodes counts as one observation.
    """
    blend = probabilities(logits.cpu().double(), held_out.multi_label)
    targets, prior = held_out.targets.cpu(), prior.cpu()
    if held_out.multi_label:
        chances = [torch.where(targets > 0, p, 1 - p).flatten() for p in (blend, prior)]
    else:
        chances = [(p * targets).sum(1) for p in (blend, prior)]
    stride = 1 + len(chances[0]) // _MAX_VALUES
    gain = (chances[0] / chances[1] - 1)[::stride]
    share = ((torch.arange(_STEPS, dtype=gain.dtype, device=gain.device) + 0.5) / _STEPS) ** 2
    fit = torch.stack([(t * gain).log1p().sum() for t in share])
    return float((fit * held_out.num_groups / max(len(held_out), 1)).softmax(0) @ share)
