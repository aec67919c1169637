"""The classifier: fit, predict and score."""

import numbers
from typing import Self

import torch
from sklearn.base import ClassifierMixin
from torch import Tensor
from torch_geometric.data import Data
from tqdm.auto import tqdm

from torch_geometric_hmn.classifier import evaluation
from torch_geometric_hmn.classifier.blend import Blend
from torch_geometric_hmn.classifier.classes import check_size, masked_labels
from torch_geometric_hmn.classifier.graph import Graph, chosen_tolerance
from torch_geometric_hmn.classifier.layout import LAYOUT, Fitted
from torch_geometric_hmn.classifier.memory import Memory
from torch_geometric_hmn.classifier.networks import Networks, check_memory
from torch_geometric_hmn.classifier.same_hyperedges import check_hyperedges
from torch_geometric_hmn.classifier.training import PartScores, train
from torch_geometric_hmn.classifier.trust import fallback
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import STRUCTURE_KEYS, names_of
from torch_geometric_hmn.estimator.base import Estimator, learned
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.folds import Fold, all_held_out, make_folds
from torch_geometric_hmn.estimator.inputs import NodeChoice, as_hypergraph, mask_or
from torch_geometric_hmn.estimator.labels import probabilities
from torch_geometric_hmn.estimator.scaling import Rows, Scaling, align_features
from torch_geometric_hmn.operators.magnetic.settings import check_settings
from torch_geometric_hmn.utils.devices import to_device
from torch_geometric_hmn.utils.groups import Groups


class HyperMagClassifier(ClassifierMixin, Estimator[Fitted]):
    """Classifies the nodes of a hypergraph, with nothing to tune.

    It trains a :class:`HyperMagConv` network and a smoothing network on each of five folds of the
    labels. On the nodes that each fold holds out, it learns how to blend them with naive Bayes,
    kernel ridge regression, nearest neighbours and the labels nearby. If the hypergraph is
    directed, the network takes the step phase, and what lies up and down stream is weighed apart.
    Probabilities fall towards the classes' shares as far as the held-out nodes leave doubt.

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

    class_names: list[str] | None = learned("class_names", "The fitted data's ``class_names``.")
    feature_names: list[str] | None = learned(
        "feature_names", "The fitted data's ``feature_names``. New columns are matched to them."
    )
    multi_label: bool = learned("memory.labels.multi_label", "Whether ``y`` was a 0/1 matrix.")
    fitted_tolerance: float = learned("tolerance", "The tolerance that the fit used; 0 is exact.")
    fitted_phase: str = learned("phase", '``"step"`` if the fit used direction, or ``"pair"``.')
    trust: float = learned(
        "blend.trust", "The evidence's share in each probability. The prior has the rest."
    )
    num_folds: int = learned("networks.smoothing.members", "Each fold has its own networks.")
    history: dict[str, list[float]] = learned(
        "history", 'Losses and accuracy at the epochs in ``history["epoch"]``.'
    )
    evidence_weights: dict[str, float] = learned(
        "blend.with_labels", "The weight that each source of evidence has in the logits."
    )

    def __init__(
        self,
        seed: int = 0,
        *,
        q: float = 0.25,
        learn_q: bool = False,
        tolerance: float | None = None,
        max_epochs: int = 300,
        device: torch.device | str | None = None,
        progress: bool | None = None,
    ) -> None:
        self.q, self.learn_q = q, learn_q
        self.tolerance, self.max_epochs = tolerance, max_epochs
        super().__init__(seed, device=device, progress=progress)

    def _check_settings(self) -> None:
        super()._check_settings()
        if not isinstance(self.q, numbers.Real):
            raise ValueError(f"'q' is {self.q!r}. Give a number, and learn_q=True to learn it.")
        check_settings(float(self.q), self.tolerance or 0.0)
        if self.max_epochs < 1:
            raise ValueError(f"'max_epochs' is {self.max_epochs}. Give at least 1.")

    def fit(self, data: Data, mask: NodeChoice | None = None, groups: Groups | None = None) -> Self:
        """Learns from the labels under ``mask``. No other label is read.

        Args:
            data: A hypergraph with ``y``: class ids ``[N]``, or a 0/1 matrix ``[N, C]`` for
                several labels per node. ``x`` may be dense, sparse or missing.
            mask: The labelled nodes, as booleans, ids or names; ``data.train_mask`` by default.
            groups: An id or a name per node, ``[N]``. Nodes of one group, such as twins or the
                messages of one thread, are held out together, so that validation is not flattered.
        """
        data = as_hypergraph(data)
        mask = mask_or(mask, data, "train_mask")
        device = torch.device(self.device or data.hyperedge_index.device)
        draws = Draws(self.seed, device)
        # Float32 and gradients, whatever mode the caller is in.
        no_autocast = torch.autocast(device.type, enabled=False)
        with torch.inference_mode(False), torch.enable_grad(), no_autocast:
            data = _moved(data, device)
            labels, classes, num_classes = masked_labels(data, mask, groups)
            scaling = Scaling.fit(data)
            x, folds = scaling.apply(data), make_folds(labels, draws)
            limit = max(2 * abs(self.q), 0.5)
            charge = {"initial": float(self.q), "limit": float(limit)} if self.learn_q else None
            networks = Networks(x.size(1), len(classes), len(folds), charge)
            check_memory(networks, x, device)
            has_direction = data.incidence_role is not None and (self.q or self.learn_q)
            phase = "step" if has_direction else "pair"
            tolerance = chosen_tolerance(data, self._settings(), phase)
            graph = Graph.of(data, self.q, charge, tolerance, phase, scaling.words(x))
            networks.initialise(draws)
            history, part_scores = self._train(networks, x, graph, folds, draws)
            blend, proba = Blend.fit(networks, x, graph, labels, folds, part_scores, draws)
        held_out, order = all_held_out(folds).nodes.sort()
        validation_mask = torch.zeros(data.num_nodes, dtype=torch.bool, device=device)
        fitted = Fitted(
            scaling=scaling,
            memory=Memory.of(data, labels),
            charge=charge,
            networks=networks,
            blend=blend,
            classes=classes,
            num_classes=num_classes,
            class_names=names_of(data, "class_names"),
            feature_names=names_of(data, "feature_names"),
            phase=phase,
            tolerance=tolerance,
            history=history,
            validation_mask=validation_mask.index_fill_(0, held_out, True),
            validation_proba=proba[order],
        )
        return self._keep(fitted)

    @torch.no_grad()
    def predict_proba(self, data: Data) -> Tensor:
        """Class probabilities ``[N, C]``. ``data.y`` is not read.

        The data may have new nodes and hyperedges, or be another hypergraph with the same
        features. Old nodes and hyperedges are found by ``node_names`` and ``hyperedge_names``, or
        else by their ids.
        """
        state, data = self._fitted, as_hypergraph(data)
        home = data.hyperedge_index.device
        data = _moved(data, state.classes.device)
        check_size(data.num_nodes, state.num_classes)
        if not data.num_nodes:
            return torch.zeros(0, state.num_classes, device=home)
        align_features(data, state.feature_names)
        hyperedge_ids = state.memory.hyperedge_ids(data)
        known = state.memory.recognised(data, hyperedge_ids)
        if not self.uses_features:
            check_hyperedges(state.memory, data, hyperedge_ids, known)
        x = state.scaling.apply(data, hyperedge_ids)
        settings, words = self._fitted_settings, state.scaling.words(x)
        tolerance = chosen_tolerance(data, settings, state.phase, announced=state.tolerance)
        graph = Graph.of(data, settings["q"], state.charge, tolerance, state.phase, words)
        with torch.autocast(state.classes.device.type, enabled=False):
            logits = state.blend.logits(state.networks, x, graph, state.memory.labels, known)
        proba, prior = probabilities(logits, self.multi_label), fallback(state.memory.labels)
        return self._all_classes(proba.lerp_(prior, 1 - self.trust)).to(home)

    def predict(self, data: Data) -> Tensor:
        """Class ids ``[N]`` or, if fitted on several labels per node, 0/1 ``[N, C]``."""
        proba = self.predict_proba(data)
        return (proba > 0.5).long() if self.multi_label else proba.argmax(1)

    def score(self, data: Data, mask: NodeChoice | None = None) -> float:
        """The accuracy on these nodes, or on ``data.test_mask``. Choose ones outside the fit.

        With several labels per node, a node counts if all of them are right.
        """
        return evaluation.accuracy_on(self, data, mask)

    def report(self) -> str:
        """The fit's own cross-validation as text: the accuracy, and a row per class."""
        return evaluation.of_validation(self).in_full()

    @property
    def uses_features(self) -> bool:
        """Whether it was fitted with ``x``, and so needs it to predict."""
        return self._fitted.scaling.source != "incidence"

    @property
    def label_counts(self) -> Tensor:
        """How many labelled nodes each class had, ``[C]``, on the CPU."""
        counts = self._fitted.memory.labels.targets.sum(0, keepdim=True)
        return self._all_classes(counts)[0].long().cpu()

    @property
    def validation_groups(self) -> Tensor | None:
        """If fitted with ``groups``, a group id per node of ``validation_mask``, on the CPU."""
        groups = self._fitted.held_out.groups
        return None if groups is None else groups.cpu()

    @property
    def validation_mask(self) -> Tensor:
        """The nodes of the fitted data that some fold held out, ``[N]``, on the CPU."""
        return self._fitted.validation_mask.cpu()

    @property
    def validation_y(self) -> Tensor:
        """Those nodes' labels, in the form of ``y``, on the CPU."""
        targets = self._all_classes(self._fitted.held_out.targets).cpu()
        return targets.long() if self.multi_label else targets.argmax(1)

    @property
    def validation_proba(self) -> Tensor:
        """Those nodes' probabilities from models that were not trained on them, on the CPU.

        The epoch, blend and trust behind each were chosen without it too. Judge the fit by these:
        :meth:`predict` has seen the labels of those nodes.
        """
        return self._all_classes(self._fitted.validation_proba).cpu()

    def _all_classes(self, values: Tensor) -> Tensor:
        """With a column of zeros for each class that had no labelled node."""
        out = values.new_zeros(len(values), self._fitted.num_classes)
        return out.index_copy_(1, self._fitted.classes, values)

    def _train(
        self, networks: Networks, x: Rows, graph: Graph, folds: list[Fold], draws: Draws
    ) -> tuple[dict[str, list[float]], dict[str, PartScores]]:
        history: dict[str, list[float]] = {"epoch": []}
        part_scores = {name: PartScores(folds) for name, _ in networks.named_children()}
        hidden = None if self.progress is None else not self.progress
        for name, network in networks.named_children():
            with tqdm(desc=f"{name} network", total=self.max_epochs, disable=hidden) as bar:
                checks = train(network, x, graph, folds, self.max_epochs, draws, part_scores[name])
                for epoch, figures in checks:
                    if epoch > max(history["epoch"], default=0):
                        history["epoch"].append(epoch)
                    for key, value in figures.items():
                        history.setdefault(f"{name}_{key}", []).append(value)
                    bar.set_postfix(figures, refresh=False)
                    bar.update(epoch - bar.n)
                bar.total = bar.n
        return history, part_scores


def _moved(data: IncidenceData, device: torch.device) -> IncidenceData:
    """With its hyperedges on ``device``. Features and labels are read on the CPU."""
    for key in STRUCTURE_KEYS:
        if key in data:
            data[key] = to_device(data[key], device)
    return data
