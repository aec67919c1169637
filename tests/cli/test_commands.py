import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from torch_geometric_hmn import plots
from torch_geometric_hmn.cli import main
from torch_geometric_hmn.cli.app import COMMANDS

TOPICS = ["=cars", "NA", "space"]
QUICK = ["--max-epochs", "10", "--no-pictures"]


def words_of(documents, seed=0):
    rng = random.Random(seed)
    rows = [
        (f"{i:03}", f"w{i % 3}_{word}", rng.randint(1, 4))
        for i in documents
        for word in rng.sample(range(10), 4)
    ]
    rows += [(f"{i:03}", "the", 1) for i in documents]
    return pd.DataFrame(rows, columns=["document", "word", "count"])


def table(path):
    return pd.read_csv(path, dtype={"node": str}, keep_default_na=False, index_col="node")


def are_right(predictions):
    return [name.lstrip("'") for name in predictions.predicted] == [
        TOPICS[int(node) % 3] for node in predictions.index
    ]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words_of(range(60)).to_csv("words.csv", index=False)
    words_of(range(60, 69), 1).to_csv("new.csv", index=False)
    Path("labels.csv").write_text("".join(f"{i:03},{TOPICS[i % 3]}\n" for i in range(30)))


def test_fit_then_predict(capsys, device):
    pytest.importorskip("matplotlib")
    assert main(["fit", "words.csv", "labels.csv", "--max-epochs=10", f"--device={device}"]) == 0
    assert "accuracy 100.0% (always guessing the largest class: 33.3%)" in capsys.readouterr().out
    assert "30 labelled nodes in 3 classes" in Path("results/report.txt").read_text()
    for name in ("training", "confusion", "precision_recall", "eigenmap"):
        assert Path(f"results/{name}.png").read_bytes().startswith(b"\x89PNG")
    fitted = table("results/predictions.csv")
    assert are_right(fitted) and list(fitted.known[["000", "001", "059"]]) == ["'=cars", "NA", ""]
    assert list(fitted.filter(like="p_").sum(axis=1)) == pytest.approx([1] * 60)

    assert main(["predict", "results/model.hmn", "words.csv", f"--device={device}"]) == 0
    pd.testing.assert_frame_equal(table("predictions.csv"), fitted.drop(columns="known"))
    assert main(["predict", "results", "new.csv", "--out", "new/out.csv"]) == 0
    assert len(table("new/out.csv")) == 9 and are_right(table("new/out.csv"))
    assert main(["predict", "results", "new.csv", "--weight-column=none"]) == 0
    assert "no weights; the fit's was undirected, with EDVW" in capsys.readouterr().err


def test_a_failed_eigenmap_does_not_cost_the_model(monkeypatch, capsys):
    def fail(*_):
        raise RuntimeError("The eigensolver did not converge")

    pytest.importorskip("matplotlib")
    monkeypatch.setattr("torch_geometric_hmn.plots.eigenmap.eigenpairs", fail)
    assert main(["fit", "words.csv", "labels.csv", "--max-epochs=2"]) == 0
    assert "No eigenmap: The eigensolver" in capsys.readouterr().err
    assert Path("results/model.hmn").exists() and not Path("results/eigenmap.png").exists()


def test_one_edited_weight_changes_the_result():
    words = words_of(range(60))
    words.loc[200, "count"] = 40
    words.to_csv("edited.csv", index=False)
    for source, out in (("words.csv", "a"), ("words.csv", "b"), ("edited.csv", "c")):
        assert main(["fit", source, "labels.csv", "--out", out, *QUICK]) == 0
    first, again, edited = (Path(out, "predictions.csv").read_text() for out in "abc")
    assert first == again != edited


def test_features_and_chosen_columns_carry_over(capsys):
    for name, documents in (("words.csv", range(60)), ("new.csv", range(60, 69))):
        words_of(documents)[["word", "document"]].to_csv(name, index=False)
    features = pd.DataFrame({f"f{k}": [float(i % 3 == k) for i in range(70)] for k in range(3)})
    features.index = [f"{i:03}" for i in range(70)]
    features[:61].to_csv("x.csv")
    features.iloc[60:, ::-1].to_csv("new_x.csv")
    fit = ["fit", "words.csv", "labels.csv", "--features=x.csv", "--node-column=2", *QUICK]
    assert main(fit) == 0
    assert "no hyperedge: 1, such as '060'" in capsys.readouterr().err
    assert main(["predict", "results", "new.csv"]) == 1
    assert "pass --features" in capsys.readouterr().err
    assert main(["predict", "results", "new.csv", "--features=new_x.csv"]) == 0
    assert len(table("predictions.csv")) == 10 and are_right(table("predictions.csv"))


def test_several_labels_per_node(capsys):
    with open("labels.csv", "a") as file:
        file.writelines(f"{i:03},orbit\n" for i in range(2, 30, 3))
    assert main(["fit", "words.csv", "labels.csv", *QUICK]) == 1
    assert re.search("row 31.*row 3: keep one, or pass --multi-label$", capsys.readouterr().err)
    assert main(["fit", "words.csv", "labels.csv", "--multi-label", *QUICK]) == 0
    predictions = table("results/predictions.csv")
    assert predictions.known["002"] == predictions.predicted["059"] == "orbit|space"


def test_hif_and_one_label_per_class(capsys):
    incidences = [{"node": node, "edge": node // 3} for node in range(6)]
    Path("h.json").write_text(json.dumps({"incidences": incidences}))
    Path("two.csv").write_text("node,label\n0,a\n5,b\n")
    assert main(["fit", "h.json", "two.csv", *QUICK]) == 0
    assert "No validation" in capsys.readouterr().out
    assert "".join(table("results/predictions.csv").predicted) == "aaabbb"


def test_info(capsys):
    Path("teams.txt").write_text("a b c\nc d\ne f\n")
    assert main(["info", "teams.txt", "--format", "lines"]) == 0
    shown = dict(re.split(r"  +", line) for line in capsys.readouterr().out.splitlines())
    assert shown["nodes"] == "6 (such as 'a')"
    assert (shown["hyperedges"], shown["incidences"]) == ("3", "7")
    assert shown["components"] == "2, the largest with 4 nodes"
    assert shown["irreversibility"] == "0 (reversible)"
    assert shown["phase, q = 0.25"] == "median 0.26 rad, 99th percentile 0.39 rad"
    assert shown["exact operator"].startswith("about 16 entries")


def test_demo(capsys):
    assert main(["demo", "--epochs", "25"]) == 0
    digits, flow = (
        {name: float(value) for name, value in re.findall(r"(.+?) +([\d.]+)% +[\d.]+", part)}
        for part in capsys.readouterr().out.split("Flow")
    )
    assert "PyG HypergraphConv" in digits and min(digits.values()) > 80
    assert flow["HyperMagNet, step phase"] > 70
    assert max(flow["HyperMagNet, no phase"], flow["HGNN"], flow["features only"]) < 45


@pytest.mark.parametrize(
    "command, message",
    [
        ("info missing.csv", "missing.csv: No such file"),
        ("info negative.csv", "node 'b' has a negative weight in 'f'"),
        ("info negative.csv --node-column 7", "--node-column 7"),
        ("info teams.txt", "row 2: expected 3 cells.*--format lines"),
        ("info . --format table", "Is a directory"),
        ("info words.csv --device tpu", "device 'tpu' is not available"),
        ("info year.csv", "Pass --weight-column year to use it, or --weight-column none"),
        ("info words.csv --eigenmap words.csv", "would overwrite the input"),
        ("info words.csv --eigenmap map.doc", "'doc' is not supported"),
        ("fit words.csv stranger.csv", r"row 2: there is no node '\\x1b\[2J'.*--unknown ignore"),
        ("fit words.csv labels.csv --out labels.csv", "is a file, not a folder"),
        ("fit words.csv link/predictions.csv --out .", "would overwrite the input"),
        ("fit both.csv --features both.csv", "add its columns to the table"),
        ("predict labels.csv words.csv --out out.csv", "not a saved HyperMagClassifier"),
        ("predict labels.csv words.csv --out ./words.csv", "would overwrite the input"),
    ],
)
def test_errors_are_one_line_and_change_no_file(capsys, command, message):
    Path("negative.csv").write_text("a,e,1\nb,f,-1\n")
    Path("teams.txt").write_text("a,b,c\nd,e\nf,g,h,i\n")
    Path("year.csv").write_text("node,edge,year\na,e,1999\n")
    Path("stranger.csv").write_text("node,label\n\x1b[2J,a\n")
    Path("both.csv").write_text(
        "node,label,f\n" + "".join(f"{i:03},{i % 3},1\n" for i in range(60))
    )
    Path("predictions.csv").write_text("node,label\n000,a\n001,b\n")
    os.symlink(".", "link")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    assert main(command.split()) == 1
    (line,) = (line for line in capsys.readouterr().err.splitlines() if line[:7] != "Drawing")
    assert re.match(f"hmn {command.split()[0]}: error: .*{message}", line)
    assert before == {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_a_wrong_command_line_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["demo", "--epochs", "0"])
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_needs_no_torch(command):
    run = [sys.executable, "-X", "importtime", "-m", "torch_geometric_hmn", command, "--help"]
    result = subprocess.run(run, capture_output=True, text=True, check=True)
    assert f"example:\n  hmn {command}" in result.stdout and "--device" in result.stdout
    assert not re.search(r"\| +(torch|numpy)$", result.stderr, re.MULTILINE)


def test_groups_and_a_test_file(capsys):
    Path("groups.csv").write_text(
        "node,group\n" + "".join(f"{i:03},g{i // 2}\n" for i in range(20))
    )
    rows = [f"{i:03},{TOPICS[i % 3]}\n" for i in range(31, 60, 3)] + ["059,a new class\n"]
    Path("test.csv").write_text("node,label\n" + "".join(rows))
    fit = ["fit", "words.csv", "labels.csv", *QUICK]
    assert main([*fit, "--out=plain"]) == main([*fit, "--out=tested", "--test=test.csv"]) == 0
    plain, tested = (table(f"{name}/predictions.csv") for name in ("plain", "tested"))
    assert plain.probability.equals(tested.probability) and tested.known["059"] == "a new class"
    assert main([*fit, "--groups=groups.csv", "--test=test.csv"]) == 0
    report = Path("results/report.txt").read_text()
    assert "keep each of 20 groups whole" in report and "95% interval" in report
    assert re.search("Test on 11 labelled nodes.*\naccuracy 90.9%", report)
    assert main([*fit, "--test=labels.csv"]) == 1
    assert "has a training label and a test label" in capsys.readouterr().err
    Path("groups.csv").write_text("node,group\n000,a\n031,a\n")
    assert main([*fit, "--groups=groups.csv", "--test=test.csv"]) == 0
    assert "share a group with training nodes" in capsys.readouterr().err


@pytest.mark.parametrize("operator", ["hgnn", "walk"])
def test_cluster(capsys, operator, device):
    pytest.importorskip("matplotlib")
    assert main(["cluster", "words.csv", "-k3", "--operator", operator, f"--device={device}"]) == 0
    found = table("clusters/clusters.csv")
    assert list(found) == ["cluster", "x", "y", "pagerank"]
    assert len(set(zip(found.cluster, found.index.astype(int) % 3))) == found.cluster.nunique() == 3
    assert found.pagerank.sum() == pytest.approx(1, abs=1e-4)
    printed, markers = capsys.readouterr().out, pd.read_csv("clusters/markers.csv", dtype=str)
    assert found.pagerank.idxmax() in printed and markers.hyperedge[0] in printed
    assert set(markers.cluster) == {"0", "1", "2"}
    assert Path("clusters/clusters.png").read_bytes().startswith(b"\x89PNG")
    assert main(["cluster", "words.csv", "-k61"]) == 1
    assert "only 60 nodes" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command, message",
    [
        ("fit words.csv labels.csv --group-column 2", "give --groups too"),
        ("fit words.csv labels.csv --test-header yes", "give --test too"),
        ("predict words.csv words.csv --min-df 3", "--min-df is for a fit"),
        ("benchmark --dataset Citeseer --sep ;", "--sep is for your own files"),
    ],
)
def test_flags_that_would_do_nothing(command, message, capsys):
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err


def test_a_test_file_is_kept_apart_in_the_table_and_the_pictures(monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    figures = {}
    monkeypatch.setattr(plots, "save_figure", lambda fig, path: figures.update({path.stem: fig}))
    Path("test.csv").write_text("node,label\n031,NA\n032,only here\n")
    assert main(["fit", "words.csv", "labels.csv", "--test=test.csv", "--max-epochs=10"]) == 0
    assert "30 labelled nodes in 3 classes" in capsys.readouterr().out
    used_for = table("results/predictions.csv").used_for
    assert list(used_for) == ["training"] * 30 + ["", "test", "test"] + [""] * 27
    assert figures["confusion"].axes[0].get_title() == "Validation accuracy 100.0% on 30 nodes"
    assert figures["precision_recall"].axes[0].get_title().startswith("Validation precision")
    legend = figures["eigenmap"].axes[-1].get_legend()
    assert legend.get_title().get_text() == "training label"
    assert [text.get_text() for text in legend.get_texts()] == [*TOPICS, "no label"]
