"""The attributes of a hypergraph whose hyperedges are one node type of a ``HeteroData``."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType
from torch_geometric.utils import coalesce

from torch_geometric_hmn.data.building import Attributes, filled, roles
from torch_geometric_hmn.data.node_types import of_several_types

Relations: TypeAlias = EdgeType | Sequence[EdgeType] | None
_NAME_THEM = "as 'tails' and 'heads', or keep one with data.edge_type_subgraph."


def of_hetero(
    data: HeteroData, node_type: str | Sequence[str], tails: Relations, heads: Relations
) -> Attributes:
    members = [node_type] if isinstance(node_type, str) else list(node_type)
    _check_members(data, members)
    touching = [kind for kind in data.edge_types if (kind[0] in members) != (kind[2] in members)]
    if tails is None and heads is None:
        sides = _sides(data, _to_one_type(touching, members, isinstance(node_type, str)), members)
    else:
        sides = _named_sides(tails, heads, touching, members)
    relations = [*sides[0], *sides[1]]
    hyperedges = data[_ends(relations[0], members)[1]]

    found = {f"hyperedge_{'attr' if k == 'x' else k}": v for k, v in hyperedges.items()}
    found.pop("hyperedge_num_nodes", None)
    if isinstance(node_type, str):
        found |= dict(data[node_type].items()) | {"num_nodes": data[node_type].num_nodes}
    else:
        found |= of_several_types({name: data[name] for name in members})
        whole = dict(data.stores[0])  # such as a label of the whole graph
        for key in sorted(whole.keys() & found.keys()):
            raise ValueError(f"Both the graph and its nodes have '{key}'. Rename one of them.")
        found |= whole

    indices = [_among_all_nodes(data, relation, members) for relation in relations]
    sizes = [index.size(1) for index in indices]
    weights = [data[relation].get("edge_weight") for relation in relations]
    found["hyperedge_index"] = torch.cat(indices, dim=1)
    found["num_hyperedges"] = hyperedges.num_nodes
    found["incidence_weight"] = filled(weights, sizes, fill=1)
    if not isinstance(node_type, str):
        found["node_type"] = found["node_type"].to(indices[0].device)
    if sides[1]:
        position = torch.arange(sum(sizes), device=indices[0].device)
        found["incidence_role"] = roles(position >= sum(sizes[: len(sides[0])]))
    return found


def _check_members(data: HeteroData, members: list[str]) -> None:
    for name in members:
        if name not in data.node_types:
            raise ValueError(f"There is no node type {name!r}. Use one of {data.node_types}.")
    if not members or len(set(members)) < len(members):
        raise ValueError(f"The node types are {members}. Name each type of member once.")


def _ends(relation: EdgeType, members: list[str]) -> tuple[str, str]:
    """The type of the members, and that of the hyperedges."""
    source, _, target = relation
    return (source, target) if source in members else (target, source)


def _to_one_type(touching: list[EdgeType], members: list[str], is_single: bool) -> list[EdgeType]:
    """The edge types of the one other node type that has members of every type."""
    ends = [_ends(kind, members) for kind in touching]
    others = dict.fromkeys(other for _, other in ends)
    joining = [other for other in others if all((name, other) in ends for name in members)]
    has_parallel = len({kind[::2] for kind in touching}) < len(touching)
    if is_single and (len(joining) != 1 or has_parallel):
        raise ValueError(
            f"The edge types between {members[0]!r} and other nodes are {touching}. Name two of "
            f"them {_NAME_THEM}"
        )
    if not joining:
        raise ValueError(
            f"No other node type has edges to or from each of {members}, so none can be the "
            f"hyperedges. List only the types of their members; the edge types are {touching}."
        )
    if len(joining) > 1:
        raise ValueError(
            f"Each of {joining} could be the hyperedges. Keep one of them, with "
            f"data.node_type_subgraph({[*members, joining[0]]})."
        )
    return [kind for kind, (_, other) in zip(touching, ends) if other == joining[0]]


def _sides(
    data: HeteroData, relations: list[EdgeType], members: list[str]
) -> tuple[list[EdgeType], list[EdgeType]]:
    """The edge types of the tails and of the heads. Without direction, all are the former."""
    inward = [kind for kind in relations if kind[0] in members]
    outward = [kind for kind in relations if kind[2] in members]
    unmirrored_in, unmirrored_out = list(inward), []
    for back in outward:
        there = next((kind for kind in unmirrored_in if _mirrors(data, kind, back)), None)
        if there is None:
            unmirrored_out.append(back)
        else:
            unmirrored_in.remove(there)
    if unmirrored_in and unmirrored_out:
        return inward, outward
    return [*inward, *unmirrored_out], []


def _mirrors(data: HeteroData, there: EdgeType, back: EdgeType) -> bool:
    """Whether ``back`` only repeats the edges of ``there``, as after ``ToUndirected``."""
    if there[0] != back[2]:
        return False
    indices = data[there].edge_index, data[back].edge_index.flip(0)
    if not torch.equal(indices[0].unique(dim=1), indices[1].unique(dim=1)):
        return False
    if _weights_differ(indices, data[there].get("edge_weight"), data[back].get("edge_weight")):
        raise ValueError(
            f"The edge types {[there, back]} mirror each other, but their edge_weight differ. "
            f"Name them {_NAME_THEM}"
        )
    return True


def _weights_differ(
    indices: tuple[Tensor, Tensor], first: Tensor | None, second: Tensor | None
) -> bool:
    """Whether the second edge type has weights that the first lacks."""
    if first is None or second is None:
        return second is not None
    there, back = (
        coalesce(index.cpu(), weight.cpu().double())[1]
        for index, weight in zip(indices, (first, second))
    )
    return not torch.allclose(there, back)


def _named_sides(
    tails: Relations, heads: Relations, touching: list[EdgeType], members: list[str]
) -> tuple[list[EdgeType], list[EdgeType]]:
    sides = _listed(tails), _listed(heads)
    named = [*sides[0], *sides[1]]
    is_known = all(sides) and all(kind in touching for kind in named)
    if not is_known or len({_ends(kind, members)[1] for kind in named}) > 1:
        raise ValueError(
            f"Got tails={tails} and heads={heads}. Give two of {touching}, or two lists of them, "
            "that join the nodes to the same other type."
        )
    return sides


def _listed(relations: Relations) -> list[EdgeType]:
    if not relations:
        return []
    return [relations] if isinstance(relations[0], str) else list(relations)


def _among_all_nodes(data: HeteroData, relation: EdgeType, members: list[str]) -> Tensor:
    """The edges as incidences, with each type's nodes after those of the types before it."""
    name = _ends(relation, members)[0]
    index = data[relation].edge_index
    node, hyperedge = index if relation[0] == name else index.flip(0)
    count = data[name].num_nodes
    is_outside = (node < 0) | (node >= count) if len(members) > 1 else None
    if is_outside is not None and bool(is_outside.any()):  # it would pass for another type's
        raise ValueError(
            f"{relation} names node {int(node[is_outside][0])} of {name!r}, which has {count}. "
            "Count each type's nodes from 0."
        )
    first = sum(data[earlier].num_nodes for earlier in members[: members.index(name)])
    return torch.stack([node + first, hyperedge])
