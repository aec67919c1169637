"""What there is to explain of a node: its class, each of its labels, or each of its numbers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import softmax

from torch_geometric_hmn.classifier.classes import Classes
from torch_geometric_hmn.classifier.layout import Fitted


@dataclass(frozen=True)
class Questions:
    """Each attribute has a row per question.

    Args:
        node: Whose prediction it is.
        column: Of the model's scores.
        direction: ``[Q, C]``. What moves the logits this way speaks for the prediction.
        unit: What such a move by 1 comes to, in log-odds or in the target's units.
        predicted: The class's name, or the number.
    """

    node: np.ndarray
    column: np.ndarray
    direction: np.ndarray
    unit: np.ndarray
    predicted: np.ndarray

    def __getitem__(self, rows: slice) -> "Questions":
        return Questions(*(values[rows] for values in vars(self).values()))


class Wording(Protocol):
    """What differs between classes and numbers. ``targets`` names the columns if it must."""

    targets: list[str] | None

    def questions(self, nodes: np.ndarray, logits: np.ndarray, output: np.ndarray) -> Questions: ...

    def of_members(self, count: int, total: float, column: int) -> str: ...

    def of_label(self, targets: np.ndarray, column: int) -> str: ...


class ClassWording:
    """For a classifier."""

    targets: list[str] | None = None

    def __init__(self, fitted: Fitted[Classes]) -> None:
        self.multi_label = fitted.memory.labels.multi_label
        self.names = np.array(fitted.columns.titles, object)[fitted.columns.ids.tolist()]

    def questions(self, nodes: np.ndarray, logits: np.ndarray, output: np.ndarray) -> Questions:
        """The likeliest class against the others; with several labels, each one that is called."""
        is_called = np.arange(output.shape[1]) == output.argmax(1, keepdims=True)
        row, column = np.nonzero(is_called | (self.multi_label & (output > 0.5)))
        direction = np.zeros((len(row), output.shape[1]), np.float32)
        if not self.multi_label:
            direction -= softmax(np.where(is_called, -np.inf, logits), axis=1)
        direction[np.arange(len(row)), column] = 1
        predicted = self.names[column]
        if self.multi_label:
            predicted = np.where(output[row, column] > 0.5, predicted, "perhaps " + predicted)
        return Questions(nodes[row], column, direction, np.ones(len(row)), predicted)

    def of_members(self, count: int, total: float, column: int) -> str:
        return f"{total:,.0f} of {count:,} labelled members: {self.names[column]}"

    def of_label(self, targets: np.ndarray, column: int) -> str:
        return "labelled " + (", ".join(self.names[targets > 0][:5]) or "with no class")
