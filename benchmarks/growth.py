"""Times inputs that are hard for a solver, at two sizes: the second is ten times the first.

The times are CPU seconds on one thread. The ratio should stay below fifteen.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch_geometric.data import Data

from benchmarks.common.measure import table
from torch_geometric_hmn import plots
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HyperMagConv
from torch_geometric_hmn.operators import MagneticOperator, eigenpairs
from torch_geometric_hmn.summary import summarize
from torch_geometric_hmn.transforms import KNNHypergraph

Run = Callable[[], object]


def hypergraph(members: Tensor, edvw: Tensor | None = None) -> IncidenceData:
    """From a row of members per hyperedge."""
    hyperedges = torch.arange(len(members)).repeat_interleave(members.size(1))
    index = torch.stack([members.flatten(), hyperedges])
    return IncidenceData(hyperedge_index=index, incidence_weight=edvw)


def heavy_tails(rows: int) -> Run:
    """What ``hmn info`` measures."""
    members = torch.randint(2 * rows // 5, (rows // 5, 5))
    return partial(summarize, hypergraph(members, torch.empty(rows).log_normal_(0, 2.5)))


def many_components(count: int) -> Run:
    members = torch.randint(300, (count, 400, 5)) + 300 * torch.arange(count).view(-1, 1, 1)
    structure = hypergraph(members.flatten(0, 1)).structure()
    return partial(eigenpairs, MagneticOperator.from_incidence(**structure), 3)


def chain(num_nodes: int) -> Run:
    """What ``hmn fit`` draws last."""
    return partial(plots.magnetic_eigenmap, hypergraph(torch.arange(num_nodes).unfold(0, 3, 1)))


def copies(num_points: int) -> Run:
    return partial(KNNHypergraph(), Data(x=torch.randint(2, (num_points, 3)).float()))


def unused_ids(largest: int) -> Run:
    index, conv = torch.tensor([[0, 1], [largest, largest]]), HyperMagConv(4, 4)
    return lambda: conv(torch.ones(2, 4), index.clone())


# name: (what to time at a size, the smaller size)
CASES = {
    "`summarize`, hyperedges of 5 with log-normal EDVW: incidences": (heavy_tails, 3750),
    "`eigenpairs(k=3)`: components of 300 nodes": (many_components, 10),
    "`magnetic_eigenmap` of a chain: nodes": (chain, 1500),
    "`KNNHypergraph` on 3 binary features: points": (copies, 10_000),
    "`HyperMagConv` on two incidences: their hyperedge id": (unused_ids, 2_000_000),
}


def cpu_seconds(run: Run) -> float:
    """The least of five runs."""
    times = []
    for _ in range(5):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rows = []
    with threadpool_limits(1):
        for name, (prepare, size) in CASES.items():
            small, large = (cpu_seconds(prepare(count)) for count in (size, 10 * size))
            rows.append([f"{name}, {size:,} and {10 * size:,}", small, large, large / small])
    print(table(["input", "small, s", "large, s", "ratio"], rows))


if __name__ == "__main__":
    main()
