import random

import pandas as pd
import pytest

from torch_geometric_hmn import io
from torch_geometric_hmn.data import HEAD, TAIL

BASKETS = "customer,day,item\nann,mon,tea\nann,tue,jam\nbob,mon,tea\nann,mon,egg\n"


def test_several_columns_are_one_key(save, members):
    expected = {"ann, mon": ["tea", "egg"], "ann, tue": ["jam"], "bob, mon": ["tea"]}
    assert members(io.read_table(save(BASKETS), hyperedge=["customer", "day"])) == expected
    path = save(BASKETS.partition("\n")[2])
    assert members(io.read_table(path, hyperedge=(0, 1), header=False)) == expected
    path = save(BASKETS.replace("ann,mon,egg\n", "").replace("tea", "tea;egg", 1))
    assert members(io.read_table(path, hyperedge=[0, 1], header=True, split=";")) == expected


@pytest.mark.parametrize("seed", range(5))
def test_no_two_keys_merge(seed):
    rng = random.Random(seed)
    parts = ["a", "a, a", '"a', 'a"', '"a, a"', "a,", ", a"]
    frame = pd.DataFrame({column: rng.choices(parts, k=300) for column in "xyz"}).assign(node="n")
    data = io.read_table(frame, hyperedge=list("xyz"))
    expected = frame.groupby(list("xyz"), sort=False).ngroup()
    assert data.hyperedge_index[1].tolist() == expected.tolist()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"hyperedge": ["customer", "week"]}, "no free column for `hyperedge='week'`"),
        ({"hyperedge": ["day", "day"]}, "no free column"),
        ({"hyperedge": []}, "is no column"),
        ({"node": ["item", "day"]}, "is no column"),
        ({"hyperedge": ["customer", "day"]}, "row 6: the hyperedge is empty"),
    ],
)
def test_wrong_keys(save, advice, options, message):
    advice(io.read_table, save(BASKETS + "cy,,tea\n"), match=message, **options)


@pytest.mark.parametrize("values", [("1.5e-09", "2.2e-07"), ("0.05", "1"), ("0,05", "0,3")])
@pytest.mark.parametrize("header", ["gene\tpvalue\n", ""])
def test_measurements_are_no_hyperedges(save, advice, header, values):
    path = save(header + "Abc1\t{}\nDef2\t{}\n".format(*values))
    (chosen,) = advice(io.read_table, path, match="measurements")
    assert io.read_table(path, split=False, **chosen).hyperedge_names == list(values)


@pytest.mark.parametrize("body", ["a;1,5\nb;2,7\n", "a;<0.001\nb;0.3\n", "a;2.5%\nb;7%\n"])
def test_measurements_as_people_write_them(save, advice, body):
    advice(io.read_table, save("gene;change\n" + body), header=True, match="measurements")


def test_measurements_are_no_nodes_but_a_header_vouches_for_numbers(save, advice):
    advice(io.read_table, save("logFC,symbol\n-1.5,Abc1\n0.3,Def2\n"), match="so no nodes")
    assert io.read_table(save("author,paper\nann,1706.03762\n")).hyperedge_names == ["1706.03762"]


@pytest.mark.parametrize(
    "header",
    ["reaction,metabolite", "Reaction ID,compound", "pathway,reaction", "order_id,product"],
)
def test_what_has_members_does_not_become_the_nodes_by_position(save, advice, members, header):
    path = save(f"{header}\nR1,atp\nR1,adp\nR2,atp\n")
    as_hyperedges, as_nodes = advice(io.read_table, path)
    assert members(io.read_table(path, **as_hyperedges)) == {"R1": ["atp", "adp"], "R2": ["atp"]}
    assert io.read_table(path, **as_nodes).node_names == ["R1", "R2"]


@pytest.mark.parametrize("codes", [["02.13", "10.01"], ["2.7", "2.7.1"]])
def test_numbered_classes_are_no_measurements(save, codes):
    path = save("gene,class\na,{}\nb,{}\n".format(*codes))
    assert io.read_table(path, header=True).hyperedge_names == codes


def test_reactions_that_need_no_question(save, members):
    assert io.read_table(save("reaction,subsystem\nR1,s\nR2,s\n")).hyperedge_names == ["s"]
    assert members(io.read_table(save("metabolite,reaction\natp,PGK\n"))) == {"PGK": ["atp"]}
    path = save("reaction,metabolites\nR1,atp;adp\nR2,atp\n")
    assert members(io.read_table(path, split=";")) == {"R1": ["atp", "adp"], "R2": ["atp"]}


@pytest.mark.parametrize(
    "tail, head",
    [("substrate", "product"), ("Reactants", "Products"), ("input", "output"), (-1, 1)],
)
def test_words_for_directions(save, tail, head):
    data = io.read_table(save(f"node,edge,direction\na,r,{tail}\nb,r,{head}\n"))
    assert data.incidence_role.tolist() == [TAIL, HEAD]


def test_directions_under_another_header_are_not_overlooked(save, advice):
    path = save("metabolite,reaction,role\na,r,substrate\nb,r,product\n")
    use, leave = advice(io.read_table, path)
    assert io.read_table(path, **use).incidence_role.tolist() == [TAIL, HEAD]
    assert io.read_table(path, **leave).incidence_role is None


@pytest.mark.parametrize(
    "text, read",
    [
        ("metabolite,reaction,coefficient\na,r,-2\nb,r,1\nc,r,0\nb,s,-0.5\n", io.read_table),
        (
            "node,edge,weight,direction\na,r,-2,substrate\nb,r,1,\nb,s,0.5,substrate\n",
            io.read_table,
        ),
        ("metabolite,r,s\na,-2,0\nb,1,-0.5\n", io.read_matrix),
    ],
)
def test_signs_as_directions(save, members, text, read):
    data = read(save(text), signed=True)
    assert members(data) == {"r": ["a", "b"], "s": ["b"]}
    assert data.incidence_weight.tolist() == [2, 1, 0.5]
    assert data.incidence_role.tolist() == [TAIL, HEAD, TAIL]


def test_a_column_that_is_turned_off_is_not_asked_about(save):
    data = io.read_table(save("node,edge,hyperedge_weight\na,e,0\n"), hyperedge_weight=False)
    assert data.hyperedge_weight is None and data.incidence_weight is None


def test_signs_that_are_not_there_or_disagree(save, advice):
    advice(io.read_table, save("node,edge\na,r\n"), signed=True, match="no weights")
    path = save("node,edge,weight,direction\na,r,1,tail\nb,r,-1,head\n")
    advice(io.read_table, path, signed=True, match="row 3: a head has a negative weight")


@pytest.mark.parametrize(
    "text, weights",
    [
        ("node,edge,amount\na,e,19\nb,e,20\n", [19, 20]),
        ("node;edge;weight\na;e;1,250\nb;e;3\n", [1.25, 3]),
        ("node;edge;weight\na;e;1.250\nb;e;3\n", [1.25, 3]),
        ("node,edge,edge_weight\na,e,1\nb,e,2\n", [1, 2]),
    ],
)
def test_the_advice_on_weights_gives_them(save, advice, text, weights):
    first = advice(io.read_table, save(text))[0]
    assert io.read_table(save(text), **first).incidence_weight.tolist() == weights


@pytest.mark.parametrize(
    "contents, answer",
    [
        ("a:é\nb:é\n", {"sep": ":"}),
        ("node,edge\na,é\nb,é\n".encode("cp1252"), {"encoding": "cp1252"}),
        ("room,edge,who\nu,é,a\nv,é,b\n", {"node": "who"}),
    ],
)
def test_the_advice_that_leaves_the_value_to_the_user(save, advice, members, contents, answer):
    assert advice(io.read_table, save(contents)) == [{name: ...} for name in answer]
    assert members(io.read_table(save(contents), **answer)) == {"é": ["a", "b"]}


@pytest.mark.parametrize(
    "text, y",
    [
        ("node,label\na,x\nghost,y\n", [0, -1]),
        ("node,label\na,Sport\nb,sport\n", [0, 1]),
        ("node,label\na,x\na,y\n", [[True, True], [False, False]]),
        ("node,label\na,1.5\nb,2.5\n", [0, 1]),
        ("pupil,subject\na,x\nb,y\n", [0, 1]),
    ],
)
def test_the_advice_on_labels_gives_them(save, advice, text, y):
    first = advice(io.read_labels, save(text), ["a", "b"])[0]
    assert io.read_labels(save(text), ["a", "b"], **first).y.tolist() == y


@pytest.mark.parametrize("title", ["icd9", "arXiv", "diagnosis code", "doc_id"])
def test_codes_with_a_point_are_names(save, members, title):
    path = save(f"patient,{title}\na,250.01\nb,250.01\n")
    assert members(io.read_table(path)) == {"250.01": ["a", "b"]}


@pytest.mark.parametrize("title", ["lipid", "logFC"])
def test_measurements_with_a_typeset_minus_are_asked_about(save, advice, title):
    path = save(f"gene,{title}\na,\N{MINUS SIGN}0.5\nb,\N{MINUS SIGN}1.2\n")
    assert advice(io.read_table, path, match="measurements") == [{"hyperedge": title}]


@pytest.mark.parametrize("title", ["term", "GO ID"])
def test_terms_before_their_genes_are_asked_about(save, advice, members, title):
    path = save(f"{title},gene\nGO:1,a\nGO:1,b\nGO:2,a\n")
    as_hyperedges, _ = advice(io.read_table, path)
    assert members(io.read_table(path, **as_hyperedges)) == {"GO:1": ["a", "b"], "GO:2": ["a"]}


def test_products_among_other_things_are_no_directions(save, advice):
    text = "node,hyperedge,type\na,e,product\nb,e,{}\n"
    assert io.read_table(save(text.format("service"))).incidence_role is None
    for other, role in (("reactant", TAIL), ("product", HEAD)):
        path = save(text.format(other))
        use, _ = advice(io.read_table, path)
        assert io.read_table(path, **use).incidence_role.tolist() == [HEAD, role]
