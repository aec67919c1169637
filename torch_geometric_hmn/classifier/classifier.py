"""The classifier: fit, predict and score."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.base import ClassifierMixin
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.classifier.classes import (
    Classes,
    check_num_scores,
    labels_by_name,
    masked_labels,
    node_groups,
    read_y,
)
from torch_geometric_hmn.classifier.evaluation import Evaluation, evaluate
from torch_geometric_hmn.classifier.layout import LAYOUT
from torch_geometric_hmn.classifier.node_model import NodeModel
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.estimator.base import learned
from torch_geometric_hmn.estimator.inputs import NodeChoice, as_hypergraph, chosen_nodes, mask_or
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.io.output.write import list_cell
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.utils.groups import Groups


class HyperMagClassifier(ClassifierMixin, NodeModel[Classes]):
    """Classifies the nodes of a hypergraph, with nothing to tune.

    It trains a :class:`HyperMagConv` network and a smoothing network on each of five folds of the
    labels. On the nodes that each fold holds out, it learns how to blend them with naive Bayes,
    kernel ridge regression, nearest neighbours and the labels nearby. If the hypergraph is
    directed, the network takes the step phase, and what lies up and down stream is weighed apart.
    Probabilities fall towards the classes' shares as far as the held-out nodes leave doubt.

    ``y`` holds class ids ``[N]``, or a 0/1 matrix ``[N, C]`` for several labels per node.

    Args:
        seed: On the CPU, the same seed gives the same model. On a GPU, fits differ a little.
        q: The charge. 0 leaves out the phase, and the evidence from up and down stream.
        learn_q: Learn one charge for the whole hypergraph, starting from ``q``.
        tolerance: The error allowed in the Laplacian. By default it is exact where that is cheap,
            and otherwise within 0.01, which is logged. The step phase is always exact.
        max_epochs: Where training stops if the validation loss is still falling.
        device: Where to compute. By default, where the data is. Results come back to the data.
        progress: Show progress bars. By default, only on a terminal or in a notebook.

    Example:
        >>> from torch_geometric_hmn.data import IncidenceData
        >>> data = IncidenceData.from_sets([{0, 1, 2}, {3, 4, 5}], y=torch.arange(6) // 3)
        >>> HyperMagClassifier().fit(data, [0, 5]).predict(data).tolist()
        [0, 0, 0, 1, 1, 1]
    """

    _layout = LAYOUT

    class_names: list[str] | None = learned("columns.names", "The fitted data's ``class_names``.")
    multi_label: bool = learned("memory.labels.multi_label", "Whether ``y`` was a 0/1 matrix.")
    trust: float = learned(
        "blend.trust", "The evidence's share in each probability. The prior has the rest."
    )
    evidence_weights: dict[str, float] = learned(
        "blend.with_labels", "The weight that each source of evidence has in the logits."
    )

    def predict_proba(self, data: Data) -> Tensor:
        """Class probabilities ``[N, C]``. ``data.y`` is not read.

        The data may have new nodes and hyperedges, or be another hypergraph with the same
        features. Old nodes and hyperedges are found by ``node_names`` and ``hyperedge_names``, or
        else by their ids.
        """
        columns = self._fitted.columns
        data = as_hypergraph(data)
        check_num_scores(data.num_nodes, columns.count)
        if not data.num_nodes:
            return torch.zeros(0, columns.count, device=data.hyperedge_index.device)
        return columns.of_all(self._output(self._view(data))).to(data.hyperedge_index.device)

    def predict(self, data: Data) -> Tensor:
        """Class ids ``[N]`` or, if fitted on several labels per node, 0/1 ``[N, C]``."""
        proba = self.predict_proba(data)
        return (proba > 0.5).long() if self.multi_label else proba.argmax(1)

    def score(self, data: Data, mask: NodeChoice | None = None) -> float:
        """The accuracy on these nodes, or on ``data.test_mask``. Choose ones outside the fit.

        With several labels per node, a node counts if all of them are right.
        """
        data = as_hypergraph(data)
        nodes, y, names = self._test_labels(data, mask_or(mask, data, "test_mask"))
        self._test_method(data, nodes, strict=False)
        predicted = self.predict(data).cpu()[nodes]
        if self.multi_label:
            predicted = F.pad(predicted, (0, len(names) - predicted.size(1)))
        return float((predicted == y).view(len(y), -1).all(1).double().mean())

    def report(self) -> str:
        """The fit's own cross-validation as text: the accuracy, and a row per class."""
        return self._validated().in_full()

    @property
    def label_counts(self) -> Tensor:
        """How many labelled nodes each class had, ``[C]``, on the CPU."""
        counts = self._fitted.memory.labels.targets.sum(0, keepdim=True)
        return self._fitted.columns.of_all(counts)[0].long().cpu()

    @property
    def validation_y(self) -> Tensor:
        """Those nodes' labels, in the form of ``y``, on the CPU."""
        targets = self._fitted.columns.of_all(self._fitted.held_out.targets).cpu()
        return targets.long() if self.multi_label else targets.argmax(1)

    @property
    def validation_proba(self) -> Tensor:
        """Those nodes' probabilities from models that were not trained on them, on the CPU.

        The epoch, blend and trust behind each were chosen without it too. Judge the fit by these:
        :meth:`predict` has seen the labels of those nodes.
        """
        return self._fitted.columns.of_all(self._fitted.validation_output).cpu()

    def _validated(self) -> Evaluation:
        return evaluate(
            self._validation_method(),
            self._fitted.columns.titles,
            self.validation_y,
            self.validation_proba,
            self.validation_groups,
            label_counts=self.label_counts,
            trust=self.trust,
            worth=0.5,
        )

    def _tested(self, data: Data, mask: NodeChoice, groups: Groups | None) -> Evaluation:
        data = as_hypergraph(data)
        nodes, y, names = self._test_labels(data, mask)
        method, group = (
            self._test_method(data, nodes, strict=True),
            node_groups(data, groups, nodes),
        )
        proba, counts = self.predict_proba(data).cpu()[nodes], self.label_counts
        return evaluate(method, names, y, proba, group, label_counts=counts, trust=1.0, worth=1.0)

    def _test_labels(self, data: Data, mask: NodeChoice) -> tuple[Tensor, Tensor, list[str]]:
        """The nodes of the mask, and their labels as :func:`labels_by_name` gives them."""
        y = read_y(data)
        nodes = chosen_nodes(data, mask, labels=y)
        if not len(nodes) or not bool((y[nodes] >= 0).all()):
            raise ValueError("The test mask must select labelled nodes, and only those.")
        return nodes, *labels_by_name(self._fitted.columns, data, nodes, self.multi_label)

    def _table(self, data: Data, known: bool) -> pd.DataFrame:
        """See :func:`reports.prediction_table`."""
        proba, classes = self.predict_proba(data).numpy(force=True), self._fitted.columns
        names = np.array(classes.titles, object)
        table = pd.DataFrame({"node": node_names(data)})
        if known:
            y, known_names = labels_by_name(classes, data, slice(None), self.multi_label)
            shown = np.array([*known_names, ""], object)
            table["known"] = (
                [list_cell(shown[row.nonzero()]) for row in y.numpy() > 0]
                if self.multi_label
                else shown[y.numpy()]
            )
        if self.multi_label:
            table["predicted"] = [list_cell(names[row]) for row in proba > 0.5]
        else:
            table["predicted"], table["probability"] = names[proba.argmax(1)], proba.max(1)
        return pd.concat([table, pd.DataFrame(proba, columns="p_" + names)], axis=1)

    def _read_labels(
        self, data: IncidenceData, mask: NodeChoice, groups: Groups | None
    ) -> tuple[Labelled, Classes]:
        return masked_labels(data, mask, groups)
