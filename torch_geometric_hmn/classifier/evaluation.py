"""How a classifier did on labelled nodes that it was not trained on."""

import textwrap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.classifier.classes import node_groups, read_y
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.estimator.inputs import (
    NodeChoice,
    as_hypergraph,
    chosen_nodes,
    mask_or,
)
from torch_geometric_hmn.utils.groups import Groups
from torch_geometric_hmn.utils.text import format_table

if TYPE_CHECKING:
    from torch_geometric_hmn.classifier.classifier import HyperMagClassifier

_DOUBTFUL_BELOW = 0.85


def _class_table(
    proba: np.ndarray, y: np.ndarray, names: list[str], multi_label: bool
) -> pd.DataFrame:
    from sklearn.metrics import average_precision_score

    ids = np.arange(len(names))
    if multi_label:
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


def of_validation(classifier: "HyperMagClassifier") -> Evaluation:
    """The fit's own cross-validation."""
    groups, y = classifier.validation_groups, classifier.validation_y
    method = classifier._validation_method()
    names = column_names(classifier)
    return _evaluation(classifier, method, classifier.validation_proba, y, names, groups, worth=0.5)


def accuracy_on(classifier: "HyperMagClassifier", data: Data, mask: NodeChoice | None) -> float:
    data = as_hypergraph(data)
    nodes, y, names = _test_labels(classifier, data, mask_or(mask, data, "test_mask"))
    classifier._test_method(data, nodes, strict=False)
    predicted = classifier.predict(data).cpu()[nodes]
    if classifier.multi_label:
        predicted = F.pad(predicted, (0, len(names) - predicted.size(1)))
    return float((predicted == y).view(len(y), -1).all(1).double().mean())


def of_test(
    classifier: "HyperMagClassifier", data: Data, mask: NodeChoice, groups: Groups | None
) -> Evaluation:
    """On labelled nodes that the fit did not learn."""
    data = as_hypergraph(data)
    nodes, y, names = _test_labels(classifier, data, mask)
    method = classifier._test_method(data, nodes, strict=True)
    group = node_groups(data, groups, nodes)
    proba = classifier.predict_proba(data).cpu()[nodes]
    return _evaluation(classifier, method, proba, y, names, group, worth=1.0)._replace(trust=1.0)


def _test_labels(
    classifier: "HyperMagClassifier", data: IncidenceData, mask: NodeChoice
) -> tuple[Tensor, Tensor, list[str]]:
    """The nodes of the mask, and their labels as :func:`labels_by_name` gives them."""
    y = read_y(data)
    nodes = chosen_nodes(data, mask, labels=y)
    if not len(nodes) or not bool((y[nodes] >= 0).all()):
        raise ValueError("The test mask must select labelled nodes, and only those.")
    return nodes, *labels_by_name(classifier, data, nodes)


def _evaluation(
    classifier: "HyperMagClassifier",
    method: str,
    proba: Tensor,
    y: Tensor,
    names: list[str],
    groups: Tensor | None,
    *,
    worth: float,
) -> Evaluation:
    """``worth`` is how many independent observations a node or a group counts as."""
    new_classes = 0, len(names) - proba.size(1)
    proba, labelled = F.pad(proba, new_classes), F.pad(classifier.label_counts, new_classes)
    table = _class_table(proba.numpy(), y.numpy(), names, classifier.multi_label)
    unscored = (labelled.numpy() > 0) & (table.nodes == 0).to_numpy()
    accuracy = None
    if len(y) and not classifier.multi_label:
        value = float((proba.argmax(1) == y.view(-1)).double().mean())
        count = len(y) if groups is None else _observations(groups)
        low, high = _wilson(value, worth * count)
        unknown = float(labelled[torch.from_numpy(unscored)].sum() / labelled.sum())
        accuracy = Accuracy(value, low * (1 - unknown), high * (1 - unknown) + unknown)
    return Evaluation(method, accuracy, table, list(table["class"][unscored]), classifier.trust)


def _observations(groups: Tensor) -> float:
    """Kish's effective sample size, if the nodes of a group are right or wrong together."""
    return len(groups) ** 2 / float(groups.unique(return_counts=True)[1].square().sum())


def _wilson(share: float, count: float) -> tuple[float, float]:
    extra = 1.96**2 / count
    reach = (extra * share * (1 - share) + extra**2 / 4) ** 0.5
    return (share + extra / 2 - reach) / (1 + extra), (share + extra / 2 + reach) / (1 + extra)


def column_names(classifier: "HyperMagClassifier") -> list[str]:
    """A name per column of the probabilities."""
    return _numbered_on(classifier.class_names or [], len(classifier.label_counts))


def _numbered_on(names: list[str], count: int) -> list[str]:
    return names[:count] + [str(i) for i in range(len(names), count)]


def labels_by_name(
    classifier: "HyperMagClassifier", data: Data, nodes: Tensor | slice
) -> tuple[Tensor, list[str]]:
    """``data.y`` in the model's classes, followed by those that only the data has."""
    y, fitted = read_y(data)[nodes].nan_to_num(-1), column_names(classifier)
    own = classifier.class_names and list(map(str, data.get("class_names") or ()))
    own = _numbered_on(own or fitted, y.size(1) if classifier.multi_label else int(y.max()) + 1)
    names = fitted + [name for name in own if name not in fitted]
    same = own == names[: len(own)]  # then two classes may share a name
    ids = torch.tensor([*(range(len(own)) if same else map(names.index, own)), -1], device="cpu")
    if classifier.multi_label:
        return y.new_zeros(len(y), len(names)).index_copy_(1, ids[:-1], y), names
    return ids[y.long().clamp(min=-1)], names
