"""Restricts a hypergraph to some of its nodes, hyperedges or incidences."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data import collated
from torch_geometric_hmn.data.storage import NODE_ID_KEYS, length, named_level, row_level, unnested
from torch_geometric_hmn.utils.masks import selected_ids


def keep_nodes(data: Data, subset: Tensor) -> Data:
    data = collated.as_one(data)
    nodes, new_id = _renumber(subset, data.num_nodes, "node", data.hyperedge_index.device)
    alive = data.hyperedge_index[1, new_id[data.hyperedge_index[0]] >= 0].unique()
    out = _restrict(data, alive, new_id)
    kept_edges = None
    if "edge_index" in data:
        kept_edges = (new_id[data.edge_index] >= 0).all(0).nonzero().view(-1)
    for key, value in data.items():
        if key == "edge_index":
            out[key] = new_id[value[:, kept_edges]]
        elif kept_edges is not None and data.is_edge_attr(key):
            out[key] = _rows(data, key, kept_edges)
        elif key in NODE_ID_KEYS:
            ids = new_id[selected_ids(value, data.num_nodes, key, repeats=True).to(new_id.device)]
            out[key] = ids[ids >= 0]
        elif key == "candidates" and isinstance(value, Data):
            raise ValueError(
                f"'{key}' is on the same nodes, and a subgraph would leave it pointing at others. "
                "Take the subgraph before the split, or delete it first."
            )
        elif (
            key.endswith(("_idx", "_index"))
            and not key.startswith(("hyperedge_index", "laplacian_"))
            and not data.is_node_attr(key)
        ):
            raise ValueError(
                f"'{key}' may hold ids, which a subgraph would leave pointing at other nodes. "
                "Store it as a mask, give it another name if it holds no ids, or delete it first."
            )
        elif data.is_node_attr(key):
            out[key] = _rows(data, key, nodes)
    out.num_nodes = len(nodes)
    return out


def keep_hyperedges(data: Data, subset: Tensor) -> Data:
    data = collated.as_one(data)
    out = _restrict(data, subset, torch.arange(data.num_nodes, device=data.hyperedge_index.device))
    out.num_nodes = data.num_nodes
    return out


def keep_incidences(data: Data, subset: Tensor) -> Data:
    ids = selected_ids(subset, data.num_incidences, "subset", "incidence")
    stays_a_batch = collated.knows_its_incidences(data) and bool((ids.diff() > 0).all())
    ids = ids.to(data.hyperedge_index.device)
    data = data if stays_a_batch else collated.as_one(data)
    out = copy.copy(data)
    out.hyperedge_index = data.hyperedge_index.index_select(1, ids)
    keys = _keep_rows(out, data, "incidence", ids)
    out.num_nodes, out.num_hyperedges = data.num_nodes, data.num_hyperedges
    if stays_a_batch:
        collated.record_kept_incidences(out, data, ["hyperedge_index", *keys], ids)
    return out


def _restrict(data: Data, subset: Tensor, new_node_id: Tensor) -> Data:
    index = data.hyperedge_index
    hyperedges, new_id = _renumber(subset, data.num_hyperedges, "hyperedge", index.device)
    index = torch.stack([new_node_id[index[0]], new_id[index[1]]])
    incidences = (index >= 0).all(0).nonzero().view(-1)
    out = copy.copy(data)
    out.hyperedge_index = index[:, incidences]
    _keep_rows(out, data, "hyperedge", hyperedges)
    _keep_rows(out, data, "incidence", incidences)
    out.num_hyperedges = len(hyperedges)
    return out


def _keep_rows(out: Data, data: Data, level: str, ids: Tensor) -> list[str]:
    """Gives ``out`` these rows of the data's attributes of one level. Returns their names."""
    count = data.num_hyperedges if level == "hyperedge" else data.num_incidences
    keys = []
    for key, value in data.items():
        if row_level(key, value) == level:
            out[key] = _rows(data, key, ids, count)
            keys.append(key)
        elif named_level(key) == level and key.endswith("_index") and key != "hyperedge_index":
            raise ValueError(
                f"'{key}' may hold ids, which a subgraph would leave pointing at other {level}s. "
                "Delete it first."
            )
    return keys


def _renumber(subset: Tensor, count: int, kind: str, device: torch.device) -> tuple[Tensor, Tensor]:
    """The ids to keep, and each old id's new one, or -1."""
    ids = selected_ids(subset, count, "subset", kind).to(device)
    new_id = torch.full((count,), -1, device=device)
    new_id[ids] = torch.arange(len(ids), device=device)
    return ids, new_id


def _rows(data: Data, key: str, ids: Tensor, count: int | None = None) -> object:
    value = unnested(data[key]) if key.endswith("_names") else collated.joined_rows(data, key)
    if count is not None and length(value) != count:
        raise ValueError(
            f"'{key}' has {length(value)} rows. Give it one per {named_level(key)}, {count} in all."
        )
    return select_rows(value, ids)


def select_rows(value: Any, ids: Tensor) -> Any:
    if isinstance(value, list | tuple):
        return [value[i] for i in ids.tolist()]
    if isinstance(value, Tensor) and value.layout != torch.strided:
        return value.to_sparse_coo().index_select(0, ids).coalesce().to_sparse(layout=value.layout)
    if hasattr(value, "index_select"):
        return value.index_select(0, ids)
    return getattr(value, "iloc", value)[ids.cpu().numpy()]  # pandas would look for labels
