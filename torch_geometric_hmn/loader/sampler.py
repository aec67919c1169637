"""Samples neighbourhoods whose weights estimate the whole hypergraph's operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.cpu import threads
from torch_geometric_hmn.kernels.overlaps import look_up
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import inverse_power, sum_by, take
from torch_geometric_hmn.operators import Incidence, OperatorTooLargeError, Walk
from torch_geometric_hmn.operators.hgnn import hgnn_degree, hgnn_factors
from torch_geometric_hmn.operators.magnetic.step import step_scale
from torch_geometric_hmn.operators.pair_search import bytes_needed, most_entries
from torch_geometric_hmn.operators.sampled import SampledPairs


class PathSampler:
    """Draws paths (node, hyperedge, node), each about as often as it weighs in the operators."""

    def __init__(self, incidence: Incidence) -> None:
        # HGNN has no roles, so it may count more hyperedges than the walk does.
        walk, undirected = Walk.from_incidence(incidence), incidence.compact().undirected()
        merge, pattern = undirected.counted.merge, undirected.counted.pattern
        node, hyperedge, dtype = pattern.row, pattern.col, incidence.dtype
        num_nodes, num_edges = pattern.num_rows, pattern.num_cols
        a, b = merge(walk.pick_hyperedge), merge(walk.pick_node)
        self.pattern, self.picks = pattern, (a.to(dtype), b.to(dtype))
        degree = walk.symmetric_degree()
        scales = hgnn_degree(undirected).sqrt(), degree.sqrt(), step_scale(walk)
        self.scales = torch.stack(scales, dim=1).to(dtype)

        scale = take(inverse_power(2 * degree, 0.5), node)
        a, b, g = a * scale, b * scale, merge(hgnn_factors(undirected, "sym")[0])
        totals = [take(sum_by(part, hyperedge, num_edges), hyperedge) for part in (a, b, g)]
        others = [(total - part).clamp(min=0) for total, part in zip(totals, (a, b, g))]
        masses = a * others[1] + b * others[0], g * others[2]
        outward: Any = sum(
            m * take(inverse_power(sum_by(m, node, num_nodes)), node) for m in masses
        )
        inward: Any = sum(part * inverse_power(total) for total, part in zip(totals, (a, b, g)))

        transposed, order = pattern.transposed
        twin = torch.empty_like(order).index_put_((order,), torch.arange(len(order)).int())
        factors = torch.stack([a, b, g], dim=1).to(dtype)
        # Tensors, not NumPy views: sending the sampler to a worker moves their memory.
        self.by_node = pattern.ptr, pattern.col, _running(outward), factors, twin
        self.by_hyperedge = transposed.ptr, transposed.col, _running(inward[order]), factors[order]
        self.num_paths = sum_by(take(transposed.ptr.diff().long(), hyperedge) - 1, node, num_nodes)
        self.diagonal = sum_by(torch.stack([2 * a * b, g * g], dim=1), node, num_nodes).to(dtype)
        self._unvisited: list[np.ndarray] = []

    def sample(
        self, seeds: Tensor, fan_outs: Sequence[int], generator: torch.Generator | None = None
    ) -> tuple[Tensor, SampledPairs]:
        """The batch's nodes, seeds first, and their pairs."""
        from torch_geometric_hmn.kernels.cpu.sampling_loops import merge_paths

        num_nodes, nodes = self.pattern.num_rows, array(seeds).astype(np.int64)
        # Reusing this map keeps a batch's cost independent of the hypergraph's size.
        local = self._unvisited.pop() if self._unvisited else np.full(num_nodes, -1, np.int32)
        local[nodes] = np.arange(len(nodes))
        first, hops = 0, []
        for fan_out in fan_outs:
            count, paths = len(nodes), self._draw(nodes[first:], fan_out, generator)
            nodes = np.concatenate([nodes, np.empty(min(len(paths[1]), num_nodes), np.int64)])
            end, *rows = merge_paths(nodes, first, local, *paths, array(self.diagonal))
            nodes, first = nodes[:end], count
            hops.append(rows)
        local[nodes] = -1
        self._unvisited.append(local)

        sizes, col, weights = (torch.from_numpy(np.concatenate(part)) for part in zip(*hops))
        ids = torch.from_numpy(nodes.copy())
        ptr = torch.nn.functional.pad(sizes, (1, len(ids) - len(sizes))).cumsum(0).int()
        named = Pattern(ptr, take(ids.int(), col), num_nodes)
        forward, backward = look_up(self.pattern, *self.picks, named, ids)
        magnitude, hgnn_weight = (part.contiguous() for part in weights.T)
        values = hgnn_weight, magnitude, forward, backward, self.scales[ids]
        return ids, SampledPairs(Pattern(ptr, col, len(ids)), *values, len(hops))

    def _draw(
        self, nodes: np.ndarray, fan_out: int, generator: torch.Generator | None
    ) -> tuple[np.ndarray, ...]:
        from torch_geometric_hmn.kernels.cpu.sampling_loops import draw_paths

        available = array(self.num_paths)[nodes]
        ptr = np.append(0, (available if fan_out < 0 else available.clip(max=fan_out)).cumsum())
        count, dtype = int(ptr[-1]), self.diagonal.dtype
        if count > most_entries(count, dtype, torch.device("cpu")):
            size = bytes_needed(count, dtype) / 2**30
            raise OperatorTooLargeError(
                f"This batch could hold {count:,} pairs, or {size:,.1f} GiB. "
                "Use smaller num_neighbors or batch_size, or layerwise_inference."
            )
        offsets = array(torch.rand(len(nodes), dtype=torch.float64, generator=generator))
        ends, weights = np.empty(count, np.int32), np.empty((count, 2), array(self.diagonal).dtype)
        tables = (
            array(self.num_paths),
            tuple(map(array, self.by_node)),
            tuple(map(array, self.by_hyperedge)),
        )
        threads.over_rows(draw_paths, ptr, 16 * count, nodes, ptr, offsets, *tables, ends, weights)
        return ptr, ends, weights


def _running(weights: Tensor) -> Tensor:
    return torch.nn.functional.pad(weights.cumsum(0), (1, 0))
