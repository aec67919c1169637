import datetime

import pandas as pd
import pytest

from torch_geometric_hmn import io

DAY = 86_400


def read(tmp_path, cells, title="date", **options):
    rows = [f"{node},{edge},{cell}" for node, edge, cell in zip("abac", "ppqq", cells)]
    (tmp_path / "t.csv").write_text("\n".join([f"node,hyperedge,{title}", *rows]))
    return io.read_table(tmp_path / "t.csv", **options)


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["2003", "2001", "", "1999.5"], [2001, 1999.5]),
        (["1970-01-03", "1970-01-02 00:01:00", "1970-01-02T02:00:00+02:00", ""], [DAY + 60, DAY]),
        (["02/01/1970", "02/01/1970", "14/01/1970", "14/01/1970"], [DAY, 13 * DAY]),
        (["01/14/1970", "01/14/1970", "01/02/1970", "01/02/1970"], [13 * DAY, DAY]),
    ],
)
def test_the_earliest_of_a_hyperedges_rows(cells, expected, tmp_path):
    assert read(tmp_path, cells, time=True).hyperedge_time.tolist() == expected
    assert read(tmp_path, cells, "when", time="when").hyperedge_time.tolist() == expected
    assert read(tmp_path, cells, "hyperedge_time").hyperedge_time.tolist() == expected


def test_a_frame_with_a_row_per_hyperedge():
    days = [datetime.datetime(1970, 1, 3), datetime.datetime(1970, 1, 2)]
    frame = pd.DataFrame({"user": ["a", "b"], "film": ["x", "y"], "date": days})
    timed = io.read_table(frame, member=["user", "film"], time=True)
    assert timed.hyperedge_time.tolist() == [2 * DAY, DAY]
    assert "hyperedge_time" not in io.read_table(frame, member=["user", "film"])


@pytest.mark.parametrize(
    "cells, message",
    [
        (["01/02/2020", "01/02/2020", "03/01/2020", "03/01/2020"], "day or the month first"),
        (["2020-01-01", "2020-01-01", "soon", "2020-01-01"], "row 4: 'soon' is no time"),
        (["2020-01-01", "2020-01-01", "", ""], "'q' has no time"),
    ],
)
def test_unclear_times(cells, message, tmp_path):
    with pytest.raises(ValueError, match=f"{message}.*time=False"):
        read(tmp_path, cells, time=True)
    assert "hyperedge_time" not in read(tmp_path, cells, time=False)
