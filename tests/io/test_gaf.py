import pandas as pd
import pytest

from torch_geometric_hmn.io import InputError, read_gaf, read_obo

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
    assert terms(found) == [{"GO:3"}, {"GO:20"}, set(), {"GO:1"}]
    assert found.mask.tolist() == [True, True, False, False]
    assert found.category.tolist() == [0, 1, 1, 1]
    assert found.category_names == ["taxon:1", "taxon:2"]
    assert read_gaf(path, evidence="experimental").class_names == ["GO:3"]
    assert read_gaf(path, exclude_evidence=["iea"]).class_names == ["GO:1", "GO:3"]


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
    kept = frame[~frame[3].str.startswith("NOT")]
    assert len(kept) < len(frame)
    found = read_gaf(path)
    pairs = {(found.node_names[n], found.class_names[c]) for n, c in found.y.nonzero().tolist()}
    assert pairs == set(zip(kept[1], kept[4]))
