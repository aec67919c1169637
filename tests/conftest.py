import multiprocessing
import os
from pathlib import Path

import pytest
import torch


def pytest_addoption(parser):
    parser.addoption("--start-method", help="how worker processes start, such as spawn")


def pytest_configure(config):
    if method := config.getoption("--start-method"):
        multiprocessing.set_start_method(method, force=True)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
    torch.set_flush_denormal(False)  # the benchmarks turn it on


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets."""
    folder = os.environ.get("HMN_DATA")
    if not folder:
        pytest.skip("needs real data: point HMN_DATA at the folder that holds the data sets")
    return Path(folder).resolve()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch.device(request.param)
