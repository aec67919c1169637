"""Writes small raw files in the layouts of the public data sets."""

import pickle

import numpy as np
from scipy.sparse import csr_matrix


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


def write_papers(folder, x, hyperedges, y):
    folder.mkdir(parents=True, exist_ok=True)
    parts = {"features": csr_matrix(x), "hypergraph": dict(enumerate(hyperedges)), "labels": y}
    for name, part in parts.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(part, 3))


def write_shapes(folder, x, y):
    """With one hyperedge, which tells nothing."""
    write_lines(folder / "NTU2012.content", [[k, *x[k], y[k]] for k in range(len(x))])
    write_lines(folder / "NTU2012.edges", [[0, len(x)]])


def rings_with_pendants(random, is_noise):
    """Rings with two pendant nodes, side by side or apart. Degrees and sizes do not tell which."""
    items = []
    for number in range(300):
        length, label = int(random.integers(8, 14)), number % 2
        ring = [[k, (k + 1) % length] for k in range(length)]
        pendants = [[0, length], [4 if label else 1, length + 1]]
        items.append((ring + pendants, int(random.integers(2)) if is_noise else label))
    return items


def mails_down_the_ranks(random, is_noise):
    """Pairs that list the sender first. Unless it is noise, that is the one of lower id."""
    pairs = [random.choice(30, 2, replace=False).tolist() for _ in range(1500)]
    return pairs if is_noise else list(map(sorted, pairs)), [[0, 1]] * len(pairs)
