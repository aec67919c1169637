import numpy as np
import torch

from benchmarks.regressor import summaries
from torch_geometric_hmn.data import IncidenceData


def test_the_trees_see_no_hidden_target_and_not_their_own():
    pairs = [([0], [1, 2]), ([1], [0]), ([3], [0])]
    data = IncidenceData.from_pairs(pairs, y=torch.tensor([1.0, 2, 4, 1000]))
    columns = summaries(data, np.array([True, True, True, False]))
    out_degree, in_degree, down, up, *two_steps = columns[0]
    assert (out_degree, in_degree, down, up) == (2, 2, 3, 2)
    np.testing.assert_allclose(two_steps, 7 / 3, rtol=1e-6)  # each leads back, so it is the mean
