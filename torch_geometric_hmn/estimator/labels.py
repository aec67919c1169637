"""The labels that a fit may read."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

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

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return replace(self, **{name: values[rows] for name, values in self._per_node().items()})

    @staticmethod
    def joined(parts: list["Labelled"]) -> "Labelled":
        first = parts[0]
        whole: dict[str, Any] = {
            name: torch.cat([getattr(p, name) for p in parts]) for name in first._per_node()
        }
        return replace(first, **whole)

    def _per_node(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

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

    def strata(self) -> Tensor:
        """``[L, S]``, 0/1: what the folds should have equal shares of."""
        return self.targets

    def prior(self) -> Tensor:
        """Each class's share, kept away from 0 and 1."""
        outcomes = 2 if self.multi_label else self.targets.size(1)
        return (self.targets.sum(0) + 0.5) / (len(self) + 0.5 * outcomes)

    def prior_logits(self) -> Tensor:
        return self.prior().logit() if self.multi_label else self.prior().log()

    def expected(self, logits: Tensor) -> Tensor:
        """What these logits say to expect of the targets: the classes' probabilities."""
        return logits.sigmoid() if self.multi_label else logits.softmax(-1)

    def lift(self, means: Tensor, prior: Tensor, doubt: float = 0.02) -> Tensor:
        """The logits by which these means of some targets depart from the prior."""
        return ((means + doubt) / (prior + doubt)).log()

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

    def figures(self, logits: Tensor) -> dict[str, float]:
        """The share of right decisions: per node, or if multi-label per node and class."""
        if self.multi_label:
            right = ((logits > 0) == self.targets).float()
        else:
            right = self.targets.gather(1, logits.argmax(1, keepdim=True))
        return {"accuracy": float(right.mean())}


@dataclass(frozen=True)
class Measured(Labelled):
    """Some nodes and numbers of theirs, in standard units. A logit is then a number itself.

    Args:
        is_given: ``[L, C]``. Where a node lacks a target, it is 0, which is the mean.
    """

    multi_label: bool = True
    is_given: Tensor = field(kw_only=True)

    def strata(self) -> Tensor:
        return self.is_given.float()

    def prior(self) -> Tensor:
        return self.targets.new_zeros(self.targets.size(1))

    def prior_logits(self) -> Tensor:
        return self.prior()

    def expected(self, logits: Tensor) -> Tensor:
        return logits

    def lift(self, means: Tensor, prior: Tensor, doubt: float = 0.02) -> Tensor:
        return means

    def loss(self, logits: Tensor) -> Tensor:
        return self.losses(logits).mean()

    def losses(self, logits: Tensor) -> Tensor:
        return ((logits - self.targets) * self.is_given).square().mean(1)

    def figures(self, logits: Tensor) -> dict[str, float]:
        return {}
