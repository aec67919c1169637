"""Every source of class scores that the blend weighs, by name. Each is ``[nodes, C]``."""

from collections.abc import Iterator

import torch
from torch import Tensor

from torch_geometric_hmn.classifier.experts import Examples, NaiveBayes
from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.classifier.labels import Labels, probabilities
from torch_geometric_hmn.classifier.scaling import Rows

Evidence = Iterator[tuple[str, Tensor]]

_SPREADING_HOPS, _RESTART = 12, 0.1


def from_features(x: Rows, bayes: NaiveBayes, examples: Examples) -> Evidence:
    """What a node's own features say."""
    yield from zip(("bayes_sharp", "bayes_smooth"), bayes.scores(x))
    yield from zip(("ridge", "nearest_1", "nearest_5", "nearest_30"), examples.scores(x))


def from_labels(graph: Graph, known: Labels, prior: Tensor, logits: Tensor) -> Evidence:
    """What the labelled nodes nearby say: alone, and with the others' ``logits`` filled in."""
    num_classes = logits.size(1)
    labels = logits.new_zeros(len(logits), num_classes + 1)
    labels[known.nodes] = torch.nn.functional.pad(known.targets - prior, (0, 1), value=1.0)
    # Unlike a hop, which averages, this adds up what each of a node's hyperedges says.
    votes, voters = (graph.incidence.adjoint() @ labels).split(num_classes, dim=1)
    for name, doubt in (("hyperedges_sharp", 1), ("hyperedges_smooth", 10)):
        yield name, graph.incidence @ (votes / (voters + doubt) / prior).log1p()

    beliefs = probabilities(logits, known.multi_label).index_copy_(0, known.nodes, known.targets)
    values = torch.cat([labels, beliefs - prior], dim=1)
    for hops in (1, 2, 3):
        values = graph.hop(values)
        votes, voters, beliefs = values.split([num_classes, 1, num_classes], dim=1)
        yield f"labels_{hops}", votes
        shares = prior + votes / (voters + 0.05)
        yield f"label_odds_{hops}", ((shares + 0.02) / (prior + 0.02)).log()
        if hops != 2:
            yield f"beliefs_{hops}", beliefs
    yield "spreading", _spread(graph, known, prior)


def _spread(graph: Graph, known: Labels, prior: Tensor) -> Tensor:
    """Label spreading, which reaches far: the log of each class's share over its prior."""
    labels = prior.new_zeros(graph.incidence.size(0), len(prior) + 1)
    labels[known.nodes] = torch.nn.functional.pad(known.targets, (0, 1), value=1.0)
    values = labels
    for _ in range(_SPREADING_HOPS):
        values = graph.hop(values).lerp_(labels, _RESTART)
    votes, voters = values.split(len(prior), dim=1)
    shares = (votes + 1e-20 * prior) / (voters + 1e-20)
    return ((shares + 0.02) / (prior + 0.02)).log()
