"""Fit, predict, save and load."""

import logging
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import Data
from tqdm.auto import tqdm

from torch_geometric_hmn.classifier.blend import Blend
from torch_geometric_hmn.classifier.draws import Draws
from torch_geometric_hmn.classifier.fitted import Fitted
from torch_geometric_hmn.classifier.graph import Graph, automatic_tolerance
from torch_geometric_hmn.classifier.labels import (
    Fold,
    all_held_out,
    check_size,
    make_folds,
    masked_labels,
    probabilities,
)
from torch_geometric_hmn.classifier.layout import KIND, SETTINGS, VERSION, check_layout
from torch_geometric_hmn.classifier.memory import Memory
from torch_geometric_hmn.classifier.migrations import migrated
from torch_geometric_hmn.classifier.model_file import from_layout, to_layout
from torch_geometric_hmn.classifier.networks import Networks, check_memory
from torch_geometric_hmn.classifier.same_hyperedges import check_hyperedges
from torch_geometric_hmn.classifier.scaling import Rows, Scaling, align_features
from torch_geometric_hmn.classifier.training import PartScores, train
from torch_geometric_hmn.classifier.trust import fallback
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import STRUCTURE_KEYS, names_of
from torch_geometric_hmn.io.output.archive import read_archive, reading_layout, write_archive
from torch_geometric_hmn.operators.magnetic.settings import check_settings
from torch_geometric_hmn.operators.sparse_rows import SparseRows
from torch_geometric_hmn.transforms.base import checked_copy
from torch_geometric_hmn.utils.devices import to_device
from torch_geometric_hmn.utils.groups import Groups
from torch_geometric_hmn.utils.masks import Selection
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

_log = logging.getLogger("torch_geometric_hmn")


class HyperMagClassifier:
    """Classifies the nodes of a hypergraph, with nothing to tune.

    It trains a :class:`HyperMagConv` network and a smoothing network on each of five folds of the
    labels. On the nodes that each fold holds out, it learns how to blend them with naive Bayes,
    kernel ridge regression, nearest neighbours and the labels nearby. If the hypergraph is
    directed, the network takes the step phase, and what lies up and down stream is weighed apart.
    Probabilities fall towards the classes' shares as far as the held-out nodes leave doubt.

    Args:
        seed: On the CPU, with the same machine, versions and number of threads, the same seed gives
            the same model. A GPU adds in no fixed order, so there fits differ a little. The global
            generator is left alone, so fits may run in several threads.
        q: The charge. 0 leaves out the phase, and the evidence from up and down stream.
        learn_q: Learn one charge for the whole hypergraph, starting from ``q``.
        tolerance: The error allowed in the Laplacian. By default it is exact where that is cheap,
            and otherwise within 0.01, which is logged. The step phase is always exact.
        max_epochs: Where training stops if the validation loss is still falling.
        device: Where to compute. By default, where the data is. Results come back to the data.
        progress: Show progress bars. By default, only on a terminal or in a notebook.

    Attributes:
        metadata: Anything of yours that JSON can hold. It is saved with the model.

    Example:
        >>> from torch_geometric_hmn.data import IncidenceData
        >>> data = IncidenceData.from_sets([{0, 1, 2}, {3, 4, 5}], y=torch.arange(6) // 3)
        >>> HyperMagClassifier().fit(data, [0, 5]).predict(data).tolist()
        [0, 0, 0, 1, 1, 1]
    """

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
        if not isinstance(q, int | float):
            raise ValueError(f"'q' is {q!r}. Give a number, and learn_q=True to learn it.")
        check_settings(q, tolerance or 0.0)
        if max_epochs < 1:
            raise ValueError(f"'max_epochs' is {max_epochs}. Give at least 1.")
        self.seed, self.q, self.learn_q = seed, q, learn_q
        self.tolerance, self.max_epochs = tolerance, max_epochs
        self.device, self.progress = device, progress
        self.metadata: dict[str, Any] = {}
        self._state: Fitted | None = None

    def fit(self, data: Data, mask: Selection | None = None, groups: Groups | None = None) -> Self:
        """Learns from the labels under ``mask``. No other label is read.

        Args:
            data: A hypergraph with ``y``: class ids ``[N]``, or a 0/1 matrix ``[N, C]`` for
                several labels per node. ``x`` may be dense, sparse or missing.
            mask: A boolean mask or the ids of the labelled nodes; ``data.train_mask`` by default.
            groups: An id or a name per node, ``[N]``. Nodes of one group, such as twins or the
                messages of one thread, are held out together, so that validation is not flattered.
        """
        mask = getattr(data, "train_mask", None) if mask is None else mask
        if mask is None:
            raise ValueError("Which nodes are labelled? Pass 'mask', or set data.train_mask.")
        device = torch.device(self.device or IncidenceData.from_data(data).hyperedge_index.device)
        draws = Draws(self.seed, device)
        # Float32 and gradients, whatever mode the caller is in.
        no_autocast = torch.autocast(device.type, enabled=False)
        with torch.inference_mode(False), torch.enable_grad(), no_autocast:
            data = _prepared(data, device)
            labels, classes, num_classes = masked_labels(data, mask, groups)
            scaling = Scaling.fit(data)
            x, folds = scaling.apply(data), make_folds(labels, draws)
            charge = None if self._q_max is None else (self.q, self._q_max)
            networks = Networks(x.size(1), len(classes), len(folds), charge)
            check_memory(networks, x, device)
            has_direction = data.incidence_role is not None and (self.q or self.learn_q)
            phase = "step" if has_direction else "pair"
            graph, tolerance = self._graph(data, phase, scaling.words(x), announced=0.0)
            networks.initialise(draws)
            history, part_scores = self._train(networks, x, graph, folds, draws)
            blend, proba = Blend.fit(networks, x, graph, labels, folds, part_scores, draws)
        held_out, order = all_held_out(folds).nodes.sort()
        validation_mask = torch.zeros(data.num_nodes, dtype=torch.bool, device=device)
        self._state = Fitted(
            scaling=scaling,
            memory=Memory.of(data, labels),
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
        return self

    @torch.no_grad()
    def predict_proba(self, data: Data) -> Tensor:
        """Class probabilities ``[N, C]``. ``data.y`` is not read.

        The data may have new nodes and hyperedges, or be another hypergraph with the same
        features. Old nodes and hyperedges are found by ``node_names`` and ``hyperedge_names``, or
        else by their ids.
        """
        state, home = self._fitted, IncidenceData.from_data(data).hyperedge_index.device
        data = _prepared(data, state.classes.device)
        check_size(data.num_nodes, state.num_classes)
        if not data.num_nodes:
            return torch.zeros(0, state.num_classes, device=home)
        align_features(data, state.feature_names)
        hyperedge_ids = state.memory.hyperedge_ids(data)
        known = state.memory.recognised(data, hyperedge_ids)
        if not self.uses_features:
            check_hyperedges(state.memory, data, hyperedge_ids, known)
        x = state.scaling.apply(data, hyperedge_ids)
        graph, _ = self._graph(data, state.phase, state.scaling.words(x), state.tolerance)
        with torch.autocast(state.classes.device.type, enabled=False):
            logits = state.blend.logits(state.networks, x, graph, state.memory.labels, known)
        proba, prior = probabilities(logits, self.multi_label), fallback(state.memory.labels)
        return self._all_classes(proba.lerp_(prior, 1 - self.trust)).to(home)

    def predict(self, data: Data) -> Tensor:
        """Class ids ``[N]`` or, if fitted on several labels per node, 0/1 ``[N, C]``."""
        proba = self.predict_proba(data)
        return (proba > 0.5).long() if self.multi_label else proba.argmax(1)

    def save(self, path: PathLike) -> None:
        """Writes one file. It holds the labels and up to 3000 labelled nodes' features."""
        fields, tensors = to_layout(self._fitted)
        settings = {name: getattr(self, name) for name in SETTINGS}
        fields = {"settings": settings, "metadata": self.metadata, **fields}
        write_archive(path, tensors, fields, kind=KIND, version=VERSION)

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        device: torch.device | str | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Reads what :meth:`save` wrote, without running code from it, onto ``device`` or the CPU.

        Raises:
            ArchiveError: If the file is cut off, damaged, of another kind or newer.
        """
        tensors, fields, version = read_archive(path, kind=KIND, version=VERSION)
        with reading_layout(path):
            fields, tensors = migrated(fields, tensors, version)
            check_layout(fields, tensors)
            self = cls(**fields["settings"], device=device, progress=progress)
            self.metadata = fields["metadata"]
            self._state = from_layout(fields, tensors, device or "cpu")
        return self

    @property
    def multi_label(self) -> bool:
        """Whether it was fitted on a 0/1 matrix."""
        return self._fitted.memory.labels.multi_label

    @property
    def class_names(self) -> list[str] | None:
        """The fitted data's ``class_names``."""
        return self._fitted.class_names

    @property
    def feature_names(self) -> list[str] | None:
        """The fitted data's ``feature_names``. New data's columns are matched to them."""
        return self._fitted.feature_names

    @property
    def uses_features(self) -> bool:
        """Whether it was fitted with ``x``, and so needs it to predict."""
        return self._fitted.scaling.source != "incidence"

    @property
    def fitted_tolerance(self) -> float:
        """The tolerance that the fit used; 0 is exact."""
        return self._fitted.tolerance

    @property
    def fitted_phase(self) -> str:
        """``"step"`` if the fit used direction, and otherwise ``"pair"``."""
        return self._fitted.phase

    @property
    def trust(self) -> float:
        """The evidence's share in each probability, from 0 to 1. The prior has the rest."""
        return self._fitted.blend.trust

    @property
    def label_counts(self) -> Tensor:
        """How many labelled nodes each class had, ``[C]``, on the CPU."""
        counts = self._fitted.memory.labels.targets.sum(0, keepdim=True)
        return self._all_classes(counts)[0].long().cpu()

    @property
    def num_folds(self) -> int:
        """The number of folds, each with its own networks."""
        return self._fitted.networks.smoothing.members

    @property
    def validation_groups(self) -> Tensor | None:
        """If fitted with ``groups``, a group id per node of ``validation_mask``, on the CPU."""
        labels = self._fitted.memory.labels
        groups = labels[self._fitted.validation_mask[labels.nodes]].groups
        return None if groups is None else groups.cpu()

    @property
    def history(self) -> dict[str, list[float]]:
        """Losses and accuracy at the epochs in ``history["epoch"]``, until each network stopped."""
        return self._fitted.history

    @property
    def evidence_weights(self) -> dict[str, float]:
        """The weight that each source of evidence has in the logits."""
        return self._fitted.blend.with_labels

    @property
    def validation_mask(self) -> Tensor:
        """The nodes of the fitted data that some fold held out, ``[N]``, on the CPU."""
        return self._fitted.validation_mask.cpu()

    @property
    def validation_proba(self) -> Tensor:
        """Those nodes' probabilities from models that were not trained on them, on the CPU.

        The epoch, blend and trust behind each were chosen without it too. Judge the fit by these:
        :meth:`predict` has seen the labels of those nodes.
        """
        return self._all_classes(self._fitted.validation_proba).cpu()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)}' for n in SETTINGS)})"

    @property
    def _fitted(self) -> Fitted:
        if self._state is None:
            raise RuntimeError("This classifier is not fitted. Call fit, or load a saved one.")
        return self._state

    def _all_classes(self, values: Tensor) -> Tensor:
        """With a column of zeros for each class that had no labelled node."""
        out = values.new_zeros(len(values), self._fitted.num_classes)
        return out.index_copy_(1, self._fitted.classes, values)

    @property
    def _q_max(self) -> float | None:
        return max(2 * abs(self.q), 0.5) if self.learn_q else None

    def _graph(
        self, data: IncidenceData, phase: str, words: SparseRows | None, announced: float
    ) -> tuple[Graph, float]:
        tolerance = 0.0 if phase == "step" else self.tolerance
        if tolerance is None and (self.q or self.learn_q):
            tolerance, pairs = automatic_tolerance(data)
            if tolerance > announced:
                _log.warning(
                    f"The exact operator would store about {pairs:,} pairs of nodes, so the "
                    f"bounded one is used, within {tolerance}. For exact, pass %s.",
                    Option("tolerance", 0),
                )
        return Graph.of(data, self.q, self._q_max, tolerance or 0.0, phase, words), tolerance or 0.0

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


def _prepared(data: Data, device: torch.device) -> IncidenceData:
    """A checked copy with its hyperedges on ``device``. Features and labels are read on the CPU."""
    data = checked_copy(data).detach()
    for key in STRUCTURE_KEYS:
        if key in data:
            data[key] = to_device(data[key], device)
    return data
