from pathlib import Path

import pandas as pd
import pytest
import torch

from torch_geometric_hmn import io
from torch_geometric_hmn.cli import main
from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.nn.models import HopfieldMultiCategory, cross_validate

DATA = species_network(150, 4)
NAMES = DATA.node_names
PAIRS = (DATA.y & DATA.train_mask[:, None]).nonzero().tolist()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ends = {key: [NAMES[i] for i in ids] for key, ids in zip(("source", "target"), DATA.edge_index)}
    io.write_csv(ends, "network.csv")
    io.write_csv({"node": NAMES, "species": [n.split("_")[0] for n in NAMES]}, "species.csv")
    labels = "".join(f"{NAMES[node]},=f{c}\n" for node, c in PAIRS)
    Path("labels.csv").write_text("node,class\n" + labels)


def test_tables_give_the_librarys_figures_and_true_predictions(capsys):
    assert (
        main(
            ["hopfield", "network.csv", "labels.csv", "--categories", "species.csv", "--folds", "3"]
        )
        == 0
    )
    assert "mean of all 4" in capsys.readouterr().out

    network = io.read_edges("network.csv")
    y, mask, _ = io.read_labels("labels.csv", network, multi_label=True)
    category, _ = io.read_categories("species.csv", network)
    given = {"category": category, "generator": torch.Generator().manual_seed(0)}
    expected = cross_validate(
        HopfieldMultiCategory(), y, network.edge_index, mask, folds=3, **given
    )
    classes = pd.read_csv("results/classes.csv")
    assert classes["class"].tolist() == [f"'=f{c}" for c in range(4)]
    assert classes["f_score"].tolist() == pytest.approx(expected.f_score.tolist())
    assert classes["auprc"].tolist() == pytest.approx(expected.auprc.tolist())

    found = pd.read_csv("results/predictions.csv")
    pairs = [[NAMES.index(node), int(c[-1])] for node, c in zip(found["node"], found["class"])]
    assert not any(pair in PAIRS for pair in pairs)
    best = [DATA.y[node, c] for (node, c), rank in zip(pairs, found["rank"]) if rank <= 5]
    assert sum(best) > 0.4 * len(best) > 0  # chance is 0.04
    assert found.groupby("class")["score"].is_monotonic_decreasing.all()
    assert all(node.startswith(species) for node, species in zip(found["node"], found["category"]))
    assert {p.name for p in Path("results").glob("*.png")} == {
        "precision_recall.png",
        "projection.png",
    }


def test_gaf_gives_terms_their_ancestors_and_nodes_their_taxon(capsys):
    rows = [
        f"DB\t{NAMES[i]}\tS{i}\tenables\tGO:000000{c}\tREF\tIDA\t\tF\t\t\tprotein\t"
        f"taxon:{DATA.category[i] + 1}\t20200101\tDB\t\t\n"
        for i, c in PAIRS
    ]
    Path("all.gaf").write_text("!gaf-version: 2.2\n" + "".join(rows))
    terms = "[Term]\nid: GO:0000000\nis_a: GO:0000009\n\n[Term]\nid: GO:0000009\n"
    Path("go.obo").write_text("format-version: 1.2\n\n" + terms)
    assert (
        main(
            [
                "hopfield",
                "network.csv",
                "all.gaf",
                "--ontology",
                "go.obo",
                "--top",
                "3",
                "--method",
                "plain",
            ]
        )
        == 0
    )
    assert "take the taxon of their neighbours" in capsys.readouterr().err
    found = pd.read_csv("results/predictions.csv")
    assert found["class"].value_counts().to_dict() == {f"GO:000000{c}": 3 for c in (0, 1, 2, 3, 9)}
    assert set(found["category"]) <= {"taxon:1", "taxon:2", "taxon:3"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("one.csv", "--unlisted negative"),
        ("labels.csv --min-positives 999", "lower --min-positives"),
        ("labels.csv --evidence IDA", "--evidence is for GAF files"),
        ("labels.csv --show other", "no class 'other'"),
        ("classes.csv --out .", "would overwrite the input"),
        ("absent.csv", "absent.csv"),
    ],
)
def test_errors_are_one_line_and_write_nothing(arguments, message, capsys):
    for name in ("one.csv", "classes.csv"):
        Path(name).write_text(f"node,class\n{NAMES[0]},a\n{NAMES[1]},a\n")
    assert main(["hopfield", "network.csv", *arguments.split()]) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("hmn hopfield: error: ") and message in last
    assert not Path("results").exists()
