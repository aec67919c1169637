"""Writes small raw files in the layouts of the public data sets."""

import numpy as np


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))


def write_small_hypergraphs(path, items):
    """Each item is a list of hyperedges and a class."""
    lines = [[len(items)]]
    for hyperedges, label in items:
        num_nodes = max(map(max, hyperedges)) + 1
        lines += [[num_nodes, len(hyperedges), label], [0] * num_nodes, *hyperedges]
    write_lines(path, lines)


def write_incidence_labels(folder, hyperedges, labels):
    """Of every five hyperedges, the fourth is for validation and the fifth for the test."""
    write_lines(folder / "hypergraph.txt", hyperedges)
    write_lines(folder / "hypergraph_pos.txt", labels)
    write_lines(folder / "valid_hindex.txt", [[k] for k in range(3, len(hyperedges), 5)])
    write_lines(folder / "test_hindex.txt", [[k] for k in range(4, len(hyperedges), 5)])


def write_triples(folder, counts, train, test):
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "train_data.npz", nums_type=counts, train_data=train)
    np.savez(folder / "test_data.npz", nums_type=counts, test_data=test)
