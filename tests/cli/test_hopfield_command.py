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
    io.write_csv(ends | {"kind": [("ppi", "homology")[k] for k in DATA.edge_type]}, "kinds.csv")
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
        HopfieldMultiCategory(), y, network.edge_index, mask, folds=3, pooled=True, **given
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
    assert found.groupby(["class", "labelled"])["score"].is_monotonic_decreasing.all()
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
    terms = "[Term]\nid: GO:0000000\nis_a: GO:0000009\n"
    terms += "".join(f"[Term]\nid: GO:000000{c}\nname: term {c}\n" for c in (1, 2, 3, 9))
    Path("go.obo").write_text("format-version: 1.2\n\n" + terms)
    assert (
        main(
            [
                "hopfield",
                "kinds.csv",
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
    assert "take that of their neighbours" in capsys.readouterr().err
    found = pd.read_csv("results/predictions.csv")
    assert found["class"].value_counts().to_dict() == {f"GO:000000{c}": 3 for c in (0, 1, 2, 3, 9)}
    assert set(found["term_name"]) == {"GO:0000000", "term 1", "term 2", "term 3", "term 9"}
    nodes = [NAMES.index(node) for node in found["node"]]
    taxa = found["category"].fillna(found["guessed_category"])
    assert taxa.tolist() == [f"taxon:{DATA.category[i] + 1}" for i in nodes]
    in_file = [i in dict(PAIRS) for i in nodes]
    assert found["category"].notna().tolist() == in_file and not all(in_file)
    assert found["symbol"].dropna().tolist() == [f"S{i}" for i in nodes if i in dict(PAIRS)]

    assert main(["predict", "results", "kinds.csv", "all.gaf", "--top", "3"]) == 1
    assert "pass --ontology" in capsys.readouterr().err
    assert (
        main(["predict", "results", "kinds.csv", "all.gaf", "--top", "3", "--ontology", "go.obo"])
        == 0
    )
    assert Path("predictions.csv").read_bytes() == Path("results/predictions.csv").read_bytes()


def test_the_saved_model_predicts_on_other_networks(capsys):
    assert main(["hopfield", "kinds.csv", "labels.csv", "--categories", "species.csv"]) == 0
    assert main(["predict", "results", "kinds.csv"]) == 0
    assert Path("predictions.csv").read_bytes() == Path("results/predictions.csv").read_bytes()

    other = species_network(150, 4, seed=1)
    names = [f"new_{name}" for name in other.node_names]
    source, target = ([names[i] for i in ids] for ids in other.edge_index)
    kinds = [("ppi", "homology")[k] for k in other.edge_type]
    io.write_csv({"source": source, "target": target, "kind": kinds}, "other.csv")
    pairs = (other.y & other.train_mask[:, None]).nonzero().tolist()
    Path("known.csv").write_text("node,class\n" + "".join(f"{names[i]},=f{c}\n" for i, c in pairs))
    assert main(["predict", "results/model.hmn", "other.csv", "known.csv", "--out", "new.csv"]) == 0
    assert "these nodes have none" in capsys.readouterr().err
    best = pd.read_csv("new.csv").query("rank <= 5")
    true = [other.y[names.index(node), int(c[-1])] for node, c in zip(best["node"], best["class"])]
    assert sum(true) > 0.4 * len(true) > 0  # chance is 0.04

    for arguments, message in [
        ("other.csv", "give this network's labels too"),
        ("network.csv", "name each edge's kind"),
        ("kinds.csv --features labels.csv", "fitted without features: drop --features"),
        ("kinds.csv --features-sep ;", "--features-sep is for the features file"),
        ("kinds.csv --hyperedge-weight-column w", "is for a model from hmn fit"),
        ("kinds.csv --evidence IDA", "--evidence is for labels"),
        ("kinds.csv species.csv --label-column species", "none of the model's classes"),
    ]:
        assert main(["predict", "results", *arguments.split()]) == 1
        assert message in capsys.readouterr().err


def test_predict_reads_the_network_as_the_fit_did(capsys):
    edges = pd.read_csv("kinds.csv")
    edges["score"] = [1 + (sum(map(ord, ends)) % 9) ** 2 for ends in edges.source + edges.target]
    edges.to_csv("scored.csv", index=False)
    assert main(["hopfield", "scored.csv", "labels.csv", "--weight-column", "none"]) == 0
    assert main(["predict", "results", "scored.csv"]) == 0
    assert "as the fit did: --weight-column none" in capsys.readouterr().err
    assert Path("predictions.csv").read_bytes() == Path("results/predictions.csv").read_bytes()
    assert main(["predict", "results", "scored.csv", "--weight-column", "score"]) == 0
    assert Path("predictions.csv").read_bytes() != Path("results/predictions.csv").read_bytes()


def test_several_networks_and_domains(capsys):
    edges = pd.read_csv("kinds.csv")
    edges.query("kind == 'ppi'").iloc[:, :2].to_csv("ppi.csv", index=False)
    homology = edges.query("kind == 'homology'").iloc[:, :2]
    homology.assign(x="a", y="b").to_csv("homology.tsv.gz", sep="\t", index=False)
    domains = [(NAMES[node], f"d{c}") for node, c in DATA.y.nonzero().tolist()]
    pd.DataFrame([*domains, ("loner", "d0")]).to_csv(
        "pfam.csv", index=False, header=["gene", "pfam"]
    )
    given = ["--networks", "homology.tsv.gz", "--features", "pfam.csv"]

    assert main(["hopfield", "ppi.csv", "labels.csv", *given]) == 1
    assert "--networks-kind-column none" in capsys.readouterr().err
    assert (
        main(["hopfield", "ppi.csv", "labels.csv", *given, "--networks-kind-column", "none"]) == 0
    )
    printed = capsys.readouterr().out
    sources = pd.read_csv("results/sources.csv", index_col="source")
    assert sources.index.tolist() == ["ppi", "homology", "shared features"]
    assert sources["gain"].idxmax() == "shared features"
    for text in (printed, Path("results/report.txt").read_text()):
        assert "shared features" in text and "assume that 20% of all true annotations" in text
    found = pd.read_csv("results/predictions.csv")
    assert found.query("node == 'loner' and probability > 0.3")["class"].tolist() == ["'=f0"]

    assert main(["predict", "results", "ppi.csv", *given]) == 0
    assert Path("predictions.csv").read_bytes() == Path("results/predictions.csv").read_bytes()
    assert main(["predict", "results", "ppi.csv", *given[2:]]) == 0
    assert main(["predict", "results", "ppi.csv"]) == 1
    assert "fitted with features: pass --features" in capsys.readouterr().err


def test_a_plain_list_is_ranked(capsys):
    members = [NAMES[i] for i in DATA.y[:, 0].nonzero()[:, 0]]
    Path("disease.txt").write_text("\n".join(["Gene symbol", *members[::2], "ABSENT1"]))
    assert main(["hopfield", "network.csv", "disease.txt", "--missing-share", "0.5"]) == 0
    printed = capsys.readouterr()
    assert "'ABSENT1'" in printed.err and "a list lacks 50%" in printed.out
    found = pd.read_csv("results/predictions.csv")
    assert set(found["class"]) == {"disease"} and found["rank"].tolist() == list(range(1, 101))
    assert found["node"][:20].isin(members[1::2]).sum() >= 3  # chance is 0.4


def test_a_classifier_refuses_the_flags_of_a_network(capsys):
    model = Path(__file__).parents[1] / "stored" / "0.1.0" / "words.hmn"
    assert main(["predict", str(model), "labels.csv", "--top", "3"]) == 1
    assert "--top is for a model from hmn hopfield" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("one.csv labels.csv", "more networks go after --networks"),
        ("labels.csv --networks network.csv", "given twice"),
        ("labels.csv --networks-sep ;", "--networks-sep is for the networks file"),
        ("labels.csv --feature-column 2", "--feature-column is for the features file"),
        ("labels.csv --missing-share 1", "--missing-share 1.0 is no share"),
        ("labels.csv --min-positives 999", "lower --min-positives"),
        ("labels.csv --evidence IDA", "--evidence is for GAF files"),
        ("labels.csv --category-column 2", "--category-column is for --categories"),
        ("labels.csv --format gaf --label-column 2", "--label-column is for a table"),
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
