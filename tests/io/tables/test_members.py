import numpy as np
import pandas as pd
import pytest
import torch

from torch_geometric_hmn import io
from torch_geometric_hmn.cli import main

COMBINATIONS = """drug_a,drug_b,cell_line,synergy
aspirin,taxol,A549,0.5
taxol,cisplatin,HeLa,1.5
aspirin,,HeLa,0.1
aspirin,taxol,A549,0.7
"""
COLUMNS = ["drug_a", "drug_b", "cell_line"]
TAGS = pd.DataFrame({"user": [0, 1, 1], "item": [0, 0, 7], "tag": [1, 0, 0]})


def members(data):
    sets = [[] for _ in range(data.num_hyperedges)]
    for node, hyperedge in data.hyperedge_index.T.tolist():
        name = data.node_names[node]
        assert name.partition(":")[0] == data.node_type_names[data.node_type[node]]
        sets[hyperedge].append(name)
    return sets


@pytest.fixture
def write(tmp_path):
    def written(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return written


def test_each_row_is_a_hyperedge(write):
    data = io.read_table(write(COMBINATIONS), member=COLUMNS)
    assert data.validate() and data.num_nodes == 5
    assert members(data) == [
        ["drug:aspirin", "drug:taxol", "cell_line:A549"],
        ["drug:taxol", "drug:cisplatin", "cell_line:HeLa"],
        ["drug:aspirin", "cell_line:HeLa"],
        ["drug:aspirin", "drug:taxol", "cell_line:A549"],
    ]
    assert data.hyperedge_names[2:] == ["aspirin, HeLa", "aspirin, taxol, A549 (2)"]


@pytest.mark.parametrize("seed", range(3))
def test_one_id_in_two_types_is_two_nodes(seed):
    rows = np.random.default_rng(seed).integers(6, size=(20, 3))
    frame = pd.DataFrame(rows, columns=["user", "item", "friend"])
    data = io.read_table(frame, member=[0, 1, 2], member_type=["user", "item", "user"])
    expected = [[f"user:{u}", f"item:{i}", f"user:{f}"] for u, i, f in rows]
    assert members(data) == expected
    assert sorted(data.node_names) == sorted({name for row in expected for name in row})


@pytest.mark.parametrize(
    ("header", "types"),
    [
        ("Drug A,Drug B,Cell Line", ["drug", "cell_line"]),
        ("gene1_id,gene2_id,p53_status", ["gene_id", "p53_status"]),
        ("cityA,cityB,vitamin_c", ["city", "vitamin_c"]),
        ("drug,drug,dose", ["drug", "dose"]),
    ],
)
def test_types_come_from_the_headers(write, header, types):
    table = write(f"{header}\nx,y,z\ny,w,z\n")
    assert io.read_table(table, member=[0, 1, 2], header=True).node_type_names == types


@pytest.mark.parametrize(
    "text",
    [
        "gene1,gene2,tissue\n1,2,skin\n2,3,skin",
        "source,target,tissue\n1,2,skin\n2,3,skin",
        "drug_row,drug_col,tissue\na,b,skin\nb,c,skin",
        "V1,V2,tissue\na,b,skin\nb,c,skin",
    ],
)
def test_doubt_is_asked_about_and_both_answers_work(write, text):
    table, columns = write(text), text.split()[0].split(",")
    with pytest.raises(io.InputError, match="may hold one type of node, or two") as caught:
        io.read_table(table, member=columns)
    answers = [option.value for option in caught.value.options]
    assert [io.read_table(table, member=columns, member_type=a).num_nodes for a in answers] == [
        4,
        5,
    ]


def test_lists_keys_weights_and_missing_names(write):
    table = write("id,user,tags,weight\np,ann,a;b,2\nq,?,b,3\np,bob,,2\n")
    options = {"member": ["user", "tags"], "missing": "?"}
    with pytest.raises(io.InputError, match="row 2: the member 'a;b' may be a list"):
        io.read_table(table, **options)
    data = io.read_table(table, hyperedge="id", split=";", **options)
    assert members(data) == [["user:ann", "tags:a", "tags:b", "user:bob"], ["tags:b"]]
    assert (data.hyperedge_names, data.hyperedge_weight.tolist()) == (["p", "q"], [2, 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "choose each member's column with `member=...`"),
        ({"member": "drug_a"}, "two or more columns"),
        ({"member": dict.fromkeys(COLUMNS, "drug")}, "any types with `member_type=...`"),
        ({"member": ["drug_a", "drug"]}, "no free column for `member='drug'`"),
        ({"member": COLUMNS, "member_type": ["drug", "cell"]}, "does not fit 3 member columns"),
        ({"member": COLUMNS, "weight": "synergy"}, "`weight='synergy'` is for a table with a row"),
        ({"member_type": "drug"}, "is for member columns"),
        ({"member": [0, 1], "header": False}, "no header to tell each member column's type"),
    ],
)
def test_bad_choices_are_named(write, options, message):
    with pytest.raises(io.InputError, match=message):
        io.read_hypergraph(write(COMBINATIONS), **options)


def test_ids_that_pandas_wrote_as_floats_are_the_same_nodes(write):
    table = write(pd.DataFrame({"a": [6, 7], "b": [7, None]}).to_csv(index=False))
    data = io.read_table(table, member=["a", "b"], member_type="drug")
    assert members(data) == [["drug:6", "drug:7"], ["drug:7"]]


def test_a_row_of_totals_is_no_hyperedge(write):
    with pytest.raises(io.InputError, match="row 6: this row holds the totals"):
        io.read_table(write(COMBINATIONS + "Total,,,2.8\n"), member=COLUMNS)


def test_labels_join_with_or_without_the_type(write):
    data = io.read_table(TAGS, member=list(TAGS))

    def labelled(text):
        mask = io.read_labels(write(text), data).mask
        return [name for name, is_labelled in zip(data.node_names, mask) if is_labelled]

    assert labelled("node,label\nuser:0,a\n7,b\n") == ["user:0", "item:7"]
    assert labelled("Tag ID,label\n0,a\n1,b\n") == ["tag:1", "tag:0"]
    with pytest.raises(io.InputError, match="row 3: '1' may be 'user:1' or 'tag:1'"):
        labelled("node,label\n7,a\n1,b\n")


def test_types_survive_hif(tmp_path):
    data = io.read_table(TAGS, member=list(TAGS)).subgraph(torch.tensor([5, 0, 1]))
    io.write_hif(data, tmp_path / "tags.json")
    again = io.read_hif(tmp_path / "tags.json")
    assert (again.node_type.tolist(), again.node_type_names) == ([2, 0, 0], list(TAGS))
    assert "node_records" not in again and "metadata" not in again


def test_the_command_line_takes_member_columns(write, capsys):
    flags = [part for column in COLUMNS for part in ("--member-column", column)]
    main(["info", write(COMBINATIONS), *flags])
    assert "node types       3 drug, 2 cell_line" in capsys.readouterr().out
    main(["info", write(COMBINATIONS), *flags, "--member-type", "thing"])
    assert "node types       5 thing" in capsys.readouterr().out
