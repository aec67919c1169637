"""Hyperedges as Python sets, and hypergraphs with planted structure."""

import random
from contextlib import contextmanager

import pytest
import torch

from torch_geometric_hmn.data import IncidenceData


def as_sets(data):
    """Per hyperedge, the frozen set of its (node, role) pairs."""
    roles = (
        [0] * data.num_incidences if data.incidence_role is None else data.incidence_role.tolist()
    )
    found = [set() for _ in range(data.num_hyperedges)]
    for node, hyperedge, role in zip(*data.hyperedge_index.tolist(), roles):
        found[hyperedge].add((node, role))
    return list(map(frozenset, found))


def nodes_of(members):
    return frozenset(node for node, _ in members)


def messy(seed, directed, num_nodes=12, count=60):
    """With copies, reverses, repeated incidences, nodes in both roles and an empty hyperedge."""
    rng = random.Random(seed)
    pairs = [
        [rng.choices(range(num_nodes), k=rng.randint(1, 2)) for _ in "th"] for _ in range(count)
    ]
    pairs += [*pairs[:5], *(pair[::-1] for pair in pairs[5:10]), [[], []]]
    rng.shuffle(pairs)
    data = IncidenceData.from_pairs(pairs, num_nodes=num_nodes, x=torch.randn(num_nodes, 3))
    data.incidence_weight = torch.rand(data.num_incidences) + 0.1
    data.hyperedge_y = torch.arange(len(pairs))
    if not directed:
        del data.incidence_role
    return data


def teams(count=90, seed=0, directed=False, num_teams=6):
    """Distinct triples within teams of ten. If directed, the lowest id of each is its tail."""
    rng, triples = random.Random(seed), {}
    while len(triples) < count:
        team = 10 * rng.randrange(num_teams)
        triples[tuple(sorted(rng.sample(range(team, team + 10), 3)))] = None
    if directed:
        return IncidenceData.from_pairs([(t[:1], t[1:]) for t in triples], num_nodes=10 * num_teams)
    return IncidenceData.from_sets(triples, num_nodes=10 * num_teams)


@contextmanager
def short_training(examples):
    """Lets a predictor learn from only so many true examples, with few trees and folds."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("predictor", "validation"):
            for name, value in {
                "_EXAMPLES": examples,
                "_POOL_EXAMPLES": examples,
                "_TREES": 10,
            }.items():
                patch.setattr(f"torch_geometric_hmn.predictor.{module}.{name}", value)
        patch.setattr("torch_geometric_hmn.predictor.validation._ENOUGH_FOR_A_POOL", 200)
        yield patch
