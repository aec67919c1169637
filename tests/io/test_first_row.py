import random

import pytest

from torch_geometric_hmn.io import InputError, read_edges, read_features, read_labels, read_table

WORDS = "ann,maths\nbob,maths\nbob,latin\n"


@pytest.mark.parametrize(
    "header, body",
    [
        ("student,course", WORDS),
        ("Recipes,Spices", WORDS),
        ("bee_id,flower_id", WORDS),
        ("Customer Name,Aisle", WORDS),
        ("V1,V2", WORDS),
        ("0,1", WORDS),
        ("Schüler,Fach", WORDS),
        ("wer,was", "n1,maths\nn2,maths\nn2,latin\n"),
        ("wer,was", "Ann Lee,Maths\nBob Ray,Maths\nBob Ray,Latin\n"),
        ("wer,was", "1,7\n2,7\n2,8\n"),
        ("wer,was,wieviel", WORDS.replace("\n", ",2\n")),
        ("article,word", "ann,word\nbob,word\nbob,latin\n"),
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


@pytest.mark.parametrize(
    "text", ["ann,misc\nann,1\nbob,2\n", "zoe , maths\nann , maths\n", "NA,1\n2,1\n3,1\n"]
)
def test_a_row_that_is_like_the_others_is_kept(save, text):
    assert read_table(save(text)).num_incidences == text.count("\n")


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


def test_the_only_lone_row_of_a_long_table_is_its_header(save, caplog):
    assert read_table(save("wer,was\n" + WORDS * 100)).num_incidences == 300
    assert "Took the first row, ['wer', 'was'], for a header" in caplog.text
    with pytest.raises(InputError, match="may be a header or data"):
        read_table(save("wer,was\n" + WORDS * 100 + "zoe,art\n"))


def test_nodes_that_are_named_like_headers(save):
    assert read_edges(save("node3,node4\nnode1,node2\nnode2,node3\n")).num_edges == 6
    with pytest.raises(InputError, match="row 1: .*may be a header or data"):
        read_edges(save("gene1,gene2\ngene2,gene3\n"))
    assert read_edges(save("gene1,gene2,score\ngene2,gene3,1\n")).num_edges == 2
    labels = read_labels(save("word,label\nrun,verb\n"), ["word", "run"])
    assert (labels.class_names, labels.y.tolist()) == (["verb"], [-1, 0])


def test_tables_joined_to_nodes(save):
    nodes, body = ["ann", "bob"], "ann,maths\nbob,latin\n"
    for header in ("pupil,subject", "student,major", "Wer,Was"):
        assert read_labels(save(f"{header}\n{body}"), nodes).y.tolist() == [1, 0]
    for row in ("bbo,art", "Ann,film"):
        with pytest.raises(InputError, match=f"row 1: '{row}' may be a header or data"):
            read_labels(save(f"{row}\n{body}"), nodes)
    years = read_features(save("country,2019,2020\nann,1,2\nbob,3,4\n"), nodes, unknown="append")
    assert (years.feature_names, years.node_names) == (["2019", "2020"], nodes)


@pytest.mark.parametrize(
    "text, message",
    [
        ("author,paper,year\nann,p,1999\n", "'year' may or may not be the weight"),
        ("user,item,createdTime\nann,p,1999\n", "'createdTime' may or may not be the weight"),
        ("id,author,paper\n1,ann,p\n2,bob,p\n", "'id' may or may not be the node"),
    ],
)
def test_position_gives_no_role_to_a_column_that_says_otherwise(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text))


def test_a_title_is_not_taken_for_the_label(save):
    path = save("doc,title,topic\nd,On bees,nature\n")
    with pytest.raises(InputError, match="'title' may or may not be the label"):
        read_labels(path, ["d"])
    assert read_labels(path, ["d"], label="topic").class_names == ["nature"]


@pytest.mark.parametrize("header", ["", "species,reaction,side,amount\n"])
def test_a_weight_after_the_direction_is_kept(save, header):
    data = read_table(save(header + "a,e,tail,2\nb,e,head,3\n"))
    assert (data.incidence_weight.tolist(), data.incidence_role.tolist()) == ([2, 3], [-1, 1])


@pytest.mark.parametrize(
    "text, message",
    [
        (WORDS + "node,edge\ncy,maths\n", "row 1: 'ann,maths' looks like data"),
        (",e,1\na,e,2\n", "row 1: the node is empty"),
        ("node,year,paper\na,1999,p\n", "'year' may or may not be the hyperedge"),
    ],
)
def test_rows_and_columns_are_not_skipped_silently(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text))
