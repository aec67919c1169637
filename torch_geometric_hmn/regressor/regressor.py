"""The regressor: fit, predict with intervals, and score."""

import numpy as np
import pandas as pd
import torch
from sklearn.base import RegressorMixin
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.classifier.classes import check_num_scores, labelled_nodes, node_groups
from torch_geometric_hmn.classifier.node_model import NodeModel
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.estimator.base import learned
from torch_geometric_hmn.estimator.inputs import NodeChoice, as_hypergraph, mask_or
from torch_geometric_hmn.estimator.labels import Measured
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.regressor.evaluation import LEVEL, NumberEvaluation, evaluate
from torch_geometric_hmn.regressor.intervals import error_bounds
from torch_geometric_hmn.regressor.layout import LAYOUT
from torch_geometric_hmn.regressor.units import (
    Units,
    checked_rows,
    masked_numbers,
    read_y_as_numbers,
)
from torch_geometric_hmn.utils.devices import on_cpu, to_device
from torch_geometric_hmn.utils.groups import Groups


class HyperMagRegressor(RegressorMixin, NodeModel[Units]):
    """Predicts one or several numbers for each node of a hypergraph, with nothing to tune.

    It has the settings, folds, networks and other sources of :class:`HyperMagClassifier`, and
    blends them for each target by least squares. Predictions fall towards the mean as far as the
    held-out nodes leave doubt, and those nodes' errors give each prediction an interval.

    ``y`` is ``[N]`` or ``[N, T]``, in any units. With several targets, a labelled node may have
    NaN for some. ``data.target_names`` names them.

    Example:
        >>> teams = [range(start, start + 20) for start in (0, 20, 40)]
        >>> data = IncidenceData.from_sets(teams, y=10.0 * (torch.arange(60) // 20))
        >>> model = HyperMagRegressor().fit(data, range(0, 60, 2))
        >>> model.score(data, range(1, 60, 2)) > 0.99
        True
    """

    _layout = LAYOUT

    target_names: list[str] | None = learned("columns.names", "Those of the fitted data.")
    trust: list[float] = learned(
        "blend.trust", "Per target, the evidence's share in a prediction. The mean has the rest."
    )
    evidence_weights: dict[str, list[float]] = learned(
        "blend.with_labels", "The weight of each source of evidence, per target."
    )

    def predict(self, data: Data) -> Tensor:
        """The numbers, shaped like the fit's ``y``. ``data.y`` is not read.

        The data may have new nodes and hyperedges, as for the classifier.
        """
        return self._shaped(self._predictions(data)[0], data)

    def predict_interval(self, data: Data, level: float = LEVEL) -> tuple[Tensor, Tensor]:
        """The low and the high end of an interval around each prediction.

        Of the nodes that are like the labelled ones, about the share ``level`` lie within theirs.
        """
        _, low, high = self._predictions(data, level)
        return self._shaped(low, data), self._shaped(high, data)

    def score(self, data: Data, mask: NodeChoice | None = None) -> float:
        """R² on these nodes, or on ``data.test_mask``; with several targets, their mean."""
        data = as_hypergraph(data)
        nodes, y = self._test_labels(data, mask_or(mask, data, "test_mask"))
        method, said = self._test_method(data, nodes, strict=False), self._predictions(data)[0]
        figures = evaluate(method, self._fitted.columns.titles, y, said[nodes], None, worth=1.0)
        return float(figures.table.r2.mean())

    def report(self) -> str:
        """The fit's own cross-validation as text: R² and the mean error, with intervals."""
        return str(self._validated())

    @property
    def validation_y(self) -> Tensor:
        """The targets of the nodes of ``validation_mask``, on the CPU."""
        held_out, units = self._held_out, self._fitted.columns
        return units.like_y(units.restored(held_out.targets.where(held_out.is_given, torch.nan)))

    @property
    def validation_predictions(self) -> Tensor:
        """Their predictions, by models and choices that never saw their targets, on the CPU."""
        units = self._fitted.columns
        return units.like_y(units.restored(self._fitted.validation_output))

    @property
    def _held_out(self) -> Measured:
        assert isinstance(held_out := self._fitted.held_out, Measured)
        return held_out

    def _read_labels(
        self, data: IncidenceData, mask: NodeChoice, groups: Groups | None
    ) -> tuple[Measured, Units]:
        return masked_numbers(data, mask, groups)

    def _shaped(self, values: Tensor, data: Data) -> Tensor:
        home = IncidenceData.from_data(data).hyperedge_index.device
        return to_device(self._fitted.columns.like_y(values), home)

    def _predictions(self, data: Data, level: float = LEVEL) -> Tensor:
        """``[3, N, T]`` on the CPU: the predictions, and their intervals' low and high ends."""
        if not 0 < level < 1:
            raise ValueError(f"'level' is {level!r}. Give a share between 0 and 1, such as 0.9.")
        state, data = self._fitted, as_hypergraph(data)
        check_num_scores(data.num_nodes, count := len(state.columns.scale))
        if not data.num_nodes:
            return state.columns.scale.new_zeros(3, 0, count)
        view = self._view(data)
        results = np.stack([self._output(view).numpy(force=True)] * 3)
        # Without the labels nearby the errors are larger, and the fit measured those too.
        lacks_labels = self._weights(view) is not state.blend.with_labels
        assert state.rehearsed is not None
        held_out = self._held_out
        parts = state.rehearsed[:, int(lacks_labels)], held_out.targets, held_out.is_given
        columns = zip(*(part.t().numpy(force=True) for part in parts))
        for column, (said, actual, given) in enumerate(columns):
            own = results[0, :, column]
            results[1:, :, column] += error_bounds(own, said[given], (actual - said)[given], level)
        return state.columns.restored(torch.from_numpy(results))

    def _targets(self, data: Data) -> Tensor:
        """``data.y`` as ``[N, T]``, with named targets in their fitted order."""
        (y, names), fitted = read_y_as_numbers(data), self.target_names
        y, titles = y.view(len(y), -1), self._fitted.columns.titles
        if fitted and names and len(fitted) > 1 and set(fitted) <= set(names):
            return y[:, list(map(names.index, fitted))]
        if y.size(1) != len(titles) or (fitted and names and len(fitted) > 1):
            found = names or f"{y.size(1)} targets"
            raise ValueError(f"The model predicts {titles}, and 'y' has {found}. Give it the same.")
        return y

    def _validated(self) -> NumberEvaluation:
        pair = self.validation_y, self.validation_predictions
        y, said = (values.view(len(values), -1) for values in pair)
        titles, method = self._fitted.columns.titles, self._validation_method()
        return evaluate(method, titles, y, said, self.validation_groups, worth=0.5)

    def _test_labels(self, data: IncidenceData, mask: NodeChoice) -> tuple[Tensor, Tensor]:
        targets = self._targets(data)
        nodes = labelled_nodes(data, mask, targets)
        return nodes, checked_rows(targets, nodes)

    @on_cpu
    def _tested(self, data: Data, mask: NodeChoice, groups: Groups | None) -> NumberEvaluation:
        data = as_hypergraph(data)
        nodes, y = self._test_labels(data, mask)
        method = self._test_method(data, nodes, strict=True)
        said, low, high = self._predictions(data)[:, nodes]
        group = node_groups(data, groups, nodes)
        figures = evaluate(method, self._fitted.columns.titles, y, said, group, worth=1.0)
        covered = ((low <= y) & (y <= high)).sum(0) / (~y.isnan()).sum(0)
        figures.table["coverage"] = covered.numpy()
        return figures

    def _table(self, data: Data, known: bool) -> pd.DataFrame:
        """See :func:`reports.prediction_table`."""
        parts = {"known": self._targets(as_hypergraph(data))} if known else {}
        parts.update(zip(("predicted", "low", "high"), self._predictions(data)))
        titles, columns = self._fitted.columns.titles, dict[str, np.ndarray]()
        for column, title in enumerate(titles):
            suffix = f"_{title}" if len(titles) > 1 else ""
            columns |= {name + suffix: values[:, column].numpy() for name, values in parts.items()}
        return pd.DataFrame({"node": node_names(data), **columns})
