import itertools
import math

import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import minimize

from torch_geometric_hmn.hopfield.loops import cuts, draws, dynamics, walks
from torch_geometric_hmn.hopfield.network import Links


def f_score(called, positive):
    return 2 * (called & positive).sum() / (called.sum() + positive.sum())


@pytest.mark.parametrize("seed", range(40))
def test_best_cut_equals_trying_every_cut(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 400))
    positive = np.arange(count) < rng.integers(1, count)
    value = (rng.standard_t(2, count) + positive).round(seed % 3)  # heavy tails, many ties
    floor = -np.inf if seed % 2 else 0.5
    scores = {cut: f_score(value >= cut, positive) for cut in value[value >= floor]}
    best, size = max(scores.values(), default=0), int(positive.sum())

    score, lowest = cuts.best_cut(value, size, 0, size, floor, 0.0)
    assert score == pytest.approx(best)
    assert best == 0 or scores[lowest] == best
    assert cuts.best_cut(value, size, 0, size, floor, score) == (score, np.inf)


@pytest.mark.parametrize("seed", range(10))
def test_thresholds_per_category_are_the_best_of_all_combinations(seed):
    rng = np.random.default_rng(seed)
    positive, category = np.arange(24) < 8, rng.integers(3, size=24).astype(np.int32)
    value = rng.normal(size=24) + positive + category
    choices = [[*value[category == k], np.inf] for k in range(3)]
    best = max(
        f_score(value >= np.array(cut)[category], positive) for cut in itertools.product(*choices)
    )
    threshold = np.zeros(3)
    assert cuts.cut_each_category(value, category, 8, 1e-6, threshold) == pytest.approx(best)
    assert f_score(value > threshold[category], positive) == pytest.approx(best)


def test_expected_cut_calls_the_best_number_of_nodes():
    probability = np.sort(np.random.default_rng(0).beta(0.2, 2, 500))[::-1].copy()
    expected = 2 * probability.cumsum() / (np.arange(1, 501) + probability.sum())
    cut = walks.expected_cut(probability)
    assert (probability > cut).sum() == expected.argmax() + 1
    assert 2 * cut == pytest.approx(expected.max())


@pytest.mark.parametrize(("count", "tolerance"), [(300, 0.02), (20_000, 0.2)])
def test_weights_maximise_the_posterior_with_and_without_sampling(count, tolerance):
    rng = np.random.default_rng(0)
    x = np.stack([rng.exponential(0.5, count), rng.normal(size=count)]).astype(np.float32)
    category = np.arange(count, dtype=np.int32) % 2
    odds = np.exp([2, -1] @ x + category - (3 if count < 500 else 7))
    sign = np.where(rng.random(count) < odds / (1 + odds), 1, -1).astype(np.int8)
    sign[::7] = 0
    prior, precision = np.array([0.5, 0.0]), np.array([2.0, 1.0])

    def loss(theta):
        z = theta[:2] @ x + theta[2:4][category] + theta[4]
        fit = np.logaddexp(0, -sign * z)[sign != 0].sum()
        return fit + (precision @ (theta[:2] - prior) ** 2 + theta[2:4] @ theta[2:4]) / 2

    theta = minimize(loss, np.zeros(5)).x
    angle, threshold, weight = np.zeros((3, 1, 2))
    walks.fit_weights(
        x[:, :, None].copy(), 0, category, sign[None], prior, precision, angle, threshold, weight
    )
    assert weight[0] == pytest.approx(theta[:2], abs=tolerance)
    assert -threshold[0] == pytest.approx(theta[2:4] + theta[4], abs=tolerance)
    assert np.tan(angle) == pytest.approx((sign < 0).sum() / (sign > 0).sum())


def test_shuffle_is_uniform():
    state, seen = np.zeros(1, np.int64), []
    for _ in range(3000):
        items = np.arange(3)
        draws.shuffle(items, state)
        seen.append(tuple(items))
    assert all(420 < seen.count(order) < 580 for order in itertools.permutations(range(3)))


@pytest.mark.parametrize("seed", range(30))
def test_dynamics_equal_a_dense_replay_whose_energy_never_rises(seed):
    rng = np.random.default_rng(seed)
    count, beta = 30, (0.0, 1e-4, 0.05)[seed % 3]
    if seed % 2:
        factor = rng.random((count, 8)) * (rng.random((count, 8)) < 0.3)
        weights, links = factor @ factor.T, Links(scipy.sparse.csr_array(factor), is_factor=True)
        np.fill_diagonal(weights, 0)
    else:
        weights = np.triu(rng.normal(size=(count, count)) * (rng.random((count, count)) < 0.4), 1)
        weights += weights.T
        links = Links(scipy.sparse.csr_array(weights))
    sign = np.r_[1, -1, rng.choice([1, -1, 0, 0, 0], count - 2)].astype(np.int8)
    category, angle = rng.integers(3, size=count).astype(np.int32), rng.uniform(0.3, 1.5, 3)
    outside, free = rng.normal(size=count), np.flatnonzero(sign == 0)

    up, down, mean = np.sin(angle[category]), np.cos(angle[category]), angle[category[free]].mean()
    eta = beta * abs(math.tan(2 * mean - math.pi / 2)) * (mean > math.pi / 4)
    nu = math.ceil(len(free) * (sign > 0).sum() / (sign != 0).sum())

    def energy_of(x):
        z = ((x + down) / (up + down))[free]
        return -x @ weights @ x / 2 - outside @ x + eta * ((z.sum() - nu) ** 2 + z @ (1 - z))

    def lower_state(x, i):
        options = [np.where(np.arange(count) == i, value, x) for value in (-down[i], up[i])]
        return min(options, key=energy_of)

    field, state, energy = outside.copy(), np.empty(count), np.empty(50)
    sweeps, converged = dynamics.settle(
        links.arrays, category, sign, angle, beta, seed, field, state, energy
    )

    x, order, random = np.zeros(count), free.copy(), np.full(1, seed)
    assert energy[0] == pytest.approx(energy_of(x))
    for sweep in range(sweeps):
        draws.shuffle(order, random)
        for i in order:
            before, x = energy_of(x), lower_state(x, i)
            assert energy_of(x) <= before + 1e-12
        assert energy[sweep + 1] == pytest.approx(energy_of(x))
    assert converged and state == pytest.approx(x)
    assert all(np.array_equal(lower_state(x, i), x) for i in free)
    for i in free:  # the field is the energy's fall per unit of the node's state
        assert field[i] == pytest.approx(energy_of(x) - energy_of(x + (np.arange(count) == i)))
