"""The labels that a fit may read, and their split into folds."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_geometric_hmn.classifier.draws import Draws
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.kernels.segments import sum_by
from torch_geometric_hmn.utils.groups import Groups, group_ids
from torch_geometric_hmn.utils.masks import Selection, selected_ids

MAX_SCORES = 200_000_000  # nodes times classes
NUM_PARTS = 4  # of a fold
_FOLDS = 5
_ENOUGH_HELD_OUT = 5000


@dataclass(frozen=True)
class Labelled:
    """Some nodes and their 0/1 targets.

    Args:
        nodes: ``[L]`` node ids.
        targets: ``[L, C]``, one-hot unless ``multi_label``.
        multi_label: Whether a node may have any number of classes.
        groups: ``[L]`` ids, if related nodes must be held out together.
    """

    nodes: Tensor
    targets: Tensor
    multi_label: bool
    groups: Tensor | None = None

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, rows: Tensor | slice) -> "Labelled":
        groups = None if self.groups is None else self.groups[rows]
        return Labelled(self.nodes[rows], self.targets[rows], self.multi_label, groups)

    @staticmethod
    def joined(parts: list["Labelled"]) -> "Labelled":
        nodes = torch.cat([part.nodes for part in parts])
        targets = torch.cat([part.targets for part in parts])
        groups = [part.groups for part in parts if part.groups is not None]
        return Labelled(nodes, targets, parts[0].multi_label, torch.cat(groups) if groups else None)

    def group_ids(self) -> Tensor:
        """Consecutive from 0. Without groups, each node is its own."""
        if self.groups is None:
            return torch.arange(len(self), device=self.nodes.device)
        return self.groups.unique(return_inverse=True)[1]

    @property
    def num_groups(self) -> int:
        return len(self if self.groups is None else self.groups.unique())

    def parts(self, count: int, draws: Draws) -> Tensor:
        """A random part from 0 to ``count - 1`` per node, the same throughout a group."""
        return draws.order(self.num_groups)[self.group_ids()] % count

    def prior(self) -> Tensor:
        """Each class's share, kept away from 0 and 1."""
        outcomes = 2 if self.multi_label else self.targets.size(1)
        return (self.targets.sum(0) + 0.5) / (len(self) + 0.5 * outcomes)

    def prior_logits(self) -> Tensor:
        return self.prior().logit() if self.multi_label else self.prior().log()

    def loss(self, logits: Tensor) -> Tensor:
        """The mean cross-entropy per node of logits ``[L, C]``."""
        if self.multi_label:
            total = F.binary_cross_entropy_with_logits(logits, self.targets, reduction="sum")
            return total / max(float(self.targets.sum()), len(self))
        # With the classes first, the softmax is vectorised across nodes.
        return -(logits.t().contiguous().log_softmax(0) * self.targets.t()).sum() / len(self)

    def losses(self, logits: Tensor) -> Tensor:
        """Each node's cross-entropy, ``[L]``."""
        if self.multi_label:
            return F.binary_cross_entropy_with_logits(logits, self.targets, reduction="none").sum(1)
        return F.cross_entropy(logits, self.targets, reduction="none")

    def accuracy(self, logits: Tensor) -> float:
        """The share of right decisions: per node, or if multi-label per node and class."""
        if self.multi_label:
            return float(((logits > 0) == self.targets).float().mean())
        return float(self.targets.gather(1, logits.argmax(1, keepdim=True)).mean())


def probabilities(logits: Tensor, multi_label: bool) -> Tensor:
    return logits.sigmoid() if multi_label else logits.softmax(-1)


def masked_labels(
    data: IncidenceData, mask: Selection, groups: Groups | None
) -> tuple[Labelled, Tensor, int]:
    """The labels under ``mask``, the class id of each column, and the number of classes.

    Nothing outside the mask is looked at, not even to count the classes.
    """
    if data.y is None:
        raise ValueError(
            "The data has no labels. They go in data.y, and 'mask' only says which nodes to use."
        )
    try:
        y = torch.as_tensor(data.y, device="cpu").to_dense()
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(
            "'y' is not an array of numbers. To number named classes, use "
            "ids, names = pandas.Series(data.y).factorize(); "
            "data.y, data.class_names = torch.tensor(ids), list(names)"
        ) from None
    y = y.squeeze(1) if y.dim() == 2 and y.size(1) == 1 and y.dtype != torch.bool else y
    if y.dim() not in (1, 2) or len(y) != data.num_nodes:
        raise ValueError(
            f"'y' has shape {list(y.shape)}. Give a class id per node, [{data.num_nodes}], or a "
            f"0/1 matrix [{data.num_nodes}, num_classes]."
        )
    nodes = selected_ids(mask, data.num_nodes, "mask", labels=y).sort().values
    if not len(nodes):
        raise ValueError("The mask selects no node. Mark the labelled nodes in it.")
    y, multi_label = y[nodes].double(), y.dim() == 2
    bad = ((y != 0) & (y != 1)).any(1) if multi_label else (y < 0) | (y % 1 != 0)
    if bool(bad.any()):
        wanted = "only 0 and 1" if multi_label else "whole class ids from 0"
        raise ValueError(
            f"Node {int(nodes[bad][0])} is in the mask, but its label is {y[bad][0].tolist()}. "
            f"Use {wanted}, and leave unlabelled nodes out of the mask."
        )
    names = names_of(data, "class_names") or ()
    num_classes = y.size(1) if multi_label else max(int(y.max()) + 1, len(names))
    check_size(data.num_nodes, num_classes)
    if multi_label:
        classes = y.any(0).nonzero().view(-1)
        targets = y[:, classes]
    else:
        classes, inverse = y.long().unique(return_inverse=True)
        targets = F.one_hot(inverse)
    if len(classes) < (1 if multi_label else 2):
        raise ValueError(
            f"The mask holds {len(classes)} class with a labelled node, which leaves nothing to "
            "tell apart. Labels go in data.y: put nodes of every class in the mask."
        )
    device = data.hyperedge_index.device
    group = None if groups is None else group_ids(groups, data.num_nodes, nodes).to(device)
    labels = Labelled(nodes.to(device), targets.float().to(device), multi_label, group)
    return labels, classes.to(device), num_classes


def check_size(num_nodes: int, num_classes: int) -> None:
    if num_nodes * num_classes > MAX_SCORES:
        raise ValueError(
            f"{num_nodes:,} nodes times {num_classes:,} classes is past the limit of "
            f"{MAX_SCORES:,}. Number the classes consecutively from 0, or fit fewer at a time."
        )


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
    present = sum_by(labels.targets, group, count) > 0
    spread = present.sum(0).float()  # how many groups have each class
    # A class's only group could not be recognised if held out, so it is never scored.
    scored = spread > (0 if labels.multi_label else 1)
    rarity, rarest = torch.where(present & scored, spread, math.inf).min(1)
    order = torch.arange(count, device="cpu") if labels.groups is None else draws.order(count)
    order = order.to(group.device)
    order = order[torch.where(rarity.isfinite(), rarest, -1)[order].argsort(stable=True)]
    is_scored = labels.targets[:, ~scored].sum(1) == 0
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
