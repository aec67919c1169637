import numpy as np
import torch

from benchmarks.common.hopfield import baselines


def test_the_iterations_reach_their_closed_forms():
    upper = (torch.rand(40, 40) < 0.3).float().triu(1) / 12
    weights, eye = upper + upper.t(), torch.eye(40)
    known = (torch.rand(40, 2) < 0.7).float()
    positive = known * (torch.rand(40, 2) < 0.3)
    rankers, restart = baselines.rankers(weights.to_sparse_csr()), baselines.RESTART

    walk = torch.linalg.solve(eye - (1 - restart) * weights / weights.sum(0), restart * positive)
    found = rankers["random walk with restart"](positive, known)
    torch.testing.assert_close(found, walk, atol=0, rtol=0.01)

    centred = (positive - positive.sum(0) / known.sum(0)) * known
    ridge = torch.linalg.solve(eye + baselines.RIDGE * (weights.sum(0).diag() - weights), centred)
    torch.testing.assert_close(rankers["GeneMANIA-style ridge"](positive, known), ridge)


def test_the_cut_lies_midway_below_the_best_value():
    assert baselines.best_cut(np.array([5.0, 4, 3, 1, 0]), np.array([1, 0, 1, 0, 0])) == 2
