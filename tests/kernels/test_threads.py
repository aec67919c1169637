import os
import threading
import time

import numpy as np
import pytest
import torch

from torch_geometric_hmn.kernels.cpu import threads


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


def test_without_openmp_one_pool_serves_every_call(monkeypatch):
    monkeypatch.setattr(threads, "_openmp_team", lambda: None)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    workers = set()
    for _ in range(40):
        threads.run(lambda _: time.sleep(1e-3) or workers.add(threading.current_thread()), range(4))
    assert 1 < len(workers) <= 1 + max(os.cpu_count(), 3)
