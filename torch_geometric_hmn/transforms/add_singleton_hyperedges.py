"""A hyperedge of its own for each isolated node."""

import torch

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.data.padding import padded
from torch_geometric_hmn.data.storage import STRUCTURE_KEYS, row_level
from torch_geometric_hmn.transforms.base import HypergraphTransform, isolated_nodes

_MARK = "hyperedge_is_added"
_NEED_NO_MARK = (
    *STRUCTURE_KEYS,
    *("hyperedge_names", "hyperedge_attr", "hyperedge_batch", "incidence_attr"),
)


class AddSingletonHyperedges(HypergraphTransform):
    """Gives each isolated node a hyperedge of its own, so that ``HGNNConv`` keeps its features.

    A node is isolated if it is in no hyperedge, or only in ones that operators ignore. The new
    hyperedges come last, with EDVW 1. Their labels, such as ``hyperedge_y`` and ``incidence_y``,
    are -1, or NaN if floats. Their masks are false and their other attributes zeros. If the data
    has more than weights, names and features at those levels, ``hyperedge_is_added`` marks them.

    Args:
        all_nodes: Give every node one, as self-loops do in a graph.
        weight: The weight of the new hyperedges.

    Example:
        >>> data = IncidenceData.from_sets([[0, 1]], num_nodes=3)
        >>> AddSingletonHyperedges()(data).hyperedge_index.tolist()
        [[0, 1, 2], [0, 0, 1]]
    """

    def __init__(self, all_nodes: bool = False, weight: float = 1.0) -> None:
        if not 0 < weight < float("inf"):
            raise ValueError(f"'weight' is {weight}. Give a finite number above 0.")
        self.all_nodes = all_nodes
        self.weight = weight

    def apply(self, data: IncidenceData) -> IncidenceData:
        index, first = data.hyperedge_index, data.num_hyperedges
        nodes = torch.arange(data.num_nodes, device=index.device)
        nodes = nodes if self.all_nodes else nodes[isolated_nodes(data)]
        count = len(nodes)
        if self.weight != 1:
            given = data.hyperedge_weight
            given = torch.ones(first, device=index.device) if given is None else given
            data.hyperedge_weight = given * 1.0
        described = [key for key, value in data.items() if row_level(key, value)]
        if _MARK not in data and any(key not in _NEED_NO_MARK for key in described):
            data[_MARK] = torch.zeros(first, dtype=torch.bool, device=index.device)
        if not count:
            return data
        added = torch.stack([nodes, torch.arange(first, first + count, device=index.device)])
        if data.incidence_role is not None:
            added = added.repeat(1, 2)
        rows = {"hyperedge": count, "incidence": added.size(1)}
        fills = {
            "hyperedge_weight": self.weight,
            "incidence_weight": 1,
            "incidence_role": HEAD,
            _MARK: True,
        }
        for key, value in data.to_dict().items():
            if key == "hyperedge_names":
                data[key] = [*value, *_new_names(data, nodes.tolist())]
            elif key == "hyperedge_batch":
                data[key] = torch.cat([value, data.batch[nodes]])
            elif level := row_level(key, value):
                data[key] = padded(key, value, rows[level], fills.get(key, 0))
        if data.incidence_role is not None:
            data.incidence_role[-count:] = TAIL
        data.hyperedge_index = torch.cat([index, added], dim=1)
        data.num_hyperedges = first + count
        return data


def _new_names(data: IncidenceData, nodes: list[int]) -> list[str]:
    node_names, taken = getattr(data, "node_names", None), set(data.hyperedge_names)
    names = []
    for node in nodes:
        name = f"{{{node if node_names is None else node_names[node]}}}"
        while name in taken:
            name += "'"
        taken.add(name)
        names.append(name)
    return names
