"""Files that could be misread, each with the answer that its message asks for."""

import gzip
import json

import numpy as np
import pytest

from torch_geometric_hmn import io
from torch_geometric_hmn.data import HEAD, TAIL
from torch_geometric_hmn.io import InputError, files, read_hypergraph

SETS = {"1": ["11", "None"], "2": ["12", "None"], "3": ["None"]}
WITH_NONE = {
    "lines": "".join(",".join(row) + "\n" for row in SETS.values()),
    "gmt": "".join("\t".join([name, "", *row]) + "\n" for name, row in SETS.items()),
    "hif": json.dumps(
        {
            "edges": [{"edge": name} for name in SETS],
            "incidences": [{"edge": e, "node": n} for e, row in SETS.items() for n in row],
        }
    ),
}


def lists(data):
    node, hyperedge = data.hyperedge_index
    return [[data.node_names[i] for i in node[hyperedge == e]] for e in range(data.num_hyperedges)]


def answered(path, format, message):
    """What each argument that the error suggests gives."""
    with pytest.raises(InputError, match=message) as caught:
        read_hypergraph(path, format)
    options = caught.value.options
    return [read_hypergraph(path, **{"format": format, o.name: o.value}) for o in options]


@pytest.mark.parametrize("format", WITH_NONE)
def test_none_among_numbers(save, format):
    without, kept = answered(save(WITH_NONE[format]), format, r"(line 1|\[1\]).*'None'.*may mean")
    assert lists(without) == [["11"], ["12"], []] and without.num_nodes == 2
    assert lists(kept) == list(SETS.values())


def test_none_among_words_is_a_name_and_null_is_none(save, tmp_path):
    data = io.read_hyperedges(save("Some,None\nAll,None\n"))
    assert data.node_names == ["Some", "None", "All"]
    data.node_names = ["1", "None", "2"]
    io.write_hif(data, tmp_path / "h.json")
    assert io.read_hif(tmp_path / "h.json").node_names == data.node_names
    with pytest.raises(InputError, match="has the node None"):
        io.read_hif(save('{"incidences": [{"edge": 1, "node": null}]}'))
    with pytest.raises(ValueError, match="text 1 has the name nan"):
        io.from_texts(["a cat", "a cat"], ["x", float("nan")], max_df=1)


def test_printed_lists_are_no_names(save):
    with pytest.raises(InputError, match="in brackets"):
        io.read_hyperedges(save("[1, 2]\n[2, 3]\n"))
    assert io.read_hyperedges(save("(a);(b)\n"), sep=";").node_names == ["(a)", "(b)"]


def test_a_title_from_a_spreadsheet(save):
    (data,) = answered(save("Report,,\n,,\na,b,c\nb,c,\n"), "lines", "'Report' may be a title")
    assert lists(data) == [["Report"], ["a", "b", "c"], ["b", "c"]]
    assert lists(io.read_hyperedges(save("a,,\na,b,c\n"))) == [["a"], ["a", "b", "c"]]
    (data,) = answered(save("Report\t\t\ns\tna\tA\n"), "gmt", "'Report' may be a title")
    assert lists(data) == [[], ["A"]]


def test_an_unclosed_quote_takes_no_other_line(save):
    assert lists(read_hypergraph(save('s\t"5 prime\tA\nt\tx"\tB\n'), "gmt")) == [["A"], ["B"]]
    with pytest.raises(InputError, match="line 1.*quotes"):
        io.read_hyperedges(save('a,"b\nc,d"\n'))


@pytest.mark.parametrize("weight", ["", ",1.0"])
def test_gmt_without_descriptions(save, weight):
    path = save("s\tA_\tB_\nt\tC_\tA_\tD_\n".replace("_", weight), "s.gmt")
    without, described = answered(path, None, "line 1: the description 'A.* member of another")
    assert lists(without) == [["A", "B"], ["C", "A", "D"]]
    assert lists(described) == [["B"], ["A", "D"]]


@pytest.mark.parametrize("description", ["TP53", "NA", "MDM2"])
def test_a_description_that_hides_no_member(save, description):
    path = save(f"TP53\t{description}\tMDM2\nMYC\t\tTP53\tNA\tMDM2\tFOS\tJUN\n", "s.gmt")
    assert lists(read_hypergraph(path))[0] == ["MDM2"]


def market(field, *entries):
    return f"%%MatrixMarket matrix coordinate {field} general\n2 1 2\n" + "\n".join(entries)


@pytest.mark.parametrize(
    "field, written, value",
    [
        ("real", "1.5D+02", 150),
        ("REAL", "+2.5d-1", 0.25),
        ("real", ".5", 0.5),
        ("integer", "2.0", 2),
    ],
)
def test_matrix_market_numbers(save, field, written, value):
    data = read_hypergraph(save(market(field, "1 1 3", f"2\t1 {written}"), "m.mtx"))
    assert data.incidence_weight.tolist() == [3, value]


@pytest.mark.parametrize(
    "field, entry",
    [("real", f"2 1 {bad}") for bad in ("0,5", "1/2", "0x10", "1e", "5%", "1 2", "1e-400", "")]
    + [("integer", "2 1 0.5"), ("pattern", "2 1 7"), ("real", "2 1.5 1")],
)
def test_matrix_market_numbers_that_would_be_cut_short(save, field, entry):
    with pytest.raises(InputError, match="line 4"):
        read_hypergraph(save(market(field, "1 1" + " 3" * (field != "pattern"), entry), "m.mtx"))


def test_a_dense_matrix_without_rows(save):
    with pytest.raises(InputError, match="no rows"):
        read_hypergraph(save("%%MatrixMarket matrix array real general\n0 5\n", "m.mtx"))


def test_matrix_market_with_signs(save):
    (data,) = answered(save(market("real", "1 1 -2", "2 1 1"), "m.mtx"), None, "negative")
    assert (data.incidence_weight.tolist(), data.incidence_role.tolist()) == ([2, 1], [TAIL, HEAD])


def test_timed_simplices(save):
    path = save(gzip.compress(b"10\r\n2\r\n2\r\n7\r\n10\r\n"), "a-b-simplices.txt.gz")
    for format in (None, "lines", "simplices"):
        with pytest.raises(InputError, match="NAME-nverts.txt beside it"):
            read_hypergraph(path, format)
    save("2\n3\n", "a-b-nverts.txt")
    (data,) = answered(path, "lines", "one member a line")
    assert lists(data) == [["10", "2"], ["2", "7", "10"]] and "hyperedge_time" not in data
    save("1700000000000000001\n5\n", "a-b-times.txt")
    save("2 twin\n7 twin\n9 unused\n10 a drug\n", "a-b-node-labels.txt")
    data = read_hypergraph(path)
    assert data.node_names == ["twin (2)", "twin (7)", "a drug"]
    assert data.hyperedge_time.tolist() == [1700000000000000001, 5]
    save("0.1\n1e9\n", "a-b-times.txt")
    assert read_hypergraph(path).hyperedge_time.tolist() == [0.1, 1e9]
    for part, text, message in (
        ("times", "1\n", "1 times for 2 hyperedges"),
        ("times", "1\nNA\n", "line 2: 'NA'"),
        ("nverts", "2\n999999999999\n", "calls for 1,000,000,000,001 members"),
    ):
        save(text, f"a-b-{part}.txt")
        with pytest.raises(InputError, match=message):
            read_hypergraph(path)


def test_real_simplices(real_data):
    data = read_hypergraph(real_data / "formats" / "NDC-classes-simplices.txt")
    members, sizes, times = (
        np.loadtxt(real_data / "formats" / f"NDC-classes-{part}.txt", np.int64).tolist()
        for part in ("simplices", "nverts", "times")
    )
    assert (data.num_nodes, data.num_hyperedges) == (1161, 49_724) and data.validate()
    assert (data.hyperedge_index[0] + 1).tolist() == members
    assert data.hyperedge_index[1].bincount().tolist() == sizes
    assert data.hyperedge_time.tolist() == times and data.node_names[2] == "antiarrhythmic [epc]"


@pytest.mark.parametrize(
    "format, unit",
    [("lines", "a,"), ("gmt", "a\t"), ("hmetis", "1 "), ("hif", "{},"), ("cobra", "[],")],
)
def test_one_huge_packed_line_is_refused(save, format, unit):
    path = save(gzip.compress(("[" + unit * 300_000).encode(), 1))
    with pytest.raises(InputError, match="10 items for each packed byte.*unpack it"):
        read_hypergraph(path, format)


def test_what_is_refused_for_its_repeats_is_read_unpacked(save, monkeypatch):
    monkeypatch.setattr(files, "_FEW_ITEMS", 100)
    with pytest.raises(InputError, match="unpack it"):
        io.read_hyperedges(save(gzip.compress(b"a,b" + b"," * 9000)))
    assert lists(io.read_hyperedges(save(b"a,b" + b"," * 9000))) == [["a", "b"]]


def test_deep_json_and_huge_numbers_are_refused(save):
    for text in ("[" * 10**6, "1" * 10**4):
        with pytest.raises(InputError, match="not valid JSON"):
            io.read_hif(save(text))


def test_a_folder_of_packed_blanks_is_refused_as_a_whole(save, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SMALL_BYTES", 3 << 20)
    for name in "ab":
        save(gzip.compress(b" " * (2 << 20)), f"{name}.txt.gz")
    with pytest.raises(InputError, match="for each packed byte"):
        read_hypergraph(tmp_path)


def test_a_long_chain_of_replaced_terms(save):
    stanza = "[Term]\nid: {}\nis_obsolete: true\nreplaced_by: {}\n"
    links = [(i, i + 1) for i in range(5000)] + [("x", "y"), ("y", "z"), ("z", "y")]
    text = "".join(stanza.format(*link) for link in links) + "[Term]\nid: 5000\n"
    ontology = io.read_obo(save(text))
    assert ontology.aliases == {str(i): "5000" for i in range(5000)}
    assert ontology.obsolete == {"x", "y", "z"}


def test_a_comment_may_follow_an_entry_of_a_matrix(save):
    path = save("%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 2 % old: 3\n", "m.mtx")
    assert read_hypergraph(path).incidence_weight.tolist() == [2]
