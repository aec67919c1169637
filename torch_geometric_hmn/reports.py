"""Predictions, validation figures and clusters, as tables with names."""

import textwrap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.classifier import HyperMagClassifier
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.ignored import check_some_hyperedge
from torch_geometric_hmn.io.output.write import list_cell
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.operators import (
    HGNNOperator,
    Incidence,
    MagneticOperator,
    Walk,
    cluster_nodes,
    pagerank,
)
from torch_geometric_hmn.utils.groups import Groups, group_ids
from torch_geometric_hmn.utils.masks import Selection, selected_ids

if TYPE_CHECKING:
    from pandas import DataFrame

_DOUBTFUL_BELOW = 0.85


def prediction_table(
    classifier: HyperMagClassifier, data: Data, known: bool = False
) -> "DataFrame":
    """A row per node: ``node``, ``predicted``, its ``probability``, and ``p_NAME`` per class.

    With several labels per node, ``predicted`` lists the classes above 0.5 between bars, and
    there is no ``probability``. Write it with :func:`~torch_geometric_hmn.io.write_csv`.
    ``known=True`` adds the column ``known``, with the labels in ``data.y``; -1 is none.
    """
    import pandas as pd

    proba = classifier.predict_proba(data).numpy(force=True)
    names = np.array(_class_names(classifier), object)
    table = pd.DataFrame({"node": node_names(data)})
    if known:
        y, known_names = _labels_by_name(classifier, data, slice(None))
        shown = np.array([*known_names, ""], object)
        table["known"] = (
            [list_cell(shown[row.nonzero()]) for row in y.numpy() > 0]
            if classifier.multi_label
            else shown[y.numpy()]
        )
    if classifier.multi_label:
        table["predicted"] = [list_cell(names[row]) for row in proba > 0.5]
    else:
        table["predicted"], table["probability"] = names[proba.argmax(1)], proba.max(1)
    return pd.concat([table, pd.DataFrame(proba, columns=[f"p_{name}" for name in names])], axis=1)


def validation_table(classifier: HyperMagClassifier, data: Data) -> "DataFrame":
    """A row per class: ``class``, held-out ``nodes``, ``precision``, ``recall``, ``F``, ``AUPRC``.

    Each node is scored by models that were not trained on it. A class with no held-out node has
    no figures.

    Args:
        classifier: A fitted classifier.
        data: The data that it was fitted on.
    """
    y = data.y.cpu()[classifier.validation_mask]
    proba, names = classifier.validation_proba.numpy(), _class_names(classifier)
    return _class_table(proba, y.numpy(), names, classifier.multi_label)


def _class_table(
    proba: np.ndarray, y: np.ndarray, names: list[str], multi_label: bool
) -> "DataFrame":
    import pandas as pd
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
    table: "DataFrame"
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


def validation_report(classifier: HyperMagClassifier, data: Data) -> Evaluation:
    """The fit's own cross-validation, on the ``data`` that it was fitted on.

    The interval is Wilson's, with each node or group counted as half an observation: it also
    teaches the models that score the others, so the figure varies up to twice as much as that of
    independent trials. The interval allows for the classes that could not be validated being all
    wrong or all right, by their share of the labels.
    """
    groups, y = classifier.validation_groups, data.y.cpu()[classifier.validation_mask]
    unit = "node" if groups is None else "group"
    method = (
        f"Validation on {len(y):,} labelled nodes, held out in {classifier.num_folds} "
        f"fold{'s' * (classifier.num_folds > 1)} "
    )
    if not len(y):
        method = (
            f"No validation: label at least two {unit}s of a class, so that one can be held out."
        )
    elif groups is None:
        method += "at random. Related nodes, such as twins, flatter it unless given as groups."
    else:
        method += f"that keep each of {len(groups.unique()):,} groups whole."
    names = _class_names(classifier)
    return _evaluation(classifier, method, classifier.validation_proba, y, names, groups, worth=0.5)


def holdout_report(
    classifier: HyperMagClassifier, data: Data, mask: Selection, groups: Groups | None = None
) -> Evaluation:
    """Like :func:`validation_report`, for the nodes of ``mask``, which the fit did not learn.

    Classes are matched by ``class_names``. One that the model lacks counts as missed.
    """
    nodes = selected_ids(mask, data.num_nodes, "mask", labels=data.y)
    if not len(nodes) or not bool((data.y.cpu()[nodes] >= 0).all()):
        raise ValueError("The test mask must select labelled nodes, and only those.")
    if num_learned := int(torch.isin(nodes.cpu(), _learned_nodes(classifier, data)).sum()):
        raise ValueError(
            f"The fit learned the labels of {num_learned:,} of these nodes, which would flatter "
            "the test. Select other nodes, or use validation_report."
        )
    y, names = _labels_by_name(classifier, data, nodes)
    group = None if groups is None else group_ids(groups, data.num_nodes, nodes)
    proba = classifier.predict_proba(data).cpu()[nodes]
    method = f"Test on {len(y):,} labelled nodes that took no part in the fit."
    return _evaluation(classifier, method, proba, y, names, group, worth=1.0)._replace(trust=1.0)


def _learned_nodes(classifier: HyperMagClassifier, data: Data) -> Tensor:
    """The ids, in this data, of the nodes whose labels the classifier holds."""
    memory = classifier._fitted.memory
    moved = IncidenceData.from_data(data).to(memory.incidences.device)
    return memory.recognised(moved, memory.hyperedge_ids(moved)).nodes.cpu()


def _evaluation(
    classifier: HyperMagClassifier,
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


def cluster_table(
    data: Data, num_clusters: int, *, operator: str = "hgnn", seed: int = 0
) -> "DataFrame":
    """A row per node: ``node``, ``cluster``, the coordinates ``x`` and ``y``, and ``pagerank``.

    Args:
        data: The hypergraph.
        num_clusters: How many.
        operator: ``"hgnn"`` for HGNN's with the EDVW, or ``"walk"`` for the walk's without a phase.
        seed: On the CPU, the same seed gives the same clusters.
    """
    import pandas as pd

    if operator not in ("hgnn", "walk"):
        raise ValueError(f"'operator' is {operator!r}. Use 'hgnn' or 'walk'.")
    data = IncidenceData.from_data(data)
    check_some_hyperedge(data)
    incidence = data.incidence()
    if num_clusters > 1 and not _joins_nodes(incidence):
        raise ValueError(
            "no hyperedge joins two nodes, so there is nothing to cluster by: give hyperedges of "
            "several nodes, or check which column was taken for what"
        )
    ties = (
        HGNNOperator.from_incidence(incidence, reuse=False)
        if operator == "hgnn"
        else MagneticOperator.from_incidence(incidence, q=0.0)
    )
    cluster, coordinates = cluster_nodes(ties, num_clusters, seed=seed)
    columns = cluster, *coordinates.t(), pagerank(Walk.from_incidence(incidence))
    named = zip(("cluster", "x", "y", "pagerank"), (c.numpy(force=True) for c in columns))
    return pd.DataFrame({"node": node_names(data), **dict(named)})


def _joins_nodes(incidence: Incidence) -> bool:
    """Whether some hyperedge that is not ignored has two different members."""
    node, hyperedge = incidence.hyperedge_index[:, incidence.is_counted].numpy(force=True)
    _, first, slot = np.unique(hyperedge, return_index=True, return_inverse=True)
    return bool((node != node[first][slot]).any())


def _class_names(classifier: HyperMagClassifier) -> list[str]:
    """A name per column of the probabilities."""
    return _numbered_on(classifier.class_names or [], len(classifier.label_counts))


def _numbered_on(names: list[str], count: int) -> list[str]:
    return names[:count] + [str(i) for i in range(len(names), count)]


def _labels_by_name(
    classifier: HyperMagClassifier, data: Data, nodes: Tensor | slice
) -> tuple[Tensor, list[str]]:
    """``data.y`` in the model's classes, followed by those that only the data has."""
    y, fitted = data.y.cpu()[nodes], _class_names(classifier)
    own = classifier.class_names and list(map(str, data.get("class_names") or ()))
    own = _numbered_on(own or fitted, y.size(1) if classifier.multi_label else int(y.max()) + 1)
    names = fitted + [name for name in own if name not in fitted]
    same = own == names[: len(own)]  # then two classes may share a name
    ids = torch.tensor([*(range(len(own)) if same else map(names.index, own)), -1], device="cpu")
    if classifier.multi_label:
        return y.new_zeros(len(y), len(names)).index_copy_(1, ids[:-1], y), names
    return ids[y.view(-1).long().clamp(min=-1)], names
