"""Samples neighbourhoods whose weights estimate the whole hypergraph's operators."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels.cpu import threads
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.loader.drawing import DrawBudget, Numbering
from torch_geometric_hmn.loader.path_tables import (
    BY_NODE,
    PATH_TABLES,
    build_path_tables,
    by_hyperedge,
)
from torch_geometric_hmn.loader.source import Source
from torch_geometric_hmn.operators.sampled import SampledPairs
from torch_geometric_hmn.utils.paths import PathLike

# What one draw, or one pair's search, costs in the steps that `threads` counts.
_STEPS = 16


class PathSampler:
    """Draws paths (node, hyperedge, node), each about as often as it weighs in the operators."""

    def __init__(self, source: Source, cache_dir: PathLike | None) -> None:
        self.tables = source.tables("pairs", build_path_tables, PATH_TABLES, cache_dir)
        self.num_nodes, self.num_edges = source.num_nodes, source.num_edges
        self.dtype = source.dtype

    def sample(
        self,
        seeds: np.ndarray,
        counts: Sequence[int],
        max_nodes: int | None,
        random: np.random.Generator,
    ) -> tuple[Tensor, SampledPairs]:
        """The batch's nodes, seeds first, and their pairs."""
        from torch_geometric_hmn.kernels.cpu.sampling_loops import merge_paths

        # A repeated seed has a row of its own, under an id that no path ends at.
        keys = self.num_nodes + np.arange(len(seeds), dtype=np.int32)
        distinct, first_places = np.unique(seeds, return_index=True)
        keys[first_places] = distinct
        nodes = Numbering(self.num_nodes + len(seeds), max_nodes)
        nodes.number(keys)

        budget = DrawBudget(self.dtype)
        first, frontier, hops = 0, seeds.astype(np.int32), []
        for count in counts:
            ptr, ends, weights = self._draw(frontier, count, budget, random)
            ends = nodes.number(ends)
            diagonal = self.tables["diagonal"].take(frontier, axis=0)
            hops.append(merge_paths(first, nodes.count, ptr, ends, weights, diagonal))
            first += len(frontier)
            frontier = nodes.ids[first:]

        ids = np.concatenate([seeds, nodes.ids[len(seeds) :]], dtype=np.int64)
        sizes, col, weights = map(np.concatenate, zip(*hops))
        return torch.from_numpy(ids), self._pairs(ids, sizes, col, weights, len(hops))

    def _draw(
        self, nodes: np.ndarray, count: int, budget: DrawBudget, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        from torch_geometric_hmn.kernels.cpu.sampling_loops import draw_paths

        tables = self.tables
        available = tables["num_paths"].take(nodes)
        ptr = budget.allot(available, count)
        total = int(ptr[-1])
        ends, weights = np.empty(total, np.int32), np.empty((total, 2), tables["diagonal"].dtype)
        by_node = tuple(tables[name] for name in BY_NODE)
        members = by_hyperedge(tables["member_ptr"], tables["members"])
        offsets = random.random(len(nodes))
        operands = nodes, ptr, offsets, available, by_node, members
        threads.over_rows(draw_paths, ptr, _STEPS * total, *operands, ends, weights)
        return ptr, ends, weights

    def _pairs(
        self, ids: np.ndarray, sizes: np.ndarray, col: np.ndarray, weights: np.ndarray, hops: int
    ) -> SampledPairs:
        """Adds the exact P to the drawn rows, each of which starts with its own node."""
        from torch_geometric_hmn.kernels.cpu.pair_loops import shared_hyperedges

        ptr = np.full(len(ids) + 1, len(col), np.int32)
        ptr[: len(sizes)] = sizes.cumsum() - sizes
        own, tables = ptr[: len(sizes)], self.tables
        scales = tables["scales"].take(ids, axis=0)
        other = ids.astype(np.int32).take(col)
        other[own] = -1  # for a hub this search would be long, and S holds the answer
        exact = np.empty((2, len(col)), weights.dtype)
        memberships = tables["node_ptr"], tables["node_other"], self.num_edges
        picks = tables["pick_hyperedge"], tables["pick_node"]
        no_grads = np.empty((2, 0), weights.dtype)
        operands = ids, ptr, other, *memberships, *picks, exact, no_grads
        threads.over_rows(shared_hyperedges, ptr, _STEPS * len(col), *operands)
        degree = scales[: len(own), 1] ** 2
        exact[:, own] = weights[own, 0] * degree

        magnitude, hgnn_weight = torch.from_numpy(weights.T.copy())
        forward, backward = torch.from_numpy(exact)
        return SampledPairs(
            pattern=Pattern(torch.from_numpy(ptr), torch.from_numpy(col), len(ids)),
            hgnn_weight=hgnn_weight,
            magnitude=magnitude,
            forward=forward,
            backward=backward,
            scales=torch.from_numpy(scales),
            num_hops=hops,
        )
