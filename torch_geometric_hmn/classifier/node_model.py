"""What the classifier and the regressor share: their settings, their fit and their sources."""

import numbers
import warnings
from abc import abstractmethod
from typing import Self

import torch
from torch import Tensor
from torch_geometric.data import Data
from tqdm.auto import tqdm

from torch_geometric_hmn.classifier.blend import Blend
from torch_geometric_hmn.classifier.evidence import NamedScores, View
from torch_geometric_hmn.classifier.graph import Graph, chosen_tolerance
from torch_geometric_hmn.classifier.layout import Columns, Fitted
from torch_geometric_hmn.classifier.memory import Memory
from torch_geometric_hmn.classifier.networks import Networks, check_memory
from torch_geometric_hmn.classifier.same_hyperedges import check_hyperedges
from torch_geometric_hmn.classifier.training import PartScores, train
from torch_geometric_hmn.classifier.trust import trusted
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import STRUCTURE_KEYS, names_of
from torch_geometric_hmn.estimator.base import Estimator, learned
from torch_geometric_hmn.estimator.blend_weights import Weight, blended
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.folds import Fold, all_held_out, make_folds
from torch_geometric_hmn.estimator.inputs import (
    NodeChoice,
    as_hypergraph,
    encode_frame_for_fit,
    mask_or,
)
from torch_geometric_hmn.estimator.labels import Labelled, Measured
from torch_geometric_hmn.estimator.scaling import Rows, Scaling, align_features
from torch_geometric_hmn.operators.magnetic.settings import check_settings
from torch_geometric_hmn.utils.devices import to_device
from torch_geometric_hmn.utils.groups import Groups


class NodeModel(Estimator[Fitted[Columns]]):
    """Predicts the nodes' labels by a blend of two networks and simpler sources."""

    feature_names: list[str] | None = learned(
        "feature_names", "The fitted data's ``feature_names``. New columns are matched to them."
    )
    fitted_tolerance: float = learned("tolerance", "The tolerance that the fit used; 0 is exact.")
    fitted_phase: str = learned("phase", '``"step"`` if the fit used direction, or ``"pair"``.')
    num_folds: int = learned("networks.smoothing.members", "Each fold has its own networks.")
    history: dict[str, list[float]] = learned(
        "history", 'The figures of training at the epochs in ``history["epoch"]``.'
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
            data: A hypergraph with ``y``. ``x`` may be dense, sparse or missing.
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
            labels, columns = self._read_labels(data, mask, groups)
            encode_frame_for_fit(data, labels.nodes)
            scaling = Scaling.fit(data)
            x, folds = scaling.apply(data), make_folds(labels, draws)
            limit = max(2 * abs(self.q), 0.5)
            charge = {"initial": float(self.q), "limit": float(limit)} if self.learn_q else None
            networks = Networks(x.size(1), labels.targets.size(1), len(folds), charge)
            check_memory(networks, x, device)
            has_direction = data.incidence_role is not None and (self.q or self.learn_q)
            phase = "step" if has_direction else "pair"
            tolerance = chosen_tolerance(data, self._settings(), phase)
            graph = Graph.of(data, self.q, charge, tolerance, phase, scaling.words(x))
            networks.initialise(draws)
            history, part_scores = self._train(networks, x, graph, folds, draws)
            blend, output, rehearsed = Blend.fit(
                networks, x, graph, labels, folds, part_scores, draws
            )
        held_out, order = all_held_out(folds).nodes.sort()
        validation_mask = torch.zeros(data.num_nodes, dtype=torch.bool, device=device)
        fitted = Fitted(
            columns=columns,
            scaling=scaling,
            memory=Memory.of(data, labels),
            charge=charge,
            networks=networks,
            blend=blend,
            feature_names=names_of(data, "feature_names"),
            phase=phase,
            tolerance=tolerance,
            history=history,
            validation_mask=validation_mask.index_fill_(0, held_out, True),
            validation_output=output[order],
            rehearsed=rehearsed[order] if isinstance(labels, Measured) else None,
        )
        return self._keep(fitted)

    @property
    def uses_features(self) -> bool:
        """Whether it was fitted with ``x``, and so needs it to predict."""
        return self._fitted.scaling.source != "incidence"

    @property
    def validation_groups(self) -> Tensor | None:
        """If fitted with ``groups``, a group id per node of ``validation_mask``, on the CPU."""
        groups = self._fitted.held_out.groups
        return None if groups is None else groups.cpu()

    @property
    def validation_mask(self) -> Tensor:
        """The nodes of the fitted data that some fold held out, ``[N]``, on the CPU."""
        return self._fitted.validation_mask.cpu()

    @abstractmethod
    def _read_labels(
        self, data: IncidenceData, mask: NodeChoice, groups: Groups | None
    ) -> tuple[Labelled, Columns]:
        """The labels under the mask, and what their columns mean."""

    @torch.no_grad()
    def _view(self, data: Data) -> View:
        state, settings = self._fitted, self._fitted_settings
        data = _moved(as_hypergraph(data), state.memory.incidences.device)
        align_features(data, state.feature_names)
        hyperedge_ids = state.memory.hyperedge_ids(data)
        known = state.memory.recognised(data, hyperedge_ids)
        if not self.uses_features:
            check_hyperedges(state.memory, data, hyperedge_ids, known)
        x = state.scaling.apply(data, hyperedge_ids)
        tolerance = chosen_tolerance(data, settings, state.phase, announced=state.tolerance)
        words = state.scaling.words(x)
        graph = Graph.of(data, settings["q"], state.charge, tolerance, state.phase, words)
        return View(x, graph, known)

    def _sources(self, view: View) -> NamedScores:
        state = self._fitted
        return state.blend.sources(state.networks, view, state.memory.labels)

    def _weights(self, view: View) -> dict[str, Weight]:
        return self._fitted.blend.weights(view.known, self._fitted.memory.labels)

    @torch.no_grad()
    def _output(self, view: View) -> Tensor:
        """``[N, C]``: what to expect of each node's targets."""
        with torch.autocast(view.known.nodes.device.type, enabled=False):
            logits = blended(self._sources(view), self._weights(view))
        return trusted(logits, self._fitted.blend.trust, self._fitted.memory.labels)

    def _validation_method(self) -> str:
        """Which nodes were held out, in a sentence."""
        groups, count = self.validation_groups, int(self.validation_mask.sum())
        if not count:
            units = "nodes" if groups is None else "groups"
            remedy = f"label at least two {units} of a class, so that one can be held out"
            return f"No validation: {remedy}."
        folds = f"{self.num_folds} fold{'s' * (self.num_folds > 1)}"
        start = f"Validation on {count:,} labelled nodes, held out in {folds}"
        if groups is None:
            doubt = "Related nodes, such as twins, flatter it unless given as groups."
            return f"{start} at random. {doubt}"
        return f"{start} that keep each of {len(groups.unique()):,} groups whole."

    def _test_method(self, data: IncidenceData, nodes: Tensor, strict: bool) -> str:
        """The same for a test. If the fit learned some of its nodes, it raises, or else warns."""
        if count := self._fitted.memory.count_learned(data, nodes):
            message = (
                f"The fit learned the labels of {count:,} of these nodes, which would flatter "
                "the test. Select other nodes, or use validation_report."
            )
            if strict:
                raise ValueError(message)
            warnings.warn(message, stacklevel=3)
        return f"Test on {len(nodes):,} labelled nodes that took no part in the fit."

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
