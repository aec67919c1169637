"""Turns seeds into a batch: samples around them, and fetches the sample's attributes."""

from collections.abc import Callable, Sequence
from multiprocessing.context import get_spawning_popen

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, FeatureStore

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.node_types import TYPE_KEYS, type_names
from torch_geometric_hmn.data.storage import row_level
from torch_geometric_hmn.data.stored_laplacian import (
    SETTING_KEYS,
    is_unnormalised,
    stored_charge,
    stored_phase,
)
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.loader.drawing import TooManyNodesError
from torch_geometric_hmn.loader.node_rows import NodeRows
from torch_geometric_hmn.loader.path_sampler import PathSampler
from torch_geometric_hmn.loader.seed_hyperedges import SeedHyperedges
from torch_geometric_hmn.loader.source import Source
from torch_geometric_hmn.loader.store_rows import StoreRows
from torch_geometric_hmn.loader.subgraph_sampler import SubgraphSampler
from torch_geometric_hmn.operators.sampled import SampledPairs
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.paths import PathLike


class SampledBatch(Data):
    """The sampled nodes' attributes, seeds first, with ``n_id``, ``input_id`` and ``batch_size``.

    ``hyperedge_index`` stands for the sampled, reweighted pairs, and goes to any layer. The
    weights are part of it, so ``hyperedge_weight`` and ``incidence_weight`` are ``None``.
    """

    hyperedge_weight = incidence_weight = incidence_role = None

    @property
    def hyperedge_index(self) -> SampledPairs:
        ptr, col, *values = self.pairs
        settings = self.num_hops, stored_charge(self), stored_phase(self), is_unnormalised(self)
        return SampledPairs(Pattern(ptr, col, self.num_nodes), *values, *settings)  # type: ignore[call-arg]

    def operator(self) -> SampledPairs:
        """The same as ``hyperedge_index``."""
        return self.hyperedge_index


class BatchMaker:
    """The loader's ``collate_fn``. It is all that a worker is sent."""

    @on_cpu
    def __init__(
        self,
        data: IncidenceData,
        seeds: Tensor | SeedHyperedges,
        input_ids: Tensor,
        *,
        fan_outs: Sequence[tuple[int, int]],
        subgraph: bool,
        max_nodes: int | None,
        cache_dir: PathLike | None,
        feature_store: FeatureStore | None,
        transform: Callable[[Data], object] | None,
        generator: torch.Generator | None,
    ) -> None:
        self.seeds, self.input_ids = seeds, input_ids
        self.fan_outs, self.max_nodes = fan_outs, max_nodes
        self.transform, self.generator = transform, generator
        self.settings = {key: data[key] for key in SETTING_KEYS if key in data}
        self.type_names = type_names(data)
        source = Source(data)

        counts = {"node": data.num_nodes}
        if subgraph:
            counts |= {"hyperedge": data.num_hyperedges, "incidence": data.num_incidences}
        self.rows = {key: ("node", NodeRows.of(data, key)) for key in data.node_attrs()}
        for key, value in data.items():
            if (level := row_level(key, value)) in counts:
                self.rows[key] = level, NodeRows.of(data, key)
        self.store = None
        if feature_store is not None:
            self.store = StoreRows(feature_store, counts, taken=data.keys())
        # Last, since it takes longest.
        self.sampler = (SubgraphSampler if subgraph else PathSampler)(source, cache_dir)

    def __getstate__(self) -> dict[str, object]:
        """A worker has no use for the generator, but a copy of the loader does."""
        is_for_worker = get_spawning_popen() is not None
        return {**self.__dict__, "generator": None if is_for_worker else self.generator}

    @on_cpu
    def __call__(self, positions: list[int]) -> object:
        taken = torch.as_tensor(positions, dtype=torch.long).view(-1)
        candidates = None
        if isinstance(self.seeds, SeedHyperedges):
            seeds, candidates = self.seeds.take(taken)
        else:
            if isinstance(self.sampler, SubgraphSampler):
                _, first_places = np.unique(array(self.seeds[taken]), return_index=True)
                taken = taken[np.sort(first_places)]
            seeds = self.seeds[taken]

        batch, ids = self._sample_within_bound(array(seeds))
        batch.n_id, batch.batch_size = ids["node"], len(seeds)
        batch.input_id = self.input_ids[taken]
        batch.update({key: rows[ids[level]] for key, (level, rows) in self.rows.items()})
        if self.store is not None:
            batch.update(self.store.fetch(ids))
        batch.update({**self.settings, "num_nodes": len(ids["node"])})
        batch.node_type_names = self.type_names
        if candidates is not None:
            candidates.update({key: batch.get(key) for key in TYPE_KEYS})
            candidates.num_nodes, batch.candidates = batch.num_nodes, candidates
        return batch if self.transform is None else self.transform(batch)

    def _sample_within_bound(self, seeds: np.ndarray) -> tuple[Data, dict[str, Tensor]]:
        """Lowering every count treats all seeds alike, where cutting a batch short would not."""
        # Workers would all get the same copy of the generator; torch seeds each one from it.
        generator = None if torch.utils.data.get_worker_info() else self.generator
        random = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        fan_outs = list(self.fan_outs)
        while True:
            try:
                return self._sample(seeds, fan_outs, random)
            except TooManyNodesError:
                lowered = [(_lowered(first), _lowered(second)) for first, second in fan_outs]
            if lowered == fan_outs:
                raise ValueError(
                    f"These {len(seeds):,} seeds reach more than max_nodes={self.max_nodes:,} even "
                    "at counts of 1. Use a smaller batch_size, or a larger max_nodes."
                )
            fan_outs = lowered

    def _sample(
        self, seeds: np.ndarray, fan_outs: Sequence[tuple[int, int]], random: np.random.Generator
    ) -> tuple[Data, dict[str, Tensor]]:
        if isinstance(self.sampler, PathSampler):
            counts = [count for count, _ in fan_outs]
            nodes, pairs = self.sampler.sample(seeds, counts, self.max_nodes, random)
            # Plain tensors, so that the batch moves between devices and processes as any other.
            values = pairs.hgnn_weight, pairs.magnitude, pairs.forward, pairs.backward, pairs.scales
            tensors = [pairs.pattern.ptr, pairs.pattern.col, *values]
            return SampledBatch(pairs=tensors, num_hops=pairs.num_hops), {"node": nodes}
        index, ids = self.sampler.sample(seeds, fan_outs, self.max_nodes, random)
        batch = IncidenceData(hyperedge_index=index, num_hyperedges=len(ids["hyperedge"]))
        batch.hyperedge_id, batch.incidence_id = ids["hyperedge"], ids["incidence"]
        return batch, ids


def _lowered(count: int) -> int:
    return max(count * 4 // 5, 1)
