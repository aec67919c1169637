"""Finds the fitted hypergraph's labelled nodes and hyperedges again in other data."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.estimator.labels import Labelled


@dataclass(frozen=True)
class Memory:
    """The labels, and enough of their nodes' memberships to tell that they are the same nodes.

    Args:
        labels: The labelled nodes, by their ids at fit time.
        incidences: ``[2, I']``: a position in ``labels`` above a hyperedge id.
        num_hyperedges: At fit time.
        node_names: At fit time, if any.
        hyperedge_names: Likewise.
    """

    labels: Labelled
    incidences: Tensor
    num_hyperedges: int
    node_names: list[str] | None
    hyperedge_names: list[str] | None

    @staticmethod
    def of(data: IncidenceData, labels: Labelled) -> "Memory":
        node, hyperedge = data.hyperedge_index.long()
        position = node.new_full((data.num_nodes,), -1)
        position[labels.nodes] = torch.arange(len(labels), device=node.device)
        incidences = torch.stack([position[node], hyperedge])[:, position[node] >= 0].int()
        names = names_of(data, "node_names"), names_of(data, "hyperedge_names")
        return Memory(labels, incidences, data.num_hyperedges, *names)

    def hyperedge_ids(self, data: IncidenceData) -> Tensor:
        """Each hyperedge's id at fit time, or -1 if it is new."""
        names = names_of(data, "hyperedge_names")
        ids = _former_ids(self.hyperedge_names, names, data.num_hyperedges)
        return ids.masked_fill(ids >= self.num_hyperedges, -1).to(data.hyperedge_index.device)

    def recognised(self, data: IncidenceData, hyperedge_ids: Tensor) -> Labelled:
        """The labels of nodes that have the same name or id, and most of their old hyperedges.

        An id or a name alone proves nothing: every hypergraph has a node 0.
        """
        labels, current, owner = self.labels, self.current_ids(data), self.incidences[0].long()
        had = owner.bincount(minlength=len(labels))
        has = owner[self.kept(data, current, hyperedge_ids)].bincount(minlength=len(labels))
        if all("=" in name for name in self.hyperedge_names or [""]):
            has *= has == had  # two rows of a table share most of their categories by chance
        named = current >= 0
        same = named & ((2 * has > had) | (had == 0))
        if 2 * has[named].sum() <= had[named].sum():  # what matches, matches by chance
            same = torch.zeros_like(same)
        return replace(labels, nodes=current)[same]

    def count_learned(self, data: IncidenceData, nodes: Tensor) -> int:
        """Of how many of these nodes it holds the label."""
        moved = IncidenceData.from_data(data).to(self.incidences.device, "hyperedge_index")
        learned = self.recognised(moved, self.hyperedge_ids(moved)).nodes
        return int(torch.isin(nodes, learned.cpu()).sum())

    def current_ids(self, data: IncidenceData) -> Tensor:
        """Each labelled node's id in the data, or -1."""
        nodes = self.labels.nodes
        former = _former_ids(self.node_names, names_of(data, "node_names"), data.num_nodes)
        former = former.to(nodes.device)
        slot = torch.searchsorted(nodes, former).clamp_(max=len(nodes) - 1)
        found = (nodes[slot] == former).nonzero().view(-1)
        return torch.full_like(nodes, -1).index_copy_(0, slot[found], found)

    def kept(self, data: IncidenceData, current: Tensor, hyperedge_ids: Tensor) -> Tensor:
        """Which of the remembered incidences the data has."""
        node, hyperedge = data.hyperedge_index.long()
        owner, old_hyperedge = self.incidences.long()
        stride = self.num_hyperedges + 1
        present = np.isin(
            (current[owner] * stride + old_hyperedge + 1).cpu().numpy(),
            (node * stride + hyperedge_ids[hyperedge] + 1).cpu().numpy(),
        )
        return torch.from_numpy(present).to(owner.device)


def _former_ids(old: list[str] | None, new: list[str] | None, count: int) -> Tensor:
    """By name where both sides have names, and otherwise by position."""
    if old is None or new is None or new[: len(old)] == old:
        return torch.arange(count, device="cpu")
    # Namesakes are paired off in order.
    positions: dict[str, list[int]] = {}
    for position in reversed(range(len(old))):
        positions.setdefault(old[position], []).append(position)
    ids = [(positions.get(name) or [-1]).pop() for name in new]
    return torch.tensor(ids, dtype=torch.long, device="cpu")
