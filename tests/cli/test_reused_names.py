"""Names in a later file that mean something else than they did in the fit."""

import random
from pathlib import Path

import pandas as pd
import pytest

from torch_geometric_hmn import HyperMagClassifier, io
from torch_geometric_hmn.cli import main

NODES, CLASSES = 150, 5


def teams(seed, first=0, count=150, node="n{}".format, hyperedge="e{}".format):
    """Rows of node and hyperedge. Each hyperedge lies within a class."""
    rng = random.Random(seed)
    return [
        (node(i), hyperedge(first + k))
        for k in range(count)
        for i in rng.sample(range(rng.randrange(CLASSES), NODES, CLASSES), 5)
    ]


def word(k):
    return "w" + "".join(chr(ord("a") + int(digit)) for digit in str(k))


def write(name, rows, header="node,hyperedge"):
    Path(name).write_text("\n".join([header, *(",".join(row) for row in rows)]))


def predict(rows):
    write("new.csv", rows)
    return main(["predict", "results", "new.csv"])


def accuracy():
    table = pd.read_csv("predictions.csv")
    return (table.predicted == "c" + (table.node.str[1:].astype(int) % CLASSES).astype(str)).mean()


def fit(rows):
    write("old.csv", rows)
    labelled = sorted({node for node, _ in rows})[:80]
    write("labels.csv", [(n, f"c{int(n[1:]) % CLASSES}") for n in labelled], "node,label")
    assert main(["fit", "old.csv", "labels.csv", "--max-epochs=10", "--no-pictures"]) == 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("names"))
        fit(teams(0))
    return folder


@pytest.fixture
def fitted(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.parametrize(
    "rows",
    [teams(1), teams(1, count=12), teams(1, count=600), teams(1, count=60) + teams(0)[300:]],
    ids=["all", "few", "more", "some"],
)
def test_hyperedges_numbered_anew(rows, fitted, capsys):
    assert predict(rows) == 1
    assert "have other members than in the fit" in capsys.readouterr().err
    with pytest.raises(ValueError, match="other members"):
        HyperMagClassifier.load("results/model.hmn").predict(io.read_table("new.csv"))
    assert predict(teams(0) + [(node, f"new {name}") for node, name in rows]) == 0
    assert accuracy() > 0.95


@pytest.mark.parametrize(("first", "count"), [(0, 150), (1, 12), (0, 600), (70, 150)])
def test_new_nodes_in_hyperedges_numbered_anew(first, count, fitted, capsys):
    rows = teams(1, first, count, node="m{}".format)
    assert predict(rows) == 1
    assert "may be numbered anew" in capsys.readouterr().err
    assert predict(teams(0) + [(node, f"new {name}") for node, name in rows]) == 0


def test_one_fitted_node_does_not_vouch_for_all_names(fitted):
    own = [row for row in teams(0) if row[0] == "n1"]
    assert own and predict(teams(1, node="m{}".format) + own) == 1


def test_newcomers_to_the_first_hyperedges_join_the_fitted_rows(fitted):
    rows = [(f"m{node[1:]}", name) for node, name in teams(0)[:10]]
    assert predict(rows) == 1
    assert predict(teams(0) + rows) == 0 and accuracy() > 0.95


def test_words_that_name_other_groups(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit(teams(0, hyperedge=word))
    assert predict(teams(1, hyperedge=word)) == 1
    assert "have other members than in the fit" in capsys.readouterr().err


@pytest.mark.parametrize("old_rows", [0, 1])
def test_old_nodes_without_their_hyperedges(old_rows, fitted, capsys):
    rows = teams(1, first=150, count=60) + teams(0)[:old_rows]
    present = pd.read_csv("labels.csv").node.isin([node for node, _ in rows]).sum()
    assert predict(rows) == 1
    assert f"has {present} of its 80 labelled nodes, but without" in capsys.readouterr().err
    assert predict(teams(0) + rows) == 0 and accuracy() > 0.95


def test_ordinary_changes_are_not_asked_about(fitted):
    old, rng = teams(0), random.Random(0)

    def moved(node, by):
        return f"n{(int(node[1:]) + by) % NODES}"

    changes = {
        "part": old[:300],
        "first rows": old[:15],
        "grown": old + [(moved(node, CLASSES), name) for node, name in old],
        "turnover": [(moved(n, CLASSES * (rng.random() < 0.15)), name) for n, name in old],
        "one replaced": old[5:] + teams(1, count=1),
        "newcomers": [(f"m{node[1:]}", name) for node, name in old],
        "one newcomer": [(f"m{old[0][0][1:]}", "e0")],
        "a few newcomers": [(f"m{node[1:]}", name) for node, name in old if int(node[1:]) < 12],
    }
    for name, rows in changes.items():
        assert predict(sorted(set(rows))) == 0 and accuracy() > 0.9, name


def test_some_of_the_fitted_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = [node for node, _ in teams(0)]
    lines = [" ".join(nodes[k : k + 5]) for k in range(0, len(nodes), 5)]
    Path("all.txt").write_text("\n".join(lines))
    Path("some.txt").write_text("\n".join(lines[40:80]))
    write("labels.csv", [(n, f"c{int(n[1:]) % CLASSES}") for n in nodes[:120]], "node,label")
    assert main(["fit", "all.txt", "labels.csv", "--format=lines", "--no-pictures"]) == 0
    assert main(["predict", "results", "some.txt"]) == 0 and accuracy() > 0.9


def test_new_documents_may_be_numbered_anew(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit(teams(0, hyperedge=word))
    assert predict(teams(0, node=lambda i: f"n{(i + 25) % NODES}", hyperedge=word)) == 0
    assert accuracy() > 0.95


def test_a_network_numbered_anew(tmp_path, monkeypatch, capsys):
    def network(name, seed, number):
        rng = random.Random(seed)
        pairs = {(i, (i + CLASSES * rng.randint(1, 12)) % NODES) for i in [*range(NODES)] * 5}
        write(
            f"{name}.csv", [(f"n{number[i]}", f"n{number[j]}") for i, j in pairs], "source,target"
        )
        labels = [(f"n{number[i]}", f"c{i % CLASSES}") for i in range(100)]
        write(f"{name}-labels.csv", labels, "node,label")
        return {f"n{number[i]}": f"c{i % CLASSES}" for i in range(100, NODES)}

    def is_right(truth):
        calls = pd.read_csv("predictions.csv")
        return dict(zip(calls.node, calls["class"])) == truth

    monkeypatch.chdir(tmp_path)
    network("old", 0, range(NODES))
    assert main(["hopfield", "old.csv", "old-labels.csv"]) == 0
    truth = network("same", 1, range(NODES))
    assert main(["predict", "results", "same.csv"]) == 0 and is_right(truth)
    truth = network("other", 1, random.Random(0).sample(range(NODES), NODES))
    assert main(["predict", "results", "other.csv"]) == 1
    assert "may mean other nodes: give this network's labels" in capsys.readouterr().err
    assert main(["predict", "results", "other.csv", "other-labels.csv"]) == 0 and is_right(truth)


def test_the_fitted_network_is_taken_though_neighbours_are_unlike(tmp_path, monkeypatch, capsys):
    """The class is that of the hubs, so it can be predicted, and edges ignore it."""
    monkeypatch.chdir(tmp_path)
    rng, is_hub = random.Random(0), [i % 6 == 0 for i in range(300)]
    ends = [(i, rng.randrange(300)) for i in range(300) for _ in range(9 if is_hub[i] else 3)]
    edges = sorted({(f"n{min(pair)}", f"n{max(pair)}") for pair in ends})
    write("labels.csv", [(f"n{i}", f"c{is_hub[i]:d}") for i in range(200)], "node,label")
    write("edges.csv", [(*edge, "0") for edge in edges], "source,target,weight")
    assert main(["hopfield", "edges.csv", "labels.csv"]) == 1
    assert "--weight-column none" in capsys.readouterr().err
    assert main(["hopfield", "edges.csv", "labels.csv", "--weight-column", "none"]) == 0
    assert main(["predict", "results", "edges.csv"]) == 0
    calls, fitted = pd.read_csv("predictions.csv"), pd.read_csv("results/predictions.csv")
    assert len(calls) and calls[["class", "node"]].equals(fitted[["class", "node"]])
