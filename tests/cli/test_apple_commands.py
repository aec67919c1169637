"""The commands on a device with no float64 and no CSR, which only the simulated one can be."""

import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from tests.sets import teams
from torch_geometric_hmn import HyperedgePredictor, comparison
from torch_geometric_hmn.cli import main
from torch_geometric_hmn.comparison import compare, measuring


@pytest.fixture
def narrow(device, monkeypatch):
    if device.type != "sim":
        pytest.skip("needs the simulated device")
    monkeypatch.setitem(sys.modules["simdevice"].RULES, "mps", True)
    return device


@pytest.mark.parametrize("name", comparison.MODELS)
def test_benchmark_without_features(name, narrow):
    data = teams(90, num_teams=3)
    data.y = torch.arange(30) // 10
    settings = torch.get_num_threads(), 16, 30, range(1), narrow
    assert measuring.measure(name, compare._task(data), *settings)["accuracy"] > 60


def test_the_predictor(narrow):
    data, candidates = teams(30, directed=True), teams(5, seed=1, directed=True)
    data.x = torch.randn(60, 3)
    expected = HyperedgePredictor().fit(data)
    there, asked = data.clone().to(narrow), candidates.clone().to(narrow)
    model = HyperedgePredictor().fit(there)
    probability = model.predict_proba(there, asked).cpu()
    assert_close(probability, expected.predict_proba(data, candidates), atol=0.05, rtol=0)
    assert model.rank_members(there, asked).node.device.type == "sim"
    assert model.propose(there, 3).num_hyperedges == 3


@pytest.mark.parametrize("directed", [False, True])
def test_every_command(directed, narrow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = teams(60, directed=directed, num_teams=3)
    table = pd.DataFrame(data.hyperedge_index.T.numpy(), columns=["node", "hyperedge"])
    table["weight"] = 1 + table.node % 3
    if directed:
        table["direction"] = ["tail", "head", "head"] * 60
    table.to_csv("h.csv", index=False)
    Path("y.csv").write_text("node,label\n" + "".join(f"{i},c{i // 10}\n" for i in range(0, 30, 2)))
    Path("test.csv").write_text("node,label\n1,c0\n11,c1\n")
    Path("net.csv").write_text("source,target\n" + "".join(f"{i},{i + 1}\n" for i in range(30)))
    assert main(["suggest", "h.csv", "--top=1"]) == 0
    for command in (
        "info h.csv --eigenmap map.png",
        "cluster h.csv -k3 --operator walk",
        "cluster h.csv -k3",
        "fit h.csv y.csv --test test.csv --max-epochs 5",
        "predict results h.csv",
        "suggest h.csv --top 2 --model suggestions",
        "suggest h.csv --members --model suggestions",
        "hopfield net.csv y.csv --out network",
        "predict network net.csv --out calls.csv",
        "demo --epochs 1",
    ):
        assert main([*command.split(), f"--device={narrow}", "--debug"]) == 0
    clusters, predictions = pd.read_csv("clusters/clusters.csv"), pd.read_csv("predictions.csv")
    assert len(set(zip(clusters.cluster, clusters.node // 10))) == 3
    assert (predictions.predicted == "c" + (predictions.node // 10).astype(str)).mean() > 0.8
