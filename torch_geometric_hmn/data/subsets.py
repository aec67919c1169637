"""Restricts a hypergraph to some of its nodes or hyperedges."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from torch_geometric_hmn.data.storage import NODE_ID_KEYS, named_level, row_level, unnested
from torch_geometric_hmn.utils.masks import selected_ids


def keep_nodes(data: Data, subset: Tensor) -> Data:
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
            out[key] = _rows(key, value, kept_edges)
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
            out[key] = _rows(key, value, nodes)
    out.num_nodes = len(nodes)
    return out


def keep_hyperedges(data: Data, subset: Tensor) -> Data:
    out = _restrict(data, subset, torch.arange(data.num_nodes, device=data.hyperedge_index.device))
    out.num_nodes = data.num_nodes
    return out


def _restrict(data: Data, subset: Tensor, new_node_id: Tensor) -> Data:
    index = data.hyperedge_index
    hyperedges, new_id = _renumber(subset, data.num_hyperedges, "hyperedge", index.device)
    index = torch.stack([new_node_id[index[0]], new_id[index[1]]])
    incidences = (index >= 0).all(0).nonzero().view(-1)
    kept = {"hyperedge": hyperedges, "incidence": incidences}
    out = copy.copy(data)
    if isinstance(data, Batch):  # its record of where each item lies would be wrong
        out = type(data).__bases__[-1](**{**data.to_dict(), "ptr": None})
    out.hyperedge_index = index[:, incidences]
    for key, value in data.items():
        if level := row_level(key, value):
            out[key] = _rows(key, value, kept[level])
        elif named_level(key) == "hyperedge" and key.endswith("_index"):
            raise ValueError(
                f"'{key}' may hold ids, which a subgraph would leave pointing at other hyperedges. "
                "Delete it first."
            )
    out.num_hyperedges = len(hyperedges)
    return out


def _renumber(subset: Tensor, count: int, kind: str, device: torch.device) -> tuple[Tensor, Tensor]:
    """The ids to keep, and each old id's new one, or -1."""
    ids = selected_ids(subset, count, "subset", kind).to(device)
    new_id = torch.full((count,), -1, device=device)
    new_id[ids] = torch.arange(len(ids), device=device)
    return ids, new_id


def _rows(key: str, value: object, ids: Tensor) -> object:
    return select_rows(unnested(value) if key.endswith("_names") else value, ids)


def select_rows(value: Any, ids: Tensor) -> Any:
    if isinstance(value, list | tuple):
        return [value[i] for i in ids.tolist()]
    if isinstance(value, Tensor) and value.layout != torch.strided:
        return value.to_sparse_coo().index_select(0, ids).coalesce().to_sparse(layout=value.layout)
    if hasattr(value, "index_select"):
        return value.index_select(0, ids)
    return getattr(value, "iloc", value)[ids.cpu().numpy()]  # pandas would look for labels
