import pandas as pd
import pytest

from torch_geometric_hmn.io import InputError, read_edges


def edges(data):
    ends = [[data.node_names[i] for i in row] for row in data.edge_index]
    kinds = [[data.kind_names[i] for i in data.edge_type]] if "edge_type" in data else []
    return sorted(zip(*ends, data.edge_weight.tolist(), *kinds))


def test_an_edge_counts_once_however_it_is_listed(save):
    text = "protein1 protein2 combined_score\nNA 007 2\n007 NA 2\n7 NA 3\n7 7 1\n"
    assert edges(read_edges(save(text), missing=False)) == [
        ("007", "NA", 2),
        ("7", "7", 1),
        ("7", "NA", 3),
        ("NA", "007", 2),
        ("NA", "7", 3),
    ]


def test_kinds_are_separate_edges(save):
    assert edges(read_edges(save("a,b,1,binds\nb,a,2,homolog\n"))) == [
        ("a", "b", 1, "binds"),
        ("a", "b", 2, "homolog"),
        ("b", "a", 1, "binds"),
        ("b", "a", 2, "homolog"),
    ]


def test_repeats_with_other_weights(save):
    path = save("source,target,weight\na,b,1\nb,a,2\n")
    with pytest.raises(InputError, match="row 3.*weight 2 here but 1 in row 2"):
        read_edges(path)
    assert read_edges(path, repeats="max").edge_weight.tolist() == [2, 2]
    assert read_edges(path, repeats="sum").edge_weight.tolist() == [3, 3]


def test_real_network(real_data):
    path = real_data / "multispecies-go" / "edges.tsv.gz"
    frame = pd.read_csv(path, sep="\t")
    data = read_edges(path)
    assert data.num_edges == 2 * len(frame)
    assert data.edge_weight.double().sum() == pytest.approx(2 * frame.weight.sum())
    assert data.edge_type.bincount().tolist() == [
        2 * (frame.kind.astype(str) == kind).sum() for kind in data.kind_names
    ]


def test_a_misspelled_kind_is_not_a_new_kind(save):
    path = save("a,b,binds\nb,c,Binds\n")
    with pytest.raises(InputError, match="row 2.*spelled 'binds' in row 1"):
        read_edges(path)
    assert read_edges(path, exact=True).kind_names == ["binds", "Binds"]


@pytest.mark.parametrize(
    "header",
    [
        "stringId_A stringId_B preferredName_A preferredName_B ncbiTaxonId score",
        "#node1 node2 node1_string_id node2_string_id coexpression combined_score",
    ],
)
def test_strings_tables_have_no_kind(save, header):
    text = f"{header}\na b ACT1 MYO2 4932 0.5\nb c MYO2 SHE3 4932 0.25\n".replace(" ", "\t")
    expected = [("a", "b", 0.5), ("b", "a", 0.5), ("b", "c", 0.25), ("c", "b", 0.25)]
    assert edges(read_edges(save(text))) == expected


def test_biogrid(real_data):
    path = real_data / "formats" / "biogrid.tab3.txt"
    frame = pd.read_csv(path, sep="\t").filter(like="Official Symbol")
    data = read_edges(path)
    assert data.num_nodes == 99 and "edge_weight" not in data and "edge_type" not in data
    found = {frozenset(data.node_names[i] for i in pair) for pair in data.edge_index.T}
    assert found == set(map(frozenset, frame.to_numpy()))


@pytest.mark.parametrize("as_frame", [False, True])
def test_biogrids_genes_stay_distinct(save, as_frame):
    titles = ("BioGRID ID", "Systematic Name", "Official Symbol", "Organism ID")
    genes = {
        "CDC42 (taxon:9606)": (1, "-", "CDC42", 9606),
        "CDC42 (taxon:559292)": (2, "YLR229C", "CDC42", 559292),
        "YBR1W": (3, "YBR1W", "-", 559292),
        "BioGRID:4": (4, "-", "-", 9606),
        "BioGRID:5": (5, "-", "-", 9606),
        "TEC (BioGRID:6)": (6, "-", "TEC", 9606),
        "TEC (BioGRID:7)": (7, "-", "TEC", 9606),
        "PAK1": (8, "-", "PAK1", 9606),
    }
    pairs = list(zip(genes, list(genes)[1:]))
    header = ["#BioGRID Interaction ID", *(f"{t} Interactor {s}" for s in "AB" for t in titles)]
    rows = [(i, *genes[a], *genes[b]) for i, (a, b) in enumerate(pairs)]
    frame = pd.DataFrame(rows, columns=header)
    data = read_edges(frame if as_frame else save(frame.to_csv(sep="\t", index=False)))
    assert data.node_names == list(genes)
    assert [(data.node_names[a], data.node_names[b]) for a, b in data.edge_index.T[:7]] == pairs


def test_a_gene_with_neither_symbol_nor_id(save):
    text = "Official Symbol Interactor A,Official Symbol Interactor B\nTEC,PAK1\nTEC,-\n"
    with pytest.raises(InputError, match="row 3: a gene has no symbol and no id"):
        read_edges(save(text))
    assert read_edges(save(text), missing="-").node_names == ["TEC", "PAK1"]
    with pytest.raises(InputError, match="row 3: the target is empty"):
        read_edges(save(text.replace("-", "")))


def test_a_missing_end_and_measurements(save):
    path = save("source,target\n1,2\n3,None\n4,None\n")
    with pytest.raises(InputError, match="`missing='None'`"):
        read_edges(path)
    data = read_edges(path, missing="None")
    assert data.node_names == ["1", "3", "4", "2"] and data.edge_index.tolist() == [[0, 3], [3, 0]]
    path = save("source,target,kind\n1,2,binds\n2,3,None\n")
    with pytest.raises(InputError, match="row 3: the kind is missing.*`kind=False`"):
        read_edges(path, missing="None")
    assert read_edges(path, missing="None", kind=False).num_edges == 4
    path = save("gene,pvalue\nAbc1,1.5e-09\nDef2,2.2e-07\n")
    with pytest.raises(InputError, match="measurements.*`target='pvalue'`"):
        read_edges(path)
    assert read_edges(path, target="pvalue").num_nodes == 4


def test_an_unclosed_quote_in_an_unused_column(save):
    text = 'source\ttarget\tnote\na\tb\t"5 prime\nb\tc\tx\nc\td\t3" end\nd\te\ty\n'
    assert read_edges(save(text), kind=False).num_edges == 2 * 4


def test_a_list_of_neighbours(save):
    path = save("source,target\na,b;c\nb,c\n")
    with pytest.raises(InputError, match="row 2.*may be a list"):
        read_edges(path)
    assert read_edges(path, split=";").num_edges == 6


@pytest.mark.parametrize(
    "text",
    [
        "source,target,mode\na,b,binds\nb,c,homolog\nc,d,binds\n",
        "source,mode,target\na,binds,b\nb,homolog,c\nc,binds,d\n",
        "mode,source,target\nbinds,a,b\nhomolog,b,c\nbinds,c,d\n",
    ],
)
def test_words_under_an_unknown_header_may_be_the_kind(save, text):
    with pytest.raises(InputError, match="'mode' may or may not be the kind"):
        read_edges(save(text))
    assert read_edges(save(text), kind="mode").edge_type.tolist() == [0, 1, 0] * 2
    assert "edge_type" not in read_edges(save(text), kind=False)


@pytest.mark.parametrize("first, second", [("1", "2"), ("e1", "e2")])
def test_row_ids_are_neither_weights_nor_kinds(save, first, second):
    data = read_edges(save(f"id,source,target\n{first},a,b\n{second},b,c\n"))
    assert data.num_edges == 4 and "edge_weight" not in data and "edge_type" not in data
