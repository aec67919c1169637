"""The fitted ensemble: how it is fitted, and how it scores nodes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.classifier import evidence
from torch_geometric_hmn.classifier.evidence import NamedScores, View
from torch_geometric_hmn.classifier.experts import Exemplars, NaiveBayes
from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.classifier.networks import Networks
from torch_geometric_hmn.classifier.training import PartScores
from torch_geometric_hmn.classifier.trust import fallback, fit_trust
from torch_geometric_hmn.classifier.validation import cross_fitted
from torch_geometric_hmn.estimator.blend_weights import fit_blend
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.folds import Fold, all_held_out
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.estimator.scaling import Rows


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
    examples: Exemplars
    alone: dict[str, float]
    with_labels: dict[str, float]
    trust: float

    @staticmethod
    @torch.no_grad()
    def fit(
        networks: Networks,
        x: Rows,
        graph: Graph,
        labels: Labelled,
        folds: list[Fold],
        part_scores: dict[str, PartScores],
        draws: Draws,
    ) -> tuple["Blend", Tensor]:
        """The blend, and probabilities for the held-out nodes that never saw their labels."""
        scores = {name: network(x, graph) for name, network in networks.named_children()}
        untrained, trained = [], []
        for member, fold in enumerate(folds):
            nodes = fold.held_out.nodes
            untrained.append(evidence.without_networks(x, graph, fold.train, nodes, draws))
            own = {name: s[:, member] for name, s in scores.items()}
            beliefs = dict(evidence.from_beliefs(graph, fold.train, labels, own))
            trained.append(evidence.rows_of(own | beliefs, nodes))
        held_out, full = all_held_out(folds), evidence.joined(trained) | evidence.joined(untrained)
        alone = {
            name: s for name, s in full.items() if name in (*scores, *evidence.NEED_NO_NEIGHBOURS)
        }
        weights = fit_blend(alone, held_out), fit_blend(full, held_out)
        experts = NaiveBayes.fit(x, labels), Exemplars.fit(x, labels, draws)
        logits, proba = cross_fitted(x, graph, folds, untrained, part_scores, draws)
        return Blend(*experts, *weights, fit_trust(logits, held_out, fallback(labels))), proba

    @torch.no_grad()
    def sources(self, networks: Networks, view: View, labels: Labelled) -> NamedScores:
        """Each source's scores, ``[N, C]``, given the fitted ``labels``."""
        x, graph, known = view.x, view.graph, view.known
        scores = {name: network(x, graph).mean(1) for name, network in networks.named_children()}
        yield from scores.items()
        yield from evidence.from_prior(labels, x.size(0))
        yield from evidence.from_features(x, self.bayes, self.examples)
        if len(known):
            yield from evidence.from_labels(graph, known, labels.prior())
            yield from evidence.from_beliefs(graph, known, labels, scores)
        if len(known) and graph.streams is not None:
            yield from graph.streams.evidence(known, Draws(0, known.nodes.device))
