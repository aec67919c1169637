"""What one command leaves for the next: the way to read, and the results folder."""

import itertools
import json
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

from torch_geometric_hmn import HyperMagClassifier, comparison, io
from torch_geometric_hmn.cli import inputs, main
from torch_geometric_hmn.io.hypergraph import READERS

QUICK = " --max-epochs 5 --no-pictures"
_rng = random.Random(0)
LINES = [" ".join(f"n{2 * i + k % 2}" for i in _rng.sample(range(15), 6)) for k in range(40)]


def hmn(command):
    return main(command.split())


def write(name, lines, encoding="utf-8"):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding)


def probabilities(path="predictions.csv"):
    return pd.read_csv(path, index_col="node").filter(like="p_").sort_index()


def assert_as_fitted():
    expected = probabilities("results/predictions.csv")
    pd.testing.assert_frame_equal(probabilities(), expected, atol=1e-4)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("lines.csv", LINES)
    write("labels.csv", [f"n{i},{'ab'[i % 2]}" for i in range(30)])
    write("f.csv", ["node,f", *(f"n{i},{i % 7}" for i in range(60))])


def test_the_formats_are_the_librarys():
    assert list(inputs.FORMATS) == list(READERS)


@pytest.mark.parametrize("as_first_release", [False, True])
@pytest.mark.parametrize("features", ["", " --features f.csv"])
def test_lines_are_read_as_fitted_and_known_by_their_members(features, as_first_release):
    assert hmn("fit lines.csv labels.csv --format lines" + features + QUICK) == 0
    if as_first_release:
        model = HyperMagClassifier.load("results/model.hmn")
        model.metadata = {"read_with": {}, "kind": model.metadata["kind"]}
        model.save("results/model.hmn")
    write("moved.csv", [*LINES[1:], " ".join(reversed(LINES[0].split()))])
    assert hmn("predict results moved.csv" + features) == 0
    assert_as_fitted()


def test_new_nodes_may_join_fitted_lines():
    assert hmn("fit lines.csv labels.csv --format lines" + QUICK) == 0
    joined = [f"{line} new{k % 2}" if k < 8 else line for k, line in enumerate(LINES)]
    write("new.csv", ["x y", *reversed(joined[:-3])])
    assert hmn("predict results new.csv") == 0
    assert probabilities().loc[["new0", "new1"]].idxmax(axis=1).tolist() == ["p_a", "p_b"]


def test_flags_carry_over_and_each_file_has_its_own(capsys):
    write(
        "sets.txt", ["wer:was", *(f"é{'x' * k}:{line}" for k, line in enumerate(LINES))], "cp1252"
    )
    write("labels.csv", ["pupil,subject", *(f"n{i},{'aé'[i % 2]}" for i in range(30))])
    fit = ["fit", "sets.txt", "labels.csv", *QUICK.split(), "--encoding=cp1252", "--sep=:"]
    fit += ["--header=yes", "--split", " ", "--labels-encoding=utf-8"]
    assert main(fit) == 0
    assert "sets.txt: node = 'was', hyperedge = 'wer'" in capsys.readouterr().out
    assert list(probabilities("results/predictions.csv")) == ["p_a", "p_é"]
    assert hmn("predict results sets.txt") == 0
    assert_as_fitted()


def test_an_error_names_the_flag_of_its_own_file(capsys):
    write("words.csv", ["node,edge", "ann,é", "bob,é"], "utf-16")
    write("labels.csv", ["pupil,subject", "ann,art", "bob,maths"])
    assert hmn("fit words.csv labels.csv" + QUICK) == 1
    assert "Pass --labels-header yes or --labels-header no" in capsys.readouterr().err
    assert hmn("fit words.csv labels.csv --encoding utf-16" + QUICK) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert all(part in last for part in ("labels.csv", "utf-16", "--labels-encoding"))
    assert hmn("fit words.csv labels.csv --labels-header yes" + QUICK) == 0


def test_a_folder_of_texts_and_one_new_text():
    words = [["rocket", "orbit", "moon", "launch"], ["bread", "oven", "salt", "lunch"]]
    for folder, numbers in (("old", range(20)), ("new", [21])):
        Path(folder).mkdir()
        for i in numbers:
            write(f"{folder}/{i}.txt", random.Random(i).choices(words[i % 2], k=5))
    write("labels.csv", [f"{i}.txt,{'ab'[i % 2]}" for i in range(12)])
    assert hmn("fit old labels.csv --max-df 0.6" + QUICK) == 0
    assert hmn("predict results new") == 0
    assert probabilities().idxmax(axis=1).to_dict() == {"21.txt": "p_b"}


def test_a_results_folder_holds_one_whole_run(monkeypatch, capsys):
    pytest.importorskip("matplotlib")

    def contents():
        return {path.name: path.read_bytes() for path in Path("results").glob("[!.]*")}

    def interrupt(*_):
        raise KeyboardInterrupt

    fit = "fit lines.csv labels.csv --format lines --max-epochs 5"
    assert hmn(fit) == 0
    write("results/notes.txt", ["mine"])
    first = contents()
    with monkeypatch.context() as patch:
        patch.setattr(io, "write_csv", interrupt)  # it comes after the model
        assert hmn(fit + " --seed 1") == 130
    assert contents() == first and len(first) == 9
    assert hmn(fit + " --no-pictures") == 0
    assert set(contents()) == {
        "model.hmn",
        "predictions.csv",
        "reasons.csv",
        "report.txt",
        "notes.txt",
    }
    assert hmn("predict results lines.csv --out results/predictions.csv") == 1
    assert "belongs to the run" in capsys.readouterr().err
    assert hmn("predict results lines.csv --out results/new.csv") == 0


def test_no_command_replaces_the_run_of_another(monkeypatch, capsys):
    def contents(folder):
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}

    def stop(*_, **__):
        raise KeyboardInterrupt

    write("net.csv", [f"n{i},n{(i + 2) % 60}" for i in range(60)])
    commands = {
        "fit": "lines.csv labels.csv --format lines" + QUICK,
        "cluster": "lines.csv --format lines -k2 --no-pictures",
        "suggest": "lines.csv --format lines --top 2",
        "hopfield": "net.csv labels.csv",
        "benchmark": "lines.csv labels.csv --format lines",
    }
    # Only the folders matter here, so the slowest work is left out.
    table = pd.DataFrame(1.0, ["MLP"], comparison.COLUMNS).assign(failure=None)
    monkeypatch.setattr(comparison, "compare_layers", lambda *_, **__: table)
    for name, flags in commands.items():
        assert hmn(f"{name} {flags} --out {name}") == 0
        manifest = Path(shutil.copytree(name, f"{name}-0.2.0"), ".hmn-run.json")
        manifest.write_text(json.dumps(json.loads(manifest.read_text())["files"]))
    monkeypatch.setattr(inputs, "first_file_options", stop)
    monkeypatch.setattr(inputs, "read_in_format", stop)
    for first, second, release in itertools.product(commands, commands, ["", "-0.2.0"]):
        before = contents(folder := first + release)
        assert hmn(f"{second} {commands[second]} --out {folder}") == (130 if first == second else 1)
        assert (f"holds a run of hmn {first}" in capsys.readouterr().err) == (first != second)
        assert contents(folder) == before
