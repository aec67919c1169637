"""The labels that a fit may read."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_geometric_hmn.estimator.draws import Draws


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
