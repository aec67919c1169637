import csv
import io as streams
import random

import pytest

from torch_geometric_hmn import io
from torch_geometric_hmn.io import InputError

NOTES = ['"open', "plain", 'shut"', '5" nail', '"', '"Hi" there', '"two "x" more', '"whole"', ""]


@pytest.mark.parametrize("seed", range(40))
def test_between_tabs_a_stray_quote_swallows_no_row(save, members, seed):
    rng = random.Random(seed)
    place, end = rng.randrange(3), rng.choice(["\n", "\r\n", "\r"])
    rows = [["node", "edge"], *([f"n{i}", "e"] for i in range(8))]
    for row in rows:
        row.insert(place, "note" if row is rows[0] else rng.choice(NOTES))
    path = save(end.join(map("\t".join, rows)) + rng.choice(["", end]))
    assert members(io.read_table(path, weight=False)) == {"e": [f"n{i}" for i in range(8)]}


def test_edges_and_labels_keep_their_rows(save):
    body = 'a\tb\t"open\nb\tc\tx\nc\td\tsays "hi"\nd\te\tx\n'
    assert io.read_edges(save("source\ttarget\tnote\n" + body), kind=False).num_edges == 8
    assert io.read_labels(save("node\tlabel\tnote\n" + body), list("abcd")).mask.all()


@pytest.mark.parametrize("sep", ",;|")
@pytest.mark.parametrize("later", ["x", 'says "hi" twice', '"whole"'])
def test_between_other_marks_it_is_an_error(save, sep, later):
    text = f'node,edge,note\na,e,x\nb,e,"open\nc,f,x\nd,f,{later}\n'.replace(",", sep)
    with pytest.raises(InputError, match="row 3.*close its quote"):
        io.read_table(save(text))


@pytest.mark.parametrize("sep", ",;\t")
def test_a_quoted_text_may_have_several_lines(save, members, sep):
    text = streams.StringIO()
    notes = ["one\ntwo", f'one{sep}"two"\n{sep}three\nfour', "end\n"]
    rows = [("node", "edge", "note"), *((f"n{i}", "e", note) for i, note in enumerate(notes))]
    csv.writer(text, delimiter=sep).writerows(rows)
    assert members(io.read_table(save(text.getvalue()), sep=sep)) == {"e": ["n0", "n1", "n2"]}


@pytest.mark.parametrize(("last", "warns"), [('d,f,5"', True), ('the end"', False)])
def test_rows_between_two_stray_quotes_are_pointed_out(save, caplog, last, warns):
    io.read_table(save(f'node,edge,note\na,e,x\nb,e,"open\nc,f,x\n{last}\ne,f,x\n'))
    assert ("row 3: a quoted cell takes in the lines below" in caplog.text) == warns
