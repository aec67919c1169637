import numpy as np
import pytest
import reference
import scipy.sparse
import torch
from reference import random_hypergraph
from shapes import chain, from_sets, grid, ring, tree, twice, uniform
from torch.testing import assert_close

from torch_geometric_hmn.operators import (
    Walk,
    components,
    stationary_distribution,
)
from torch_geometric_hmn.operators.spectral import markov
from torch_geometric_hmn.operators.spectral.elimination import plan_elimination


@pytest.mark.parametrize("seed", range(5))
def test_stationary_distribution(seed):
    graph = twice(random_hypergraph(seed, 15, 10, 70))
    walk, p = Walk.from_incidence(**graph), reference.transition(graph)
    pi = stationary_distribution(walk)
    assert_close(pi @ p, pi)
    totals = components(walk.operator()).bincount(pi)
    assert totals[totals > 0].tolist() == pytest.approx([1, 1])


def test_stationary_distribution_of_a_long_path():
    pi = stationary_distribution(
        Walk.from_incidence(**from_sets([[i, i + 1] for i in range(3000)]))
    )
    assert_close(pi * 3000, torch.tensor([0.5, *[1.0] * 2999, 0.5]))


def test_a_one_way_walk_needs_teleport():
    graph = from_sets([[0, 1], [1, 2]], incidence_role=torch.tensor([-1, 1, -1, 1]))
    walk = Walk.from_incidence(**graph, dtype=torch.float64)
    with pytest.raises(ValueError, match="teleport=0.15"):
        stationary_distribution(walk)
    p = 0.8 * reference.transition(graph)
    pi = stationary_distribution(walk, teleport=0.2)
    assert_close(pi @ (p + (1 - p.sum(1, keepdim=True)) / 3), pi)
    assert float(pi.sum()) == pytest.approx(1)


def test_a_directed_cycle_needs_none():
    graph = from_sets([[0, 1], [1, 2], [2, 0]], incidence_role=torch.tensor([-1, 1] * 3))
    assert_close(stationary_distribution(Walk.from_incidence(**graph)), torch.full((3,), 1 / 3))


def dense_distribution(p):
    """By state reduction, which never subtracts and so keeps every digit."""
    p = p.numpy().copy()
    for last in range(len(p) - 1, 0, -1):
        p[:last, last] /= p[last, :last].sum()
        p[:last, :last] += np.outer(p[:last, last], p[last, :last])
    pi = np.ones(len(p))
    for state in range(1, len(p)):
        pi[state] = pi[:state] @ p[:state, state]
    return torch.from_numpy(pi / pi.sum())


def log_normal(members, sigma, roles=None):
    members = torch.as_tensor(members)
    draws = np.random.default_rng(0).lognormal(0, sigma, members.shape)
    return uniform(members, draws, roles)


def scattered(count):
    """Connected, with about 1.7 hyperedges of five to a node."""
    random = np.random.default_rng(1)
    order = torch.from_numpy(random.permutation(count))
    return torch.cat([order.unfold(0, 5, 4), torch.tensor(random.integers(count, size=(25, 5)))])


def weakly_joined(weight):
    cluster = ring(60).tolist()
    graph = log_normal([*cluster, *(ring(60) + 60).tolist(), [0, 60, 61]], 0.3)
    return {**graph, "hyperedge_weight": torch.tensor([1.0] * 120 + [weight]).double()}


HARD = {
    "heavy tails": log_normal(scattered(301), 2.5),
    "heavy hyperedges": {
        **uniform(scattered(301)),
        "hyperedge_weight": torch.from_numpy(np.random.default_rng(0).lognormal(0, 5, 100)),
    },
    "chain with deep wells": log_normal(chain(300), 2.5),
    "wide chain with deep wells": uniform(
        chain(300, 15),
        torch.cat([torch.arange(15.0, 0, -1), torch.arange(1.0, 16)])
        .view(2, 15)
        .repeat_interleave(143, 0),
    ),
    "grid": log_normal(grid(17), 1),
    "tree": log_normal(tree(300), 2.5),
    "directed ring": log_normal(ring(300), 1, roles=[-1, 1, 1]),
    "weak link": weakly_joined(1e-14),
    "lost in rounding": uniform([[0, 1], [1, 2], [2, 3]], [[1, 1e-30], [1, 2], [1e-31, 1]]),
}


@pytest.mark.parametrize("graph", HARD.values(), ids=HARD)
def test_walks_that_mix_slowly(graph):
    pi = stationary_distribution(Walk.from_incidence(**graph))
    assert_close(pi, dense_distribution(reference.transition(graph)), rtol=1e-7, atol=1e-11)


@pytest.mark.parametrize("other", ["_by_elimination", "_by_iteration"])
@pytest.mark.parametrize("name", ["heavy tails", "grid", "tree", "directed ring"])
def test_each_method_alone(name, other, monkeypatch):
    monkeypatch.setattr(markov, other, lambda *args: None)
    graph = HARD[name]
    weights = torch.ones(int(graph["hyperedge_index"][1].max()) + 1).double()
    roles = {key: value.repeat(2) for key, value in graph.items() if key == "incidence_role"}
    pi = stationary_distribution(
        Walk.from_incidence(**twice({**graph, "hyperedge_weight": weights}), **roles)
    )
    expected = dense_distribution(reference.transition(graph))
    assert_close(pi, expected.repeat(2), rtol=1e-7, atol=1e-9)


def test_an_answer_that_cannot_be_trusted_raises(monkeypatch):
    monkeypatch.setattr(markov, "plan_elimination", lambda matrix: None)
    with pytest.raises(ValueError, match="cannot be computed accurately"):
        stationary_distribution(Walk.from_incidence(**HARD["wide chain with deep wells"]))


def test_weights_beyond_the_range_of_a_float():
    pi = stationary_distribution(Walk.from_incidence(**uniform(chain(3000, 2), [1, 3])))
    assert_close(pi[-3:], torch.tensor([1 / 9, 1 / 3, 1 / 2]).double())


@pytest.mark.parametrize("seed", range(12))
def test_a_path_with_wells_of_any_depth_is_right_or_refused(seed):
    slopes = np.random.default_rng(seed).normal(0, 1 + seed, 6).repeat(100)
    edvw = np.stack([np.ones(600), np.exp(slopes)], axis=1)
    walk = Walk.from_incidence(**uniform(chain(601, 2), edvw))
    # On a path the flow each way is equal, so each hyperedge fixes the ratio of its two nodes.
    logs = np.r_[0, slopes.cumsum()] + np.log([1, *[2] * 599, 1])
    try:
        pi = stationary_distribution(walk)
    except ValueError:
        assert np.ptp(logs) > 700  # beyond the range of a float
    else:
        assert_close(pi, torch.from_numpy(logs).softmax(0), rtol=1e-7, atol=1e-12)


def test_no_elimination_is_planned_that_would_fill_in():
    def links(pairs):
        return scipy.sparse.csr_array((np.ones(len(pairs)), pairs.T), shape=(10_000, 10_000))

    assert plan_elimination(links(grid(100).numpy())).counts.sum() < 50 * 10_000
    assert (
        plan_elimination(links(np.random.default_rng(0).integers(10_000, size=(50_000, 2)))) is None
    )


def test_results_follow_the_walk_and_not_the_default_device(device):
    graph = random_hypergraph(0, 15, 10, 70)
    on_device = {k: v.to(device) if torch.is_tensor(v) else v for k, v in graph.items()}
    walk, moved = Walk.from_incidence(**graph), Walk.from_incidence(**on_device)
    operator, expected = walk.operator(), stationary_distribution(walk)
    assert_close(stationary_distribution(moved), expected.to(device))
    assert_close(components(moved.operator()), components(operator).to(device))
    with device:
        found = stationary_distribution(walk), components(operator)
    assert_close(found, (expected, components(operator)))
