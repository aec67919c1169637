"""How far the held-out nodes bear the blend out, and so how far it may depart from the prior."""

import torch
from torch import Tensor

from torch_geometric_hmn.estimator.blend_weights import Weight
from torch_geometric_hmn.estimator.labels import Labelled, Measured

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


def trusted(logits: Tensor, trust: Weight, labels: Labelled) -> Tensor:
    """What to expect of the targets, given the blend's logits and the labels behind them."""
    return labels.expected(logits).lerp(fallback(labels), 1 - logits.new_tensor(trust))


def fit_trust(logits: Tensor, held_out: Labelled, prior: Tensor) -> Weight:
    """The share ``t`` in ``t * blend + (1 - t) * prior``.

    It is the posterior mean, from a start that leans to doubt. So it is a third without held-out
    nodes, and near 1 only if many favour the blend. A group of nodes counts as one observation.
    """
    blend, targets = held_out.expected(logits.cpu().double()), held_out.targets.cpu()
    prior = prior.cpu()
    share = ((torch.arange(_STEPS, dtype=blend.dtype, device="cpu") + 0.5) / _STEPS) ** 2
    if isinstance(held_out, Measured):
        fit = _normal_fit(blend - prior, targets - prior, held_out.is_given.cpu(), share)
    else:
        if held_out.multi_label:
            chances = [torch.where(targets > 0, p, 1 - p).flatten() for p in (blend, prior)]
        else:
            chances = [(p * targets).sum(1) for p in (blend, prior)]
        stride = 1 + len(chances[0]) // _MAX_VALUES
        gain = (chances[0] / chances[1] - 1)[::stride]
        blocks = share.split(1 + _MAX_VALUES // (1 + len(gain)))
        fit = torch.cat([block.outer(gain).log1p_().sum(1) for block in blocks])
    return (share @ (fit * held_out.num_groups / max(len(held_out), 1)).softmax(0)).tolist()


def _normal_fit(said: Tensor, actual: Tensor, is_given: Tensor, share: Tensor) -> Tensor:
    """``[shares, C]``: the log-likelihood of ``share * said``, with normal errors of any size."""
    said, actual, share = said * is_given, actual.double() * is_given, share.unsqueeze(1)
    squares = actual.square().sum(0) - 2 * share * (said * actual).sum(0)
    squares += share**2 * said.square().sum(0)
    return -is_given.sum(0) / 2 * squares.clamp(min=1e-30).log()
