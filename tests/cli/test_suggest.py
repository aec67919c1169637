import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from tests.sets import as_sets, short_training, teams
from torch_geometric_hmn.cli import main

REACTIONS = [sorted(members) for members in as_sets(teams(120, directed=True, num_teams=4))]
CANDIDATES = "hyperedge,node,direction\n" + "".join(
    f"{name},m{node},{role}\n"
    for name, nodes in (("across", (1, 15, 27)), ("=within", (10, 18, 19)), ("back", (19, 10, 11)))
    for node, role in zip(nodes, ("tail", "head", "head"))
)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suggest")
    model = {
        "metabolites": [{"id": f"m{k}"} for k in range(40)],
        "reactions": [
            {"id": f"R{k}", "metabolites": {f"m{node}": role for node, role in members}}
            for k, members in enumerate([*REACTIONS, []])
        ],
    }
    (folder / "model.json").write_text(json.dumps(model))
    (folder / "candidates.csv").write_text(CANDIDATES)
    assert main(["suggest", f"{folder}/model.json", "--top=7", f"--out={folder}/first"]) == 0
    return folder


@pytest.fixture(autouse=True)
def _in_its_folder(first_run, monkeypatch):
    monkeypatch.chdir(first_run)


def again(*flags):
    return main(["suggest", "model.json", "--model=first", *flags])


def test_proposals():
    table = pd.read_csv("first/hyperedges.csv")
    reasons = ["closes", "most_like", "likeness"]
    assert list(table) == ["rank", "probability", "tails", "heads", *reasons] and len(table) == 7
    assert table.probability.is_monotonic_decreasing
    for members in table.tails + "|" + table.heads:
        assert len({int(name[1:]) // 10 for name in members.split("|")}) == 1
    assert "reversed" in Path("first/report.txt").read_text()


def test_candidates_then_members(device):
    against = ["--against", "uniform", "degree", "reversed"]
    assert again("--candidates=candidates.csv", f"--device={device}", *against) == 0
    best, *others = pd.read_csv("suggestions/hyperedges.csv").itertuples()
    assert (best.hyperedge, best.tails, set(best.heads.split("|"))) == (
        "'=within",
        "m10",
        {"m18", "m19"},
    )
    assert best.known == ([(10, -1), (18, 1), (19, 1)] in REACTIONS)
    assert best.probability > 0.7 and all(row.probability < 0.3 for row in others)

    assert again("--members", "--top=2") == 0
    table = pd.read_csv("suggestions/members.csv")
    assert list(table) == ["hyperedge", "rank", "node", "direction", "probability"]
    assert len(table) == 240 and not Path("suggestions/hyperedges.csv").exists()
    team = [REACTIONS[int(name[1:])][0][0] // 10 for name in table.hyperedge]
    assert (table.node.str[1:].astype(int) // 10 == team).mean() > 0.9


def test_candidates_have_column_flags_of_their_own(capsys):
    Path("own.csv").write_text("reaction,metabolite,side,note\nr,m10,tail,x\nr,m18,head,y\n")
    flags = ["--candidates=own.csv", "--candidates-node-column=metabolite"]
    assert again(*flags) == 1 and "Pass --candidates-direction-column" in capsys.readouterr().err
    flags += ["--candidates-hyperedge-column=reaction", "--candidates-direction-column=side"]
    assert again(*flags) == 0 and "Candidates: 2 nodes (such as 'm10')" in capsys.readouterr().out
    [row] = pd.read_csv("suggestions/hyperedges.csv").itertuples()
    assert (row.hyperedge, row.tails, row.heads) == ("r", "m10", "m18")


def test_lines_with_features(capsys):
    lines = [" ".join(f"m{node}" for node, _ in members) for members in REACTIONS[:40]]
    Path("groups.txt").write_text("\n".join(["# groups", *lines]))
    Path("asked.txt").write_text("m1 m25 m38\nm11 m12\n")
    Path("x.csv").write_text(
        "node,a,b\n" + "".join(f"m{k},{k // 20},{k // 10 % 2}\n" for k in range(40))
    )
    command = ["suggest", "groups.txt", "--format=lines", "--features=x.csv"]
    assert main([*command, "--candidates=asked.txt"]) == 0
    assert pd.read_csv("suggestions/hyperedges.csv").members.str.count("m").tolist() == [2, 3]

    assert main([*command, "--model=suggestions", "--members", "--top=1"]) == 0
    assert pd.read_csv("suggestions/members.csv").hyperedge.tolist() == list(range(2, 42))
    pd.DataFrame({"node": ["m1", "m2"], "hyperedge": "a"}).to_parquet("asked.parquet")
    assert main([*command, "--model=suggestions", "--candidates=asked.parquet"]) == 0
    assert pd.read_csv("suggestions/hyperedges.csv").members.tolist() == ["m1|m2"]
    assert main([*command[:-1], "--model=suggestions"]) == 1
    assert "with features: pass --features" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text, flags, message",
    [
        (CANDIDATES, ["--members", "--against=degree"], "--against is for ranking"),
        (CANDIDATES, ["--time-column=1"], "--time-column is for a table"),
        ("metabolite,reaction\nm1,a\nm2,a\n", [], "Give each member a direction"),
        (CANDIDATES, ["--seed=1"], "drop --seed"),
        (CANDIDATES, ["--features=bad.csv"], "without features: drop --features"),
        (CANDIDATES, ["--features-sep=;"], "give --features too"),
    ],
)
def test_refusals(text, flags, message, capsys):
    Path("bad.csv").write_text(text)
    assert again("--candidates=bad.csv", "--out=refused", *flags) == 1
    assert message in capsys.readouterr().err and not Path("refused").exists()


def test_a_large_pool_is_learned_from_and_strays_are_listed(capsys):
    rows = [
        (f"m{node}", f"g{k}", f"2020-{1 + k // 12:02}-15")
        for k, members in enumerate(REACTIONS)
        for node, _ in members
    ]
    pd.DataFrame(rows, columns=["node", "hyperedge", "date"]).to_csv("dated.csv", index=False)
    across = [f"m{k % 10} m{10 + k // 10} m{30 + k % 7}" for k in range(110)]
    known = " ".join(f"m{node}" for node, _ in REACTIONS[0])
    Path("pool.txt").write_text("\n".join([known, "m1 m2 new", "m1 new newer", *across]))
    flags = ["--candidates=pool.txt", "--candidates-format=lines", "--out=pooled"]
    with short_training(100):
        assert main(["suggest", "dated.csv", *flags]) == 0
    assert "learns from your 110 new candidates" in capsys.readouterr().err
    report = " ".join(Path("pooled/report.txt").read_text().split())
    assert report.startswith("Learned from a pool") and "of the latest hyperedges" in report
    assert "2 of 113 candidates, such as '2'" in report
    assert pd.read_csv("pooled/unscored.csv").values.tolist() == [[2, "new"], [3, "new|newer"]]
    table = pd.read_csv("pooled/hyperedges.csv")
    assert len(table) == 111 and table.probability.notna().all()
    assert table.iloc[-1][["known", "most_like", "likeness"]].tolist() == [True, "g0", 1]


@pytest.mark.parametrize("prefix, listed", [("m", 120), ("other", 0)])
def test_candidates_that_are_all_known_or_all_strange_stop_nothing(prefix, listed, capsys):
    for file, letters in (("own.txt", "m"), ("offered.txt", prefix)):
        lines = (" ".join(f"{letters}{node}" for node, _ in members) for members in REACTIONS)
        Path(file).write_text("\n".join(lines))
    flags = ["--format=lines", "--candidates=offered.txt", "--out=lopsided"]
    with short_training(100):
        assert main(["suggest", "own.txt", *flags]) == 0
    assert "New candidates: 0, too few" in capsys.readouterr().err
    table = pd.read_csv("lopsided/hyperedges.csv")
    assert len(table) == listed and table.known.all()
    assert Path("lopsided/unscored.csv").exists() == (not listed)


def test_too_small(capsys):
    assert main(["suggest", "candidates.csv"]) == 1
    assert "3 distinct hyperedges" in capsys.readouterr().err
    assert main(["suggest", "candidates.csv", "--top=200000"]) == 1
    assert "count from 1 to 100,000" in capsys.readouterr().err  # before the fit


def test_proposals_read_back_as_candidates():
    rows = [
        (f"@m|{node}" if node % 2 else f"@m{node}", k)
        for k, members in enumerate(REACTIONS[:40])
        for node, _ in members
    ]
    pd.DataFrame(rows, columns=["node", "hyperedge"]).to_csv("bars.csv", index=False)
    assert main(["suggest", "bars.csv", "--top=20", "--out=proposed"]) == 0
    flags = ["--candidates=proposed/hyperedges.csv", "--candidates-split=|"]
    flags += ["--candidates-hyperedge-column=rank", "--candidates-weight-column=none"]
    assert main(["suggest", "bars.csv", "--model=proposed", *flags]) == 0
    proposed = pd.read_csv("proposed/hyperedges.csv").members
    scored = pd.read_csv("suggestions/hyperedges.csv").sort_values("hyperedge").members
    assert proposed.str.startswith("'@").any() and proposed.str.contains('"').any()
    for cells in zip(proposed, scored, strict=True):
        one, other = csv.reader((cell.lstrip("'") for cell in cells), delimiter="|")
        assert set(one) == set(other) <= {name for name, _ in rows}
