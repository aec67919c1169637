import pandas as pd
import pytest

from torch_geometric_hmn.cli import main


def test_the_command_on_own_files(tmp_path, capsys):
    nodes = pd.DataFrame({"node": range(80)})
    nodes.assign(hyperedge=nodes.node // 20).to_csv(tmp_path / "h.csv", index=False)
    nodes.assign(label=nodes.node // 40)[4:].to_csv(tmp_path / "y.csv", index=False)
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
        (["--dataset", "EmailEU"], "with a class per node"),
        (["h.csv", "y.csv", "--raw-dir", "raw"], "--raw-dir is for --dataset"),
        (["--dataset", "Citeseer:x"], "no variant"),
    ],
)
def test_a_wrong_source(arguments, message, tmp_path, capsys):
    assert main(["benchmark", *arguments, "--out", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err


def test_a_data_set_as_the_messages_advise(real_data, tmp_path):
    flags = [
        f"--root={tmp_path}",
        f"--raw-dir={real_data}/house-committees",
        f"--out={tmp_path}/out",
    ]
    flags += ["--models=HGNNConv", "--epochs=30", "--splits=1"]
    for wrong in (
        ["--dataset=House"],
        ["--dataset=HouseCommittees:x"],
        ["--dataset=HouseCommittees", "--sep=;"],
    ):
        assert main(["benchmark", *wrong, *flags]) == 1
    assert main(["benchmark", "--dataset=HouseCommittees", *flags]) == 0
    assert pd.read_csv(tmp_path / "out" / "benchmark.csv").model.tolist() == ["HGNNConv"]
