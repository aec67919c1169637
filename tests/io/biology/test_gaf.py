import pandas as pd
import pytest

from torch_geometric_hmn.io import InputError, read_gaf, read_gaf_terms, read_obo, read_terms

OBO = """format-version: 1.2

[Term]
id: GO:1
name: root: of all
namespace: process

[Term]
id: GO:2
namespace: process
alt_id: GO:20
is_a: GO:1 ! root

[Term]
id: GO:3
namespace: process
relationship: part_of GO:2 ! two
relationship: regulates GO:4
relationship: part_of GO:5

[Term]
id: GO:4
namespace: process
is_a: GO:1 {source="x"}

[Term]
id: GO:5
namespace: function

[Term]
id: GO:6
is_obsolete: true
replaced_by: GO:4

[Term]
id: GO:7
is_obsolete: true

[Typedef]
id: part_of
is_a: overlaps
"""


def gaf(*rows):
    lines = [
        f"DB\t{name}\t{name.lower()}\t{qualifier}\t{term}\tref\t{code}\t\tP\t\t\tprotein\t{taxon}"
        "\t20200101\tDB\t\t\r\n"
        for name, qualifier, term, code, taxon in rows
    ]
    return "\ufeff!gaf-version: 2.2\r\n" + "".join(lines)


TEXT = gaf(
    ("A", "involved_in", "GO:3", "IDA", "taxon:1"),
    ("A", "NOT|involved_in", "GO:4", "IDA", "taxon:1"),
    ("B", "", "GO:20", "IEA", "taxon:2|taxon:1"),
    ("C", "NOT", "GO:3", "IDA", "taxon:2"),
    ("D", "", "GO:1", "ND", "taxon:2"),
)


def terms(annotations):
    return [{t for t, on in zip(annotations.class_names, row) if on} for row in annotations.y]


def test_qualifiers_taxa_and_evidence(save):
    path = save(TEXT)
    found = read_gaf(path)
    assert terms(found) == [{"GO:3"}, {"GO:20"}, set(), set()]
    assert found.mask.tolist() == [True, True, False, False]
    assert found.category.tolist() == [0, 1, 1, 1]
    assert found.category_names == ["taxon:1", "taxon:2"]
    assert read_gaf(path, evidence="experimental").class_names == ["GO:3"]
    assert read_gaf(path, exclude_evidence=["iea"]).class_names == ["GO:3"]


def test_terms_are_propagated_and_joined_by_symbol(save):
    found = read_gaf(save(TEXT), ["b", "other", "a"], ontology=save(OBO, "go.obo"))
    assert terms(found) == [{"GO:1", "GO:2"}, set(), {"GO:1", "GO:2", "GO:3"}]
    assert found.category.tolist() == [1, -1, 0]
    frequent = read_gaf(save(TEXT), ontology=save(OBO, "go.obo"), min_positives=2)
    assert frequent.class_names == ["GO:1", "GO:2"]


def test_ontology(save):
    ontology = read_obo(save(OBO))
    assert ontology.names["GO:1"] == "root: of all"
    assert [ontology.lineage(t) for t in ("GO:6", "GO:7", "GO:9")] == [
        {"GO:4", "GO:1"},
        set(),
        {"GO:9"},
    ]


@pytest.mark.parametrize(
    "text, options, message",
    [
        (TEXT + "DB\tE\tcut", {}, "line 7.*not a GAF 2 row"),
        (TEXT, {"nodes": ["x"]}, "none of the nodes"),
        (TEXT, {"evidence": "IDX"}, "not a GO evidence code"),
        (TEXT, {"qualifiers": "enable"}, "not a GO qualifier"),
        (TEXT.replace("DB\tB", "DB\t"), {}, "line 4: the object id.*is empty"),
        (TEXT.replace("\tP\t", "\t\t"), {}, "line 2.*P, F or C"),
        (TEXT, {"aspects": "F"}, "no GO term"),
        (
            TEXT + gaf(("a", "", "GO:1", "IDA", "taxon:3"))[20:],
            {"nodes": ["a", "b"]},
            "taxon:3 here",
        ),
    ],
)
def test_bad_input(save, text, options, message):
    with pytest.raises(InputError, match=message):
        read_gaf(save(text), **options)


def test_real_file(real_data):
    path = real_data / "gaf" / "goa_fly_first_5000_lines.gaf.gz"
    frame = pd.read_csv(path, sep="\t", comment="!", header=None, keep_default_na=False)
    kept = frame[~frame[3].str.startswith("NOT") & (frame[6] != "ND")]
    assert len(kept) < len(frame)
    found = read_gaf(path)
    pairs = {(found.node_names[n], found.class_names[c]) for n, c in found.y.nonzero().tolist()}
    assert pairs == set(zip(kept[1], kept[4]))

    for aspect, rows in kept.groupby(8):
        mask = found.mask[:, found.class_names.index(rows[4].iloc[0])]
        assert {name for name, on in zip(found.node_names, mask) if on} == set(rows[1]), aspect


def row(name, term="GO:1", aspect="P", code="IDA", qualifier="", symbol="", synonyms="", taxon=1):
    cells = name, symbol, qualifier, term, "ref", code, "", aspect, "", synonyms, "protein"
    return "\t".join(["DB", *cells, f"taxon:{taxon}", "20200101", "DB"]) + "\n"


def test_a_node_is_labelled_only_in_the_aspects_where_it_has_a_term(save):
    rows = [row("A", "GO:1", code="ND"), row("A", "GO:5", "F"), row("B", "GO:3"), row("C", "GO:4")]
    path, ontology = save("".join(rows)), save(OBO, "go.obo")
    found = read_gaf(path, ontology=ontology)
    assert terms(found)[0] == {"GO:5"} and found.class_names[-1] == "GO:5"
    assert found.mask.int().tolist() == [[0, 0, 0, 0, 1], [1, 1, 1, 1, 0], [1, 1, 1, 1, 0]]
    assert read_gaf(path, ontology=ontology, unlisted="negative").mask.tolist() == [True] * 3


def test_rows_are_chosen_by_qualifier(save):
    names = "", "involved_in", "acts_upstream_of_or_within_positive_effect", "contributes_to"
    path = save("".join(row("A", f"GO:{i}", qualifier=name) for i, name in enumerate(names)))
    assert len(read_gaf(path).class_names) == 4
    assert read_gaf(path, qualifiers="involved_in").class_names == ["GO:0", "GO:1"]
    rest = read_gaf(path, exclude_qualifiers=["acts_upstream_of", "Involved_In"])
    assert rest.class_names == ["GO:3"]


@pytest.mark.parametrize("prefix", ["", "4932."])
def test_any_synonym_joins_unless_it_could_be_another_gene(save, prefix):
    rows = [
        row("P1", "GO:1", symbol="ACT1", synonyms="ACT_YEAST|END7|YFL039C"),
        row("P2", "GO:2", symbol="TUB1", synonyms="OLD|TUB2"),
        row("P3", "GO:3", symbol="X1", synonyms="BOTH|TUB1"),
        row("P4", "GO:4", symbol="X2", synonyms="BOTH"),
    ]
    nodes = [prefix + name for name in ("YFL039C", "TUB1", "TUB2", "BOTH")]
    with pytest.warns(UserWarning, match="BOTH.*several genes"):
        found = read_gaf(save("".join(rows)), nodes)
        symbols = read_gaf_terms(save("".join(rows)), nodes).symbols
    assert terms(found) == [{"GO:1"}, {"GO:2"}, set(), set()]
    assert symbols == ["ACT1", "TUB1", "", ""]


@pytest.mark.parametrize("prefix", ["", "4932."])
def test_real_orf_names(real_data, prefix):
    path = real_data / "formats" / "goa_yeast.gaf"
    synonyms = pd.read_csv(path, sep="\t", comment="!", header=None)[10]
    orfs = synonyms.str.extract(r"\b(Y[A-P][LR]\d{3}[WC](?:-[A-Z])?|Q\d{4})\b")[0].dropna()
    assert read_gaf_terms(path, list(prefix + orfs.unique())).labels.labelled.sum() == 81


def test_strings_prefix_keeps_species_apart(save):
    path = save("".join(row(f"P{name}", symbol=name) for name in "ABC"))
    found = read_gaf(path, ["9606.A", "9606.B", "7227.B", "7227.C"])
    assert found.mask.tolist() == [True, True, False, False]


def test_an_ontology_that_lacks_terms_asks(save):
    path, ontology = save(row("A", "GO:3") + row("B", "GO:8")), save(OBO, "go.obo")
    with pytest.raises(InputError, match="lacks 1 of 2 terms, such as GO:8.*missing_terms"):
        read_gaf(path, ontology=ontology)
    assert terms(read_gaf(path, ontology=ontology, missing_terms="keep"))[1] == {"GO:8"}
    assert read_gaf(path, ontology=ontology, missing_terms="drop").mask.tolist() == [True, False]
    many = save("".join(f"[Term]\nid: GO:{i}\n" for i in range(99)), "many.obo")
    with pytest.warns(UserWarning, match="lacks 1 of 100"):
        read_gaf(save("".join(row("A", f"GO:{i}") for i in range(100))), ontology=many)


def test_a_table_takes_an_ontology_too(save):
    table = pd.DataFrame({"node": ["a", "b", "c"], "term": ["GO:3", "GO:6", "GO:7"]})
    found = read_terms(table, ["a", "b", "c"], ontology=save(OBO, "go.obo"))
    assert found.class_names == ["GO:1", "GO:2", "GO:3", "GO:4"]
    assert found.parents == [[], [0], [1], [0]] and found.term_names[0] == "root: of all"
    assert found.labels.signs(range(4)).tolist() == [[1, 1, 1, -1], [1, -1, -1, 1], [0] * 4]


def test_obo_comments_escapes_and_chains(save):
    replaced = "[Term]\nid: GO:{}\nis_obsolete: true\nreplaced_by: GO:{}\n".format
    text = (
        '[Term] ! note\nid: GO:1! one\nname: a\\, b\\! {x="y!"} ! note\nis_a: GO:4! note\n'
        '[Term]\nid: GO:4\n! is_a: GO:1\n[Term]\nid: GO:2\nis_a: GO:5{source="x"}\n'
        "[Term]\nid: GO:2\nis_a: GO:1\n"
    )
    chains = replaced(5, 6), replaced(6, 7), replaced(7, 4), replaced(8, 9), replaced(9, 8)
    ontology = read_obo(save(text + "".join(chains)))
    assert ontology.parents == {"GO:1": ["GO:4"], "GO:4": [], "GO:2": ["GO:4", "GO:1"]}
    assert ontology.names["GO:1"] == "a, b!"
    assert (ontology.lineage("GO:5"), ontology.lineage("GO:8")) == ({"GO:4"}, set())
    with pytest.raises(InputError, match="its own ancestor"):
        read_obo(save(text + "[Term]\nid: GO:4\nis_a: GO:2\n"))


def test_one_relation_may_be_given_as_text(save):
    path = save("[Term]\nid: a\nis_a: b\nrelationship: part_of c\n")
    assert read_obo(path, relations="is_a").parents == {"a": ["b"]}
