import importlib
import math
import signal

import pytest
import torch

from torch_geometric_hmn import comparison
from torch_geometric_hmn.comparison import compare, measuring
from torch_geometric_hmn.data import IncidenceData


def two_clubs():
    """Eighty nodes whose hyperedges show their class."""
    groups = [(torch.randperm(40)[:12] + 40 * (number % 2)).tolist() for number in range(60)]
    return IncidenceData.from_sets(groups, y=torch.arange(80) // 40)


@pytest.mark.parametrize("name", comparison.MODELS)
def test_every_model_learns_from_the_hyperedges(name):
    data = two_clubs()
    settings = torch.get_num_threads(), 16, 40, range(1), torch.device("cpu")
    result = measuring.measure(name, compare._task(data), *settings)
    assert result["accuracy"] >= 80 and result["ms per step"] > 0


def test_twins_do_not_give_each_other_away():
    twins = [[i, i + 1] for i in range(0, 400, 2)]
    data = IncidenceData.from_sets(twins, y=torch.randint(4, (200,)).repeat_interleave(2))

    def accuracy():
        settings = torch.get_num_threads(), 16, 40, range(1), torch.device("cpu")
        return measuring.measure("MLP", compare._task(data), *settings)["accuracy"]

    assert accuracy() > 50
    data.group = torch.arange(400) // 2
    assert accuracy() < 40  # chance is 25


def test_noise_is_not_learned():
    """The epoch and the rate are chosen on other nodes than those that the figure is taken on."""
    settings = torch.get_num_threads(), 16, 30, range(1), torch.device("cpu")
    accuracies = []
    for seed in range(25):
        torch.manual_seed(seed)
        data = IncidenceData.from_sets(torch.randint(40, (30, 4)).tolist(), num_nodes=40)
        data.x, data.y = torch.randn(40, 16), torch.randint(2, (40,))
        result = measuring.measure("HGNNConv", compare._task(data), *settings)
        accuracies.append(result["accuracy"])
    assert 42 < sum(accuracies) / len(accuracies) < 58
    assert math.isnan(result["deviation"])


@pytest.mark.parametrize(
    "change, message",
    [
        ({"y": torch.full((80,), 3)}, "fewer than two classes"),
        ({"y": torch.arange(80) - 73}, "Only 7 nodes have labels"),
        ({"group": torch.arange(80) % 4}, "Only 4 groups have labels"),
        ({"y": torch.arange(80.0) // 40}, "Give 'y' as integers"),
        ({"hyperedge_weight": torch.zeros(60)}, "every hyperedge's weight is 0"),
    ],
)
def test_data_that_shows_nothing(change, message):
    with pytest.raises(ValueError, match=message):
        comparison.compare_layers(two_clubs().update(change))


class InTheWorker:
    """Stands in for the data, and calls a function in the process that unpacks it."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call[0], self.call[1:]


def compare_with(monkeypatch, *call):
    monkeypatch.setattr(compare, "_task", lambda _: None)
    monkeypatch.setattr(compare, "measure", InTheWorker(*call))
    monkeypatch.setattr(InTheWorker, "__call__", print, raising=False)
    return comparison.compare_layers(two_clubs(), ["MLP"])


def test_a_worker_that_cannot_import(monkeypatch):
    with pytest.raises(ChildProcessError, match="ModuleNotFoundError: No module named 'absent'"):
        compare_with(monkeypatch, importlib.import_module, "absent")


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_a_worker_that_is_ended(name, monkeypatch):
    [failure] = compare_with(monkeypatch, signal.raise_signal, getattr(signal, name)).failure
    assert name in failure and ("memory" in failure) == (name == "SIGKILL")


def test_only_a_lack_of_memory_is_called_that(monkeypatch):
    def measure(recipe):
        monkeypatch.setitem(comparison.MODELS, "MLP", recipe)
        settings = torch.get_num_threads(), 16, 1, range(1), torch.device("cpu")
        return measuring.measure("MLP", compare._task(two_clubs()), *settings)

    for recipe in (lambda _: torch.empty(2**58), lambda _: bytearray(2**60)):
        assert measure(recipe) == {"failure": "too large for memory"}
    with pytest.raises(RuntimeError, match="memory location"):
        measure(lambda _: torch.ones(1).expand(2).add_(1))
