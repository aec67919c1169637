import random

import pytest

from torch_geometric_hmn.io import InputError, read_edges, read_features, read_labels, read_table

WORDS = "ann,maths\nbob,maths\nbob,latin\n"


@pytest.mark.parametrize(
    "header, body",
    [
        ("author,paper", WORDS),
        ("User ID,item_id", WORDS),
        ("node,course", WORDS),
        ("wer,was", "n1,maths\nn2,maths\nn2,latin\n"),
        ("wer,was", "1,7\n2,7\n2,8\n"),
        ("wer,was,count", WORDS.replace("\n", ",2\n")),
    ],
)
def test_ordinary_headers_need_no_option(save, header, body):
    data, plain = read_table(save(f"{header}\n{body}")), read_table(save(body), header=False)
    assert (data.node_names, data.hyperedge_names) == (plain.node_names, plain.hyperedge_names)
    assert data.num_incidences == 3


@pytest.mark.parametrize(
    "text",
    [
        "zoe,art\n" + WORDS,
        "doctor,clinic\nnurse,hospital\nnurse,school\nteacher,school\n",
        "student,course\n" + WORDS,
        "wer,was\n" + WORDS * 100,
        "article,word\nann,word\nbob,latin\n",
        "ann,misc\nann,1\nbob,2\n",
        "zoe,club\n" + WORDS,
        "ZOE,MATHS\n" + WORDS,
        "Cher,Pop\nAnn Lee,Rock\nBob Ray,Rock\nCy Wu,Jazz\n",
        "EGFR,KRAS\nTP53,MDM2\nTP53,BRCA1\n",
        "user,admins\nbob,admins\n",
        "x,1\n2,1\n3,1\n",
        "zoe,art,NA\n" + WORDS.replace("\n", ",2\n"),
    ],
)
def test_a_row_that_may_be_data_is_not_dropped(save, text):
    with pytest.raises(InputError, match="row 1: .*may be a header or data"):
        read_table(save(text))
    assert read_table(save(text), header=False, weight=False).num_incidences == text.count("\n")


@pytest.mark.parametrize("text", ["zoe , maths\nann , maths\n", "NA,1\n2,1\n3,1\n"])
def test_a_row_that_is_like_the_others_is_kept(save, text):
    assert read_table(save(text), missing=False).num_incidences == text.count("\n")


@pytest.mark.parametrize("seed", range(30))
def test_no_headerless_file_of_words_loses_a_row(save, seed):
    rng = random.Random(seed)
    names = ["".join(rng.choices("bdklmaeiou", k=6)) for _ in range(rng.choice([5, 50, 500]))]
    count = rng.randrange(2, 60)
    text = "".join(f"{rng.choice(names)},{rng.choice(names)}\n" for _ in range(count))
    try:
        assert read_table(save(text)).num_incidences == count
    except InputError as error:
        assert "may be a header or data" in str(error)


def test_nodes_that_are_named_like_headers(save):
    assert read_edges(save("node3,node4\nnode1,node2\nnode2,node3\n")).num_edges == 6
    with pytest.raises(InputError, match="row 1: .*may be a header or data"):
        read_edges(save("gene1,gene2\ngene2,gene3\n"))
    assert read_edges(save("gene1,gene2,score\ngene2,gene3,1\n")).num_edges == 2
    labels = read_labels(save("word,label\nrun,verb\n"), ["word", "run"])
    assert (labels.class_names, labels.y.tolist()) == (["verb"], [-1, 0])


def test_tables_joined_to_nodes(save):
    nodes, body = ["ann", "bob"], "ann,maths\nbob,latin\n"
    for header in ("pupil,label", "document,major", ",major"):
        assert read_labels(save(f"{header}\n{body}"), nodes).y.tolist() == [1, 0]
    for row in ("bbo,art", "Ann,film", "pupil,subject"):
        with pytest.raises(InputError, match=f"row 1: '{row}' may be a header or data"):
            read_labels(save(f"{row}\n{body}"), nodes)
    path = save("room,label,pupil\nr,maths,ann\nr,latin,bob\n")
    assert read_labels(path, nodes).y.tolist() == [1, 0]
    path = save("country,2019,2020\nann,1,2\nbob,3,4\n")
    with pytest.raises(InputError, match="may be a header or data"):
        read_features(path, nodes, unknown="append")
    years = read_features(path, nodes, unknown="append", header=True)
    assert (years.feature_names, years.node_names) == (["2019", "2020"], nodes)


@pytest.mark.parametrize(
    "text, message",
    [
        ("author,paper,year\nann,p,1999\n", "'year' may or may not be the weight"),
        ("user,item,createdTime\nann,p,1999\n", "'createdTime' may or may not be the weight"),
        ("id,author,paper\n1,ann,p\n2,bob,p\n", "no column is known to be the node"),
        ("record,author,paper\n101,ann,p1\n102,bob,p1\n103,bob,p2\n", "known to be the node"),
        ("author,paper,zip\nann,p1,90210\nbob,p1,10001\n", "'zip' may or may not be the weight"),
        ("node,paper,zip\nann,p1,90210\n", "'zip' may or may not be the weight"),
        ("node,amount,edge\nann,3,p\n", "'amount' may or may not be the weight"),
        ("amount,node,edge\n0.5,ann,p\n0.7,bob,p\n", "'amount' may or may not be the weight"),
        ("side,node,edge\ntail,a,e\ntail,b,e\n", "'side' may or may not be the direction"),
        ("a,b,c\nann,p,1\nbob,q,2\n", "no column is known to be the node"),
        ("node,edge,side\na,e,tail\n", "'side' may or may not be the direction"),
        ("u1,i1,5,881250949\nu2,i1,3,891717742\n", "no header to tell what column 4 is"),
    ],
)
def test_position_gives_no_role_to_a_column_that_says_otherwise(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text))


@pytest.mark.parametrize("header", ["patient,ward,diagnosis\n", ""])
def test_one_of_several_columns_is_not_taken_for_the_label(save, header):
    path = save(header + "a,w1,flu\nb,w2,cold\n")
    with pytest.raises(InputError) as caught:
        read_labels(path, ["a", "b"])
    assert caught.value.options[-1].name == "label"
    assert read_labels(path, ["a", "b"], label=2).class_names == ["cold", "flu"]


@pytest.mark.parametrize("header", ["", "species,reaction,direction,count\n"])
def test_a_weight_after_the_direction_is_kept(save, header):
    data = read_table(save(header + "a,e,tail,2\nb,e,head,3\n"))
    assert (data.incidence_weight.tolist(), data.incidence_role.tolist()) == ([2, 3], [-1, 1])


@pytest.mark.parametrize(
    "text, message",
    [
        (WORDS + "node,edge\ncy,maths\n", "row 1: 'ann,maths' looks like data"),
        (",e,1\na,e,2\n", "row 1: the node is empty"),
        ("node,year,paper\na,1999,p\n", "no column is known to be the hyperedge"),
    ],
)
def test_rows_and_columns_are_not_skipped_silently(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text))


@pytest.mark.parametrize("header", ["paper,author", "author,paper"])
def test_with_two_usual_headers_the_first_holds_the_nodes(header, tmp_path):
    (tmp_path / "table.csv").write_text(f"{header}\nx,ann\nx,bob\n")
    assert read_table(tmp_path / "table.csv").node_names == ["x"]
