"""The fitted ensemble: how it is fitted, and how it scores nodes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.classifier import evidence
from torch_geometric_hmn.classifier.evidence import NamedScores, View
from torch_geometric_hmn.classifier.experts import Exemplars, NaiveBayes
from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.classifier.likeness import REFITTED, refitted
from torch_geometric_hmn.classifier.networks import Networks
from torch_geometric_hmn.classifier.training import PartScores
from torch_geometric_hmn.classifier.trust import fallback, fit_trust, trusted
from torch_geometric_hmn.classifier.validation import cross_fitted
from torch_geometric_hmn.estimator.blend_weights import (
    Weight,
    blended,
    fit_blend,
    towards_best_source,
)
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.folds import Fold, all_held_out
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.estimator.scaling import Rows

_MOST_LABELS = 0.75  # a fold has about as many


@dataclass(frozen=True)
class Blend:
    """Everything but the networks.

    Args:
        bayes: Fitted on every label.
        examples: Likewise.
        alone: The weights for data without any of the labelled nodes.
        with_labels: The weights for data with them.
        with_some: For data with only some of them, too few to fit sources on anew. Files of
            releases up to 0.2.0 have no such sources.
        trust: The blend's share in the probabilities. The prior has the rest.
    """

    bayes: NaiveBayes
    examples: Exemplars
    alone: dict[str, Weight]
    with_labels: dict[str, Weight]
    with_some: dict[str, Weight] | None
    trust: Weight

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
    ) -> tuple["Blend", Tensor, Tensor]:
        """The blend, and two kinds of output for the held-out nodes.

        The first never saw their labels. The second, ``[nodes, 2, C]``, is by the blend's own
        weights: ``with_labels`` and ``alone``.
        """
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
        some = {name: scores for name, scores in full.items() if name not in REFITTED}
        bayes, examples = NaiveBayes.fit(x, labels), Exemplars.fit(x, labels, draws)
        logits, output = cross_fitted(x, graph, folds, untrained, part_scores, draws)
        blend = Blend(
            bayes=bayes,
            examples=examples,
            alone=fit_blend(alone, held_out),
            with_labels=towards_best_source(full, held_out, fit_blend(full, held_out)),
            with_some=fit_blend(some, held_out),
            trust=fit_trust(logits, held_out, fallback(labels)),
        )
        by_blend = [blended(full.items(), weights) for weights in (blend.with_labels, blend.alone)]
        rehearsed = [trusted(logits, blend.trust, labels) for logits in by_blend]
        return blend, output, torch.stack(rehearsed, dim=1)

    @torch.no_grad()
    def sources(self, networks: Networks, view: View, labels: Labelled) -> NamedScores:
        """Each source's scores, ``[N, C]``, given the fitted ``labels``."""
        x, graph, known = view.x, view.graph, view.known
        scores = {name: network(x, graph).mean(1) for name, network in networks.named_children()}
        yield from scores.items()
        yield from evidence.from_prior(labels, x.size(0))
        yield from evidence.from_features(x, self.bayes, self.examples, labels)
        if len(known):
            yield from evidence.from_labels(graph, known, labels.prior())
            yield from evidence.from_beliefs(graph, known, labels, scores)
        draws = Draws(0, known.nodes.device)
        if len(known) and graph.streams is not None:
            yield from graph.streams.evidence(known, draws)
        if not self.weights(known, labels).keys().isdisjoint(REFITTED):
            yield from refitted(
                x, graph, known, draws, torch.arange(x.size(0), device=draws.device)
            )

    def weights(self, known: Labelled, labels: Labelled) -> dict[str, Weight]:
        """Those for data in which so many of the fitted ``labels`` are ``known``."""
        if len(known) >= _MOST_LABELS * len(labels):
            return self.with_labels
        return (self.with_some or self.with_labels) if len(known) else self.alone
