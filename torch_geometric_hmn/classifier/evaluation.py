"""How a classifier did on labelled nodes that it was not trained on."""

import textwrap
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.metrics import average_precision_score
from torch import Tensor

from torch_geometric_hmn.utils.text import format_table

_DOUBTFUL_BELOW = 0.85


def _class_table(proba: np.ndarray, y: np.ndarray, names: list[str]) -> pd.DataFrame:
    ids = np.arange(len(names))
    if y.ndim == 2:
        actual, called = y > 0, proba > 0.5
    else:
        actual, called = y.reshape(-1, 1) == ids, proba.argmax(1)[:, None] == ids
    nodes, hits = actual.sum(0), (actual & called).sum(0)
    table = pd.DataFrame(
        {
            "class": names,
            "nodes": nodes,
            "precision": hits / called.sum(0).clip(1),
            "recall": hits / nodes.clip(1),
            "F": 2 * hits / (nodes + called.sum(0)).clip(1),
            "AUPRC": [
                average_precision_score(actual[:, i], proba[:, i]) if nodes[i] else 0.0 for i in ids
            ],
        }
    )
    table.loc[nodes == 0, "precision":] = np.nan
    return table


class Accuracy(NamedTuple):
    """A share of right predictions, with the ends of its 95% interval."""

    value: float
    low: float
    high: float


class Evaluation(NamedTuple):
    """How a classifier did on labelled nodes that it was not trained on. Print it for a summary.

    Attributes:
        method: Which nodes were scored, in a sentence.
        accuracy: ``None`` if no node was scored, or if a node may have several labels.
        table: As :func:`validation_table` gives it.
        unscored: The classes that had training labels, but no scored node.
        trust: The classifier's.
    """

    method: str
    accuracy: Accuracy | None
    table: pd.DataFrame
    unscored: list[str]
    trust: float

    def __str__(self) -> str:
        lines, nodes = [self.method], self.table.nodes
        if self.accuracy is not None:
            value, low, high = self.accuracy
            largest = nodes.max() / nodes.sum()
            lines.append(f"accuracy {value:.1%} (always guessing the largest class: {largest:.1%})")
            lines.append(f"95% interval {low:.1%} to {high:.1%}")
        if nodes.sum():
            lines.append(
                f"mean F {self.table.F.mean():.3f}, mean AUPRC {self.table.AUPRC.mean():.3f}"
            )
        if self.unscored:
            names = ", ".join(map(repr, self.unscored))
            lines.append(f"Not validated, so the figures say nothing of these classes: {names}")
        if self.trust < _DOUBTFUL_BELOW:
            lines.append(
                f"Validation shows little, so probabilities are moved {1 - self.trust:.0%} of the "
                "way to the classes' shares among the labels."
            )
        return "\n".join(textwrap.fill(line, 100, break_on_hyphens=False) for line in lines)

    def in_full(self) -> str:
        """The summary, and the table."""
        if not self.table.nodes.sum():
            return str(self)
        rows = [
            [name, f"{nodes:,}", *(f"{figure:.3f}" if nodes else "-" for figure in figures)]
            for name, nodes, *figures in self.table.itertuples(index=False)
        ]
        return f"{self}\n\n{format_table(list(self.table), rows)}"


def evaluate(
    method: str,
    names: list[str],
    y: Tensor,
    proba: Tensor,
    groups: Tensor | None,
    *,
    label_counts: Tensor,
    trust: float,
    worth: float,
) -> Evaluation:
    """``worth`` is how many independent observations a node or a group counts as."""
    new_classes = 0, len(names) - proba.size(1)
    proba, labelled = F.pad(proba, new_classes), F.pad(label_counts, new_classes)
    table = _class_table(proba.numpy(), y.numpy(), names)
    unscored = (labelled.numpy() > 0) & (table.nodes == 0).to_numpy()
    accuracy = None
    if len(y) and y.dim() == 1:
        value = float((proba.argmax(1) == y).double().mean())
        count = len(y) if groups is None else _observations(groups)
        low, high = _wilson(value, worth * count)
        unknown = float(labelled[torch.from_numpy(unscored)].sum() / labelled.sum())
        accuracy = Accuracy(value, low * (1 - unknown), high * (1 - unknown) + unknown)
    return Evaluation(method, accuracy, table, list(table["class"][unscored]), trust)


def _observations(groups: Tensor) -> float:
    """Kish's effective sample size, if the nodes of a group are right or wrong together."""
    return len(groups) ** 2 / float(groups.unique(return_counts=True)[1].square().sum())


def _wilson(share: float, count: float) -> tuple[float, float]:
    extra = 1.96**2 / count
    reach = (extra * share * (1 - share) + extra**2 / 4) ** 0.5
    return (share + extra / 2 - reach) / (1 + extra), (share + extra / 2 + reach) / (1 + extra)
