import json

import pandas as pd
import pytest

from torch_geometric_hmn import io

MARKS = ["None", "NA", "nan", "NULL", "-", "?", "#N/A", "\\N"]


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("a, b", [("11", "12"), ("P04637", "Q00987")])
def test_a_mark_among_ids_is_asked_about(save, advice, members, mark, a, b):
    in_lists = f"set,genes\nc1,{a};{mark}\nc2,{b};{mark}\n"
    in_cells = f"set,genes\nc1,{a}\nc1,{mark}\nc2,{b}\nc2,{mark}\n"
    for text, options in ((in_lists, {"split": ";"}), (in_cells, {})):
        leave_out, keep = advice(io.read_table, save(text), **options)
        data = io.read_table(save(text), **options, **leave_out)
        assert (members(data), data.node_names) == ({"c1": [a], "c2": [b]}, [a, b])
        data = io.read_table(save(text), **options, **keep)
        assert members(data) == {"c1": [a, mark], "c2": [b, mark]}


def test_the_other_name_of_a_row_stays(save, advice, members):
    path = save("node,edge,weight\n1,e1,2\n2,None,\nNA,e2,NA\n3,e1,4\n")
    first, _ = advice(io.read_table, path)
    both, _ = advice(io.read_table, path, **first)
    data = io.read_table(path, **both)
    assert (members(data), data.node_names) == ({"e1": ["1", "3"], "e2": []}, ["1", "2", "3"])
    assert data.incidence_weight.tolist() == [2, 4]


@pytest.mark.parametrize("mark", MARKS)
def test_a_mark_among_numbered_labels(save, advice, mark):
    path, nodes = save(f"node,label\na,0\nb,{mark}\nc,1\nd,{mark}\n"), list("abcd")
    leave_out, keep = advice(io.read_labels, path, nodes, match="row 3")
    assert io.read_labels(path, nodes, **leave_out).y.tolist() == [0, -1, 1, -1]
    for options in (keep, {"exact": True}):
        assert mark in io.read_labels(path, nodes, **options).class_names
    leave_out, _ = advice(io.read_groups, path, nodes, group="label")
    assert len(io.read_groups(path, nodes, group="label", **leave_out).unique()) == 4


def test_a_mark_for_the_node_of_a_row(save, advice, members):
    path = save("node,f\n1,5\nNone,6\n2,7\n")
    leave_out, _ = advice(io.read_features, path, ["1"], unknown="append")
    features = io.read_features(path, ["1"], unknown="append", **leave_out)
    assert (features.node_names, features.x.tolist()) == (["1", "2"], [[5], [7]])
    assert io.read_features(path, ["None", "1", "2"]).x.tolist() == [[6], [5], [7]]
    assert members(io.read_matrix(path, **advice(io.read_matrix, path)[0])) == {"f": ["1", "2"]}


def test_among_words_only_what_is_never_a_name_is_asked_about(save, advice):
    text = "node,label\na,Mild\nb,None\nc,Severe\nd,NA\n"
    assert len(io.read_labels(save(text), list("abcd")).class_names) == 4
    path = save(text.replace("NA", "N/A"))
    leave_out, _ = advice(io.read_labels, path, list("abcd"))
    assert io.read_labels(path, list("abcd"), **leave_out).y.tolist() == [0, 1, 2, -1]


@pytest.mark.parametrize("written", [repr, json.dumps])
def test_lists_that_a_program_printed(save, advice, members, written):
    sets = {"p": ["Ng, A", None], "q": [], "r": ['é "x"', "O'Neil"]}
    frame = pd.DataFrame({"edge": list(sets), "members": list(map(written, sets.values()))})
    path = save(frame.to_csv(index=False))
    split, _ = advice(io.read_table, path)
    (leave_out,) = advice(io.read_table, path, **split)
    assert members(io.read_table(path, **split, **leave_out)) == sets | {"p": ["Ng, A"]}


@pytest.mark.parametrize("cell, names", [("['a' 'b']", ["a", "b"]), ("['a']", ["a"])])
def test_printed_lists_without_a_comma(save, advice, members, cell, names):
    path = save(f"paper,authors\np,{cell}\nq,['c']\n")
    split, _ = advice(io.read_table, path, header=True)
    assert members(io.read_table(path, header=True, **split)) == {"p": names, "q": ["c"]}


def test_a_number_may_be_the_mark(save, members):
    data = io.read_table(save("node,edge\na,0\nb,-1\nc,0\n"), missing=-1)
    assert (members(data), data.num_nodes) == ({"0": ["a", "c"]}, 3)


@pytest.mark.parametrize("listed", [["A", "B"], ["A"]])
def test_an_empty_list_is_an_empty_hyperedge(save, members, listed):
    path = save(f"hyperedge,members,edge_weight\np0,,5\np1,{';'.join(listed)},6\np2,;,7\n")
    data = io.read_table(path, split=";")
    assert (members(data), data.node_names) == ({"p0": [], "p1": listed, "p2": []}, listed)
    assert data.hyperedge_weight.tolist() == [5, 6, 7] and data.validate()


def test_an_empty_list_of_hyperedges_is_an_isolated_node(save, members):
    data = io.read_table(save("gene,pathways,weight\nA,p;q,2\nB,,\n"), split=";")
    assert (members(data), data.node_names) == ({"p": ["A"], "q": ["A"]}, ["A", "B"])


def test_the_advice_leads_past_empty_lists(save, advice, members):
    path = save("hyperedge,members\np1,A;B\np2,\n")
    split, _ = advice(io.read_table, path)
    assert members(io.read_table(path, **split)) == {"p1": ["A", "B"], "p2": []}
    path = save("p0,\np1,A;B\np2,B;C\n")
    (no_header,) = advice(io.read_table, path, split=";", match="row 1")
    data = io.read_table(path, split=";", **no_header)
    assert members(data) == {"p0": [], "p1": ["A", "B"], "p2": ["B", "C"]}


def test_a_list_needs_its_name(save, advice):
    path = save("hyperedge,members\np1,A;B\n,C\n")
    advice(io.read_table, path, split=";", match="row 3: the hyperedge is empty")


def test_a_quoted_name_may_hold_the_mark(members):
    frame = pd.DataFrame({"edge": list("efg"), "members": ['"a|b"|c', '"a|b"', '"Hi" x|5"|"""q"']})
    expected = {"e": ["a|b", "c"], "f": ["a|b"], "g": ['"Hi" x', '5"', '"q']}
    assert members(io.read_table(frame, split="|")) == expected


def test_none_among_symbols_is_asked_about(save, advice, members):
    path = save("set,genes\nc1,TP53;None\nc2,EGFR;None;MYC\n")
    leave_out, _ = advice(io.read_table, path, split=";")
    expected = {"c1": ["TP53"], "c2": ["EGFR", "MYC"]}
    assert members(io.read_table(path, split=";", **leave_out)) == expected


@pytest.mark.parametrize("names", [["Na", "H2O", "CO2"], ["NA", "EU", "APAC"]])
def test_sodium_and_north_america_are_names(save, names):
    path = save("node,hyperedge\n" + "".join(f"{name},e\n" for name in names))
    assert io.read_table(path).node_names == names
