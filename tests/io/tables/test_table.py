import csv
import gzip
import io
import random

import pandas as pd
import pytest
import torch

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.io import InputError, read_hyperedges, read_table
from torch_geometric_hmn.io.files import read_bytes

BODY = "NA,null,1.5\n007,null,2\nJosé,null,0.25\nJosé,nan,1250.5\n7,nan,3\n"
CLEAN = "node,hyperedge,weight\n" + BODY
ROWS = [
    ("NA", "null", 1.5),
    ("007", "null", 2),
    ("José", "null", 0.25),
    ("José", "nan", 1250.5),
    ("7", "nan", 3),
]


def rows(data):
    columns = [
        [names[i] for i in ids]
        for names, ids in zip((data.node_names, data.hyperedge_names), data.hyperedge_index)
    ]
    if data.incidence_weight is not None:
        columns.append(data.incidence_weight.tolist())
    return list(zip(*columns))


SAME = {
    "clean": CLEAN,
    "no header": BODY,
    "own header": "Author,Paper,Share\n" + BODY,
    "capitals": " NODE ,Hyper-Edge,Weight\n" + BODY,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "blanks": CLEAN.replace(",", " "),
    "padding": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "empty rows": "\n" + CLEAN.replace("\n007", "\n\n,,\n  \n007") + ",,\n\n",
    "title": "Papers, by author\n\n" + CLEAN,
    "padded title": "Papers,,\n,,\nAuthor,Paper,Share\n" + BODY,
    "export details": "Exported,today,noon\nsep=,\n" + CLEAN,
    "comments": "# a, b, c\n#more\n" + BODY,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("\n7,", "\nnode,hyperedge,weight\n7,"),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "reordered": "weight,note,edge,node\n" + "".join(f"{w},x,{e},{n}\n" for n, e, w in ROWS),
    "pandas index": pd.DataFrame(ROWS, columns=["a", "b", "share"]).to_csv(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "comment with a comma": "#made by x, 2024, v1\n" + BODY,
    "code fence": f"```\n{CLEAN}```\n",
    "usual headers and notes": "count,word,document,notes\n"
    + "".join(f"{w},{e},{n},x\n" for n, e, w in ROWS),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them(save, form):
    data = read_table(save(SAME[form]))
    assert rows(data) == ROWS
    assert (data.num_nodes, data.num_hyperedges) == (4, 2)


@pytest.mark.parametrize(
    "contents, message",
    [
        ("", "is empty"),
        ("node,hyperedge", "no rows of data"),
        ("a\nb\n", "single column"),
        (CLEAN + "end\n", "row 7: expected 3 cells"),
        ("who,paper,share\n,p,1\n,q,2\n", "row 2: the node is empty"),
        (CLEAN + "\nx,e,n/a\n", r"row 8: 'n/a' in column 'weight' is not a plain number"),
        (CLEAN + "x,e,\n", "row 7: the empty cell"),
        (CLEAN + "x,e,inf\n", "row 7.*not a finite"),
        (CLEAN + "x,e,1e60\n", "row 7.*not a finite"),
        (CLEAN + "x,e,1e-60\n", "row 7.*would become 0"),
        (CLEAN + "x,e,0\ny,e,1e-400\n", "row 8.*would become 0"),
        ("s1,A;B\ns2,B;C\n", "';' or ',' may separate"),
        (CLEAN + "x,e,1,5\n", "row 7: expected 3 cells.*found 4"),
        (CLEAN + 'x,e,"1,234.5"\n', "row 7.*both"),
        ("Title\n" + CLEAN + ",,\nTotal,,9\n", "row 9: the hyperedge is empty"),
        ("node;edge;weight\na;e;1,250\nb;e;3\n", "row 2.*decimal comma or a thousands"),
        ("x,e\n" + BODY, "row 1.*does not match"),
        ('node,edge\na,"e\nb,f\nc,g\n', "row 2.*close its quote"),
        ("node,edge,year\na,e,1999\n", "'year' may or may not be the weight"),
        ("node,Node,edge\na,b,c\n", "two columns"),
        ("post,lemma\nd1,lemma\nd2,x\nd3,x\n", "may be a header or data"),
        ("a,e,n/a\na,f,1\nb,e,2\n", "row 1: 'n/a'"),
        ("Q9X1,K2a\nP0A,L\nP1B,L\n", "may be a header or data"),
        ("node,edge,direction\na,e,up\n", "row 2: 'up' is not a direction"),
        ("node,edge,edge_weight\na,e,1\nb,e,2\n", "row 3.*weight 2 here but 1 in row 2"),
        (CLEAN.encode("cp1252"), "line 4.*not utf-8"),
        (gzip.compress(CLEAN.encode())[:-12], "cut off"),
    ],
)
def test_the_message_names_the_cause(save, contents, message):
    with pytest.raises(InputError, match=message):
        read_table(save(contents))


@pytest.mark.parametrize(
    "text, count",
    [
        ("author,paper\nann,p\nbob,p\n", 2),
        ("ann,p\nbob,p\n", 2),
        ("n1,e1\nn2,e2\nn3,e2\n", 3),
        ("0,0\n1,1\n", 2),
        ("ann,node,1\nbob,edge,2\n", 2),
        ("doc,word\n1,2\n", 1),
        ("a,e,1", 1),
        ("document,word,count\nd,word,1\nd,document,2\n", 2),
        ("Document,Word\nd,Word\nd,Document\n", 2),
        ("d1,word\nd2,word\n", 2),
    ],
)
def test_first_row_is_kept_if_it_is_data(save, text, count):
    assert read_table(save(text)).num_incidences == count


def test_options_settle_what_is_ambiguous(save):
    path = save("year;Paper;who;share\n1999;p;é;1,250\n".encode("cp1252"))
    options = {"node": "WHO", "hyperedge": 1, "decimal": ",", "encoding": "cp1252"}
    assert rows(read_table(path, weight="share", **options)) == [("é", "p", 1.25)]
    assert rows(read_table(path, weight=False, **options)) == [("é", "p")]
    assert rows(read_table(save("a:b\nc:d\n"), sep=":", header=False)) == [("a", "b"), ("c", "d")]
    with pytest.raises(InputError, match="columns are 'node', 'hyperedge'"):
        read_table(save(CLEAN), node="nobody")


def test_directions_and_hyperedge_weights(save):
    text = "node,edge,direction,hyperedge_weight\na,e,Tail,2\nb,e,head,2\na,f,,3\n"
    data = read_table(save(text))
    assert data.incidence_role.tolist() == [TAIL, HEAD, 0]
    assert data.hyperedge_weight.tolist() == [2, 3] and data.incidence_weight is None
    assert read_table(save("a,e,1,tail\nb,e,2,head\n")).incidence_role.tolist() == [TAIL, HEAD]


def test_sets_matrix_frame_and_file_agree(save):
    sets = IncidenceData.from_sets([{0: 1, 1: 2, 2: 5}, {2: 1, 3: 3}, {0: 0.5, 4: 4}])
    frame = pd.DataFrame(sets.hyperedge_index.T.numpy(), columns=["node", "hyperedge"])
    frame["weight"] = sets.incidence_weight.numpy()
    matrix = torch.zeros(5, 3).index_put_(tuple(sets.hyperedge_index), sets.incidence_weight)
    tables = [frame, frame.astype("category"), frame.astype(str), frame.set_index("node")]
    tables += [save(frame.to_csv(index=False))]
    for data in [*map(read_table, tables), IncidenceData.from_matrix(matrix)]:
        assert torch.equal(data.hyperedge_index, sets.hyperedge_index)
        assert torch.equal(data.incidence_weight, sets.incidence_weight)


def test_frames_with_mixed_and_missing_cells():
    frame = pd.DataFrame([[1, "e"], ["a", "e"], [None, None], [None, "f"]], index=[5, 6, 7, 8])
    assert rows(read_table(frame[:3])) == [("1", "e"), ("a", "e")]
    with pytest.raises(InputError, match="row 8: the node is empty"):
        read_table(frame)


@pytest.mark.parametrize("seed", range(20))
def test_any_names_survive_any_dialect(save, seed):
    rng = random.Random(seed)
    names = [
        f"a{''.join(rng.choices(list(',;| ü=0') + [chr(34), chr(39)], k=3))}z" for _ in range(9)
    ]
    expected = [(rng.choice(names), rng.choice(names), rng.randrange(99) / 4) for _ in range(30)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=rng.choice([0, 1, 2]))
    writer.writerows([("node", "hyperedge", "weight"), *expected])
    assert rows(read_table(save(text.getvalue()))) == expected


def test_many_blocks(save):
    count = 400_000
    data = read_table(save("".join(f"n{i % 1009},e{i // 7},{i % 5}\n" for i in range(count))))
    row = torch.arange(count)
    assert torch.equal(data.hyperedge_index, torch.stack([row % 1009, row // 7]))
    assert torch.equal(data.incidence_weight, (row % 5).float())
    assert data.hyperedge_names[-1] == f"e{(count - 1) // 7}"


def test_size_limit_holds_after_unpacking(save):
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        read_bytes(save(gzip.compress(bytes(2 << 20))), limit=1 << 20)


@pytest.mark.parametrize("sep", [",", ", ", "\t", " ", "  ", ";"])
def test_one_hyperedge_a_line(save, sep):
    text = '\ufeff# teams\r\n1,NA,007\r\n\r\n7\r\n"NA",1,\r\n'.replace(",", sep)
    expected = [("1", "2"), ("NA", "2"), ("007", "2"), ("7", "4"), ("NA", "5"), ("1", "5")]
    assert rows(read_hyperedges(save(text))) == expected


def test_real_hyperedge_list(real_data):
    path = real_data / "house-committees" / "hyperedges-house-committees.txt"
    lines = path.read_text().split()
    expected = [(node, str(i)) for i, line in enumerate(lines, 1) for node in line.split(",")]
    assert rows(read_hyperedges(path)) == expected


@pytest.mark.parametrize("odd_name", ["5", "05", "00", "+5", "0x5", "5.0", "9" * 9, "9" * 30])
def test_numbered_names(save, odd_name):
    rng = random.Random(0)
    expected = [(str(rng.randrange(30)), str(rng.randrange(9))) for _ in range(200)]
    expected.append((odd_name, "0"))
    data = read_table(save("".join(f"{node},{edge}\n" for node, edge in expected)))
    assert rows(data) == expected
    assert data.node_names == list(dict.fromkeys(node for node, _ in expected))


def test_a_point_between_semicolons_may_mark_thousands(save):
    text = "node;edge;count\na;e;2\nb;e;1.500\n"
    with pytest.raises(InputError, match="row 3.*thousands separator"):
        read_table(save(text))
    assert read_table(save(text), decimal=".").incidence_weight.tolist() == [2, 1.5]
    for plain in (text.replace(";", ","), text.replace("2", "2.0")):
        assert read_table(save(plain)).incidence_weight.tolist() == [2, 1.5]
