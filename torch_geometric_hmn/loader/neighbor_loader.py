"""Mini-batches of a hypergraph too large for one full batch."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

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
from torch_geometric_hmn.loader.node_rows import NodeRows
from torch_geometric_hmn.loader.sampler import PathSampler
from torch_geometric_hmn.loader.seed_hyperedges import SeedHyperedges
from torch_geometric_hmn.loader.subgraph_sampler import SubgraphSampler
from torch_geometric_hmn.operators import Incidence
from torch_geometric_hmn.operators.sampled import SampledPairs
from torch_geometric_hmn.utils.devices import default_device, on_cpu
from torch_geometric_hmn.utils.masks import Selection, places_in, selected_ids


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


class HypergraphNeighborLoader(torch.utils.data.DataLoader[int]):
    """Samples the neighbourhoods of seed nodes, like PyG's ``NeighborLoader``.

    At full fan-out, a seed's output is its output on the whole hypergraph. Otherwise a hyperedge
    costs only the draws that land in it, whatever its size. There are two kinds of batch.

    - By default a batch is a :class:`SampledBatch` of weighted pairs of nodes, for
      ``HGNNConv`` and ``HyperMagConv`` without attention. It carries the whole hypergraph's
      normalisation, so each layer's sum is unbiased and each pair has its exact phase.
    - With ``subgraph=True`` it is an ``IncidenceData``: a real part of the hypergraph, with its
      ``hyperedge_*`` and ``incidence_*`` attributes, for any layer. ``hyperedge_id`` and
      ``incidence_id`` say where they come from. Layers normalise it by its own degrees.
      If the data has a stored Laplacian, ``batch.operator()`` is built with its settings.
      Two kinds of layer reach twice as far, and so need two counts each: ``HyperMagConv`` with
      attention, and ``HGNNConv`` with ``attention_mode="edge"`` and ``hyperedge_attr="mean"``.

    Args:
        data: The hypergraph. Node attributes may be ``numpy.memmap`` arrays.
        num_neighbors: Per layer, how many neighbours each node draws; -1 takes all. With
            ``subgraph=True``, each node draws that many hyperedges and each hyperedge that many
            members (and as many tails). A pair sets those two counts apart.
        input_nodes: The seeds, as ids or a mask. All nodes by default. A batch's ``input_id`` says
            where its seeds stand in this argument, or in the next: for a mask, it holds their ids.
        input_hyperedges: Seeds in place of nodes: an ``IncidenceData`` on the data's nodes, such
            as a split's ``candidates``; or ids or a mask of the data's own hyperedges, which still
            carry messages. Each batch then has them as ``candidates``, with their attributes, and
            their members are its first ``batch_size`` nodes.
        subgraph: Whether batches are sub-hypergraphs. A seed then occurs once in a batch.
        transform: Applied to each batch.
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
        num_neighbors: Sequence[int | tuple[int, int]],
        input_nodes: Selection | None = None,
        *,
        input_hyperedges: Data | Selection | None = None,
        subgraph: bool = False,
        transform: Callable[[Data], object] | None = None,
        **kwargs: Any,
    ) -> None:
        # Lightning rebuilds a loader from these attributes, and hands back the last two too.
        self.data, self.num_neighbors = IncidenceData.from_data(data), num_neighbors
        self.input_nodes, self.subgraph, self.transform = input_nodes, subgraph, transform
        self.input_hyperedges, collate = input_hyperedges, kwargs.pop("collate_fn", None)
        kwargs.pop("dataset", None)
        if collate is None:
            seeds, input_ids = _seeds(self.data, input_nodes, input_hyperedges)
            collate = _Collate(
                self.data,
                num_neighbors,
                seeds,
                input_ids,
                subgraph,
                transform,
                kwargs.get("generator"),
            )
        elif not isinstance(collate, _Collate):
            raise ValueError(
                "The loader makes its own batches. Pass 'transform', not 'collate_fn'."
            )
        super().__init__(range(len(collate.seeds)), collate_fn=collate, **kwargs)  # type: ignore[arg-type]

    def __iter__(self) -> Any:
        # torch's samplers draw on the default device, with a generator that is on the CPU.
        if default_device().type == "cpu":
            return super().__iter__()
        return iter(partial(on_cpu(next), on_cpu(super().__iter__)(), None), None)


def _fan_outs(
    num_neighbors: Sequence[int | Sequence[int]], subgraph: bool
) -> list[tuple[int, int]]:
    if not isinstance(num_neighbors, Iterable):
        raise ValueError(f"'num_neighbors' is {num_neighbors}. Give a list with a count per layer.")
    pairs = [k if subgraph and isinstance(k, tuple | list) else (k, k) for k in num_neighbors]
    counts = [k for pair in pairs for k in pair]
    is_count = [np.ndim(k) == 0 and k == int(k) and (k == -1 or k >= 1) for k in counts]
    if not pairs or not all(is_count) or any(len(pair) != 2 for pair in pairs):
        raise ValueError(
            f"'num_neighbors' is {num_neighbors}. Give a count per layer: at least 1, or -1. "
            "With subgraph=True it may be a pair of counts."
        )
    return [(int(first), int(second)) for first, second in pairs]


@on_cpu
def _seeds(
    data: IncidenceData, nodes: Selection | None, hyperedges: Data | Selection | None
) -> tuple[Tensor | SeedHyperedges, Tensor]:
    """The seeds, and the ``input_id`` of each."""
    if hyperedges is None:
        chosen = torch.arange(data.num_nodes) if nodes is None else nodes
        ids = selected_ids(chosen, data.num_nodes, "input_nodes", repeats=True, labels=data.y)
        return ids, places_in(chosen)
    if nodes is not None:
        raise ValueError("Seeds are nodes or hyperedges. Leave out 'input_nodes'.")
    seeds = SeedHyperedges(hyperedges, data)
    return seeds, seeds.ids if isinstance(hyperedges, Data) else places_in(hyperedges)


class _Collate:
    @on_cpu
    def __init__(
        self,
        data: IncidenceData,
        num_neighbors: Sequence[int | Sequence[int]],
        seeds: Tensor | SeedHyperedges,
        input_ids: Tensor,
        subgraph: bool,
        transform: Callable[[Data], object] | None,
        generator: torch.Generator | None,
    ) -> None:
        self.fan_outs, self.seeds = _fan_outs(num_neighbors, subgraph), seeds
        self.input_ids = input_ids
        for key in ("hyperedge_weight", "incidence_weight"):
            if getattr(getattr(data, key), "requires_grad", False):
                raise ValueError(f"Sampled batches carry no gradient to '{key}'. Detach it.")
        # Not data.incidence(), which would keep it alive beside the sampler.
        incidence = Incidence(**data.structure(), dtype=data.dtype).to("cpu")
        self.sampler = SubgraphSampler(incidence) if subgraph else PathSampler(incidence)
        self.transform, self.generator = transform, generator
        self.settings = {key: data[key] for key in SETTING_KEYS if key in data}
        self.type_names = type_names(data)
        self.rows = {key: ("node", NodeRows.of(data, key)) for key in data.node_attrs()}
        for key, value in data.items() if subgraph else ():
            if level := row_level(key, value):
                self.rows[key] = level, NodeRows.of(data, key)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "generator": None}

    @on_cpu
    def __call__(self, positions: list[int]) -> object:
        # Workers would all get the same copy of the generator; torch seeds each one from it.
        generator = None if torch.utils.data.get_worker_info() else self.generator
        taken = torch.as_tensor(positions, dtype=torch.long).view(-1)
        candidates = None
        if isinstance(self.seeds, SeedHyperedges):
            seeds, candidates = self.seeds.take(taken)
        elif isinstance(self.sampler, PathSampler):
            seeds = self.seeds[taken]
        else:
            first = np.sort(np.unique(array(self.seeds[taken]), return_index=True)[1])
            taken, seeds = taken[first], self.seeds[taken[first]]
        if isinstance(self.sampler, PathSampler):
            counts = [count for count, _ in self.fan_outs]
            nodes, pairs = self.sampler.sample(seeds, counts, generator)
            # Plain tensors, so that the batch moves between devices and processes as any other.
            values = pairs.hgnn_weight, pairs.magnitude, pairs.forward, pairs.backward, pairs.scales
            tensors, ids = [pairs.pattern.ptr, pairs.pattern.col, *values], {"node": nodes}
            batch: Data = SampledBatch(pairs=tensors, num_hops=pairs.num_hops)
        else:
            index, ids = self.sampler.sample(seeds, self.fan_outs, generator)
            batch = IncidenceData(hyperedge_index=index, num_hyperedges=len(ids["hyperedge"]))
            batch.hyperedge_id, batch.incidence_id = ids["hyperedge"], ids["incidence"]
        batch.n_id, batch.batch_size = ids["node"], len(seeds)
        batch.input_id = self.input_ids[taken]
        batch.update({key: rows[ids[level]] for key, (level, rows) in self.rows.items()})
        batch.update({**self.settings, "num_nodes": len(ids["node"])})
        batch.node_type_names = self.type_names
        if candidates is not None:
            candidates.update({key: batch.get(key) for key in TYPE_KEYS})
            candidates.num_nodes, batch.candidates = batch.num_nodes, candidates
        return batch if self.transform is None else self.transform(batch)
