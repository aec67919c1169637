import gzip
import io as streams
import json
import logging
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import torch

from torch_geometric_hmn import io
from torch_geometric_hmn.io import InputError, files, read_hypergraph
from torch_geometric_hmn.utils.options import Option

MATRIX = "gene,s1,s2,s3\ng1,1,0,1\ng2,0,1,1\ng3,1,1,0\ng4,0,0,1\n"
MEMBERS = {"s1": ["g1", "g3"], "s2": ["g2", "g3"], "s3": ["g1", "g2", "g4"]}
GMT = "".join("\t".join([name, "na", *genes]) + "\n" for name, genes in MEMBERS.items())
HMETIS = "3 5 1\n7 1 2\n9 2 3 4\n8 1 3 4 5\n"
MARKET = "%%MatrixMarket matrix coordinate pattern general\n% made\n3 2 3\n1 1\n2 1\n3 2\n"


def members(data):
    node, hyperedge = data.hyperedge_index
    return {
        name: [data.node_names[i] for i in node[hyperedge == e]]
        for e, name in enumerate(data.hyperedge_names)
    }


def asked(read, *args, **kwargs):
    with pytest.raises(InputError) as caught:
        read(*args, **kwargs)
    return caught.value.options


def zipped(**parts):
    contents = streams.BytesIO()
    with zipfile.ZipFile(contents, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return contents.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        MATRIX.removeprefix("gene"),
        MATRIX.removeprefix("gene,").replace(",", "\t"),
        MATRIX.replace(",0", ","),
        MATRIX.replace(",0", ",FALSE").replace(",1", ",TRUE"),
    ],
)
def test_a_wide_matrix_is_asked_about_and_then_read(save, text):
    options = asked(read_hypergraph, save(text))
    assert [option.value for option in options if option.name == "format"] == ["matrix"]
    data = read_hypergraph(save(text), "matrix")
    assert (members(data), data.num_nodes, data.incidence_weight) == (MEMBERS, 4, None)


def test_matrices_without_headers_or_names(save):
    assert Option("format", "matrix") in asked(read_hypergraph, save("g1,1,0\ng2,0,1\n"))
    path = save("5,0,1\n0,2.5,1\n")
    assert Option("node", False) in asked(io.read_matrix, path)
    data = io.read_matrix(path, node=False)
    assert members(data) == {"#1": ["1"], "#2": ["2"], "#3": ["1", "2"]}
    assert data.incidence_weight.tolist() == [5, 2.5, 1, 1]
    for row, message in (("g2,1,1,1", "'g2' has a row already"), ("Total,2,2,3", "totals")):
        with pytest.raises(InputError, match=f"row 6.*{message}"):
            io.read_matrix(save(MATRIX + row))


@pytest.mark.parametrize("mark", [";", "|", ",", " "])
@pytest.mark.parametrize("header", ["set\tgenes\n", "paper\tauthors\n", ""])
def test_a_column_of_lists(save, header, mark):
    path = save(header + "s1\tA;B;C\ns2\tB;D;\n".replace(";", mark))
    assert asked(io.read_table, path) == [Option("split", mark), Option("split", False)]
    assert members(io.read_table(path, split=mark)) == {"s1": ["A", "B", "C"], "s2": ["B", "D"]}
    assert io.read_table(path, split=False).num_incidences == 2


def test_a_header_says_that_the_lists_are_hyperedges(save):
    data = io.read_table(save("gene,pathways,weight\nA,p;q,2\nB,q,3\n"), split=";")
    assert members(data) == {"p": ["A"], "q": ["A", "B"]}
    assert data.incidence_weight.tolist() == [2, 2, 3]


@pytest.mark.parametrize("name", ["sets.gmt", "sets.GMT.gz", "sets.zip"])
def test_gmt(save, name):
    text = GMT.replace("g4", "g4\tg4\t").replace("\n", "\r\n").encode()
    contents = {"t": text, "z": gzip.compress(text), "p": zipped(**{"in/sets.gmt": text})}
    assert members(read_hypergraph(save(contents[name[-1]], name))) == MEMBERS


def test_a_hif_weight_that_would_vanish_is_refused(save):
    text = '{"incidences": [{"node": "a", "edge": "e", "weight": 1e-60}]}'
    with pytest.raises(InputError, match="1e-60.*would become 0"):
        read_hypergraph(save(text, "h.json"))


def test_gmt_with_weights(save):
    data = read_hypergraph(save("s\t\tA,1e-3\tB,.5\n", "s.gmt"))
    assert data.node_names == ["A", "B"]
    assert data.incidence_weight.tolist() == pytest.approx([1e-3, 0.5])
    with pytest.raises(InputError, match="'B' has a negative weight"):
        read_hypergraph(save("s\t\tA,1.0\tB,-0.5\n", "s.gmt"))
    data = read_hypergraph(save("s\t\tA,1.0\tB,0.5\n", "s.gmt"))
    assert (members(data), data.incidence_weight.tolist()) == ({"s": ["A", "B"]}, [1, 0.5])


def test_hmetis(save):
    data = read_hypergraph(save(HMETIS, "c.hgr"))
    assert members(data) == {"1": ["1", "2"], "2": ["2", "3", "4"], "3": ["1", "3", "4", "5"]}
    assert data.hyperedge_weight.tolist() == [7, 9, 8] and "node_weight" not in data
    data = read_hypergraph(save("% a circuit\n1 3 11\n4 3 1\n5\n6\n7\n", "c.hgr"))
    assert (members(data), data.num_nodes) == ({"1": ["3", "1"]}, 3)
    assert (data.hyperedge_weight.tolist(), data.node_weight.tolist()) == ([4], [5, 6, 7])


@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, np.array])
@pytest.mark.parametrize("dense", [[[0, 2.5], [1, 0], [0, 0]], [[1, 2], [2, 0]]])
def test_matrix_market(tmp_path, kind, dense):
    scipy.io.mmwrite(tmp_path / "m.mtx", kind(np.array(dense)))
    data = read_hypergraph(tmp_path / "m.mtx")
    found = torch.zeros(data.num_nodes, data.num_hyperedges)
    assert found.index_put_(tuple(data.hyperedge_index), data.incidence_weight).tolist() == dense


@pytest.mark.parametrize(
    "path, counts",
    [
        ("formats/enrichr.KEGG_2016.gmt", (7010, 293)),
        ("formats/ibm01.hgr", (12_752, 14_111)),
        ("metabolic/iJO1366.json", (1805, 2583)),
        ("house-committees/hyperedges-house-committees.txt", (1290, 341)),
    ],
)
def test_real_files(real_data, path, counts):
    data = read_hypergraph(real_data / path)
    assert (data.num_nodes, data.num_hyperedges) == counts and data.validate()


@pytest.mark.parametrize("tried", ["table", "lines"])
@pytest.mark.parametrize(
    "text, suffix, format", [(GMT, "gmt", "gmt"), (HMETIS, "hgr", "hmetis"), (MARKET, "mtx", "mtx")]
)
def test_the_advised_format_is_the_right_one(save, text, suffix, format, tried):
    expected = members(read_hypergraph(save(text, f"x.{suffix}")))
    for path in (save(text, f"x.{suffix}"), save(text, "x.txt")):
        advised = [o.value for o in asked(read_hypergraph, path, tried) if o.name == "format"]
        assert advised == [format] and members(read_hypergraph(path, format)) == expected


@pytest.mark.parametrize(
    "contents, name, message",
    [
        (b"%PDF-1.7\n\xe2", "a.csv", "is a PDF file"),
        (b"\xd0\xcf\x11\xe0\xa1", "a.xls", "is an old or encrypted Office file"),
        (pickle.dumps([1]), "a.dat", "is a pickle"),
        (zipped(**{"a.npy": "", "b.npy": ""}), "a.npz", "is a .npz file"),
        ("<?xml version='1.0'?>\n<a b>", "a.txt", "is XML or HTML"),
        ("!gaf-version: 2.2\nDB\tP1\n", "a.txt", "is a GAF file.*read_gaf"),
        ("1 pp 2\n2 pp 3\n", "a.sif", "is a .sif file"),
        (zipped(a="a,b")[:-9], "a.zip", "cut off"),
        (b"PAR1\x15\0\0", "a.parquet", "cut off"),
        (zipped(**{"xl/workbook.xml": "<"}), "a.xlsx", "damaged workbook"),
        (HMETIS + "1 2\n", "a.hgr", "line 1: the counts call for 3 more lines, not 4"),
        ("1 2\n0 1\n", "a.hgr", "line 2: '0' is not a node from 1 to 2"),
        ("1 999999999999\n1\n", "a.hgr", "over the limit"),
        (MARKET.replace("3 2 3", "3 2 99999999999"), "a.mtx", "too short"),
        (MARKET.replace("3 2 3", "2000000000 2 3"), "a.mtx", "over the limit"),
        ("s1 A B\n", "a.gmt", "line 1.*is not a gene set"),
        ('{"reactions": []}', "a.json", "not a COBRA model.*lacks 'metabolites'"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_refusals_name_the_cause_and_no_option(save, contents, name, message):
    with pytest.raises(InputError, match=message) as caught:
        read_hypergraph(save(contents, name))
    assert not caught.value.options


WRITERS = {
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.zip": lambda frame, path: frame.to_csv(path, index=False),
    "t.txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_table_in_every_container(tmp_path, name):
    def saved(**columns):
        WRITERS[name](pd.DataFrame(columns), tmp_path / name)
        return tmp_path / name

    nodes = ["007", "José"]
    data = read_hypergraph(saved(node=nodes, edge=[5, 5], weight=[0.5, 2]))
    assert (members(data), data.incidence_weight.tolist()) == ({"5": nodes}, [0.5, 2])
    assert members(io.read_matrix(saved(gene=nodes, s=[0, 1]))) == {"s": ["José"]}
    assert io.read_edges(saved(source=nodes, target=["x", "x"])).node_names == [*nodes, "x"]
    assert io.read_labels(saved(node=nodes, label=["b", None]), nodes).y.tolist() == [0, -1]
    assert io.read_categories(saved(node=nodes, taxon=[9, 7]), nodes).names == ["7", "9"]
    assert io.read_features(saved(node=nodes, f=[1, 2.5]), nodes[::-1]).x.tolist() == [[2.5], [1]]


def test_one_of_several_sheets_or_files_is_chosen(tmp_path, save):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for name in "ab":
        page = book.create_sheet(name)
        for row in (["node", "edge"], [name, 1], [None, None], [None if name == "a" else "c", 2]):
            page.append(row)
    book.save(tmp_path / "t.xlsx")
    text = "node,edge\nb,1\nc,2\n"
    for path in (tmp_path / "t.xlsx", save(zipped(a="", b=text), "t.zip")):
        assert asked(io.read_table, path) == [Option("sheet")]
        assert io.read_table(path, sheet="b").node_names == ["b", "c"]
    with pytest.raises(InputError, match="row 4: the node is empty"):
        io.read_table(tmp_path / "t.xlsx", sheet="a")
    aside = {"README.txt": "Hello", "__MACOSX/._t.csv": "", "t.csv": text}
    assert io.read_table(save(zipped(**aside), "t.zip")).node_names == ["b", "c"]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.zip"])
def test_size_limit_holds_for_what_is_unpacked(tmp_path, monkeypatch, name):
    WRITERS[name](pd.DataFrame({"node": ["n" * 9000] * 200, "edge": "e"}), tmp_path / name)
    monkeypatch.setattr(files, "MAX_BYTES", 1 << 20)
    assert (tmp_path / name).stat().st_size < 1 << 17
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        io.read_table(tmp_path / name)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\t\n", 1),
        lambda text: text.replace("2 3", "2\t3", 1),
        lambda text: "#made by x, 2024\n" + text,
        lambda text: "% made; by x\n" + text,
    ],
)
def test_a_stray_mark_does_not_become_the_separator(save, change):
    lines = [[str(i + k) for k in range(3)] for i in range(1000)]
    data = io.read_hyperedges(save(change("".join(" ".join(line) + "\n" for line in lines))))
    assert list(members(data).values()) == lines


def test_lines_with_hashtags_or_two_separators(save):
    assert io.read_hyperedges(save("#a #b\n#b #c\n")).node_names == ["#a", "#b", "#c"]
    assert asked(io.read_hyperedges, save("a b\nb c\nc d,e\n")) == [Option("sep")]


def test_bensons_files(save):
    path = save("3,1\n1,2\n", "hyperedges-x.txt")
    labels = save("2\n1\n2\n", "node-labels-x.txt")
    data = read_hypergraph(path)
    assert io.read_labels(labels, data).y.tolist() == [1, 1, 0]
    save("one, two\nthree\n", "label-names-x.txt")
    assert io.read_labels(labels, data).class_names == ["one, two", "three"]
    save("2\n1\n1,2\n1\n", "node-labels-x.txt")
    whole = io.read_benson(path)
    assert whole.hyperedge_index.tolist() == [[2, 0, 0, 1], [0, 0, 1, 1]]
    assert whole.y.int().tolist() == [[0, 1], [1, 0], [1, 1], [1, 0]]
    y = io.read_labels(labels, data, multi_label=True, unknown="ignore").y
    assert torch.equal(y, whole.y[[2, 0, 1]])


def test_one_label_a_line_needs_a_line_per_numbered_node(save):
    path = save("b\na\nb\n")
    assert io.read_labels(path, ["3", "2", "1"]).y.tolist() == [1, 0, 1]
    assert io.read_labels(path, ["1", "0", "2"]).y.tolist() == [0, 1, 1]
    for nodes in (["1", "2"], ["x", "y", "z"]):
        with pytest.raises(InputError, match="single column"):
            io.read_labels(path, nodes)


def test_real_label_file(real_data):
    folder = real_data / "house-committees"
    data = read_hypergraph(folder / "hyperedges-house-committees.txt", "lines")
    path = folder / "node-labels-house-committees.txt"
    labels, lines = io.read_labels(path, data), path.read_text().split()
    assert labels.class_names == ["Democrat", "Republican"]
    assert labels.y.tolist() == [int(lines[int(name) - 1]) - 1 for name in data.node_names]


def test_a_folder_of_texts(tmp_path, save):
    (tmp_path / "sub").mkdir()
    texts = {"b.txt": "rocket orbit orbit", "sub/a.txt": "orbit".encode("utf-16"), ".x": b"\xff"}
    for name, text in {**texts, "labels.csv": "orbit,rocket"}.items():
        save(text, name)
    data = read_hypergraph(tmp_path, max_df=1.0)
    assert members(data) == {"orbit": ["b.txt", "sub/a.txt"]}
    assert data.x.to_dense().tolist() == [[2], [1]]
    save("", "c.pdf")
    with pytest.raises(InputError, match="c.pdf is a .pdf file"):
        read_hypergraph(tmp_path)


def test_columns_and_slips_are_logged_and_errors_can_be_pickled(save, caplog):
    with caplog.at_level(logging.INFO):
        io.read_table(save("Author,Paper,note\nann,p,x\nAnn,p,y\n"))
    assert "node = 'Author', hyperedge = 'Paper', not used: 'note'" in caplog.text
    assert "'ann' and 'Ann' are two names" in caplog.text
    error = pickle.loads(pickle.dumps(InputError("pass ", Option("sep", ";"))))
    assert (str(error), error.options) == ("pass `sep=';'`", [Option("sep", ";")])


@pytest.mark.parametrize("text", ["gene,s1\ng1,1\ng2,0\ng3,1\n", "g1,1,1\ng2,0,1\ng3,1,1\n"])
def test_a_narrow_matrix_is_asked_about(save, text):
    assert asked(read_hypergraph, save(text)) == [
        Option("hyperedge", 1),
        Option("format", "matrix"),
    ]
    assert next(iter(members(read_hypergraph(save(text), "matrix")).values())) == ["g1", "g3"]


@pytest.mark.parametrize(
    "text, tried, advised",
    [
        ("userId,movieId,rating,time\n1,31,2.5,12\n1,10,3,13\n1,11,3,14\n", "table", []),
        ("student,course,grade\nann,maths,3\nbob,maths,2\n", "table", []),
        ("pathway,description,genes\ns1,first,A;B\ns2,second,B;C\n", "table", []),
        ("student,course,grade\n" + "ann,maths,3\nann,art,2\n" * 20, "table", []),
        ("g1,3,0\ng2,0,5\ng3,2,7\n", "table", ["matrix"]),
        ("1 0 1 0\n0 1 1 0\n1 1 0 1\n", "lines", ["matrix"]),
        ("s1\tfirst set\tA\tB\ns2\tGO:2\tB\tC\tD\n", "table", ["gmt"]),
        ("s1\tfirst set\tA\tB\ns2\tGO:2\tB\tC\tD\n", "lines", ["gmt"]),
        ("node,edge\na,e\n".encode("utf-16-le"), "table", []),
        ("node,edge\na,e\n".encode("utf-32"), "table", []),
    ],
)
def test_no_format_is_advised_that_would_misread(save, text, tried, advised):
    options = asked(read_hypergraph, save(text), tried)
    assert [option.value for option in options if option.name == "format"] == advised


@pytest.mark.parametrize("written", [list, tuple, json.dumps, "/".join])
def test_lists_as_programs_write_them(save, written):
    sets = {"p": ["a b", "O'Neil"], "q": ["O'Neil", "c"], "r": ["c"]}
    frame = pd.DataFrame({"paper": list(sets), "authors": list(map(written, sets.values()))})
    path = save(frame.to_csv(index=False))
    split = asked(io.read_table, path, header=True)[0].value
    assert members(io.read_table(path, header=True, split=split)) == sets


@pytest.mark.parametrize(
    "text",
    [
        "| node | edge |\n|:---|---|\n| a | 1 |\n| b | 1 |\n",
        '"node" "edge"\n"1" "a" 1\n"2" "b" 1\n',
        "node,edge\na,1\n# c,1\nb,1\n# the end, at last\n",
        "sep=;\na;1\nb;1\n",
        "set,genes,note\n1,a,x\n1,b,y\n",
    ],
)
def test_tables_from_markdown_r_and_editors(save, text):
    assert members(io.read_table(save(text))) == {"1": ["a", "b"]}


def test_a_first_row_like_a_comment_is_not_lost(save):
    with pytest.raises(InputError, match="row 1.*looks like data"):
        io.read_table(save("#1 fan,p1\nbob,p1\ncy,p2\nbob,p2\n"))
