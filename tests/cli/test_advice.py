"""Each command's advice is followed here, to see that it gives what the user meant."""

import json
import random
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from torch_geometric_hmn.cli import fit as fit_command
from torch_geometric_hmn.cli import main

QUICK = "--max-epochs 10 --no-pictures"
_rng = random.Random(0)
# Even and odd nodes never meet, so a node's parity is its class and its cluster.
TEAMS = [[2 * i + k % 2 for i in _rng.sample(range(20), 4)] for k in range(60)]
ROWS = [f"n{i},e{k}" for k, team in enumerate(TEAMS) for i in team]


def hmn(command):
    return main(shlex.split(command))


def write(name, header, rows):
    Path(name).write_text("\n".join([header, *rows]) + "\n")


def gaf_row(node):
    cells = ["DB", f"n{node}", f"n{node}", "involved_in", f"GO:000000{node % 2 + 1}", "REF", "IDA"]
    return "\t".join([*cells, "", "P", "", "", "protein", "taxon:1", "20200101", "DB", "", ""])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("advice"))
        write("h.csv", "node,hyperedge", ROWS)
        write("zero.csv", "node,hyperedge,weight", [f"{row},0" for row in ROWS])
        write("closed.csv", "node,hyperedge,hyperedge_weight", [f"{row},0" for row in ROWS])
        write("tails.csv", "node,hyperedge,direction", [f"{row},tail" for row in ROWS])
        write(
            "lone.csv",
            "node,hyperedge,team",
            [f"{r[: r.index(',')]},r{k},{r[r.index(',') + 1 :]}" for k, r in enumerate(ROWS)],
        )
        labels = [f"n{i},c{i % 2}" for i in range(24)]
        write("y.csv", "node,label", labels)
        write("y1.csv", "node,label", labels[:12])
        write("y2.csv", "node,label", labels[12:])
        write("x.csv", "node,a,b", [f"n{i},{i % 7},{i % 3}" for i in range(40)])
        write("sites.csv", "node,note,site", [f"n{i},-,s{i // 20}" for i in range(40)])
        pairs = {tuple(sorted(pair)) for team in TEAMS for pair in zip(team, team[1:])}
        write("net.csv", "source,target", [f"n{i},n{j}" for i, j in sorted(pairs)])
        write("gaf.txt", "!gaf-version: 2.2", map(gaf_row, range(24)))
        terms = [f"[Term]\nid: c{k}\nname: c{k}\nis_a: top\n" for k in (0, 1)]
        write("terms.obo", "[Term]\nid: top\nname: top\n", terms)
        for command in (
            f"fit h.csv y.csv --out plain {QUICK}",
            f"fit h.csv y.csv --features x.csv --out featured {QUICK}",
            "suggest h.csv --top 3 --out suggested",
            "suggest h.csv --features x.csv --top 3 --out suggested-x",
            "hopfield net.csv y.csv --ontology terms.obo --out annotated",
        ):
            assert hmn(command) == 0
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))


def parity(names):
    return names.str[1:].astype(int) % 2


def classified(path="predictions.csv"):
    table = pd.read_csv(path)
    return len(table) == 40 and (parity(table.predicted) == parity(table.node)).all()


def fitted():
    return classified("results/predictions.csv")


def clustered():
    table = pd.read_csv("clusters/clusters.csv")
    return len(set(zip(table.cluster, parity(table.node)))) == table.cluster.nunique() == 2


def suggested():
    cells = pd.read_csv("suggestions/hyperedges.csv").members
    return len(cells) and all(parity(pd.Series(cell.split("|"))).nunique() == 1 for cell in cells)


def annotated(path="predictions.csv"):
    calls = pd.read_csv(path).query("`class` != 'top'")
    is_right = calls["class"].isin(["c1", "GO:0000002"]) == parity(calls.node)
    return len(calls) == 16 and is_right.all()


def studied():
    return annotated("results/predictions.csv")


def compared():
    return pd.read_csv("benchmark/benchmark.csv").accuracy.min() > 80


NETWORK = "predict annotated net.csv"
# The command, its advice, the command that follows it, and what must then be true.
ADVICE = [
    (
        "cluster h.csv -k2 --device tpu",
        "use --device cpu",
        "cluster h.csv -k2 --device cpu",
        clustered,
    ),
    ("cluster h.csv -k99", "lower --clusters", "cluster h.csv -k2", clustered),
    ("cluster h.csv -k2 --out y.csv", "write elsewhere", "cluster h.csv -k2", clustered),
    ("cluster h.csv -k2 --out plain", "write to another folder", "cluster h.csv -k2", clustered),
    (
        "cluster zero.csv -k2",
        "every member's weight is 0, so all hyperedges are ignored",
        "cluster zero.csv -k2 --weight-column none",
        clustered,
    ),
    (
        "info zero.csv",
        "with --weight-column none",
        "cluster zero.csv -k2 --weight-column none",
        clustered,
    ),
    (
        "info closed.csv",
        "with --hyperedge-weight-column none",
        "cluster closed.csv -k2 --hyperedge-weight-column none",
        clustered,
    ),
    (
        "cluster tails.csv -k2",
        "with --direction-column none",
        "cluster tails.csv -k2 --direction-column none",
        clustered,
    ),
    (
        "cluster lone.csv -k2",
        "check which column",
        "cluster lone.csv -k2 --hyperedge-column team",
        clustered,
    ),
    (
        "fit zero.csv y.csv",
        "with --weight-column none",
        f"fit zero.csv y.csv --weight-column none {QUICK}",
        fitted,
    ),
    (
        "predict plain zero.csv",
        "with --weight-column none",
        "predict plain zero.csv --weight-column none",
        classified,
    ),
    (
        "predict featured h.csv",
        "pass --features",
        "predict featured h.csv --features x.csv",
        classified,
    ),
    (
        "predict featured h.csv x.csv",
        "put --features before it",
        "predict featured h.csv --features x.csv",
        classified,
    ),
    ("predict plain h.csv --features x.csv", "drop --features", "predict plain h.csv", classified),
    ("predict plain h.csv --min-df 3", "drop it", "predict plain h.csv", classified),
    ("predict plain h.csv --top 3", "drop it", "predict plain h.csv", classified),
    (
        "predict y.csv h.csv",
        "a file written by save() or by `hmn`",
        "predict plain/model.hmn h.csv",
        classified,
    ),
    ("predict plain h.csv --out h.csv", "write elsewhere", "predict plain h.csv", classified),
    (
        "predict plain h.csv --out plain",
        "give the name of a file",
        "predict plain h.csv --out plain/new.csv",
        lambda: classified("plain/new.csv"),
    ),
    (
        "predict plain h.csv --out plain/predictions.csv",
        "another name",
        "predict plain h.csv --out plain/new.csv",
        lambda: classified("plain/new.csv"),
    ),
    (
        "predict plain h.csv --out new.xlsx",
        "end its name in .csv, .tsv or .csv.gz",
        "predict plain h.csv --out new.csv.gz",
        lambda: classified("new.csv.gz"),
    ),
    (
        "predict suggested h.csv",
        "to hmn suggest as --model",
        "suggest h.csv --model suggested --top 3",
        suggested,
    ),
    (
        "suggest h.csv --model plain",
        "give another file",
        "suggest h.csv --model suggested --top 3",
        suggested,
    ),
    (
        "suggest h.csv --model suggested --seed 1",
        "drop --seed",
        "suggest h.csv --model suggested --top 3",
        suggested,
    ),
    (
        "suggest h.csv --model suggested-x",
        "pass --features",
        "suggest h.csv --model suggested-x --features x.csv --top 3",
        suggested,
    ),
    (
        "suggest h.csv --model suggested --top 999999",
        "from 1 to 100,000",
        "suggest h.csv --model suggested --top 1",
        suggested,
    ),
    (
        "suggest h.csv --model suggested --candidates tails.csv",
        "Drop their directions",
        "suggest h.csv --model suggested --candidates tails.csv --candidates-direction-column none",
        suggested,
    ),
    ("hopfield net.csv y.csv --evidence IDA", "drop it", "hopfield net.csv y.csv", studied),
    (
        "hopfield net.csv y1.csv y2.csv",
        "join the tables into one",
        "hopfield net.csv y.csv",
        studied,
    ),
    (
        "hopfield net.csv gaf.txt --evidence IDA",
        "pass --format gaf",
        "hopfield net.csv gaf.txt --evidence IDA --format gaf",
        studied,
    ),
    (
        "hopfield net.csv gaf.txt --format gaf --label-column 5",
        "drop it",
        "hopfield net.csv gaf.txt --format gaf",
        studied,
    ),
    (
        "hopfield net.csv y.csv --category-column site",
        "give that file too",
        "hopfield net.csv y.csv --category-column site --categories sites.csv",
        studied,
    ),
    (f"{NETWORK} --features x.csv", "drop --features", NETWORK, annotated),
    (f"{NETWORK} y.csv", "pass --ontology", f"{NETWORK} y.csv --ontology terms.obo", annotated),
    (
        f"{NETWORK} --ontology terms.obo",
        "give their files too",
        f"{NETWORK} y.csv --ontology terms.obo",
        annotated,
    ),
    (
        "benchmark h.csv y.csv --models HGNN",
        "Choose from: HGNNConv; HGNNConv, root weight; HGNNConv, attention;",
        "benchmark h.csv y.csv --models 'HGNNConv, attention' --epochs 30 --splits 1 --hidden 8",
        compared,
    ),
]


@pytest.mark.parametrize("command, advice, followed, holds", ADVICE, ids=[row[0] for row in ADVICE])
def test_advice(command, advice, followed, holds, capsys):
    assert hmn(command) == 1 and advice in capsys.readouterr().err
    assert hmn(followed) == 0 and holds()


def test_a_label_more_gives_a_validation(capsys):
    write("few.csv", "node,label", ["n0,c0", "n1,c1"])
    assert hmn(f"fit h.csv few.csv {QUICK}") == 0
    assert "label at least two nodes of a class" in capsys.readouterr().out
    write("few.csv", "node,label", ["n0,c0", "n1,c1", "n2,c0"])
    assert hmn(f"fit h.csv few.csv {QUICK}") == 0
    assert "Validation on" in capsys.readouterr().out


def test_info_draws_the_eigenmap_that_a_fit_left_out(monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(fit_command, "_MAX_EIGENMAP_NODES", 10)
    assert hmn("fit h.csv y.csv --max-epochs 5") == 0
    assert "hmn info --eigenmap draws it" in capsys.readouterr().err
    assert hmn("info h.csv --eigenmap results/eigenmap.png") == 0
    assert Path("results/eigenmap.png").read_bytes().startswith(b"\x89PNG")


def test_candidates_with_swapped_columns(capsys):
    command = "suggest h.csv --model suggested --candidates asked.csv"
    write("asked.csv", "team,person", ["a,n0", "a,n2", "b,n1", "b,n3"])
    assert hmn(f"{command} --candidates-node-column 1") == 1
    assert "head them 'node' and 'hyperedge'" in capsys.readouterr().err
    write("asked.csv", "hyperedge,node", ["a,n0", "a,n2", "b,n1", "b,n3"])
    assert hmn(command) == 0 and suggested()


def test_a_model_of_texts_needs_no_features():
    Path("texts").mkdir()
    for node in range(40):
        words = [
            f"word{chr(97 + k // 26)}{chr(97 + k % 26)}" for k in range(60) if node in TEAMS[k]
        ]
        Path(f"texts/n{node}.txt").write_text(" ".join(words))
    assert hmn("suggest texts --top 3 --out first") == 0
    assert hmn("suggest texts --top 3 --model first") == 0
    assert (
        Path("suggestions/hyperedges.csv").read_text() == Path("first/hyperedges.csv").read_text()
    )


def test_weights_and_hyperedges_that_are_zero_by_turns(capsys):
    def save(weight):
        edges = [{"edge": k, "weight": 1 - k % 2 or weight} for k in range(60)]
        incidences = [
            {"node": f"n{i}", "edge": k, "weight": k % 2 or weight}
            for k, team in enumerate(TEAMS)
            for i in team
        ]
        Path("h.json").write_text(json.dumps({"edges": edges, "incidences": incidences}))

    save(0)
    assert hmn("cluster h.json -k2") == 1 and "give positive weights" in capsys.readouterr().err
    save(2)
    assert hmn("cluster h.json -k2") == 0 and clustered()
