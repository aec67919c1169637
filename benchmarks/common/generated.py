"""Generated hypergraphs for timing."""

from pathlib import Path

import numpy as np
import torch

from torch_geometric_hmn.data import IncidenceData

NUM_CLASSES = 8
_BLOCK = 1 << 20


def random_hypergraph(num_nodes: int, channels: int = 32, huge: bool = True) -> IncidenceData:
    """Five incidences a node in hyperedges of about ten; if ``huge``, one holds a tenth of all."""
    num_hyperedges, num_incidences = max(num_nodes // 2, 1), 5 * num_nodes
    nodes = torch.randint(num_nodes, (num_incidences,))
    hyperedges = torch.randint(num_hyperedges, (num_incidences,)) + 1
    if huge:
        nodes[: num_nodes // 10] = torch.randperm(num_nodes)[: num_nodes // 10]
        hyperedges[: num_nodes // 10] = 0
    return IncidenceData(
        torch.randn(num_nodes, channels),
        torch.stack([nodes, hyperedges]),
        incidence_weight=torch.rand(num_incidences) + 0.1,
        y=torch.randint(8, (num_nodes,)),
    )


def star(num_nodes: int, channels: int = 32) -> IncidenceData:
    """Node 0 shares a hyperedge with each of the others."""
    leaves = torch.arange(1, num_nodes)
    index = torch.stack([torch.cat([leaves, 0 * leaves]), leaves.repeat(2) - 1])
    return IncidenceData(torch.randn(num_nodes, channels), index, y=torch.randint(8, (num_nodes,)))


def write_planted(folder: Path, num_nodes: int, degree: int) -> None:
    """Writes a hypergraph whose labels can be learned, a block at a time, as ``.npy`` files.

    Hyperedges have about ten members, of which half are of the hyperedge's class. One holds a
    tenth of the nodes, and one node is in a tenth of the hyperedges. Incidences are in no order.
    Of 32 noisy features, one tells a little about the node's class.
    """
    size, random = degree * num_nodes, np.random.default_rng(0)
    num_hyperedges = size // 10
    folder.mkdir(parents=True, exist_ok=True)

    def new(name: str, dtype: type, *shape: int) -> np.ndarray:
        return np.lib.format.open_memmap(folder / f"{name}.npy", "w+", dtype, shape)

    index, edvw = (
        new("hyperedge_index", np.int64, 2, size),
        new("incidence_weight", np.float32, size),
    )
    for start in range(0, size, _BLOCK):
        block, count = slice(start, start + _BLOCK), min(_BLOCK, size - start)
        node, hyperedge = (
            random.integers(num_nodes, size=count),
            random.integers(num_hyperedges, size=count),
        )
        of_its_class = node - node % NUM_CLASSES + hyperedge % NUM_CLASSES
        node = np.where(random.random(count) < 0.5, of_its_class % num_nodes, node)
        lot = random.random(count) * size
        hyperedge[lot < num_nodes / 10] = 0
        node[lot > size - num_hyperedges / 10] = 0
        index[:, block], edvw[block] = (node, hyperedge), random.random(count) + 0.1

    x, y = new("x", np.float32, num_nodes, 32), new("y", np.int64, num_nodes)
    y[:] = np.arange(num_nodes) % NUM_CLASSES
    for start in range(0, num_nodes, _BLOCK):
        labels = y[start : start + _BLOCK]
        noise = random.standard_normal((len(labels), 32), np.float32)
        x[start : start + _BLOCK] = noise + np.eye(32, dtype=np.float32)[labels]


def read_planted(folder: Path, is_mapped: bool) -> IncidenceData:
    arrays = {path.stem: np.load(path, mmap_mode="r") for path in folder.glob("*.npy")}
    if not is_mapped:
        arrays = {name: torch.from_numpy(np.array(values)) for name, values in arrays.items()}
    return IncidenceData(**arrays)
