"""The fitted ensemble: how it is fitted, and how it scores nodes."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.classifier import evidence
from torch_geometric_hmn.classifier.blend_weights import blended, cross_validated_logits, fit_blend
from torch_geometric_hmn.classifier.draws import Draws
from torch_geometric_hmn.classifier.experts import Examples, NaiveBayes
from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.classifier.labels import Fold, Labels, all_held_out
from torch_geometric_hmn.classifier.networks import Networks
from torch_geometric_hmn.classifier.scaling import Rows, select_rows
from torch_geometric_hmn.classifier.trust import fallback, fit_trust


@dataclass(frozen=True)
class Blend:
    """Everything but the networks.

    Args:
        bayes: Fitted on every label.
        examples: Likewise.
        alone: The weights for data without any of the labelled nodes.
        with_labels: The weights for data with them.
        trust: The blend's share in the probabilities. The prior has the rest.
    """

    bayes: NaiveBayes
    examples: Examples
    alone: dict[str, float]
    with_labels: dict[str, float]
    trust: float

    @staticmethod
    @torch.no_grad()
    def fit(
        networks: Networks, x: Rows, graph: Graph, labels: Labels, folds: list[Fold], draws: Draws
    ) -> tuple["Blend", Tensor]:
        """The blend, and logits for the held-out nodes that never saw their labels."""
        scores = {name: network(x, graph) for name, network in networks.named_children()}
        free, bound = [], []
        for member, fold in enumerate(folds):
            own, rows = {name: s[:, member] for name, s in scores.items()}, fold.held_out.nodes
            experts = NaiveBayes.fit(x, fold.train), Examples.fit(x, fold.train, draws)
            sources = {name: s[rows] for name, s in _from_networks(own, labels)}
            free.append(sources | dict(evidence.from_features(select_rows(x, rows), *experts)))
            nearby = _from_labels(graph, fold.train, labels, own)
            bound.append(free[-1] | {name: s[rows] for name, s in nearby})
            if graph.streams is not None:
                bound[-1].update(graph.streams.evidence(fold.train, draws, rows))
        held_out, without, full = all_held_out(folds), _joined(free), _joined(bound)
        weights = fit_blend(without, held_out), fit_blend(full, held_out)
        logits = cross_validated_logits(full, held_out)
        experts = NaiveBayes.fit(x, labels), Examples.fit(x, labels, draws)
        return Blend(*experts, *weights, fit_trust(logits, held_out, fallback(labels))), logits

    @torch.no_grad()
    def logits(
        self, networks: Networks, x: Rows, graph: Graph, labels: Labels, known: Labels
    ) -> Tensor:
        """``[N, C]``, given the fitted ``labels`` and those of them ``known`` in this data."""
        scores = {name: network(x, graph).mean(1) for name, network in networks.named_children()}

        def sources() -> evidence.Evidence:
            yield from _from_networks(scores, labels)
            yield from evidence.from_features(x, self.bayes, self.examples)
            if len(known):
                yield from _from_labels(graph, known, labels, scores)
            if len(known) and graph.streams is not None:
                yield from graph.streams.evidence(known, Draws(0, known.nodes.device))

        return blended(sources(), self.with_labels if len(known) else self.alone)


def _from_networks(scores: dict[str, Tensor], labels: Labels) -> Iterator[tuple[str, Tensor]]:
    yield from scores.items()
    prior = labels.prior_logits().expand_as(scores["smoothing"])
    yield "prior", prior
    if labels.multi_label:
        yield "constant", torch.ones_like(prior)


def _from_labels(
    graph: Graph, known: Labels, labels: Labels, scores: dict[str, Tensor]
) -> evidence.Evidence:
    logits = (scores["smoothing"] + scores["magnetic"]) / 2 + labels.prior_logits()
    return evidence.from_labels(graph, known, labels.prior(), logits)


def _joined(parts: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
