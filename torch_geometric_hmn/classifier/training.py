"""Trains a network's members together, and stops them by their held-out nodes."""

import copy
import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import Module

from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.folds import NUM_PARTS, Fold, all_held_out
from torch_geometric_hmn.estimator.scaling import Rows

EPOCHS_PER_CHECK = 5
_MIN_EPOCHS, _PATIENCE, _EPOCHS_WITHOUT_VALIDATION = 30, 20, 100
_LEAST_GAIN = 0.003  # as a share of the loss
# The blend rescales the scores, so overconfidence alone is no reason to stop.
_SCALES = (0.5, 0.7, 1, 1.4, 2)


class PartScores:
    """For each part of a fold, the fold's scores at the epoch that suits its other parts best."""

    def __init__(self, folds: list[Fold]) -> None:
        self._folds = folds
        self._best: dict[tuple[int, int], tuple[float, Tensor]] = {}

    def offer(self, epoch: int, scores: Tensor, offset: Tensor) -> None:
        """Takes ``[N, members, C]``, to which ``offset`` is added to give logits."""
        parts = torch.arange(NUM_PARTS, device=scores.device).unsqueeze(1)
        for member, fold in enumerate(self._folds):
            own = scores[fold.held_out.nodes, member]
            losses = torch.stack([fold.held_out.losses(own * s + offset) for s in _SCALES], dim=1)
            of_the_rest = (fold.part != parts).float() @ losses
            for part, loss in enumerate(of_the_rest.amin(1).tolist()):
                if epoch <= _MIN_EPOCHS or loss < self._best[member, part][0]:
                    self._best[member, part] = loss, own

    def of(self, member: int, part: int) -> Tensor:
        """``[held-out nodes, C]``."""
        return self._best[member, part][1]


def train(
    network: Module,
    x: Rows,
    graph: Graph,
    folds: list[Fold],
    max_epochs: int,
    draws: Draws,
    part_scores: PartScores,
) -> Iterator[tuple[int, dict[str, float]]]:
    """Yields the epoch and its figures at each check, and leaves the best weights in place."""
    held_out, offset = all_held_out(folds), folds[0].train.prior_logits()
    # The prior on the weights is fixed, so it counts for less the more labels there are.
    decay = min(max(0.6 / len(folds[0].train), 1e-5), 1e-3)
    groups = [
        {"params": [parameter], "weight_decay": 0 if name.endswith(("bias", "offset")) else decay}
        for name, parameter in network.named_parameters()
    ]
    optimizer = torch.optim.Adam(groups, lr=0.02, fused=True)
    average = copy.deepcopy(network).requires_grad_(False)
    best: list[Tensor] = list(network.parameters())
    best_loss, last_gain = math.inf, 0
    last = max_epochs if len(held_out) else min(max_epochs, _EPOCHS_WITHOUT_VALIDATION)
    for epoch in range(1, last + 1):
        optimizer.zero_grad()
        logits = (network(x, graph, draws) + offset).unbind(1)
        losses = [
            fold.train.loss(z.index_select(0, fold.train.nodes)) for fold, z in zip(folds, logits)
        ]
        (loss := torch.stack(losses).sum()).backward()
        optimizer.step()
        if epoch % EPOCHS_PER_CHECK and epoch < last:
            continue
        figures = {"train_loss": loss.item() / len(folds)}
        _follow(average, network, 1.0 if epoch <= EPOCHS_PER_CHECK else 0.5)
        if len(held_out):
            all_scores = average(x, graph)
            part_scores.offer(epoch, all_scores, offset)
            # Each held-out node's scores are those of the member that never saw it.
            scores = torch.cat([all_scores[fold.held_out.nodes, k] for k, fold in enumerate(folds)])
            current = min(float(held_out.loss(scores * s + offset)) for s in _SCALES)
            figures["validation_loss"] = current
            for name, figure in held_out.figures(scores + offset).items():
                figures[f"validation_{name}"] = figure
            if current < best_loss * (1 - _LEAST_GAIN):
                last_gain = epoch
            if current < best_loss or epoch <= _MIN_EPOCHS:
                best, best_loss = [weight.clone() for weight in average.parameters()], current
        yield epoch, figures
        if len(held_out) and epoch >= max(last_gain, _PATIENCE) + _PATIENCE:
            break
    optimizer.zero_grad()
    with torch.no_grad():
        for weight, kept in zip(network.parameters(), best):
            weight.copy_(kept)


@torch.no_grad()
def _follow(average: Module, network: Module, rate: float) -> None:
    for mean, weight in zip(average.parameters(), network.parameters()):
        # Decay takes unused weights towards denormal numbers, which are many times slower.
        weight.copy_(torch.nn.functional.hardshrink(weight, 1e-12))
        mean.lerp_(weight, rate)
