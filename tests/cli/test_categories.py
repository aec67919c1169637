import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from torch_geometric_hmn.cli import main

QUICK = ["--no-pictures", "--max-epochs=15"]


@pytest.fixture
def plants(tmp_path, monkeypatch):
    """A plant is poisonous if it is red or has no measured height. The rest is noise."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"trait{i}": rng.choice(list("aab"), 160) for i in range(6)})
    frame["colour"] = rng.choice(["red", "green", "blue"], 160)
    frame["height"] = np.where(rng.random(160) < 0.25, np.nan, rng.normal(50, 9, 160).round(1))
    frame["verdict"] = np.where((frame.colour == "red") | frame.height.isna(), "poison", "food")
    return frame


def test_one_table_goes_to_predictions_and_reasons(plants):
    old, new = plants[:120], plants[120:]
    old.assign(verdict=old.verdict[:100]).to_csv("old.csv", index=False)
    assert main(["fit", "old.csv", "--label-column=verdict", *QUICK]) == 0
    predicted, reasons = (pd.read_csv(f"results/{n}.csv") for n in ("predictions", "reasons"))
    assert list(predicted.node) == list(range(1, 121)) and predicted.known.count() == 100
    assert (predicted.predicted == old.verdict)[100:].mean() > 0.9
    assert list(reasons.predicted) == list(predicted.predicted)
    assert (
        reasons.features[old.height.notna() & (old.colour == "red")]
        .str.startswith("colour=red")
        .all()
    )

    # These rows have the old ones' numbers, a new colour, and their columns in another order.
    new.replace("blue", "mauve").iloc[:, -2::-1].to_csv("new.csv", index=False)
    assert main(["predict", "results", "new.csv"]) == 0
    assert (pd.read_csv("predictions.csv").predicted == new.verdict.to_numpy()).mean() > 0.9


def test_features_beside_a_hypergraph_may_hold_the_label(plants, capsys):
    plants.insert(0, "node", [f"p{i}" for i in range(160)])
    plants[:120].to_csv("old.csv", index=False)
    plants[120:].drop(columns="verdict").to_csv("new.csv", index=False)
    beds = plants[["node"]].assign(hyperedge=[f"bed{i % 9}" for i in range(160)])
    beds[:120].to_csv("beds.csv", index=False)
    beds[120:].to_csv("new_beds.csv", index=False)
    command = ["fit", "beds.csv", "--features=old.csv", "old.csv", "--label-column=verdict"]
    assert main([*command, *QUICK]) == 0
    assert "'verdict' is the label itself" in capsys.readouterr().err
    assert main(["predict", "results", "new_beds.csv", "--features=new.csv"]) == 0
    assert (
        pd.read_csv("predictions.csv").predicted == plants.verdict[120:].to_numpy()
    ).mean() > 0.9


def test_a_table_without_a_label_is_asked_about(plants, capsys):
    plants.to_csv("t.csv", index=False)
    assert main(["fit", "t.csv"]) == 1 and "--label-column COL" in capsys.readouterr().err
    assert main(["info", "t.csv"]) == 1 and "--format categories" in capsys.readouterr().err
    assert main(["info", "t.csv", "--format=categories"]) == 0
    assert "17 (such as 'trait0=a')" in capsys.readouterr().out


@pytest.mark.skipif("HMN_DATA" not in os.environ, reason="needs the raw data sets")
def test_the_mushrooms_have_a_hyperedge_per_value():
    from torch_geometric_hmn import io

    path = Path(os.environ["HMN_DATA"], "formats/agaricus-lepiota.data")
    data = io.read_category_table(path, label=0)
    assert (data.num_nodes, data.num_hyperedges, data.num_incidences) == (8124, 117, 8124 * 22)
    assert data.y.bincount().tolist() == [4208, 3916]
