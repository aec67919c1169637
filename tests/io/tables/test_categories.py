import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from torch_geometric_hmn import io
from torch_geometric_hmn.io.tables.categories import as_fitted

NAN = float("nan")


def table_of(features):
    return pd.DataFrame(features.x.numpy(), columns=features.feature_names)


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "node": [f"p{i}" for i in range(60)],
            "colour": rng.choice(["red", "NA", "a=b"], 60),
            "age": np.where(rng.random(60) < 0.2, np.nan, rng.integers(800, size=60) / 8),
            "member": rng.random(60) < 0.5,
        }
    )
    return frame


@pytest.mark.parametrize(
    "dialect", [{}, {"na_rep": "?"}, {"na_rep": "NaN"}, {"sep": "\t", "decimal": ","}, None]
)
def test_features_are_those_of_get_dummies(people, save, dialect):
    table = people if dialect is None else save(people.to_csv(index=False, **dialect))
    found = table_of(io.read_features(table, list(people.node)))
    expected = pd.get_dummies(people.drop(columns="node"), prefix_sep="=").astype("float32")
    pd.testing.assert_frame_equal(found, expected, check_like=True)


def test_a_stray_word_among_numbers_is_shown_and_kept(save, caplog):
    path = save("node,age\na,31\nb,refused\nc,45\nd,-999\ne,2\n")
    features = io.read_features(path, list("abcde"), missing="-999")
    assert features.feature_names == ["age", "age=refused"]
    expected = torch.tensor([[31, 0], [NAN, 1], [45, 0], [NAN, 0], [2, 0]])
    assert_close(features.x, expected, equal_nan=True)
    assert "row 3 has 'refused'" in caplog.text


def test_names_and_prose_are_left_out_and_rare_values_pooled(caplog):
    rows = range(1400)
    frame = pd.DataFrame({"node": rows, "mail": [f"{i}@x" for i in rows]})
    frame["town"] = [f"t{i % 400}" if i < 1200 else f"village {i}" for i in rows]
    found = table_of(io.read_features(frame, list(map(str, rows))))
    assert "'mail' is left out" in caplog.text and found.shape[1] == 401
    assert found["town=(rare)"].tolist() == [0] * 1200 + [1] * 200


def test_numbers_are_categories_if_pandas_says_so():
    frame = pd.DataFrame({"node": list("abc"), "zip": pd.Categorical([10, 20, None])})
    features = io.read_features(frame, list("abc"))
    assert features.feature_names == ["zip=(empty)", "zip=10", "zip=20"]
    assert features.x.tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


FITTED = ["doors=2", "doors=many", "age", "colour=(empty)", "colour=red", "colour=blue"]


@pytest.mark.parametrize(
    "text, expected",
    [
        ("node,colour,age,doors\na,green,,2\n", [1, 0, NAN, 0, 0, 0]),
        ("node,extra,doors,age,colour\na,x,many,7,\n", [0, 1, 7, 1, 0, 0]),
    ],
)
def test_another_table_gives_the_fitted_features(save, text, expected):
    path, expected = save(text), torch.tensor([expected], dtype=torch.float32)
    assert_close(io.read_features(path, ["a"], columns=FITTED).x, expected, equal_nan=True)
    x, names, _ = io.read_features(path, ["a"])
    assert_close(as_fitted(x, names, FITTED), expected, equal_nan=True)


def test_a_whole_column_that_is_lacking_is_an_error(save):
    path = save("node,age,doors\na,1,2\n")
    with pytest.raises(io.InputError, match="lacks the feature 'colour'"):
        io.read_features(path, ["a"], columns=FITTED)
    with pytest.raises(ValueError, match="lacks the feature 'colour="):
        as_fitted(*io.read_features(path, ["a"])[:2], FITTED)


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_categories_has_a_hyperedge_per_value(people, save, header):
    frame = people[["colour", "member"]].assign(size=np.arange(60) % 3, kind=["x", "y", ""] * 20)
    data = io.read_category_table(save(frame.to_csv(index=False, header=header)), label=3)
    members = pd.Series(data.hyperedge_index[0]).groupby(data.hyperedge_index[1].numpy())
    expected = [
        list(rows) for column in list(frame)[:3] for rows in frame.groupby(column).groups.values()
    ]
    assert sorted(members.agg(list)) == sorted(expected)
    assert data.hyperedge_names[0] == ("colour=NA" if header else "#1=NA")
    assert (data.node_names[:2], data.class_names) == (["1", "2"], ["x", "y"])
    assert data.y.tolist() == [0, 1, -1] * 20


def test_a_mark_that_stands_among_numbers_is_no_label(save):
    text = "size,region\n1.5,NA\n{},EU\n2.5,?\n"
    assert io.read_category_table(save(text.format(3)), label="region").class_names == ["EU", "NA"]
    assert io.read_category_table(save(text.format("NA")), label="region").y.tolist() == [-1, 0, -1]


def test_a_column_of_names_names_the_nodes(people):
    data = io.read_category_table(people.rename(columns={"node": "patient"}))
    assert data.node_names == list(people.node) and "age" in data.feature_names
    assert not any(name.startswith(("age", "patient")) for name in data.hyperedge_names)


def test_a_copy_of_the_labels_is_refused_but_a_perfect_feature_is_not(people):
    data = io.read_category_table(people.assign(shade=people.colour + " shade"), label="colour")
    assert "shade=red shade" in data.feature_names
    coded = people.assign(member=people.member * 1, card=people.member.map({True: "y", False: "n"}))
    assert "card=y" in io.read_category_table(coded, label="member").feature_names
    with pytest.raises(io.InputError, match="column 'copy' gives away the label"):
        io.read_category_table(people.assign(copy=people.colour), label="colour")


@pytest.mark.parametrize("title", ["order_id", "PassengerId", "Invoice No.", "Unnamed: 0"])
def test_a_column_that_numbers_the_rows_is_no_feature(title, caplog):
    names, serial = [f"n{i}" for i in range(30)], 7 * np.arange(30)
    others = {"paid": serial, "shop_id": serial % 4, "mass index": serial}
    frame = pd.DataFrame({"node": names, title: serial, **others})
    assert io.read_features(frame, names).feature_names == list(others)
    assert f"{title!r} is left out" in caplog.text
    assert io.read_features(frame, names, columns=[title]).x.view(-1).tolist() == list(serial)
