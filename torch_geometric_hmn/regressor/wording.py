"""How an explanation speaks of numbers."""

import numpy as np

from torch_geometric_hmn.classifier.explanation.questions import Questions
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.regressor.units import Units


class NumberWording:
    """For a regressor. A reason speaks for a prediction if it draws it further from the mean."""

    def __init__(self, units: Units) -> None:
        self.center, self.scale = array(units.center), array(units.scale)
        self.targets = units.titles if len(units.titles) > 1 else None

    def questions(self, nodes: np.ndarray, logits: np.ndarray, output: np.ndarray) -> Questions:
        row, column = np.indices(output.shape).reshape(2, -1)
        sign = np.where(output.ravel() < 0, -1, 1)
        direction = np.zeros((len(row), output.shape[1]), np.float32)
        direction[np.arange(len(row)), column] = sign
        predicted = (output * self.scale + self.center).ravel()
        return Questions(nodes[row], column, direction, sign * self.scale[column], predicted)

    def of_members(self, count: int, total: float, column: int) -> str:
        return f"mean of {count:,} labelled: {self._shown(total / count, column)}"

    def of_label(self, targets: np.ndarray, column: int) -> str:
        return f"labelled {self._shown(targets[column], column)}"

    def _shown(self, standard: float, column: int) -> str:
        """To a hundredth of the target's deviation."""
        decimals = 2 - int(np.floor(np.log10(self.scale[column])))
        value = float(standard * self.scale[column] + self.center[column])
        return f"{round(value, decimals) + 0.0:.12g}"
