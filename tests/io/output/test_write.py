import csv
import gzip
import random

import pandas as pd
import pytest
import torch

from torch_geometric_hmn.io import read_labels, read_table, write_csv
from torch_geometric_hmn.io.output.write import list_cell


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.csv.gz"])
def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path, name):
    names = ["=1+1", " +A1", "-x", "@me", "\t=1", "-1", "a\r=1", 'q"é,', "NA"]
    write_csv({"=head": names, "score": torch.full((9,), -0.1)}, tmp_path / name)
    opener = gzip.open if name.endswith(".gz") else open
    with opener(tmp_path / name, "rt", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, delimiter="\t" if "TSV" in name else ",")
    assert header == ["'=head", "score"]
    assert rows == [[("'" if i < 5 else "") + text, "-0.1"] for i, text in enumerate(names)]


def test_written_names_join_again(tmp_path):
    frame = pd.DataFrame({"node": ["=a", "007"], "label": pd.Categorical(["x", "y"])})
    write_csv(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "node,label\n'=a,x\n007,y\n"
    assert read_labels(tmp_path / "out.csv", ["007", "=a"]).y.tolist() == [1, 0]


def test_mixed_columns_and_half_precision(tmp_path):
    write_csv({"a": [1, "=x"], "b": torch.tensor([0.5, 2]).bfloat16()}, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "a,b\n1,0.5\n'=x,2\n"


@pytest.mark.parametrize("name", ["out.xlsx", "out.Parquet", "out.csv.zip"])
def test_csv_is_not_written_under_another_formats_name(tmp_path, name):
    with pytest.raises(ValueError, match="would hold CSV"):
        write_csv({"a": [1]}, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_lists_of_any_names_read_back(tmp_path):
    rng = random.Random(0)
    names = sorted({"".join(rng.choices('ab|"\\,', k=rng.randint(1, 4))) for _ in range(200)})
    lists = [
        ["a|b", "c"],
        ["a", "b|c"],
        *(rng.sample(names, rng.randint(1, 4)) for _ in range(200)),
    ]
    cells = list(map(list_cell, lists))
    assert list(csv.reader(cells, delimiter="|")) == lists
    write_csv(
        {"hyperedge": [f"e{k}" for k in range(len(cells))], "members": cells}, tmp_path / "t.csv"
    )
    data = read_table(tmp_path / "t.csv", split="|")
    found = [[] for _ in lists]
    for node, hyperedge in data.hyperedge_index.t().tolist():
        found[hyperedge].append(data.node_names[node])
    assert found == lists
