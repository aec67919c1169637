import csv
import gzip
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from torch_geometric_hmn import io
from torch_geometric_hmn.io import InputError, files


@pytest.mark.parametrize("count, prefix", [(30_000, "g"), (3000, "g" * 3000)], ids=["many", "long"])
def test_one_cell_may_list_very_many_members(save, count, prefix):
    listed, limit = ";".join(f"{prefix}{i}" for i in range(count)), csv.field_size_limit()
    text = f"set,genes,again\ns,{listed},{listed[:99_999]}\nt,{prefix}1,x\n"
    data = io.read_table(save(text), split=";")
    assert data.hyperedge_index[0].tolist() == [*range(count), 1]
    assert csv.field_size_limit() == limit


def test_two_long_lists_in_one_row_are_refused():
    listed = ";".join(map("g{}".format, range(30_000)))
    with pytest.raises(InputError, match="a row for each name of its lists, is over the limit"):
        io.read_table(pd.DataFrame({"node": [listed], "edge": [listed]}), split=";")


@pytest.mark.parametrize("read", [io.read_table, io.read_hyperedges, io.read_obo])
@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_packed_blank_lines_are_refused(save, read, end):
    with pytest.raises(InputError, match="10 rows for each packed byte"):
        read(save(gzip.compress(end * 3_000_000), "t.gz"))


def test_the_advice_to_unpack_is_right(tmp_path, save, monkeypatch):
    monkeypatch.setattr(files, "_SMALL_BYTES", 1 << 20)
    text = "node,edge,note\na,e," + "x" * (3 << 20)
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", text)
    with pytest.raises(InputError, match="800 bytes for each packed byte.*plain text"):
        io.read_table(tmp_path / "t.zip")
    assert io.read_table(save(text)).node_names == ["a"]


def test_a_very_wide_table(save, members):
    count = 21_000
    rows = [["node", *(f"e{i}" for i in range(count))], [], ["a", *"01" * (count // 2)]]
    rows += [['"b,c"', *"1" * count]]
    data = io.read_matrix(save("\n".join(map(",".join, rows))))
    assert members(data) == {f"e{i}": ["a"] * (i % 2) + ["b,c"] for i in range(count)}


def test_too_many_columns(save):
    with pytest.raises(InputError, match="500,000 columns"):
        io.read_table(save(gzip.compress(b"a" + b"," * 2_000_000)))


def test_parquet_is_judged_by_what_it_states(tmp_path):
    same = pa.array(np.zeros(3_000_000, np.int8))
    pq.write_table(pa.table({"node": same, "edge": same}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="10 rows for each packed byte"):
        io.read_table(tmp_path / "t.parquet")


def test_plain_files_have_limits_of_rows_and_of_memory(save, monkeypatch):
    path = save("a,e\n" * 100)
    monkeypatch.setattr(files, "MAX_ROWS", 99)
    with pytest.raises(InputError, match="limit of 99 rows"):
        io.read_table(path)
    monkeypatch.setattr(files, "_SMALL_BYTES", 0)
    monkeypatch.setattr(files, "bytes_available", lambda: 1000)
    with pytest.raises(InputError, match="memory that are free"):
        io.read_table(path)


def test_very_many_rows_of_blanks_are_skipped(save, members):
    path = save("node,hyperedge\na,e\n" + " \n" * 25_000 + "b,e\n")
    assert members(io.read_table(path)) == {"e": ["a", "b"]}
