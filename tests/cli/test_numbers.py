import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from torch_geometric_hmn import io
from torch_geometric_hmn.cli import main
from torch_geometric_hmn.io.tables.targets import read_labels_or_targets

QUICK = ["--no-pictures", "--max-epochs=2"]
NAMES = [f"shop{i}" for i in range(400)]


@pytest.fixture
def shops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, town = np.random.default_rng(0), np.arange(120) % 6
    pd.DataFrame({"node": NAMES[:120], "hyperedge": [f"town{k}" for k in town]}).to_csv(
        "towns.csv", index=False
    )
    rent, sales = (scale * town + random.normal(size=120).round(2) for scale in (5, -900))
    return pd.DataFrame({"node": NAMES[:120], "rent": rent, "sales": sales, "stars": town})


def test_a_column_of_measurements_from_fit_to_predict(shops, capsys):
    pytest.importorskip("matplotlib")
    shops[["node", "rent"]][:90].to_csv("rents.csv", index=False, sep=";", decimal=",")
    shops[["node", "rent"]][90:].to_csv("test.csv", index=False)
    assert main(["fit", "towns.csv", "rents.csv", "--test=test.csv", "--max-epochs=2"]) == 0
    fitted = pd.read_csv("results/predictions.csv")
    assert list(fitted) == ["node", "known", "used_for", "predicted", "low", "high"]
    fitted = fitted.set_index("node").loc[shops.node]
    np.testing.assert_allclose(fitted.known, shops.rent, rtol=1e-6)
    r2 = r2_score(shops.rent[90:], fitted.predicted[90:])
    covered = fitted.known.between(fitted.low, fitted.high)[90:].mean()
    tested = Path("results/report.txt").read_text().partition("Test on 30")[2]
    assert r2 > 0.9 and f" {r2:.3f} " in tested and f" {covered:.1%}" in tested
    assert {"predicted.png", "eigenmap.png", "reasons.csv"} <= set(os.listdir("results"))
    assert main(["predict", "results", "towns.csv"]) == 0
    again = pd.read_csv("predictions.csv", index_col="node").loc[shops.node]
    pd.testing.assert_frame_equal(again, fitted[["predicted", "low", "high"]])


@pytest.mark.parametrize("flags", [[], ["--label-column=sales", "--label-column=rent"]])
def test_several_targets_with_gaps(shops, flags):
    gappy = shops.drop(columns="stars").assign(rent=shops.rent[shops.index % 5 > 1])
    gappy[:90].to_csv("numbers.csv", index=False, na_rep="NA")
    gappy[90:].iloc[:, [0, 2, 1]].to_csv("test.csv", index=False)
    assert main(["fit", "towns.csv", "numbers.csv", "--test=test.csv", *flags, *QUICK]) == 0
    found = pd.read_csv("results/predictions.csv", index_col="node").loc[shops.node]
    for name in ("rent", "sales"):
        np.testing.assert_allclose(found[f"known_{name}"], gappy[name], rtol=1e-6)
        assert r2_score(shops[name][90:], found[f"predicted_{name}"][90:]) > 0.9


def test_whole_numbers_are_classes_unless_it_is_told(shops):
    shops[["node", "stars"]].to_csv("stars.csv", index=False)
    for flags, column in (([], "p_5"), (["--numbers"], "high")):
        assert main(["fit", "towns.csv", "stars.csv", *flags, *QUICK]) == 0
        assert list(pd.read_csv("results/predictions.csv"))[-1] == column


def test_numbers_in_a_table_of_categories(shops):
    table = shops.assign(town=[f"t{k}" for k in shops.stars], sales=shops.sales[:100])
    table[["node", "town", "sales"]].to_csv("all.csv", index=False)
    assert main(["fit", "all.csv", "--label-column=sales", *QUICK]) == 0
    assert r2_score(shops.sales[100:], pd.read_csv("results/predictions.csv").predicted[100:]) > 0.9


@pytest.mark.parametrize(
    ("value", "outcome"),
    [
        (lambda i: i % 67, io.Labels),
        (lambda i: float(i % 3), io.Labels),
        (lambda i: 1000 * (i % 80), io.Labels),
        (lambda i: ["1.1", "1.2", "2a"][i % 3], io.Labels),
        (lambda i: i / 7, io.Targets),
        (lambda i: i % 30 / 10 - 1, io.Targets),
        (lambda i: i**2, io.Targets),
        (lambda i: i % 9 / 2, "exact=True.*numbers=True"),
        (lambda i: 1900 + i, "exact=True.*numbers=True"),
        (lambda i: i % 4 - 1, "exact=True.*numbers=True"),
        (lambda i: 7 * i * (i < 80), "numbers=True.*exact=True"),
        (lambda i: f"P{i}", "exact=True` to take each as a class$"),
        (lambda i: "soon" if i == 5 else str(i % 50 / 10), "'soon' .* is no number"),
    ],
)
def test_classes_or_quantities(value, outcome):
    frame = pd.DataFrame({"node": NAMES, "label": list(map(value, range(400)))})
    if isinstance(outcome, str):
        with pytest.raises(io.InputError, match=outcome):
            read_labels_or_targets(frame, NAMES)
    else:
        assert isinstance(read_labels_or_targets(frame, NAMES), outcome)


def test_a_node_has_one_number():
    frame = pd.DataFrame({"node": ["a", "b", "a", "a"], "size": [1.5, None, 1.5, 2.5]})
    y, mask, names = io.read_targets(frame[:3], ["b", "a"])
    assert (y[1], mask.tolist(), names) == (1.5, [False, True], ["size"])
    with pytest.raises(io.InputError, match="row 3: node 'a' has another number in row 0"):
        io.read_targets(frame, ["b", "a"])


def test_many_whole_numbers_get_a_hint(shops, capsys):
    shops[["node"]].assign(age=18 + shops.index % 25).to_csv("ages.csv", index=False)
    assert main(["fit", "towns.csv", "ages.csv", *QUICK]) == 0
    assert "pass --numbers" in capsys.readouterr().err


def test_a_target_that_the_test_lacks_has_no_figures(shops):
    shops.iloc[:90, :3].to_csv("numbers.csv", index=False)
    shops.iloc[90:, :3].assign(sales=np.nan).to_csv("test.csv", index=False)
    assert main(["fit", "towns.csv", "numbers.csv", "--test=test.csv", *QUICK]) == 0
    tested = Path("results/report.txt").read_text().partition("Test on 30")[2]
    assert ["sales", "0", *"------"] in map(str.split, tested.splitlines())
    assert "No skill" not in tested
