"""Deals the labels into folds, to hold out in turn."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.kernels.segments import sum_by

NUM_PARTS = 4  # of a fold
_FOLDS = 5
_ENOUGH_HELD_OUT = 5000


@dataclass(frozen=True)
class Fold:
    """What one member of the ensemble learns from, and what is hidden from it.

    ``part`` deals the held-out nodes further, into stratified parts of whole groups.
    """

    train: Labelled
    held_out: Labelled
    part: Tensor


def make_folds(labels: Labelled, draws: Draws) -> list[Fold]:
    """Up to five stratified folds of whole groups, and fewer when they hold out enough nodes."""
    labels = labels[draws.order(len(labels))]
    group, count = labels.group_ids(), labels.num_groups
    strata = labels.strata()
    present = sum_by(strata, group, count) > 0
    spread = present.sum(0).float()  # how many groups have each class
    # A class's only group could not be recognised if held out, so it is never scored.
    scored = spread > (0 if labels.multi_label else 1)
    rarity, rarest = torch.where(present & scored, spread, math.inf).min(1)
    order = torch.arange(count, device="cpu") if labels.groups is None else draws.order(count)
    order = order.to(group.device)
    order = order[torch.where(rarity.isfinite(), rarest, -1)[order].argsort(stable=True)]
    is_scored = strata[:, ~scored].sum(1) == 0
    order = order if labels.multi_label else order[rarity[order].isfinite()]
    if len(order) < 2:
        return [Fold(labels, labels[order[:0]], order[:0])]
    size = int(is_scored.sum())
    parts = min(max(_FOLDS, size // _ENOUGH_HELD_OUT), len(order))
    used = min(parts, math.ceil(_ENOUGH_HELD_OUT / math.ceil(size / parts)))
    turn = group.new_full((count,), -1)
    turn[order] = torch.arange(len(order), device=order.device)
    turn = turn[group]
    fold, part = torch.where(turn < 0, -1, turn % parts), turn // parts % NUM_PARTS
    held_out = [(fold == k) & is_scored for k in range(used)]
    return [Fold(labels[fold != k], labels[held], part[held]) for k, held in enumerate(held_out)]


def all_held_out(folds: list[Fold]) -> Labelled:
    """The held-out nodes of every fold, fold after fold."""
    return Labelled.joined([fold.held_out for fold in folds])
