"""Learns from held-out nodes how far to trust each source of evidence."""

from collections.abc import Iterable, Mapping
from functools import reduce
from statistics import NormalDist
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.estimator.labels import Labelled, Measured

Weight = Any  # a number, or for numbers as targets a list with one for each

# What is believed before any held-out node is seen. With few labels the weights stay near it.
_START = {"prior": 1.0, "smoothing": 0.6, "magnetic": 0.4, "beliefs_1": 1.0, "labels_3": 1.0}
_START_FOR_NUMBERS = {"smoothing": 0.4, "magnetic": 0.3, "ridge": 0.3}
_PULL = 20.0
# Holding out one of very few examples turns its class's evidence against it, so the pull grows.
_FEW_LABELS = 250
_ENOUGH_TO_CHOOSE = 1000
_NOISE_ROUNDS = 4
_MAX_VALUES = 20_000_000


def start_of(labels: Labelled) -> Mapping[str, float]:
    return _START_FOR_NUMBERS if isinstance(labels, Measured) else _START


def fit_blend(
    evidence: dict[str, Tensor],
    labels: Labelled,
    believed: Mapping[str, Weight] | None = None,
    pull: float = _PULL,
    num_labels: int | None = None,
) -> dict[str, Weight]:
    """One weight per source, shared by the classes: logistic regression by Newton's method.

    The weights are drawn towards ``believed`` as if ``pull`` more labels had borne it out.
    ``num_labels`` is that of the fit, if ``labels`` are only some of them. It runs on the CPU, as
    not every device has float64.
    """
    scarcity = max(1, _FEW_LABELS / (num_labels or len(labels) or 1))
    believed = start_of(labels) if believed is None else believed
    if isinstance(labels, Measured):
        return _fit_numbers(evidence, labels, believed, 2 * pull * scarcity)
    beliefs = [believed.get(name, 0.0) for name in evidence]
    start = torch.tensor(beliefs, dtype=torch.float64, device="cpu")
    if not len(labels):
        return dict(zip(evidence, start.tolist()))
    rows = slice(None, None, 1 + labels.targets.numel() * len(start) // _MAX_VALUES)
    values = torch.stack([scores[rows] for scores in evidence.values()], dim=2).cpu().double()
    targets = labels.targets[rows].cpu().double()
    if not labels.multi_label:
        values -= values.mean(1, keepdim=True)
    flat = values.flatten(0, 1)
    spring = pull * scarcity * flat.square().mean(0) + 1e-3

    def objective(weights: Tensor) -> float:
        logits = values @ weights
        partition = (
            torch.nn.functional.softplus(logits) if labels.multi_label else logits.logsumexp(1)
        )
        return float(
            partition.sum() - (logits * targets).sum() + spring @ (weights - start) ** 2 / 2
        )

    weights, current = start, objective(start)
    for _ in range(50):
        p = labels.expected(values @ weights)
        gradient = (p - targets).view(-1) @ flat + spring * (weights - start)
        weighted = values * p.unsqueeze(2)
        means = weighted.flatten(0, 1) if labels.multi_label else weighted.sum(1)
        hessian = weighted.flatten(0, 1).t() @ flat - means.t() @ means + spring.diag()
        step = torch.linalg.solve(hessian, gradient)
        if float(step @ gradient) < 1e-4:
            break
        while (lower := objective(weights - step)) > current:
            step = step / 2
        weights, current = weights - step, lower
    return dict(zip(evidence, weights.tolist()))


def _fit_numbers(
    evidence: dict[str, Tensor], labels: Measured, believed: Mapping[str, Weight], pull: float
) -> dict[str, Weight]:
    """Least squares, for each target apart, as their sources may have nothing in common."""
    values = torch.stack([scores.cpu() for scores in evidence.values()], dim=2).double().numpy()
    targets, is_given = labels.targets.cpu().double().numpy(), labels.is_given.cpu().numpy()
    weights = np.array(
        [np.broadcast_to(believed.get(name, 0.0), targets.shape[1]) for name in evidence]
    )
    for column in np.flatnonzero(is_given.any(0)):
        x, y = values[is_given[:, column], column], targets[is_given[:, column], column]
        gram, lacking = x.T @ x, y - x @ weights[:, column]
        # Labels without noise need no pull, and it would blur them.
        noise = 1.0
        for _ in range(_NOISE_ROUNDS):
            spring = pull * noise * (x**2).mean(0) + 1e-6
            step = np.linalg.solve(gram + np.diag(spring), x.T @ lacking)
            noise = min(((lacking - x @ step) ** 2).mean() * (1 + 2 * len(step) / len(y)), 1.0)
        weights[:, column] += step
    return dict(zip(evidence, weights.tolist()))


def towards_best_source(
    evidence: dict[str, Tensor], labels: Labelled, weights: dict[str, Weight]
) -> dict[str, Weight]:
    """Moves the weights to the most accurate source, by the chance that it beats their blend.

    The blend is fitted for its probabilities, and may give up some right answers for those.
    """
    if labels.multi_label or not len(labels):
        return weights
    truth = labels.targets.argmax(1)
    hits = {name: scores.argmax(1) == truth for name, scores in evidence.items()}
    best = max(hits, key=lambda name: int(hits[name].sum()))
    blend_hits = blended(evidence.items(), weights).argmax(1) == truth
    lead = (
        int(hits[best].sum() - blend_hits.sum())
        / (int((hits[best] != blend_hits).sum()) + 1) ** 0.5
    )
    # The blend was fitted on these nodes, which is worth about half a deviation. Among few of
    # them, the best source is only the luckiest.
    share = NormalDist().cdf(lead + 0.5) * min(len(labels) / _ENOUGH_TO_CHOOSE, 1) ** 2
    alone = fit_blend({best: evidence[best]}, labels, believed={}, pull=1.0)
    return {name: (1 - share) * w + share * alone.get(name, 0) for name, w in weights.items()}


def blended(evidence: Iterable[tuple[str, Tensor]], weights: Mapping[str, Weight]) -> Tensor:
    """The logits. Each source is added as it comes, so only one is held at a time.

    A model from an earlier release has no weight for the sources that came later.
    """
    return reduce(
        torch.add, (s * s.new_tensor(weights[name]) for name, s in evidence if name in weights)
    )
