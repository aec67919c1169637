"""The attributes of a hypergraph built from sets, a matrix or two others."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch_geometric.data import Batch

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
        "incidence_role": roles(side % 2 == 1),
        "num_hyperedges": len(sides) // 2,
    }


def of_matrix(matrix: MatrixLike, signed: bool) -> Attributes:
    index, weight, (num_nodes, num_hyperedges) = matrix_entries(matrix)
    order = index[1].argsort(stable=True)
    weight = torch.ones_like(order) if weight is None else weight[order]
    found = {"hyperedge_index": index[:, order], "num_nodes": num_nodes}
    if signed:
        found["incidence_role"], weight = roles(weight > 0), weight.abs()
    elif not weight.is_complex() and bool((weight < 0).any()):
        raise ValueError(
            f"The matrix holds {float(weight.detach().min()):g}, and an 'incidence_weight' cannot "
            "be negative. If negative entries are tails, pass signed=True."
        )
    if weight.requires_grad or not bool((weight == 1).all()):
        found["incidence_weight"] = weight
    return found | {"num_hyperedges": num_hyperedges}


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
            found[key] = filled(values, counts[key], fill=1)
        elif key.startswith("hyperedge_") and key.endswith("_names"):
            sized = zip(values, counts["hyperedge_weight"])
            found[key] = [
                name for v, n in sized for name in (_stand_in_names(key, n) if v is None else v)
            ]
        elif key == "hyperedge_reversible":
            found[key] = filled(values, counts["hyperedge_weight"], fill=False)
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
    return found | {"incidence_role": roles(position >= data.num_incidences)}


def filled(parts: list[Tensor | None], counts: list[int], fill: float) -> Tensor | None:
    """The parts in a row, with ``fill`` for the missing ones."""
    given = next((part for part in parts if part is not None), None)
    if given is None:
        return None
    return torch.cat(
        [given.new_full((n,), fill) if p is None else p for p, n in zip(parts, counts)]
    )


def _stand_in_names(key: str, count: int) -> list[str]:
    return list(map(str, range(count))) if key == "hyperedge_names" else [""] * count


def roles(is_head: Tensor) -> Tensor:
    return torch.where(is_head, HEAD, TAIL).to(torch.int8)
