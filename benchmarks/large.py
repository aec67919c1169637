"""What the loader costs as hypergraphs grow, up to training on 100 million incidences.

--part tables builds the loader in memory. --part ranks trains under two ranks that map the
hypergraph and their tables from files, which takes 15 GB of --folder. Both want an idle machine.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import psutil
import torch
import torch.distributed as dist
import torch.multiprocessing
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DistributedSampler

from benchmarks.common import generated
from benchmarks.common.measure import (
    isolated,
    table,
    watch_memory,
    watch_private_memory,
)
from benchmarks.common.options import new_parser
from torch_geometric_hmn.loader import HypergraphNeighborLoader, layerwise_inference
from torch_geometric_hmn.nn import HGNN, HyperMagNet

COUNTS, BATCH_SIZE, NUM_RANKS, STEPS = [15, 10], 1024, 2, 200
# So few seeds that a batch has about as many nodes on the smallest hypergraph as on the largest.
FEW_SEEDS = {False: 128, True: 2}
NETWORKS = {
    "HGNN": lambda: HGNN(32, 32, 2, generated.NUM_CLASSES),
    "HyperMagNet": lambda: HyperMagNet(32, 32, 2, generated.NUM_CLASSES),
    "HyperMagNet, step phase": lambda: HyperMagNet(32, 32, 2, generated.NUM_CLASSES, phase="step"),
}
# The pair phase stores its pairs, and here those would not fit.
LAYERWISE = "HGNN", "HyperMagNet, step phase"
KINDS = {False: "pairs", True: "sub-hypergraphs"}


def new_loader(data: Any, subgraph: bool, batch_size: int, **options: Any) -> Any:
    return HypergraphNeighborLoader(
        data, COUNTS, subgraph=subgraph, batch_size=batch_size, shuffle=True, **options
    )


def batch_cost(batches: Iterator[Any], num_batches: int) -> tuple[float, float]:
    """The median seconds of a batch with its features, and the mean number of its nodes."""
    times, sizes = [], []
    next(batches)
    for _ in range(num_batches):
        before = time.perf_counter()
        sizes.append(next(batches).num_nodes)
        times.append(time.perf_counter() - before)
    return statistics.median(times), statistics.mean(sizes)


def table_cost(folder: Path, subgraph: bool) -> list[Any]:
    next(iter(new_loader(generated.random_hypergraph(30_000), subgraph, 64)))  # compiles the loops
    data = generated.read_planted(folder, is_mapped=False)
    peak, held, before = watch_memory(), psutil.Process().memory_info().rss, time.perf_counter()
    loader = new_loader(data, subgraph, BATCH_SIZE)
    seconds, build_peak = time.perf_counter() - before, peak()
    watch_memory()
    kept = psutil.Process().memory_info().rss - held
    per_incidence = [value / data.num_incidences for value in (1e9 * seconds, build_peak, kept)]
    seconds, num_nodes = batch_cost(iter(loader), 15)
    per_batch = [float(num_nodes), 1e3 * seconds, 1e9 * seconds / num_nodes]
    return [f"{data.num_incidences:,}", KINDS[subgraph], *per_incidence, *per_batch]


def tables(args: Any, scratch: Path) -> Iterator[str]:
    rows = []
    for num_nodes in (200_000, 4_000_000):
        generated.write_planted(scratch / "data", num_nodes, degree=5)
        rows += [isolated(table_cost, scratch / "data", subgraph) for subgraph in KINDS]
    per_incidence = "build, ns", "build peak, bytes", "kept, bytes"
    yield table(["incidences", "batches", *per_incidence, "nodes a batch", "ms", "ns a node"], rows)


def train(rank: int, scratch: Path, name: str, results: Any) -> None:
    """One rank. The first half of the nodes is for training."""
    torch.set_num_threads(max(os.cpu_count() // NUM_RANKS, 1))
    meeting = (scratch / f"meeting {name}").as_uri()
    dist.init_process_group("gloo", init_method=meeting, rank=rank, world_size=NUM_RANKS)
    peak, before = watch_private_memory(), time.perf_counter()
    data = generated.read_planted(scratch / "data", is_mapped=True)
    options = {"batch_size": BATCH_SIZE, "cache_dir": scratch / "tables"}
    seeds = torch.arange(data.num_nodes // 2)
    sampler = DistributedSampler(range(len(seeds)))
    loader = HypergraphNeighborLoader(data, COUNTS, seeds, sampler=sampler, **options)
    ready = time.perf_counter()

    torch.manual_seed(rank)
    model = DistributedDataParallel(NETWORKS[name]())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for batch in islice(loader, STEPS):
        optimizer.zero_grad()
        logits = model(batch.x, batch.hyperedge_index)[: batch.batch_size]
        F.cross_entropy(logits, batch.y[: batch.batch_size]).backward()
        optimizer.step()
    step = (time.perf_counter() - ready) / STEPS

    seeds = torch.arange(data.num_nodes // 2 + rank, data.num_nodes, NUM_RANKS)[: 20 * BATCH_SIZE]
    loader = HypergraphNeighborLoader(data, COUNTS, seeds, **options)
    correct = sum(num_correct(model.module.eval(), batch) for batch in loader)
    costs = ready - before, 1e3 * step, peak() / 2**30
    results.put([name, rank, *costs, 100 * correct / len(seeds)])
    if rank == 0:
        torch.save(model.module.state_dict(), scratch / f"{name}.pt")
    dist.destroy_process_group()


@torch.no_grad()
def num_correct(model: torch.nn.Module, batch: Any) -> int:
    guess = model(batch.x, batch.hyperedge_index).argmax(1)
    return int((guess == batch.y)[: batch.batch_size].sum())


def inference(scratch: Path, name: str) -> list[Any]:
    data, model = generated.read_planted(scratch / "data", is_mapped=True), NETWORKS[name]()
    model.load_state_dict(torch.load(scratch / f"{name}.pt"))
    whole_peak, peak, before = watch_memory(), watch_private_memory(), time.perf_counter()
    logits = layerwise_inference(model, data, directory=scratch)
    costs = [time.perf_counter() - before, peak() / 2**30, whole_peak() / 2**30]
    test = slice(data.num_nodes // 2, None)
    # No rule that sees a node's own features alone does better than this one.
    guesses = logits[test].argmax(1).numpy(), data.x[test, : generated.NUM_CLASSES].argmax(1)
    return [name, *costs, *(100 * float((guess == data.y[test]).mean()) for guess in guesses)]


def mapped_batch(folder: Path, subgraph: bool) -> list[Any]:
    data = generated.read_planted(folder / "data", is_mapped=True)
    loader = new_loader(data, subgraph, FEW_SEEDS[subgraph], cache_dir=folder / "tables")
    batches = iter(loader)
    # A process pays once for each part of a map that it reads, so the first batches cost more.
    (first, _), _, (later, num_nodes) = (batch_cost(batches, count) for count in (20, 400, 200))
    return [f"{data.num_incidences:,}", KINDS[subgraph], float(num_nodes), 1e3 * first, 1e3 * later]


def ranks(args: Any, scratch: Path) -> Iterator[str]:
    small = scratch / "small"
    generated.write_planted(small / "data", 100_000, degree=10)
    generated.write_planted(scratch / "data", args.nodes, degree=10)
    small_rows = [isolated(mapped_batch, small, subgraph) for subgraph in KINDS]
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    for name in NETWORKS:
        torch.multiprocessing.spawn(train, (scratch, name, results), NUM_RANKS)
    rows = sorted(results.get() for _ in range(NUM_RANKS * len(NETWORKS)))
    costs = "loader ready, s", "a step, ms", "private peak, GiB"
    yield table(["network", "rank", *costs, "sampled test accuracy, %"], rows)

    rows = [isolated(mapped_batch, scratch, subgraph) for subgraph in KINDS]
    yield table(
        ["incidences", "batches", "nodes", "first ones, ms", "later, ms"], small_rows + rows
    )

    rows = [isolated(inference, scratch, name) for name in LAYERWISE]
    memory = "private peak, GiB", "with mapped pages"
    yield table(["inference", "s", *memory, "test accuracy, %", "from own features"], rows)


def main() -> None:
    parts = {"tables": tables, "ranks": ranks}
    parser = new_parser(__doc__)
    parser.add_argument("--part", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--nodes", type=int, default=10**7, help="with ten incidences each")
    parser.add_argument("--folder", help="for temporary files (default: the system's)")
    args = parser.parse_args()
    for part in args.part:
        with tempfile.TemporaryDirectory(dir=args.folder) as scratch:
            for text in parts[part](args, Path(scratch)):
                print(text, flush=True)


if __name__ == "__main__":
    main()
