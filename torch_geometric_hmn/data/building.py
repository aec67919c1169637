"""The attributes of a hypergraph built from sets, a matrix, a bipartite graph or two others."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, HeteroData
from torch_geometric.typing import EdgeType
from torch_geometric.utils import coalesce

from torch_geometric_hmn.data.storage import named_level
from torch_geometric_hmn.operators.checks import HEAD, TAIL, MatrixLike, matrix_entries

if TYPE_CHECKING:
    from torch_geometric_hmn.data import IncidenceData

Attributes = dict[str, Any]
Members = Iterable[int]


def of_sets(hyperedges: Iterable[Members]) -> Attributes:
    groups: list[Any] = [
        sorted(group) if isinstance(group, set | frozenset) else group for group in hyperedges
    ]
    try:
        groups = [group if isinstance(group, Mapping) else list(group) for group in groups]
    except TypeError as error:
        raise ValueError(
            "Give a collection of node ids for each hyperedge, such as [[0, 1], [1, 2]]. "
            "Of a dict of hyperedges, pass its values()."
        ) from error
    members = [node for group in groups for node in group]
    try:
        nodes = torch.tensor(members, dtype=None if members else torch.long)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "Members must be integer node ids. For names, use io.read_table on a data frame."
        ) from error
    if nodes.dtype == torch.bool:
        raise ValueError(
            "Members must be integer node ids, not booleans. For a mask per hyperedge, pass the "
            "transpose to from_matrix."
        )
    sizes = torch.tensor([len(group) for group in groups], dtype=torch.long)
    index = torch.stack([nodes, torch.repeat_interleave(sizes)])
    found = {"hyperedge_index": index, "num_hyperedges": len(groups)}
    if any(isinstance(group, Mapping) for group in groups):
        weights = [g[node] if isinstance(g, Mapping) else 1 for g in groups for node in g]
        found["incidence_weight"] = torch.tensor(weights, dtype=torch.get_default_dtype())
    return found


def of_pairs(hyperedges: Iterable[tuple[Members, Members]]) -> Attributes:
    sides: list[Members] = []
    for position, pair in enumerate(hyperedges):
        is_pair = isinstance(pair, tuple | list) and len(pair) == 2
        if not is_pair or not all(isinstance(side, Iterable) for side in pair):
            raise ValueError(
                f"Hyperedge {position} is {pair!r:.60}. Give a pair of collections, "
                "(tails, heads), such as ([0], [1, 2])."
            )
        sides += pair
    found = of_sets(sides)
    node, side = found["hyperedge_index"]
    return found | {
        "hyperedge_index": torch.stack([node, side // 2]),
        "incidence_role": _roles(side % 2 == 1),
        "num_hyperedges": len(sides) // 2,
    }


def of_matrix(matrix: MatrixLike, signed: bool) -> Attributes:
    index, weight, (num_nodes, num_hyperedges) = matrix_entries(matrix)
    order = index[1].argsort(stable=True)
    weight = torch.ones_like(order) if weight is None else weight[order]
    found = {"hyperedge_index": index[:, order], "num_nodes": num_nodes}
    if signed:
        found["incidence_role"], weight = _roles(weight > 0), weight.abs()
    elif not weight.is_complex() and bool((weight < 0).any()):
        raise ValueError(
            f"The matrix holds {float(weight.detach().min()):g}, and an 'incidence_weight' cannot "
            "be negative. If negative entries are tails, pass signed=True."
        )
    if weight.requires_grad or not bool((weight == 1).all()):
        found["incidence_weight"] = weight
    return found | {"num_hyperedges": num_hyperedges}


def of_hetero(
    data: HeteroData, node_type: str, tails: EdgeType | None, heads: EdgeType | None
) -> Attributes:
    if node_type not in data.node_types:
        raise ValueError(f"There is no node type {node_type!r}. Use one of {data.node_types}.")
    relations = _relations(data, node_type, tails, heads)
    (other,) = {relations[0][0], relations[0][2]} - {node_type}
    indices = [_nodes_first(data, relation, node_type) for relation in relations]
    found = {f"hyperedge_{'attr' if k == 'x' else k}": v for k, v in data[other].items()}
    found.pop("hyperedge_num_nodes", None)
    found |= dict(data[node_type].items()) | {
        "hyperedge_index": torch.cat(indices, dim=1),
        "num_nodes": data[node_type].num_nodes,
        "num_hyperedges": data[other].num_nodes,
    }
    weights = [data[relation].get("edge_weight") for relation in relations]
    found["incidence_weight"] = _filled(weights, [index.size(1) for index in indices], fill=1)
    if len(relations) == 2:
        position = torch.arange(found["hyperedge_index"].size(1), device=indices[0].device)
        found["incidence_role"] = _roles(position >= indices[0].size(1))
    return found


def _relations(
    data: HeteroData, node_type: str, tails: EdgeType | None, heads: EdgeType | None
) -> list[EdgeType]:
    """The edge type of the members, or that of the tails and that of the heads."""
    touching = [
        kind for kind in data.edge_types if (kind[0] == node_type) != (kind[2] == node_type)
    ]
    if tails is not None or heads is not None:
        named = [kind for kind in (tails, heads) if kind is not None and kind in touching]
        if len(named) < 2 or {*named[0][::2]} != {*named[1][::2]}:
            raise ValueError(
                f"Got tails={tails} and heads={heads}. Give two of {touching} that join the same "
                "two node types."
            )
        return named
    touching.sort(key=lambda kind: kind[0] != node_type)
    if len(touching) == 1:
        return touching
    if len(touching) == 2 and touching[0][::2] == touching[1][::-2]:
        there, back = (_nodes_first(data, kind, node_type).unique(dim=1) for kind in touching)
        if not torch.equal(there, back):
            return touching
        if _weights_differ(data, touching, node_type):
            raise ValueError(
                f"The edge types {touching} mirror each other, but their edge_weight differ. Name "
                "them as 'tails' and 'heads', or keep one with data.edge_type_subgraph."
            )
        return touching[:1]
    raise ValueError(
        f"The edge types between {node_type!r} and other nodes are {touching}. Name two of them "
        "as 'tails' and 'heads', or keep one with data.edge_type_subgraph."
    )


def _weights_differ(data: HeteroData, mirrored: list[EdgeType], node_type: str) -> bool:
    """Whether the second edge type has weights that the first lacks."""
    weights = [data[kind].get("edge_weight") for kind in mirrored]
    if weights[0] is None or weights[1] is None:
        return weights[1] is not None
    there, back = (
        coalesce(_nodes_first(data, kind, node_type).cpu(), weight.cpu().double())[1]
        for kind, weight in zip(mirrored, weights)
    )
    return not torch.allclose(there, back)


def _nodes_first(data: HeteroData, relation: EdgeType, node_type: str) -> Tensor:
    index = data[relation].edge_index
    return index if relation[0] == node_type else index.flip(0)


def joined(first: "IncidenceData", second: "IncidenceData") -> Attributes:
    if isinstance(first, Batch) or isinstance(second, Batch):
        raise ValueError("A Batch cannot be joined. Join the hypergraphs before batching them.")
    if first.num_nodes != second.num_nodes:
        raise ValueError(
            f"The hypergraphs have {first.num_nodes} and {second.num_nodes} nodes. "
            "Give both the same nodes; state 'num_nodes' if the last ones are isolated."
        )
    names = first.get("node_names"), second.get("node_names")
    if names[0] is not None and names[1] is not None and list(names[0]) != list(names[1]):
        raise ValueError("The hypergraphs' node_names differ. Put the same nodes in one order.")
    directed = first.incidence_role is not None or second.incidence_role is not None
    parts = [_structure(data, directed) for data in (first, second)]
    shift = first.hyperedge_index.new_tensor([[0], [first.num_hyperedges]])
    parts[1]["hyperedge_index"] = parts[1]["hyperedge_index"] + shift
    counts = {
        "hyperedge_weight": [first.num_hyperedges, second.num_hyperedges],
        "incidence_weight": [part["hyperedge_index"].size(1) for part in parts],
    }
    found = {
        key: value
        for data in (second, first)
        for key, value in data.to_dict().items()
        if named_level(key) != "laplacian"
    }
    for key in sorted(parts[0].keys() | parts[1].keys()):
        values: list[Any] = [part.get(key) for part in parts]
        if key in counts:
            found[key] = _filled(values, counts[key], fill=1)
        elif key.startswith("hyperedge_") and key.endswith("_names"):
            sized = zip(values, counts["hyperedge_weight"])
            found[key] = [
                name for v, n in sized for name in (_stand_in_names(key, n) if v is None else v)
            ]
        elif key == "hyperedge_reversible":
            found[key] = _filled(values, counts["hyperedge_weight"], fill=False)
        elif any(value is None for value in values):
            raise ValueError(f"Only one hypergraph has '{key}'. Set it on both, or delete it.")
        elif isinstance(values[0], Tensor):
            found[key] = torch.cat(values, dim=int(key == "hyperedge_index"))
        else:
            found[key] = [*values[0], *values[1]]
    return found | {"num_nodes": first.num_nodes, "num_hyperedges": sum(counts["hyperedge_weight"])}


def _structure(data: "IncidenceData", directed: bool) -> Attributes:
    """What describes hyperedges. Among directed ones, a plain member is both tail and head."""
    data.validate()
    levels = "hyperedge", "incidence"
    found = {key: value for key, value in data.to_dict().items() if named_level(key) in levels}
    if not directed or data.incidence_role is not None:
        return found
    for key, value in found.items():
        if named_level(key) == "incidence":
            dim = int(key == "hyperedge_index")
            found[key] = torch.cat([value] * 2, dim) if isinstance(value, Tensor) else [*value] * 2
    position = torch.arange(2 * data.num_incidences, device=data.hyperedge_index.device)
    return found | {"incidence_role": _roles(position >= data.num_incidences)}


def _filled(parts: list[Tensor | None], counts: list[int], fill: float) -> Tensor | None:
    """The parts in a row, with ``fill`` for the missing ones."""
    given = next((part for part in parts if part is not None), None)
    if given is None:
        return None
    return torch.cat(
        [given.new_full((n,), fill) if p is None else p for p, n in zip(parts, counts)]
    )


def _stand_in_names(key: str, count: int) -> list[str]:
    return list(map(str, range(count))) if key == "hyperedge_names" else [""] * count


def _roles(is_head: Tensor) -> Tensor:
    return torch.where(is_head, HEAD, TAIL).to(torch.int8)
