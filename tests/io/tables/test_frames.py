import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from torch_geometric_hmn import io
from torch_geometric_hmn.io import InputError

MARCH = datetime.datetime(2024, 3, 1)


@pytest.fixture(params=["parquet", "frame", "arrow frame", "parquet of an arrow frame"])
def stored(request, tmp_path):
    """The same typed columns in each container that keeps types."""

    def store(**columns):
        table, path = pa.table(columns), tmp_path / "t.parquet"
        if request.param == "parquet":
            pq.write_table(table, path)
            return path
        frame = table.to_pandas(types_mapper=pd.ArrowDtype if "arrow" in request.param else None)
        if "parquet" in request.param:
            frame.to_parquet(path)
            return path
        return frame

    return store


@pytest.mark.parametrize("a, b", [("a", "b"), (11, 12)])
def test_a_null_in_a_list_is_asked_about(stored, advice, members, a, b):
    table = stored(hyperedge=["e", "f"], members=[[a, None], [b, None]])
    (leave_out,) = advice(io.read_table, table, match="missing item of a list")
    assert members(io.read_table(table, **leave_out)) == {"e": [str(a)], "f": [str(b)]}
    table = stored(node=["e", "f"], label=[[a, None], [b]])
    (leave_out,) = advice(io.read_labels, table, ["e", "f"], multi_label=True)
    labels = io.read_labels(table, ["e", "f"], multi_label=True, **leave_out)
    assert labels.class_names == [str(a), str(b)]


@pytest.mark.parametrize(
    "lists",
    [
        pa.array([["a", "é"], [], None, ["a"]]),
        pa.array([[b"a", "é".encode()], [], None, [b"a"]]),
        pa.array([["a", "é"], [], None, ["a"]], pa.large_list(pa.large_string())),
    ],
)
def test_lists_of_any_type(stored, members, lists):
    data = io.read_table(stored(hyperedge=list("efgh"), members=lists))
    assert members(data) == {"e": ["a", "é"], "f": [], "g": [], "h": ["a"]}


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[("a", 1)], [("b", 2)]], pa.map_(pa.string(), pa.int64())),
        pa.array([{"a": 1}, {"a": 2}]),
        pa.array([[{"a": 1}], [{"a": 2}]]),
        pa.array([[["a"]], [["b"]]]),
        pa.array([b"\xff", b"\xfe"]),
    ],
)
def test_what_is_not_read_is_named_only_where_it_is_needed(stored, members, column):
    with pytest.raises(InputError, match="column 'members' is not read"):
        io.read_table(stored(hyperedge=["e", "f"], members=column))
    table = stored(node=["a", "b"], hyperedge=["e", "e"], more=column)
    assert members(io.read_table(table)) == {"e": ["a", "b"]}


@pytest.mark.parametrize(
    "kind, name",
    [
        (pa.timestamp("ns"), "2024-03-01 00:00:00.000000000"),
        (pa.timestamp("ms"), "2024-03-01 00:00:00.000"),
        (pa.date32(), "2024-03-01"),
    ],
)
def test_dates_keep_the_names_that_stored_models_have(stored, members, kind, name):
    days = pa.array([MARCH, MARCH]).cast(kind)
    assert members(io.read_table(stored(node=["a", "b"], edge=days))) == {name: ["a", "b"]}


def test_times_in_lists_do_too(stored, members):
    table = stored(edge=["e"], members=pa.array([[MARCH]], pa.list_(pa.timestamp("ms"))))
    assert members(io.read_table(table)) == {"e": ["2024-03-01T00:00:00.000"]}


@pytest.mark.parametrize("other", ["TP53", 7])
def test_a_date_among_names(other):
    frame = pd.DataFrame({"node": pd.Series([MARCH, other], dtype=object), "edge": "e"})
    with pytest.raises(InputError, match="row 0: '2024-03-01 00:00:00' in column 'node' .* date"):
        io.read_table(frame)


def test_long_ids_that_became_floats(stored):
    table = stored(node=[7.0, 2.0**60], edge=["e", "e"])
    with pytest.raises(InputError, match="row 1.*lost digits"):
        io.read_table(table)


def test_intervals_are_no_lists():
    frame = pd.DataFrame({"node": ["a", "b"], "edge": pd.cut([1, 15], [0, 10, 20])})
    assert io.read_table(frame).hyperedge_names == ["(0, 10]", "(10, 20]"]


def test_nan_is_no_class(stored):
    table = stored(node=["a", "b", "c"], label=pa.array([1.0, np.nan, 2.0], from_pandas=False))
    assert io.read_labels(table, list("abc")).y.tolist() == [0, -1, 1]


@pytest.mark.parametrize(
    "index, names",
    [
        (pd.Index(["b", "a"]), ["b", "a"]),
        (pd.Index([7, 5], name="node"), ["7", "5"]),
        (pd.RangeIndex(3, 5, name="node"), ["3", "4"]),
        (pd.Index([7, 5]), None),
    ],
)
def test_parquet_keeps_an_index_of_names(tmp_path, index, names):
    frame = pd.DataFrame({"f": [1.5, 2.5]} | ({} if names else {"node": ["x", "y"]}), index)
    frame.to_parquet(tmp_path / "t.parquet")
    features = io.read_features(tmp_path / "t.parquet", names or ["x", "y"])
    assert (features.x.tolist(), features.feature_names) == ([[1.5], [2.5]], ["f"])
