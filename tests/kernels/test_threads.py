import numpy as np
import pytest
import torch

from torch_geometric_hmn.kernels import threads


@pytest.fixture(params=["torch's threads", "a pool"])
def three_threads(request, monkeypatch):
    if request.param == "a pool":
        monkeypatch.setattr(threads, "_openmp_team", lambda: None)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("steps", [1, 1e6, 1e9])
def test_every_row_is_visited_once(three_threads, steps):
    ptr, visits = np.array([0, 0, 5, 5, 900, 901, 901]), np.zeros(6)
    threads.over_rows(lambda start, stop: np.add.at(visits, slice(start, stop), 1), ptr, steps)
    assert (visits == 1).all()


def test_an_error_reaches_the_caller(three_threads):
    with pytest.raises(ZeroDivisionError):
        threads.run(lambda item: 1 / item, range(-5, 5))
