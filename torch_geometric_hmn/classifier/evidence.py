"""Every source of scores that the blend weighs, by name. Each is ``[nodes, C]``."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.classifier.experts import Exemplars, NaiveBayes
from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.classifier.likeness import refitted
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.labels import Labelled, Measured
from torch_geometric_hmn.estimator.scaling import Rows, select_rows

NamedScores = Iterator[tuple[str, Tensor]]
Sources = dict[str, Tensor]

_BAYES = ("bayes_sharp", "bayes_smooth")
_LINEAR = ("linear_sharp", "linear_smooth")
_EXAMPLES = ("ridge", "nearest_1", "nearest_5", "nearest_30")
# With the networks, these serve data that has none of the labelled nodes.
NEED_NO_NEIGHBOURS = ("prior", "constant", *_BAYES, *_LINEAR, *_EXAMPLES)
_SPREADING_HOPS, _RESTART = 12, 0.1


@dataclass(frozen=True)
class View:
    """Some data as a model sees it: scaled features, matrices, and the fit's labels that it has."""

    x: Rows
    graph: Graph
    known: Labelled


def without_networks(
    x: Rows, graph: Graph, known: Labelled, nodes: Tensor, draws: Draws
) -> Sources:
    """The evidence for ``nodes`` that needs no training loop. It reads only ``known`` labels."""
    experts = NaiveBayes.fit(x, known), Exemplars.fit(x, known, draws)
    sources = dict(from_prior(known, len(nodes)))
    sources.update(from_features(select_rows(x, nodes), *experts, known))
    sources.update((name, s[nodes]) for name, s in from_labels(graph, known, known.prior()))
    if graph.streams is not None:
        sources.update(graph.streams.evidence(known, draws, nodes))
    sources.update(refitted(x, graph, known, draws, nodes))
    return sources


def rows_of(sources: Sources, rows: Tensor | slice) -> Sources:
    return {name: scores[rows] for name, scores in sources.items()}


def joined(parts: list[Sources]) -> Sources:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def from_prior(labels: Labelled, num_nodes: int) -> NamedScores:
    """What the classes' shares say, which is the same for each node. Numbers have a mean of 0."""
    if isinstance(labels, Measured):
        return
    prior = labels.prior_logits().expand(num_nodes, -1)
    yield "prior", prior
    if labels.multi_label:
        yield "constant", torch.ones_like(prior)


def from_features(x: Rows, bayes: NaiveBayes, examples: Exemplars, labels: Labelled) -> NamedScores:
    """What a node's own features say."""
    yield from zip(_LINEAR if isinstance(labels, Measured) else _BAYES, bayes.scores(x))
    yield from zip(_EXAMPLES, examples.scores(x))


def from_beliefs(graph: Graph, known: Labelled, labels: Labelled, networks: Sources) -> NamedScores:
    """What the nodes nearby say: their label if it is ``known``, or else the networks' belief."""
    logits = (networks["smoothing"] + networks["magnetic"]) / 2 + labels.prior_logits()
    beliefs = known.expected(logits).index_copy_(0, known.nodes, known.targets)
    near = graph.hop(beliefs - labels.prior())
    yield "beliefs_1", near
    yield "beliefs_3", graph.hop(graph.hop(near))


def from_labels(graph: Graph, known: Labelled, prior: Tensor) -> NamedScores:
    """What the labelled nodes nearby say."""
    num_classes = len(prior)
    labels = prior.new_zeros(graph.incidence.size(0), num_classes + 1)
    labels[known.nodes] = torch.nn.functional.pad(known.targets - prior, (0, 1), value=1.0)
    # Unlike a hop, which averages, this adds up what each of a node's hyperedges says.
    votes, voters = (graph.incidence.transposed @ labels).split(num_classes, dim=1)
    for name, doubt in (("hyperedges_sharp", 1), ("hyperedges_smooth", 10)):
        yield name, graph.incidence @ known.lift(prior + votes / (voters + doubt), prior, doubt=0.0)

    for hops in (1, 2, 3):
        labels = graph.hop(labels)
        votes, voters = labels.split(num_classes, dim=1)
        if not isinstance(known, Measured):
            yield f"labels_{hops}", votes
        shares = prior + votes / (voters + 0.05)
        yield f"label_odds_{hops}", known.lift(shares, prior)
    yield "spreading", _spread(graph, known, prior)


def _spread(graph: Graph, known: Labelled, prior: Tensor) -> Tensor:
    """Label spreading, which reaches far: the log of each class's share over its prior."""
    labels = prior.new_zeros(graph.incidence.size(0), len(prior) + 1)
    labels[known.nodes] = torch.nn.functional.pad(known.targets, (0, 1), value=1.0)
    values = labels
    for _ in range(_SPREADING_HOPS):
        values = graph.hop(values).lerp_(labels, _RESTART)
    votes, voters = values.split(len(prior), dim=1)
    shares = (votes + 1e-20 * prior) / (voters + 1e-20)
    return known.lift(shares, prior)
