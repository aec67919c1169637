import pandas as pd
import pytest
import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io import InputError, read_categories, read_features, read_labels

NODES = ["NA", "007", "7", "José"]


@pytest.mark.parametrize(
    "text",
    [
        "node,label\n7,b\nNA,a\n007,\n7,b\n",
        "7\tb\nNA\ta\n",
        "007,\n7,b\nNA,a\n",
        "Topics\n\nDocument;Topic\r\n7;b\r\nNA; a \r\n",
        "Class,note,ID\nb,,7\na,x,NA\n,,stranger\n",
    ],
)
def test_labels_are_joined_by_name(save, text):
    y, mask, class_names = read_labels(save(text), NODES)
    assert (y.tolist(), class_names) == ([0, -1, 1, -1], ["a", "b"])
    assert mask.tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    "text, message",
    [
        ("node,label\n7,a\n\nJose,b\n", "row 4: there is no node 'Jose'.*closest is 'José'"),
        ("ghost,a\nNA,a\n", "row 1: there is no node 'ghost'"),
        ("node,label\n7,a\nNA,a\n7,b\n", "row 4: node '7' has the label 'b' here but 'a' in row 2"),
        ("node,label\n7,Sport\nNA,sport\n", "row 3.*spelled 'Sport' in row 2"),
        ("node,label\n7,\n", "no label for any node"),
    ],
)
def test_bad_labels_are_reported_with_their_row(save, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(save(text), NODES)


def test_label_options(save):
    path = save("node,label\n7,Aa\nghost,c\n7,aa\nNA,aa\n")
    labels = read_labels(path, NODES, multi_label=True, unknown="ignore", exact=True)
    assert labels.y.int().tolist() == [[0, 1], [0, 0], [1, 1], [0, 0]]
    assert labels.class_names == ["Aa", "aa"]


def test_numbered_nodes_and_classes():
    frame = pd.DataFrame({"node": [2, 0, 1], "label": [10, 9, None]})
    labels = read_labels(frame, IncidenceData.from_sets([[0, 1, 2]]))
    assert (labels.y.tolist(), labels.class_names) == ([0, -1, 1], ["9", "10"])
    with pytest.raises(InputError, match="two nodes are named '0'"):
        read_labels(frame, ["0", "0"])


def test_every_node_needs_a_category(save):
    text = "protein,species\nNA,yeast\n007,fly\n7,fly\n"
    category, names = read_categories(save(text + "Jose\u0301,yeast\n"), NODES)
    assert (category.tolist(), names) == ([1, 0, 0, 1], ["fly", "yeast"])
    with pytest.raises(InputError, match="no category for node 'José'"):
        read_categories(save(text), NODES)


def test_features(save):
    x = torch.tensor([[1.5, 2], [3, -4], [5, 6.25], [7, 8]])
    frame = pd.DataFrame(x.numpy(), index=NODES)[::-1]
    texts = [
        frame.to_csv(),
        frame.to_csv(header=False),
        frame.to_csv(index_label="doc", sep=";", decimal=","),
        frame.rename_axis("node").reset_index().to_csv(lineterminator="\n").replace("\n", ",\n"),
    ]
    for table in [frame, *(save(text, f"{i}.csv") for i, text in enumerate(texts))]:
        assert torch.equal(read_features(table, NODES).x, x)


def test_features_by_column_name_and_for_further_nodes(save):
    path = save("node,A,b\nnew,5,6\n7,1,2\n7,1,2\n")
    features = read_features(path, ["7"], columns=["b", "a"], unknown="append")
    assert (features.x.tolist(), features.node_names) == ([[2, 1], [6, 5]], ["7", "new"])


@pytest.mark.parametrize(
    "text, message",
    [
        ("node,a\n7,1\n", "no features for node 'NA'"),
        ("node,a,b\n7,1,2\nNA,3,$5\n", r"row 3: '\$5' in column 'b'"),
        ("node,a\n7,1\nNA,2\n7,3\n", "row 4: node '7' has other features in row 2"),
        ("node,a,a\n7,1,2\nNA,3,4\n", "two columns called 'a'"),
    ],
)
def test_bad_features(save, text, message):
    with pytest.raises(InputError, match=message):
        read_features(save(text), ["7", "NA"])


def test_a_series_is_indexed_by_node():
    assert read_labels(pd.Series({"7": "b", "NA": "a"}), NODES).y.tolist() == [0, -1, 1, -1]


@pytest.mark.parametrize(
    "text, several, message",
    [
        ("node,a,b\n7,1,0\nNA,0,1\n", False, "no column is known to be the label"),
        ("node,a,b\n7,1,1\nNA,0,1\n", True, "no column is known to be the label"),
        ("node,label\n7,a\nNA,a;b\n", True, "row 3: the label 'a;b' may be a list"),
        ("node,label\n7,0\nNA,1\n007,2\nJosé,-1\n", False, "row 5: '-1' may mean"),
    ],
)
def test_other_ways_to_write_labels_give_no_false_classes(save, text, several, message):
    with pytest.raises(InputError, match=message):
        read_labels(save(text), NODES, multi_label=several)
    assert read_labels(save(text), NODES, label=1, multi_label=several, exact=True).mask[2]


def test_signs_are_classes(save):
    path = save("node,mood,sure\n7,-1,1\nNA,0,1\n007,1,0\n")
    assert read_labels(path, NODES, label="mood").class_names == ["-1", "0", "1"]


def test_lists_and_float_ids_in_a_frame():
    frame = pd.DataFrame({"node": [12345678901234.0, 7.0], "label": [["a", "b"], ["b"]]})
    nodes = ["7", "12345678901234"]
    for table in (frame, frame.explode("label")):
        labels = read_labels(table, nodes, multi_label=True)
        assert labels.y.tolist() == [[False, True], [True, True]]


@pytest.mark.parametrize("mark", [";", "|", ", "])
def test_lists_of_labels_are_split_on_request(save, mark):
    path = save(f"node\tlabel\n7\tGO:1{mark}GO:2\nNA\tGO:2{mark}GO:3\n007\t\n")
    for several in (False, True):
        with pytest.raises(InputError, match="row 2.*may be a list") as caught:
            read_labels(path, NODES, multi_label=several)
    labels = read_labels(path, NODES, multi_label=True, split=caught.value.options[0].value)
    assert labels.class_names == ["GO:1", "GO:2", "GO:3"]
    assert labels.y.int().tolist() == [[0, 1, 1], [0, 0, 0], [1, 1, 0], [0, 0, 0]]
    assert len(read_labels(path, NODES, split=False).class_names) == 2


@pytest.mark.parametrize("value", [lambda i: f"{1.37 * i:.2f}", lambda i: 1900 + i, "P{}".format])
def test_measurements_and_ids_are_no_classes(value):
    nodes = [f"n{i}" for i in range(141)]
    frame = pd.DataFrame({"node": nodes, "label": list(map(value, range(141)))})
    with pytest.raises(InputError, match="exact=True"):
        read_labels(frame, nodes)
    assert len(read_labels(frame, nodes, exact=True).class_names) == 141


def test_strings_annotations(save):
    text = "#node\tidentifier\tcategory\tterm ID\tterm description\n" + "".join(
        f"{gene}\t4932.Y{gene}\tGO Process\t{term}\tGrowth, slow\n"
        for gene, term in [("ACT1", "GO:1"), ("ACT1", "GO:2"), ("MYO2", "GO:2")]
    )
    labels = read_labels(save(text), ["MYO2", "ACT1"], multi_label=True)
    assert (labels.class_names, labels.y.int().tolist()) == (["GO:1", "GO:2"], [[0, 1], [1, 1]])


@pytest.mark.parametrize(
    "values", [(1700000001, 1700000002), (1e-60, 1.0), (48.8583701, 48.8583702), (2**24, 2**24 + 1)]
)
def test_features_are_kept_apart(save, values):
    x = read_features(save("node,f\na,{}\nb,{}\n".format(*values)), ["a", "b"]).x
    assert x.view(-1).tolist() == list(values)


def test_ordinary_features_have_the_default_type(save):
    features = read_features(save("node,f,g\na,0.1,83240525\nb,7,5\nc,,\n"), ["a", "b", "c"])
    assert (features.x.dtype, features.feature_names) == (torch.float32, ["f", "g"])


def test_a_feature_that_is_the_label_is_refused_in_either_order(save):
    path = save("node,f,class\n0,5,1\n1,6,1\n2,7,2\n3,8,2\n")
    with_x, with_y = (IncidenceData.from_sets([[0, 1, 2, 3]]) for _ in range(2))
    with_x.x, with_x.feature_names, _ = read_features(path, with_x)
    with_y.y = read_labels(path, with_y).y
    for read, data in ((read_labels, with_x), (read_features, with_y)):
        with pytest.raises(InputError, match="column 'class' gives away the label"):
            read(path, data)


def test_a_typeset_minus_is_read_and_merged_integers_are_refused(save):
    x = read_features(save("node,f\na,\N{MINUS SIGN}1.5\nb,2\n"), ["a", "b"]).x
    assert x.tolist() == [[-1.5], [2]]
    with pytest.raises(InputError, match="row 2: column 't' has numbers too long"):
        read_features(save(f"node,t\na,{17 * 10**17}\nb,{17 * 10**17 + 1}\n"), ["a", "b"])


def test_a_column_with_no_known_node_is_asked_about(save):
    path = save("id,name,label\n1,a,x\n2,b,y\n")
    with pytest.raises(InputError) as caught:
        read_labels(path, ["a", "b"])
    assert [option.name for option in caught.value.options] == ["node"]
    assert read_labels(path, ["a", "b"], node="name").class_names == ["x", "y"]
