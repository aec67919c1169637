"""The loops' columns against dense matrices, on hypergraphs that are below every limit."""

import numpy as np
import pytest
import torch

from tests.sets import as_sets, messy, nodes_of
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.operators.member_sets import MemberSets
from torch_geometric_hmn.predictor.evidence import Evidence, KnownHyperedges, sampled, widths
from torch_geometric_hmn.predictor.network import Scorer


def evidence_of(data):
    return Evidence(KnownHyperedges.of(data, torch.empty(data.num_nodes, 0)))


def sets_of(data):
    return MemberSets.of(data.incidence())[0]


@pytest.mark.parametrize("seed", range(4))
def test_pairs_and_members(seed):
    data = messy(seed, directed=True, num_nodes=20)
    data.hyperedge_weight = torch.rand(data.num_hyperedges)
    (node, hyperedge), shape = data.hyperedge_index.numpy(), (20, data.num_hyperedges)
    role, edvw = np.zeros((2, *shape)), np.zeros(shape)
    role[(data.incidence_role > 0).long(), node, hyperedge] = 1
    np.add.at(edvw, (node, hyperedge), data.incidence_weight.numpy())
    inside = role.max(0)
    size, weight = inside.sum(0), (data.hyperedge_weight / data.hyperedge_weight.mean()).numpy()
    edvw *= size / edvw.sum(0).clip(min=1e-9)
    leaving = edvw * weight * (size > 1)
    step = (leaving / (size - 1).clip(min=1) / leaving.sum(1)[:, None].clip(min=1e-9)) @ edvw.T
    np.fill_diagonal(step, 0)
    linked = step > 0

    asked = sets_of(IncidenceData.from_pairs([([0, 5], [7, 11]), ([3], [2, 19])]))
    described = evidence_of(data).describe(asked, "cpu")
    pairs, members, asked = iter(described.pairs.numpy()), described.members, sampled(asked, 32)
    for k, (u, owner) in enumerate(zip(asked.node, asked.owner)):
        places = np.arange(asked.ptr[owner], asked.ptr[owner + 1])
        outside, side = ~np.isin(np.arange(20), asked.node[places]), asked.role - 1
        for p in np.roll(places, -(k - places[0]))[1:]:
            v, row = asked.node[p], next(pairs)
            counts = [role[a ^ side[k], u] @ role[b ^ side[p], v] for a in (0, 1) for b in (0, 1)]
            common = linked[u] & linked[v] & outside
            paths = [common.sum(), 30 * (1 / linked[common].sum(1)).sum()]
            paths.append(3000 * (step[u] * outside) @ step[:, v])
            assert np.expm1(row[:4]) == pytest.approx(counts, rel=1e-4)
            assert np.expm1(row[16:19]) == pytest.approx(paths, rel=1e-3)
        own = set(asked.node[places].tolist())
        others = [e for e in map(nodes_of, as_sets(data)) if u in e and len(e & own) > 1]
        jaccard = max((len(e & own) / len(e | own) for e in others), default=0)
        expected = [jaccard, (step[u] * outside).max(), np.log1p(role[side[k], u].sum())]
        assert members[k, [0, 9, 11]].tolist() == pytest.approx(expected, rel=1e-4)
    assert next(pairs, None) is None


def test_hubs_and_huge_hyperedges_are_sampled_and_scaled_up():
    sets = [{0, 1, k} if k % 4 else {0, k} for k in range(2, 3002)] + [
        {1, k} for k in range(2, 999)
    ]
    data = IncidenceData.from_sets([*sets, range(3002)])
    evidence = evidence_of(data)
    assert len(evidence.ties[2]) <= 64 * data.num_nodes
    described = evidence.describe(sets_of(IncidenceData.from_sets([{0, 1}, range(3000)])), "cpu")
    assert described.members.shape[0] == 2 + 32 and described.pairs.shape[0] == 2 + 32 * 8
    assert float(described.pairs[0, 0].expm1()) == pytest.approx(2251, rel=0.1)
    assert described.members.isfinite().all() and described.pairs.isfinite().all()


def test_examples_without_a_pair_give_a_finite_network():
    """Among very many singletons, those that set the scaling may be nothing else."""
    evidence, network = evidence_of(messy(0, directed=False)), Scorer(*widths(0), 2, 8)
    singletons, pair = (
        evidence.describe(sets_of(IncidenceData.from_sets(sets)), "cpu")
        for sets in ([[0], [1]], [[0, 1]])
    )
    network.initialise([singletons], Draws(0, torch.device("cpu")))
    assert network(pair).isfinite().all()
