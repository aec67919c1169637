"""Finds the hypergraphs of a batch: a collated ``Batch``, or data with PyG's ``batch`` vector."""

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.collated import hyperedge_graphs
from torch_geometric_hmn.data.storage import length, named_level

_MADE_BY_COLLATING = ("batch", "ptr", "num_nodes", "num_hyperedges")


def graph_ids(data: IncidenceData) -> Tensor | None:
    """Each node's hypergraph, on the CPU, if the ``batch`` vector marks off several.

    A hyperedge that joins two of them shows that the vector means something else.
    """
    given = data.get("batch")
    if given is None:
        return None
    try:
        batch = torch.as_tensor(given, device="cpu")
    except (TypeError, ValueError):  # names, such as those of a laboratory's batches
        return None
    if batch.shape != (data.num_nodes,):
        raise ValueError(
            f"'batch' has shape {list(batch.shape)}. Give each node the id of its hypergraph, "
            f"[{data.num_nodes}], or delete it."
        )
    if data.hyperedge_index is not None:
        node, hyperedge = data.hyperedge_index.cpu()
        if not torch.equal(hyperedge_graphs(data, batch)[hyperedge], batch[node]):
            return None
    return batch if len(batch.unique()) > 1 else None


def nodes_by_graph(data: IncidenceData) -> tuple[Tensor, ...]:
    """The ascending node ids of each hypergraph, on the CPU."""
    batch = graph_ids(data)
    if batch is None:
        return (torch.arange(data.num_nodes, device="cpu"),)
    sizes = batch.unique(return_counts=True)[1]
    return batch.argsort(stable=True).split(sizes.tolist())


def unbatch(batch: Batch) -> tuple[list[Data], dict[str, object]]:
    """Also splits attributes set after collation, which ``to_data_list`` would drop."""
    for key, value in batch.to_dict().items():
        slices = batch._slice_dict.get(key)
        if isinstance(value, Tensor) and isinstance(slices, Tensor) and slices.dim() == 1:
            size = value.size(batch.__cat_dim__(key, value) or 0)
            if size != slices[-1]:
                raise ValueError(
                    f"'{key}' changed size after batching, so the batch cannot be split. "
                    "Transform or edit the hypergraphs before batching them."
                )
    items, shared = batch.to_data_list(), {}
    for key, value in batch.to_dict().items():
        level = named_level(key)
        if key in batch._slice_dict or key in _MADE_BY_COLLATING or level == "laplacian":
            continue
        sizes = [getattr(item, f"num_{level or 'node'}s") for item in items]
        if not isinstance(value, Tensor) or length(value) != sum(sizes):
            shared[key] = value
            continue
        for item, part in zip(items, value.split(sizes)):
            item[key] = part
    return items, shared
