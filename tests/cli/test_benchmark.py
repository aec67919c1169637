import pandas as pd
import pytest
import torch

from torch_geometric_hmn import comparison
from torch_geometric_hmn.cli import main
from torch_geometric_hmn.data import IncidenceData


def two_clubs():
    """Eighty nodes whose hyperedges show their class."""
    groups = [(torch.randperm(40)[:12] + 40 * (number % 2)).tolist() for number in range(60)]
    return IncidenceData.from_sets(groups, y=torch.arange(80) // 40)


@pytest.mark.parametrize("name", comparison.MODELS)
def test_every_model_learns_from_the_hyperedges(name):
    data = two_clubs()
    settings = torch.get_num_threads(), 16, 40, range(1), torch.device("cpu")
    result = comparison._measure(name, comparison._task(data), *settings)
    assert result["accuracy"] >= 80 and result["ms per step"] > 0


def test_twins_do_not_give_each_other_away():
    twins = [[i, i + 1] for i in range(0, 400, 2)]
    data = IncidenceData.from_sets(twins, y=torch.randint(4, (200,)).repeat_interleave(2))

    def accuracy():
        settings = torch.get_num_threads(), 16, 40, range(1), torch.device("cpu")
        return comparison._measure("MLP", comparison._task(data), *settings)["accuracy"]

    assert accuracy() > 50
    data.group = torch.arange(400) // 2
    assert accuracy() < 40  # chance is 25


def test_the_command_on_own_files(tmp_path, capsys):
    data = two_clubs()
    pd.DataFrame(data.hyperedge_index.T, columns=["node", "hyperedge"]).to_csv(
        tmp_path / "h.csv", index=False
    )
    pd.DataFrame({"node": range(4, 80), "label": data.y[4:]}).to_csv(
        tmp_path / "y.csv", index=False
    )
    files = [str(tmp_path / name) for name in ("h.csv", "y.csv")]
    options = [
        "--models",
        "HGNNConv",
        "--epochs",
        "30",
        "--splits",
        "2",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(["benchmark", *files, *options]) == 0
    table = pd.read_csv(tmp_path / "out" / "benchmark.csv", encoding="utf-8-sig")
    assert table.model.tolist() == ["HGNNConv"] and table.accuracy[0] == 100
    assert "100.0" in capsys.readouterr().out and (tmp_path / "out" / "benchmark.png").exists()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "either a hypergraph"),
        (["--dataset", "Nope"], "Citeseer"),
        (["--dataset", "Citeseer:x"], "no variant"),
    ],
)
def test_a_wrong_source(arguments, message, tmp_path, capsys):
    assert main(["benchmark", *arguments, "--out", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
