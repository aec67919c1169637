"""Samples neighbourhoods whose weights estimate the whole hypergraph's operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.kernels import threads
from torch_geometric_hmn.kernels.arrays import array, take
from torch_geometric_hmn.kernels.pairs import look_up
from torch_geometric_hmn.kernels.sparse import Pattern
from torch_geometric_hmn.operators import OperatorTooLargeError, Walk
from torch_geometric_hmn.operators.hgnn import hgnn_factors
from torch_geometric_hmn.operators.memberships import Memberships, inverse_power
from torch_geometric_hmn.operators.pairs import bytes_needed, most_entries
from torch_geometric_hmn.operators.sampled import SampledPairs


class PathSampler:
    """Draws paths (node, hyperedge, node), each about as often as it weighs in the operators."""

    def __init__(self, data: IncidenceData) -> None:
        for key in ("hyperedge_weight", "incidence_weight"):
            if getattr(getattr(data, key), "requires_grad", False):
                raise ValueError(f"Sampled batches carry no gradient to '{key}'. Detach it.")
        structure: dict[str, Any] = {
            key: value.cpu() if isinstance(value, Tensor) else value
            for key, value in data.structure().items()
        }
        walk = Walk.from_incidence(**structure, dtype=data.dtype)
        members, leave, land = walk.memberships, walk.leave, walk.land
        if structure.pop("incidence_role") is not None:  # HGNN ignores roles, so it has more
            members = Memberships.from_incidence(**structure, dtype=data.dtype)
            places = torch.searchsorted(_keys(members), _keys(walk.memberships))
            blank = torch.zeros_like(members.edvw)
            leave, land = blank.index_copy(0, places, leave), blank.index_copy(0, places, land)
        pattern, dtype = members.pattern, members.dtype
        self.pattern, self.leave, self.land = pattern, leave.to(dtype), land.to(dtype)
        self.hgnn_scale = members.node_sums(members.weighted(members.edvw)).sqrt().to(dtype)

        scale = members.at_nodes(inverse_power(2 * walk.symmetric_degree(), 0.5))
        a, b, g = leave * scale, land * scale, hgnn_factors(members, "sym")[0]
        totals = [members.at_hyperedges(members.hyperedge_sums(part)) for part in (a, b, g)]
        others = [(total - part).clamp(min=0) for total, part in zip(totals, (a, b, g))]
        masses = a * others[1] + b * others[0], g * others[2]
        outward: Any = sum(
            m * members.at_nodes(inverse_power(members.node_sums(m))) for m in masses
        )
        inward: Any = sum(part * inverse_power(total) for total, part in zip(totals, (a, b, g)))

        transposed, order = pattern.transposed
        twin = torch.empty_like(order).index_put_((order,), torch.arange(len(order)).int())
        factors = torch.stack([a, b, g], dim=1).to(dtype)
        by_node = pattern.ptr, pattern.col, _running(outward), factors, twin
        by_hyperedge = transposed.ptr, transposed.col, _running(inward[order]), factors[order]
        self.by_node, self.by_hyperedge = (
            tuple(map(array, by_node)),
            tuple(map(array, by_hyperedge)),
        )
        sizes = members.at_hyperedges(transposed.ptr.diff().long())
        self.num_paths = array(members.node_sums(sizes - 1))
        diagonal = members.node_sums(2 * a * b), members.node_sums(g * g)
        self.diagonal = array(torch.stack(diagonal, dim=1).to(dtype))
        self._unvisited: list[np.ndarray] = []

    def sample(
        self, seeds: Tensor, fan_outs: Sequence[int], generator: torch.Generator | None = None
    ) -> tuple[Tensor, SampledPairs]:
        """The batch's nodes, seeds first, and their pairs."""
        from torch_geometric_hmn.kernels.sampling_loops import merge_paths

        num_nodes, nodes = self.pattern.num_rows, array(seeds).astype(np.int64)
        # Reusing this map keeps a batch's cost independent of the hypergraph's size.
        local = self._unvisited.pop() if self._unvisited else np.full(num_nodes, -1, np.int32)
        local[nodes] = np.arange(len(nodes))
        first, hops = 0, []
        for fan_out in fan_outs:
            count, paths = len(nodes), self._draw(nodes[first:], fan_out, generator)
            nodes = np.concatenate([nodes, np.empty(min(len(paths[1]), num_nodes), np.int64)])
            end, *rows = merge_paths(nodes, first, local, *paths, self.diagonal)
            nodes, first = nodes[:end], count
            hops.append(rows)
        local[nodes] = -1
        self._unvisited.append(local)

        sizes, col, weights = (torch.from_numpy(np.concatenate(part)) for part in zip(*hops))
        ids = torch.from_numpy(nodes.copy())
        ptr = torch.nn.functional.pad(sizes, (1, len(ids) - len(sizes))).cumsum(0).int()
        named = Pattern(ptr, take(ids.int(), col), num_nodes)
        there, back = look_up(self.pattern, self.leave, self.land, named, ids)
        magnitude, hgnn_weight = (part.contiguous() for part in weights.T)
        pattern, scale = Pattern(ptr, col, len(ids)), self.hgnn_scale[ids]
        return ids, SampledPairs(pattern, hgnn_weight, scale, magnitude, there - back, len(hops))

    def _draw(
        self, nodes: np.ndarray, fan_out: int, generator: torch.Generator | None
    ) -> tuple[np.ndarray, ...]:
        from torch_geometric_hmn.kernels.sampling_loops import draw_paths

        available = self.num_paths[nodes]
        ptr = np.append(0, (available if fan_out < 0 else available.clip(max=fan_out)).cumsum())
        count, dtype = int(ptr[-1]), self.leave.dtype
        if count > most_entries(count, dtype, torch.device("cpu")):
            size = bytes_needed(count, dtype) / 2**30
            raise OperatorTooLargeError(
                f"This batch could hold {count:,} pairs, or {size:,.1f} GiB. "
                "Use smaller num_neighbors or batch_size, or layerwise_inference."
            )
        offsets = array(torch.rand(len(nodes), dtype=torch.float64, generator=generator))
        ends, weights = np.empty(count, np.int32), np.empty((count, 2), self.diagonal.dtype)
        tables = self.num_paths, self.by_node, self.by_hyperedge
        threads.over_rows(draw_paths, ptr, 16 * count, nodes, ptr, offsets, *tables, ends, weights)
        return ptr, ends, weights


def _keys(members: Memberships) -> Tensor:
    return members.pattern.row.long() * members.pattern.num_cols + members.pattern.col


def _running(weights: Tensor) -> Tensor:
    return torch.nn.functional.pad(weights.cumsum(0), (1, 0))
