"""Mini-batches of a hypergraph too large for one full batch."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, FeatureStore

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader.batches import BatchMaker
from torch_geometric_hmn.loader.drawing import ALL
from torch_geometric_hmn.loader.seed_hyperedges import SeedHyperedges
from torch_geometric_hmn.utils.devices import default_device, on_cpu
from torch_geometric_hmn.utils.masks import Selection, places_in, selected_ids
from torch_geometric_hmn.utils.paths import PathLike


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
        data: The hypergraph. Any attribute, ``hyperedge_index`` too, may be a ``numpy.memmap``.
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
        max_nodes: The most nodes in a batch. One that would have more is drawn again, with every
            count a fifth lower, until it fits.
        cache_dir: A folder for the sampler's tables. They are then built once, and every rank
            and worker maps them from there. They are built again if the hypergraph has changed.
        feature_store: A PyG ``FeatureStore``. Batches get their rows of all that it holds.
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
        max_nodes: int | None = None,
        cache_dir: PathLike | None = None,
        feature_store: FeatureStore | None = None,
        transform: Callable[[Data], object] | None = None,
        **kwargs: Any,
    ) -> None:
        # Lightning rebuilds a loader from these attributes, and hands back the last two too.
        self.data = IncidenceData.from_data(data, keep_arrays=True)
        self.num_neighbors = num_neighbors
        self.input_nodes, self.subgraph, self.transform = input_nodes, subgraph, transform
        self.input_hyperedges, self.max_nodes = input_hyperedges, max_nodes
        self.cache_dir, self.feature_store = cache_dir, feature_store
        collate = kwargs.pop("collate_fn", None)
        kwargs.pop("dataset", None)
        if collate is None:
            fan_outs = _fan_outs(num_neighbors, subgraph)
            _check_max_nodes(max_nodes, fan_outs)
            seeds, input_ids = _seeds(self.data, input_nodes, input_hyperedges, feature_store)
            collate = BatchMaker(
                self.data,
                seeds,
                input_ids,
                fan_outs=fan_outs,
                subgraph=subgraph,
                max_nodes=max_nodes,
                cache_dir=cache_dir,
                feature_store=feature_store,
                transform=transform,
                generator=kwargs.get("generator"),
            )
        elif not isinstance(collate, BatchMaker):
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
    if not pairs or not all(map(_is_count, counts)) or any(len(pair) != 2 for pair in pairs):
        raise ValueError(
            f"'num_neighbors' is {num_neighbors}. Give a count per layer: at least 1, or -1. "
            "With subgraph=True it may be a pair of counts."
        )
    return [(int(first), int(second)) for first, second in pairs]


def _is_count(value: Any) -> bool:
    try:
        return np.ndim(value) == 0 and value == int(value) and (value == ALL or value >= 1)
    except (TypeError, ValueError, OverflowError):  # such as None, a word or infinity
        return False


def _check_max_nodes(max_nodes: int | None, fan_outs: Sequence[tuple[int, int]]) -> None:
    if max_nodes is None:
        return
    if not isinstance(max_nodes, int | np.integer) or max_nodes < 1:
        raise ValueError(f"'max_nodes' is {max_nodes!r}. Give a whole number of at least 1.")
    if any(ALL in pair for pair in fan_outs):
        raise ValueError(
            "A count of -1 takes every neighbour, which 'max_nodes' would not allow. "
            "Give positive counts in 'num_neighbors', or leave out 'max_nodes'."
        )


@on_cpu
def _seeds(
    data: IncidenceData,
    nodes: Selection | None,
    hyperedges: Data | Selection | None,
    feature_store: FeatureStore | None,
) -> tuple[Tensor | SeedHyperedges, Tensor]:
    """The seeds, and the ``input_id`` of each."""
    if hyperedges is not None and nodes is not None:
        raise ValueError("Seeds are nodes or hyperedges. Leave out 'input_nodes'.")
    if hyperedges is not None:
        seeds = SeedHyperedges(hyperedges, data, feature_store)
        return seeds, seeds.ids if isinstance(hyperedges, Data) else places_in(hyperedges)
    if nodes is None:
        everyone = torch.arange(data.num_nodes)
        return everyone, everyone
    ids = selected_ids(nodes, data.num_nodes, "input_nodes", repeats=True, labels=data.y)
    return ids, places_in(nodes)
