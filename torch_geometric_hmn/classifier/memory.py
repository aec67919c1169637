"""Finds the fitted hypergraph's labelled nodes and hyperedges again in other data."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.classifier.agreement import hyperedges_agree
from torch_geometric_hmn.classifier.labels import Labels
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.utils.numbering import are_numbered, count_from_the_start

_MOST_REPLACED = 0.15  # of the labelled nodes' memberships, as when a few hyperedges are edited
_NO_FEATURES = "The classifier was fitted without features, so it knows a node by its hyperedges."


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

    labels: Labels
    incidences: Tensor
    num_hyperedges: int
    node_names: list[str] | None
    hyperedge_names: list[str] | None

    @staticmethod
    def of(data: IncidenceData, labels: Labels) -> "Memory":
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

    def recognised(self, data: IncidenceData, hyperedge_ids: Tensor) -> Labels:
        """The labels of nodes that have the same name or id, and most of their old hyperedges.

        An id or a name alone proves nothing: every hypergraph has a node 0.
        """
        labels, current, owner = self.labels, self._current_ids(data), self.incidences[0].long()
        had = owner.bincount(minlength=len(labels))
        has = owner[self._kept(data, current, hyperedge_ids)].bincount(minlength=len(labels))
        named = current >= 0
        same = named & ((2 * has > had) | (had == 0))
        if 2 * has[named].sum() <= had[named].sum():  # what matches, matches by chance
            same = torch.zeros_like(same)
        return replace(labels, nodes=current)[same]

    def check_hyperedges(self, data: IncidenceData, hyperedge_ids: Tensor, known: Labels) -> None:
        """For a model whose features are the hyperedges: raises unless the data has the fit's.

        Args:
            data: What is to be classified.
            hyperedge_ids: From :meth:`hyperedge_ids`.
            known: From :meth:`recognised`.
        """
        current, (node, hyperedge) = self._current_ids(data), data.hyperedge_index
        by_name = self.hyperedge_names is not None and "hyperedge_names" in data
        # Beside named hyperedges, nodes without names may well be new ones.
        same_nodes = (self.node_names is not None and "node_names" in data) or not by_name
        if same_nodes and (replaced := self._replaced(data, current, hyperedge_ids)):
            names = [self.hyperedge_names[i] if self.hyperedge_names else str(i) for i in replaced]
            if are_numbered(names) or self._seem_other_groups(data, hyperedge_ids):
                raise ValueError(
                    f"{_NO_FEATURES} Here {len(names):,} of them, such as {names[0]!r:.60}, have "
                    "other members than in the fit. Give what is new a name or an id of its own, "
                    "be it a hyperedge or a node, and add it to the fitted hypergraph."
                )
        if len(known):
            return
        num_labelled = int((current >= 0).sum()) if same_nodes else 0
        num_placed = len(node[hyperedge_ids[hyperedge] >= 0].unique()) if by_name else 0
        if not num_placed or (num_labelled and 2 * num_placed < data.num_nodes):
            found = (
                f"has {num_labelled:,} of its {len(self.labels):,} labelled nodes, but without "
                "the hyperedges that they had"
                if num_labelled
                else "has none of its labelled nodes or named hyperedges"
            )
            raise ValueError(
                f"{_NO_FEATURES} This data {found}. Add what is new to the fitted hypergraph, "
                "keeping its ids or names."
            )
        names = names_of(data, "hyperedge_names") or []
        used = [names[i] for i in hyperedge.unique().tolist()]
        if count_from_the_start(used) and self._seem_other_groups(data, hyperedge_ids):
            raise ValueError(
                f"{_NO_FEATURES} Here their names, such as {used[0]!r:.60}, count from the start "
                "again, and their members do not show that they are the fit's. Add this data to "
                "the fitted hypergraph, and first give each new hyperedge a name of its own."
            )

    def _seem_other_groups(self, data: IncidenceData, hyperedge_ids: Tensor) -> bool:
        """Whether hyperedges with old names are groups in their own right, and unlike the fit's.

        If most have one member, a few nodes are only saying which hyperedges they join.
        """
        node, hyperedge = data.hyperedge_index.long()
        former = hyperedge_ids[hyperedge]
        index = torch.stack([node, former])[:, former >= 0]
        sizes = index[1].unique(return_counts=True)[1]
        are_groups = 2 * int((sizes > 1).sum()) > len(sizes)
        return are_groups and not hyperedges_agree(index, self.incidences, self.labels.targets)

    def _current_ids(self, data: IncidenceData) -> Tensor:
        """Each labelled node's id in the data, or -1."""
        nodes = self.labels.nodes
        former = _former_ids(self.node_names, names_of(data, "node_names"), data.num_nodes)
        former = former.to(nodes.device)
        slot = torch.searchsorted(nodes, former).clamp_(max=len(nodes) - 1)
        found = (nodes[slot] == former).nonzero().view(-1)
        return torch.full_like(nodes, -1).index_copy_(0, slot[found], found)

    def _kept(self, data: IncidenceData, current: Tensor, hyperedge_ids: Tensor) -> Tensor:
        """Which of the remembered incidences the data has."""
        node, hyperedge = data.hyperedge_index.long()
        owner, old_hyperedge = self.incidences.long()
        stride = self.num_hyperedges + 1
        present = np.isin(
            (current[owner] * stride + old_hyperedge + 1).cpu().numpy(),
            (node * stride + hyperedge_ids[hyperedge] + 1).cpu().numpy(),
        )
        return torch.from_numpy(present).to(owner.device)

    def _replaced(self, data: IncidenceData, current: Tensor, hyperedge_ids: Tensor) -> list[int]:
        """The fitted hyperedges whose labelled members are mostly others now, if they are many.

        Nodes that only joined hyperedges, or only left them, are no sign of that.
        """
        node, hyperedge = data.hyperedge_index.long()
        is_labelled = torch.zeros(data.num_nodes, dtype=torch.bool, device=node.device)
        is_labelled[current[current >= 0]] = True
        joined = hyperedge_ids[hyperedge[is_labelled[node]]]
        members = joined[joined >= 0].bincount()
        owner, old_hyperedge = self.incidences.long()
        is_kept = self._kept(data, current, hyperedge_ids)
        kept = old_hyperedge[is_kept].bincount(minlength=len(members))
        is_replaced = members > 2 * kept
        num_gained = int((members - kept)[is_replaced].sum())
        num_lost = int((~is_kept & (current[owner] >= 0)).sum())
        if min(num_gained, num_lost) <= _MOST_REPLACED * int(members.sum()):
            return []
        return is_replaced.nonzero().view(-1).tolist()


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
