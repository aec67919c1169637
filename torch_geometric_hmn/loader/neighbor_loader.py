"""Mini-batches of a hypergraph too large for one full batch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import unnested
from torch_geometric_hmn.kernels.sparse import Pattern
from torch_geometric_hmn.loader.node_rows import NodeRows
from torch_geometric_hmn.loader.sampler import PathSampler
from torch_geometric_hmn.operators.sampled import SampledPairs
from torch_geometric_hmn.utils.masks import selected_ids


class SampledBatch(Data):
    """The sampled nodes' attributes, seeds first, with ``n_id``, ``input_id`` and ``batch_size``.

    ``hyperedge_index`` stands for the sampled, reweighted pairs, and goes to any layer. The
    weights are part of it, so ``hyperedge_weight`` and ``incidence_weight`` are ``None``.
    """

    hyperedge_weight = incidence_weight = incidence_role = None

    @property
    def hyperedge_index(self) -> SampledPairs:
        ptr, col, *values = self.pairs
        return SampledPairs(Pattern(ptr, col, self.num_nodes), *values, self.num_hops)  # type: ignore[call-arg]

    def operator(self) -> SampledPairs:
        """The same as ``hyperedge_index``."""
        return self.hyperedge_index


class HypergraphNeighborLoader(torch.utils.data.DataLoader[int]):
    """Samples the neighbourhoods of seed nodes, like PyG's ``NeighborLoader``.

    Batches carry the whole hypergraph's normalisation: at full fan-out a seed's output is its
    full-graph output. Otherwise each layer's aggregation is unbiased, and each sampled pair has
    its exact phase. A hyperedge costs only the draws that land in it, whatever its size.

    Args:
        data: The hypergraph. Node attributes may be memory-mapped arrays or tensors.
        num_neighbors: Per layer, how many neighbours each node draws; -1 takes all. A layer
            beyond these would see nodes without their neighbours.
        input_nodes: The seeds, as ids or a mask. All nodes by default.
        transform: Applied to each :class:`SampledBatch`.
        **kwargs: For ``torch.utils.data.DataLoader``: ``batch_size``, ``shuffle``,
            ``num_workers``, ``generator`` and so on.

    Example:
        >>> from torch_geometric_hmn.nn import HyperMagNet
        >>> data = IncidenceData.from_sets([[0, 1, 2], [2, 3]], x=torch.eye(4))
        >>> batch = next(iter(HypergraphNeighborLoader(data, [10, 10], batch_size=2)))
        >>> HyperMagNet(4, 8, 2, 3)(batch.x, batch.hyperedge_index)[: batch.batch_size].shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        data: Data,
        num_neighbors: Sequence[int],
        input_nodes: Tensor | None = None,
        *,
        transform: Callable[[SampledBatch], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not len(num_neighbors) or not all(k == -1 or k >= 1 for k in num_neighbors):
            raise ValueError(
                f"'num_neighbors' is {num_neighbors}. Give a count per layer: at least 1, or -1."
            )
        self.data = data = IncidenceData.from_data(data)
        chosen = range(data.num_nodes) if input_nodes is None else input_nodes
        seeds = selected_ids(chosen, data.num_nodes, "input_nodes", repeats=True)
        collate = _Collate(data, seeds.cpu(), num_neighbors, transform, kwargs.get("generator"))
        super().__init__(range(len(seeds)), collate_fn=collate, **kwargs)  # type: ignore[arg-type]


class _Collate:
    def __init__(
        self,
        data: IncidenceData,
        seeds: Tensor,
        fan_outs: Sequence[int],
        transform: Callable[[SampledBatch], Any] | None,
        generator: torch.Generator | None,
    ) -> None:
        self.sampler, self.seeds, self.fan_outs = PathSampler(data), seeds, list(map(int, fan_outs))
        self.transform, self.generator = transform, generator
        self.attributes = {
            key: NodeRows(unnested(data[key]) if key == "node_names" else data[key])
            for key in data.node_attrs()
        }

    def __call__(self, positions: list[int]) -> Any:
        # Workers would all get the same copy of the generator; torch seeds each one from it.
        generator = None if torch.utils.data.get_worker_info() else self.generator
        input_id = torch.as_tensor(positions, dtype=torch.long).view(-1)
        ids, pairs = self.sampler.sample(self.seeds[input_id], self.fan_outs, generator)
        batch = SampledBatch(n_id=ids, input_id=input_id, batch_size=len(input_id))
        batch.update({key: rows[ids] for key, rows in self.attributes.items()})
        # Plain tensors, so that the batch moves between devices and processes as any other.
        values = pairs.hgnn_weight, pairs.hgnn_scale, pairs.magnitude, pairs.flux
        batch.pairs = [pairs.pattern.ptr, pairs.pattern.col, *values]
        batch.num_nodes, batch.num_hops = len(ids), pairs.num_hops
        return batch if self.transform is None else self.transform(batch)
