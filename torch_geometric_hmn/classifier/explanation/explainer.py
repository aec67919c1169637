"""Finds what speaks most for each prediction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.classifier.explanation import sources
from torch_geometric_hmn.classifier.explanation.feature_names import GivenColumns, to_hyperedges
from torch_geometric_hmn.classifier.explanation.nearby import Nearby
from torch_geometric_hmn.classifier.explanation.own_row import (
    OWN_SHARE,
    WITH_SLOPES,
    entry_effects,
    stand_in_weight,
)
from torch_geometric_hmn.classifier.explanation.questions import Questions, Wording
from torch_geometric_hmn.classifier.node_model import NodeModel
from torch_geometric_hmn.classifier.trust import trusted
from torch_geometric_hmn.estimator.inputs import as_hypergraph
from torch_geometric_hmn.estimator.labels import Measured
from torch_geometric_hmn.estimator.scaling import align_features, select_rows
from torch_geometric_hmn.io.tables.joining import hyperedge_names, node_names
from torch_geometric_hmn.kernels.arrays import array

_CELLS_AT_ONCE = 20_000_000
_HIDDEN_CELLS = 2000  # about what the networks hold per node
_LEAST_EFFECT = 1e-3  # on the logits
_OWN_SHARES = {sources.OWN: 1.0, sources.ALIKE: 1.0, sources.NETWORKS: OWN_SHARE}


class Reasons(NamedTuple):
    """Of one kind: by question, and for each from the strongest down. Effects are on the logits."""

    question: np.ndarray
    name: list[str]
    effect: np.ndarray
    detail: list[str]


class Explainer:
    """A model's predictions for some data, with each kind of evidence kept apart."""

    @torch.no_grad()
    def __init__(self, model: NodeModel, data: Data, wording: Wording) -> None:
        self.fitted, self.data, self.wording = model._fitted, as_hypergraph(data), wording
        align_features(self.data, self.fitted.feature_names)
        self.view, self.uses_features = model._view(self.data), model.uses_features
        self.node_names = np.array(node_names(self.data), object)
        self.trust = np.array(self.fitted.blend.trust, np.float32)
        self._weigh(model)

        known = self.view.known
        self.labelled, self.targets = array(known.nodes), array(known.targets)
        self.is_given = np.ones_like(self.targets, bool)
        if isinstance(known, Measured):
            self.is_given = array(known.is_given)
        opinions = self.output.copy()
        opinions[self.labelled] = np.where(self.is_given, self.targets, opinions[self.labelled])
        given = np.zeros_like(opinions)
        for kind, part in self.parts.items():
            given += (1 - _OWN_SHARES.get(kind, 0)) * part
        self.nearby = Nearby.fit(self.data.incidence(), opinions - opinions.mean(0), given)

    def _weigh(self, model: NodeModel) -> None:
        """Adds the sources up, by kind in ``parts`` and all together in ``logits``."""
        labels = self.fitted.memory.labels
        weights = model._weights(self.view)
        self.weights = {name: labels.targets.new_tensor(w) for name, w in weights.items()}
        parts: dict[str, Tensor] = {}
        slopeless = labels.targets.new_zeros(())
        with torch.autocast(labels.nodes.device.type, enabled=False):
            for name, scores in model._sources(self.view):
                kind, term = sources.kind_of(name), self.weights.get(name, 0) * scores
                parts[kind] = parts.get(kind, 0) + term
                if name == "ridge":
                    ridge = scores
                elif name not in WITH_SLOPES:
                    slopeless = slopeless + _OWN_SHARES.get(kind, 0) * term
        self.weights["ridge"] = self.weights["ridge"] + stand_in_weight(ridge, slopeless, labels)
        logits = torch.stack(list(parts.values())).sum(0)
        self.logits = array(logits)
        self.output = array(trusted(logits, self.fitted.blend.trust, labels))
        self.parts = {kind: self.trust * array(part) for kind, part in parts.items()}
        if sources.PRIOR in parts:  # as far as validation leaves doubt, it is all there is
            self.parts[sources.PRIOR] += (1 - self.trust) * array(labels.prior_logits())

    def questions(self, nodes: np.ndarray) -> Questions:
        return self.wording.questions(nodes, self.logits[nodes], self.output[nodes])

    def sources(self, asked: Questions) -> Reasons:
        """Every kind of evidence, also those that speak against the prediction."""
        kinds = list(self.parts)
        effects = np.stack([(self.parts[k][asked.node] * asked.direction).sum(1) for k in kinds], 1)
        order = np.argsort(-effects, axis=1, kind="stable")
        question = np.repeat(np.arange(len(effects)), len(kinds))
        effect = effects[question, order.ravel()]
        shown = kinds if self.uses_features else list(map(sources.without_features, kinds))
        names = [shown[k] for k in order.flat]
        details = np.where(effect < -_LEAST_EFFECT, "speaks against it", "").tolist()
        return Reasons(question, names, effect, details)

    def hyperedges_and_features(self, asked: Questions, top: int) -> tuple[Reasons, Reasons]:
        uses_features = self.uses_features
        columns = GivenColumns(self.fitted, self.data) if uses_features else None
        gathering = to_hyperedges(self.fitted, self.data) if columns is None else columns.gathering
        hyperedges, features = [], []
        x, num_examples = self.view.x, len(self.fitted.blend.examples.targets)
        width = _HIDDEN_CELLS + num_examples + x.size(1) * isinstance(x, Tensor)
        for start, block in _blocks(asked, width):
            own = self._entry_effects(block) @ gathering
            nearby = self.nearby.hyperedge_effects(block.node, block.direction)
            hyperedges.append(_strongest(nearby if uses_features else nearby + own, top, start))
            features.append(_strongest(own, top * uses_features, start))
        question, column, effect = map(np.concatenate, zip(*features))
        names, details = columns.described(asked.node[question], column) if columns else ([], [])
        return self._named_hyperedges(asked, hyperedges), Reasons(question, names, effect, details)

    def neighbours(self, asked: Questions, top: int) -> Reasons:
        found = []
        for start, block in _blocks(asked, self.data.num_nodes + self.data.num_hyperedges):
            effects = self.nearby.label_effects(block.node, block.direction, self.labelled)
            counts = (effects > _LEAST_EFFECT) & self.is_given.T[block.column]
            found.append(_strongest(csr_array(effects * counts), top, start))
        question, label, effect = map(np.concatenate, zip(*found))
        details = [
            "itself, " * bool(self.labelled[i] == node) + self.wording.of_label(self.targets[i], k)
            for i, node, k in zip(label, asked.node[question], asked.column[question])
        ]
        return Reasons(question, list(self.node_names[self.labelled[label]]), effect, details)

    def _entry_effects(self, asked: Questions) -> csr_array:
        device = self.view.known.nodes.device
        x = select_rows(self.view.x, torch.from_numpy(asked.node).to(device))
        direction = torch.from_numpy(asked.direction * self.trust).to(device)
        return entry_effects(self.fitted, x, self.weights, direction)

    def _named_hyperedges(self, asked: Questions, found: list[tuple[np.ndarray, ...]]) -> Reasons:
        question, hyperedge, effect = map(np.concatenate, zip(*found))
        node, of = array(self.data.hyperedge_index)
        shape = self.data.num_nodes, self.data.num_hyperedges
        members = csr_array((np.ones(len(node)), (node, of)), shape).sign()[self.labelled].T
        counts, totals = (members @ self.is_given).astype(int), members @ self.targets
        details = [
            self.wording.of_members(counts[e, k], totals[e, k], k) if counts[e, k] else ""
            for e, k in zip(hyperedge.tolist(), asked.column[question].tolist())
        ]
        names = hyperedge_names(self.data)
        return Reasons(question, [names[e] for e in hyperedge], effect, details)


def _blocks(asked: Questions, width: int) -> Iterator[tuple[int, Questions]]:
    size = max(_CELLS_AT_ONCE // width, 1)
    for start in range(0, len(asked.node), size):
        yield start, asked[start : start + size]


def _strongest(effects: csr_array, top: int, first_row: int) -> tuple[np.ndarray, ...]:
    """The row, column and value of each row's largest effects that speak for the prediction."""
    entries = effects.tocoo()
    counts = entries.data > _LEAST_EFFECT
    row, column, effect = entries.row[counts], entries.col[counts], entries.data[counts]
    order = np.lexsort((column, -effect, row))
    row = row[order]
    is_top = np.arange(len(row)) - np.searchsorted(row, row) < top
    return first_row + row[is_top], column[order[is_top]], effect[order[is_top]]
