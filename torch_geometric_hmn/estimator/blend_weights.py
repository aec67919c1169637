"""Learns from held-out nodes how far to trust each source of evidence."""

from collections.abc import Iterable, Mapping
from functools import reduce

import torch
from torch import Tensor

from torch_geometric_hmn.estimator.labels import Labelled, probabilities

# What is believed before any held-out node is seen. With few labels the weights stay near it.
START = {"prior": 1.0, "smoothing": 0.6, "magnetic": 0.4, "beliefs_1": 1.0, "labels_3": 1.0}
_PULL = 20.0
# Holding out one of very few examples turns its class's evidence against it, so the pull grows.
_FEW_LABELS = 250
_MAX_VALUES = 20_000_000


def fit_blend(
    evidence: dict[str, Tensor],
    labels: Labelled,
    believed: Mapping[str, float] = START,
    pull: float = _PULL,
    num_labels: int | None = None,
) -> dict[str, float]:
    """One weight per source, shared by the classes: logistic regression by Newton's method.

    The weights are drawn towards ``believed`` as if ``pull`` more labels had borne it out.
    ``num_labels`` is that of the fit, if ``labels`` are only some of them. It runs on the CPU, as
    not every device has float64.
    """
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
    scarcity = max(1, _FEW_LABELS / (num_labels or len(labels)))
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
        p = probabilities(values @ weights, labels.multi_label)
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


def blended(evidence: Iterable[tuple[str, Tensor]], weights: dict[str, float]) -> Tensor:
    """The logits. Each source is added as it comes, so only one is held at a time.

    A model from an earlier release has no weight for the sources that came later.
    """
    return reduce(torch.add, (weights[name] * s for name, s in evidence if name in weights))
