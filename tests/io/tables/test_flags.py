import re
import shlex

import pandas as pd
import pytest

from torch_geometric_hmn.cli import main
from torch_geometric_hmn.cli.inputs import ask_if_lines
from torch_geometric_hmn.io import read_hypergraph


@pytest.fixture
def hmn(tmp_path, monkeypatch, capsys):
    """Runs a command line, and returns its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


def test_a_model_remembers_repeated_flags(hmn, save):
    rows = [f"c{i % 2},d{day},{i}\n" for i in range(20) for day in range(i % 3 + 1)]
    save("customer,day,item\n" + "".join(rows) + "c0,d0,None\nc1,d0,NA\n", "t.csv")
    save("node,label\n" + "".join(f"{i},{'xy'[i % 2]}\n" for i in range(16)), "y.csv")
    key = "--hyperedge-column customer --hyperedge-column 2"
    status, said = hmn(f"info t.csv {key}")
    assert status == 1 and (flags := "--missing None --missing NA") in said
    status, said = hmn(f"fit t.csv y.csv {key} {flags} --max-epochs 2 --no-pictures --out run")
    assert status == 0 and "20 nodes (such as '0'), 6 hyperedges (such as 'c0, d0')" in said
    status, said = hmn("predict run t.csv")
    assert status == 0 and f"{key} {flags}" in said and "6 hyperedges" in said
    assert len(pd.read_csv("predictions.csv")) == 20


@pytest.mark.parametrize(
    "flags",
    [
        "--node-column a --node-column b",
        "--sep , --sep ';'",
        "--unknown error --unknown ignore",
        "--features a --features b",
        "--labels-header yes --labels-header no",
        "--missing no --missing NA",
    ],
)
def test_no_flag_keeps_only_its_last_value(hmn, flags):
    status, said = hmn(f"fit t.csv y.csv {flags}")
    assert status == 2 and "was given twice" in said


@pytest.mark.parametrize(
    "text, flags",
    [
        ("reaction,metabolite,coefficient\nr,a,-2\nr,b,1\ns,b,-1\ns,c,1\n", ""),
        ("metabolite,r,s\na,-2,0\nb,1,-1\nc,0,1\n", "--format matrix"),
    ],
)
def test_the_advised_flags_read_a_table_of_reactions(hmn, save, text, flags):
    save(text, "t.csv")
    for _ in range(3):
        status, said = hmn(f"info t.csv {flags}")
        if status:
            flags += " " + re.search(r"--signed|--\S+ \S+", said)[0]
    assert status == 0 and "--signed" in flags
    assert re.search(r"nodes +3\b", said) and re.search(r"hyperedges +2\b", said)


@pytest.mark.parametrize("answer, count", [("yes", 3), ("no", 4)])
def test_the_advised_flags_read_gene_sets(hmn, save, answer, count):
    save("s\tA\tB\tC\nt\tD\tA\n", "t.gmt")
    assert (flag := f"--descriptions {answer}") in hmn("info t.gmt")[1]
    assert f"{count} nodes" in hmn(f"cluster t.gmt {flag} -k 2 --no-pictures")[1]


@pytest.mark.parametrize("lines", ["1,2\n3,4\n5,2\n", "1,9\n3,4\n", "1 2 3\n4 5 6\n"])
def test_candidates_that_hold_only_nodes_are_asked_about(hmn, save, advice, members, lines):
    save("node,hyperedge\n" + "".join(f"{i},e{i % 3}\n" for i in range(9)), "t.csv")
    path, nodes = save(lines, "c.csv"), list("123456")
    status, said = hmn("suggest t.csv --candidates c.csv")
    assert status == 1 and "--candidates-format lines if a line lists" in said
    as_lines, _ = advice(ask_if_lines, path, nodes, {})
    found = members(read_hypergraph(path, **as_lines))
    assert list(found.values()) == [re.findall(r"\d", line) for line in lines.splitlines()]
    for table in ("node,hyperedge\n1,2\n3,2\n", "1,c\n2,c\n"):
        ask_if_lines(save(table), nodes, {})
