"""What a ``Batch`` records of where its hypergraphs lie, kept true when rows are dropped."""

from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from torch_geometric_hmn.data.node_types import type_names
from torch_geometric_hmn.data.storage import length, row_level


def is_collated(data: Data) -> bool:
    """Whether it is a ``Batch`` that knows where its items lie, as one built by hand does not."""
    return isinstance(data, Batch) and hasattr(data, "_slice_dict")


def knows_its_incidences(data: Data) -> bool:
    """Whether it is a ``Batch`` whose record still fits its ``hyperedge_index``."""
    bounds = data._slice_dict.get("hyperedge_index") if is_collated(data) else None
    return bounds is not None and int(bounds[-1]) == data.num_incidences


def hyperedge_graphs(data: Data, batch: Tensor) -> Tensor:
    """The hypergraph of each hyperedge, given that of each node.

    An empty hyperedge belongs where it was collated, or without such a record to the first node's.
    """
    node, hyperedge = data.hyperedge_index.to(batch.device, torch.long)
    if is_collated(data) and "hyperedge_index" in data._inc_dict:
        ids = torch.arange(data.num_hyperedges, device="cpu")
        graphs = (torch.bucketize(ids, _first_ids(data)[1], right=True) - 1).to(batch)
    else:
        graphs = batch[:1].repeat(data.num_hyperedges)
    return graphs.scatter_(0, hyperedge, batch[node]) if len(node) else graphs


def _first_ids(batch: Batch) -> Tensor:
    """``[2, items]``: the id of each item's first node, and of its first hyperedge."""
    return batch._inc_dict["hyperedge_index"][:, :, 0].cpu().T.contiguous()


def _is_kept_per_item(data: Data, key: str) -> bool:
    """PyG joins tensors. Of lists and arrays, a batch holds a list with each item's own."""
    was_collated = is_collated(data) and isinstance(data._slice_dict.get(key), Tensor)
    return was_collated and isinstance(data[key], list) and length(data[key][0]) is not None


def joined_rows(data: Data, key: str) -> object:
    """The attribute with the rows of all items, one after the other."""
    parts = data[key]
    if not _is_kept_per_item(data, key):
        return parts
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [*chain(*parts)]


def as_one(data: Data) -> Data:
    """A batch as one hypergraph, in which ``batch`` and ``hyperedge_batch`` mark the items."""
    if not isinstance(data, Batch):
        return data
    attributes = data.to_dict()
    for key, value in data.items():
        if row_level(key, value):
            attributes[key] = joined_rows(data, key)
    for key in ("ptr", *(f"{key}_ptr" for key in getattr(data, "_slice_dict", ()))):
        attributes.pop(key, None)
    attributes.update(hyperedge_batch=data.hyperedge_batch, node_type_names=type_names(data))
    return type(data).__bases__[-1](**attributes)


def record_kept_incidences(out: Batch, batch: Batch, keys: list[str], ids: Tensor) -> None:
    """Gives ``out``, whose ``keys`` have the ascending ``ids`` of ``batch``, its own record."""
    slices = {key: value for key, value in batch._slice_dict.items() if key in out}
    bounds = torch.searchsorted(ids.cpu(), slices["hyperedge_index"].cpu())
    for key in slices.keys() & keys:
        if _is_kept_per_item(batch, key):
            rows, limits = out[key], bounds.tolist()
            out[key] = [rows[start:end] for start, end in zip(limits, limits[1:])]
        else:
            slices[key] = bounds.view_as(slices[key])
        if f"{key}_ptr" in out:  # from follow_batch
            out[f"{key}_ptr"] = bounds.to(ids.device)

    # Counts that the ids implied must now be stated, as an item's last ones may be gone.
    first = _first_ids(batch)
    totals = first.new_tensor([[batch.num_nodes], [batch.num_hyperedges]])
    num_nodes, num_hyperedges = first.diff(append=totals)
    out._num_nodes, out.num_hyperedges = num_nodes.tolist(), num_hyperedges.to(ids.device)
    slices["num_hyperedges"] = torch.arange(len(bounds), device="cpu")
    out._slice_dict, out._inc_dict = slices, batch._inc_dict | {"num_hyperedges": None}
