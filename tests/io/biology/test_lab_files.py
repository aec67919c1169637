import gzip

import numpy as np
import pandas as pd
import pytest

from torch_geometric_hmn import io

NODES = ["TP53", "BRCA1", "MYC", "NA", "EGFR"]


def members(terms):
    return sorted(terms.node_names[i] for i in terms.labels.members(0))


@pytest.mark.parametrize(
    "text",
    [
        "TP53\nMYC\nNA\n",
        "\ufeffgene\r\nTP53\r\nMYC\r\nNA\r\nTP53\r\n\r\n",
        'Gene symbol\n"TP53"\n MYC \nNA',
        "# from a screen\nTP53,\nMYC,\nNA,\n",
        "```\nTP53\nMYC\nNA\n",
        "TP53, MYC, NA\n",
        "TP53 MYC NA\n",
    ],
)
def test_a_list_as_people_write_it(text, tmp_path):
    (path := tmp_path / "cancer.txt.gz").write_bytes(gzip.compress(text.encode()))
    terms = io.read_terms(path, NODES)
    assert terms.class_names == ["cancer"] and members(terms) == ["MYC", "NA", "TP53"]


def test_a_list_in_python_a_workbook_or_a_wider_table(tmp_path):
    genes = ["MYC", "TP53"]
    for given in (genes, set(genes), np.array(genes), pd.Series(genes), pd.DataFrame({"x": genes})):
        assert members(io.read_terms(given, NODES)) == genes
    table = pd.DataFrame({"p": [0.01, 0.02], "gene": genes})
    assert members(io.read_terms(table, NODES, label=False)) == genes
    pytest.importorskip("openpyxl")
    table[["gene"]].to_excel(tmp_path / "list.xlsx", index=False)
    assert members(io.read_terms(tmp_path / "list.xlsx", NODES)) == genes


def test_a_lists_unknown_names_are_shown():
    with pytest.warns(UserWarning, match="'brca1'; the closest to the first is 'BRCA1'"):
        assert members(io.read_terms(["MYC", "brca1"], NODES)) == ["MYC"]
    with pytest.raises(io.InputError, match="brca1"):
        io.read_terms(["MYC", "brca1"], NODES, unknown="error")
    with pytest.raises(io.InputError, match="lists no node"):
        io.read_terms(["ENSG01"], NODES)


def test_networks_are_joined_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("source,target,weight\nx,y,2\n")
    (tmp_path / "b.tsv").write_text("source\ttarget\tkind\nz\ty\tbinds\ny\tx\tblocks\n")
    network = io.read_networks([tmp_path / "a.csv", tmp_path / "b.tsv"])
    names, kinds = np.array(network.node_names), np.array(network.kind_names)
    rows = zip(*names[network.edge_index], kinds[network.edge_type], network.edge_weight.tolist())
    expected = {("x", "y", "a", 2), ("y", "z", "b: binds", 1), ("x", "y", "b: blocks", 1)}
    assert set(rows) == expected | {(b, a, *rest) for a, b, *rest in expected}
    (tmp_path / "a.tsv").write_text("source\ttarget\nx\tz\n")
    alike = [tmp_path / "a.csv", tmp_path / "a.tsv"]
    assert io.read_networks(alike).kind_names == list(map(str, alike))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("gene,dom\nMYC,PF1\nMYC,PF2\nTP53,PF1\nEGFR,\nNEW,PF2\nMYC,PF1\n", {}),
        ("MYC\tPF1\nMYC\tPF2\nTP53\tPF1\nNEW\tPF2\n", {}),
        ("start,domain,protein\n1,PF1,MYC\n90,PF2,MYC\n5,PF1,TP53\n7,PF2,NEW\n", {}),
        ("protein\tPfam\nMYC\tPF1;PF2;\nTP53\tPF1;\nEGFR\t\nNEW\tPF2;\n", {"split": ";"}),
    ],
)
def test_a_row_per_domain(text, options, tmp_path):
    (path := tmp_path / "domains.txt").write_text(text)
    x, domains, names = io.read_node_features(path, NODES, **options)
    assert names == [*NODES, "NEW"]
    pairs = {(names[i], domains[j]) for i, j in x.indices().t().tolist()}
    assert pairs == {("MYC", "PF1"), ("MYC", "PF2"), ("TP53", "PF1"), ("NEW", "PF2")}
    assert x.values().eq(1).all()


def test_a_column_per_feature_may_lack_nodes():
    table = pd.DataFrame({"gene": ["MYC", "NEW", "TP53"], "a": [1.5, 2, 3], "b": [4, 5, 6]})
    x, columns, names = io.read_node_features(table, NODES, unknown="ignore")
    assert (columns, names) == (["a", "b"], NODES)
    assert x[[2, 0]].tolist() == [[1.5, 4], [3, 6]] and x[[1, 3, 4]].isnan().all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("MYC", "PF1;PF2"), ("TP53", "PF1")], "may be a list"),
        ([("MYC", "0.01"), ("MYC", "0.25")], "holds measurements"),
        ([("P04637", "PF1"), ("P01106", "PF1")], "no row for any node"),
    ],
)
def test_doubtful_features_are_refused(rows, message):
    with pytest.raises(io.InputError, match=message):
        io.read_node_features(pd.DataFrame(rows, columns=["node", "value"]), NODES)
