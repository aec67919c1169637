import datetime
import io as streams
import zipfile

import openpyxl
import pytest
from openpyxl.styles import PatternFill

from torch_geometric_hmn import io
from torch_geometric_hmn.io import InputError

MARCH, APRIL = datetime.datetime(2024, 3, 1), datetime.datetime(2024, 4, 1)


@pytest.fixture
def workbook(tmp_path):
    """Saves rows, with ranges merged, cells filled with colour, and bytes of the XML replaced."""

    def write(*rows, merged=(), coloured=(), replaced=()):
        book, saved, path = openpyxl.Workbook(), streams.BytesIO(), tmp_path / "book.xlsx"
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        for cell in coloured:
            book.active[cell].fill = PatternFill("solid", fgColor="FF0000")
        book.save(saved)
        with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w", 8) as new:
            for name in old.namelist():
                part = old.read(name).replace(b"<v></v>", b"<v/>").replace(b"<v />", b"<v/>")
                for before, after in replaced:
                    part = part.replace(before, after)
                new.writestr(name, part)
        return path

    return write


def test_a_value_merged_over_rows_is_in_all_of_them(workbook, members):
    rows = [["a", "x"], ["b"], ["c"], ["d", "y"]]
    path = workbook(["Title"], ["node", "label"], *rows, merged=["A1:B1", "B3:B5"])
    assert io.read_labels(path, list("abcd")).y.tolist() == [0, 0, 0, 1]
    assert io.read_groups(path, list("abcd"), group="label").tolist() == [0, 0, 0, 1]
    path = workbook(["node", "hyperedge"], *rows, merged=["B2:B4", "B5:B9"])
    assert members(io.read_table(path)) == {"x": ["a", "b", "c"], "y": ["d"]}


def test_a_number_merged_over_a_block(workbook, members):
    path = workbook(["gene", "s", "t", "u"], ["a", 1], ["b", None, None, 1], merged=["B2:C3"])
    assert members(io.read_matrix(path)) == {"s": ["a", "b"], "t": ["a", "b"], "u": ["b"]}


@pytest.mark.parametrize(
    "value, message",
    [
        ("#N/A", "a spreadsheet's error"),
        ("#REF!", "a spreadsheet's error"),
        (MARCH, "date"),
        (datetime.time(1, 2), "date"),
        ("=A2", "a formula with no stored value"),
    ],
)
@pytest.mark.parametrize(
    "read, header, usual",
    [
        (io.read_table, "hyperedge", "e"),
        (io.read_edges, "target", "e"),
        (io.read_matrix, "s", 1),
        (lambda path: io.read_labels(path, list("abc")), "label", "x"),
        (lambda path: io.read_categories(path, list("abc")), "category", "x"),
        (lambda path: io.read_groups(path, list("abc")), "group", "x"),
        (lambda path: io.read_features(path, list("abc")), "f", 1.5),
    ],
)
def test_what_is_no_name_or_number_is_shown_with_its_cell(
    workbook, read, header, usual, value, message
):
    first = "source" if header == "target" else "node"
    path = workbook([first, header], ["a", usual], [], ["b", value], ["c", usual])
    if (header, value) == ("f", "#N/A"):  # a lookup that found nothing leaves a gap
        assert read(path).x.isnan().view(-1).tolist() == [False, True, False]
        return
    with pytest.raises(InputError, match=rf"\(cell B4\) .*{message}"):
        read(path)


def test_errors_can_be_left_out(workbook, advice, members):
    path = workbook(["node", "edge"], ["a", "e"], ["#N/A", "e"], ["#REF!", "f"], ["b", "f"])
    (first,) = advice(io.read_table, path)
    (both,) = advice(io.read_table, path, **first)
    assert members(io.read_table(path, **both)) == {"e": ["a"], "f": ["b"]}
    assert advice(io.read_table, path, missing=False, match="cell A3")


def test_columns_that_are_not_used_may_hold_anything(workbook, members):
    rows = [["a", "e", "#REF!"], ["b", "e", MARCH], ["c", "f", "=1"], ["d", "f", 'two\n"lines']]
    path = workbook(["node", "edge", "note"], *rows)
    assert members(io.read_table(path, weight=False)) == {"e": ["a", "b"], "f": ["c", "d"]}


def test_a_column_of_dates_holds_names(workbook, members):
    expected = {"2024-03-01 00:00:00": ["a", "b"], "2024-04-01 00:00:00": ["b"]}
    path = workbook(["node", "edge"], ["a", MARCH], ["b", MARCH], ["b", APRIL])
    assert members(io.read_table(path)) == expected
    path = workbook(["node", MARCH, APRIL], ["a", 1, 0], ["b", 1, 1])
    assert members(io.read_matrix(path)) == expected


def test_a_day_as_a_date_and_as_text_is_not_two_names(workbook):
    with pytest.raises(InputError, match="cell B2.* date"):
        io.read_table(workbook(["node", "edge"], ["a", MARCH], ["b", "2024-03-01"]))


@pytest.mark.parametrize("title", [MARCH, "#REF!", "=A1"])
def test_a_header_that_names_a_hyperedge_is_judged_too(workbook, title):
    with pytest.raises(InputError, match="header .* of column 3"):
        io.read_matrix(workbook(["node", "TP53", title], ["a", 1, 0], ["b", 1, 1]))


def test_a_long_id_that_became_a_number(workbook):
    with pytest.raises(InputError, match="cell A3.*lost digits"):
        io.read_table(workbook(["node", "edge"], ["Abc1", "e"], [2310009e13, "e"]))
    path = workbook(["node", "f"], ["a", 2.0**70], ["b", 1])
    assert io.read_features(path, ["a", "b"]).x.tolist() == [[2.0**70], [1]]


def test_formulas_count_by_their_stored_values(workbook):
    rows = ["node", "f", "g"], ["a", 1, "=B2-1"], ["b", 1, "=B3-1"]
    zero, computed = (b"<v/>", b"<v>0</v>"), (b'fullCalcOnLoad="1"', b"")
    for replaced in ([], [computed], [zero]):
        with pytest.raises(InputError, match="cell C2.*no stored value"):
            io.read_features(workbook(*rows, replaced=replaced), ["a", "b"])
    path = workbook(*rows, replaced=[zero, computed])
    assert io.read_features(path, ["a", "b"]).x.tolist() == [[1, 0], [1, 0]]
    rows = ["node", "label"], ["a", "x"], ["b", '=""']
    path = workbook(*rows, replaced=[(b"><f>", b' t="str"><f>'), computed])
    assert io.read_labels(path, ["a", "b"]).y.tolist() == [0, -1]


def test_a_whole_row_of_formulas_is_not_dropped(workbook):
    with pytest.raises(InputError, match="cell A3.*no stored value"):
        io.read_table(workbook(["node", "edge"], ["a", "e"], ["=A2", "=B2"]))


def test_line_breaks_in_cells_are_kept_and_do_not_shift_rows(workbook, members):
    rows = ["edge", "members"], ["e", "a\nb"], ["f", "b\nc"]
    assert members(io.read_table(workbook(*rows), split="\n")) == {"e": ["a", "b"], "f": ["b", "c"]}
    with pytest.raises(InputError, match="cell B4"):
        io.read_table(workbook(*rows, ["g", "#REF!"]), split="\n")


def test_empty_cells_count_for_nothing(workbook):
    rows = [[f"n{i}", f"e{i // 9}"] for i in range(500)]
    path = workbook(["node", "edge"], *rows, coloured=["XFD5", "A1048576"])
    assert io.read_table(path).num_incidences == 500


def test_a_row_past_the_last_is_refused(workbook):
    far = [(b'r="2"', b'r="2000000000"'), (b'r="A2"', b'r="A2000000000"')]
    with pytest.raises(InputError, match="row 2,000,000,000 is past the limits"):
        io.read_table(workbook(["node", "edge"], ["a", "e"], replaced=far))


def test_a_value_in_the_last_column_of_a_long_sheet_is_named(workbook):
    rows = [["a", "e"]] * 2000
    with pytest.raises(InputError, match="filled up to column XFD"):
        io.read_table(workbook(["node", "edge"], *rows, {"XFD": "note"}))
