import math

import numpy as np
import pytest
import torch

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.summary import summarize


@pytest.mark.parametrize("seed", range(3))
def test_against_the_dense_walk(seed, device):
    rng = np.random.default_rng(seed)
    edvw = rng.random((60, 30)) ** 3 * (rng.random((60, 30)) < 0.3)
    weight = rng.random(30) + 0.5
    leave = (edvw > 0) * weight
    walk = leave / leave.sum(1, keepdims=True) @ (edvw / edvw.sum(0)).T
    flow = np.linalg.matrix_power(walk, 500)[0][:, None] * walk
    moves = ~np.eye(60, dtype=bool)
    phase, share = (math.pi * abs(walk - walk.T))[moves], walk[moves]
    order = phase.argsort()
    quantiles = phase[order][np.searchsorted(share[order].cumsum() / share.sum(), [0.5, 0.99])]
    expected = [abs(flow - flow.T).sum() / 2, *quantiles]

    data = IncidenceData.from_matrix(edvw, hyperedge_weight=torch.tensor(weight)).to(device)
    for max_steps, tolerance in ((10_000, 1e-6), (3000, 0.15)):
        found = summarize(data, q=0.5, max_steps=max_steps)
        assert found.sampled == (max_steps == 3000)
        figures = [found.irreversibility, found.median_phase, found.high_phase]
        assert figures == pytest.approx(expected, rel=tolerance)
        assert found.exact_entries == pytest.approx((walk > 0).sum(), rel=0.05)


def test_sizes_and_a_reversible_walk():
    found = summarize(IncidenceData.from_sets([[0, 1, 2], [2, 3], [], [5, 6]]))
    assert found.hyperedge_sizes.tolist() == [3, 2, 0, 2]
    assert found.node_degrees.tolist() == [1, 1, 2, 1, 0, 1, 1]
    assert found.component_sizes.tolist() == [4, 2]
    assert found.irreversibility < 1e-9 < found.high_phase


@pytest.mark.parametrize(
    "edges, teleport", [([[0, 1], [1, 2], [2, 0]], 0), ([[0, 1], [1, 2]], 0.15)]
)
def test_one_way_steps(edges, teleport):
    roles = torch.tensor([TAIL, HEAD] * len(edges), dtype=torch.int8)
    found = summarize(IncidenceData.from_sets(edges, incidence_role=roles))
    assert (found.irreversibility, found.teleport) == (pytest.approx(1), teleport)
    assert found.median_phase == pytest.approx(math.pi / 2)


def test_the_default_device_changes_nothing(device):
    data = IncidenceData.from_sets([{0: 1, 1: 2, 2: 5}, {2: 1, 3: 2}, {3: 1, 0: 4}])
    expected = vars(summarize(data, max_steps=10))
    with device:
        found = vars(summarize(data, max_steps=10))
    torch.testing.assert_close(found, expected)
