"""For a model whose features are the hyperedges: whether other data's are the fit's."""

import torch
from torch import Tensor

from torch_geometric_hmn.classifier.agreement import hyperedges_agree
from torch_geometric_hmn.classifier.memory import Memory
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.utils.numbering import are_counted_off, are_numbered

_MOST_REPLACED = 0.15  # of the labelled nodes' memberships, as when a few hyperedges are edited
_ALWAYS_EDITS = 2  # so many memberships may change in the smallest file
_ENOUGH_KEPT = 0.25
_NODES_TO_DOUBT_WORDS = 100
_NO_FEATURES = "The model was fitted without features, so it knows a node by its hyperedges."


def check_hyperedges(
    memory: Memory, data: IncidenceData, hyperedge_ids: Tensor, known: Labelled
) -> None:
    """Raises unless the data has hyperedges of the fit, under names that mean what they meant.

    Args:
        memory: The fit's.
        data: What is to be classified.
        hyperedge_ids: From :meth:`Memory.hyperedge_ids`.
        known: From :meth:`Memory.recognised`.
    """
    comparison = _Comparison(memory, data, hyperedge_ids)
    comparison.check_members()
    if not len(known):
        comparison.check_overlap()
    comparison.check_numbering()


class _Comparison:
    """The data's incidences beside those that the fit remembers of its labelled nodes."""

    def __init__(self, memory: Memory, data: IncidenceData, hyperedge_ids: Tensor) -> None:
        self.memory, self.data = memory, data
        self.by_name = memory.hyperedge_names is not None and "hyperedge_names" in data
        # Beside named hyperedges, nodes without names may well be new ones.
        has_node_names = memory.node_names is not None and "node_names" in data
        self.same_nodes = has_node_names or not self.by_name
        self.current = memory.current_ids(data)
        self.is_kept = memory.kept(data, self.current, hyperedge_ids)
        node, hyperedge = data.hyperedge_index.long()
        former, is_labelled = hyperedge_ids[hyperedge], torch.isin(node, self.current)
        self.num_labelled_incidences = int(is_labelled.sum())
        # The incidences of hyperedges with an old name or id, by that id.
        self.node, self.former = node[former >= 0], former[former >= 0]
        self.is_labelled = is_labelled[former >= 0]

    def check_members(self) -> None:
        """Raises if the labelled nodes show that old names now mean other hyperedges."""
        if not self.same_nodes or not (names := self._names(self._replaced())):
            return
        # Words mostly keep their meaning, as when new documents take the old ones' names.
        can_tell = self.data.num_nodes >= _NODES_TO_DOUBT_WORDS
        if are_numbered(names) or (can_tell and self._seem_other_groups()):
            raise ValueError(
                f"{_NO_FEATURES} Here {len(names):,} of them, such as {names[0]!r:.60}, have "
                "other members than in the fit. Give what is new a name or an id of its own, "
                "be it a hyperedge or a node, and add it to the fitted hypergraph."
            )

    def check_overlap(self) -> None:
        """Raises if too few nodes are in a hyperedge of the fit."""
        num_labelled = int((self.current >= 0).sum()) if self.same_nodes else 0
        # Mere ids are the fit's if the labelled nodes are in few hyperedges but their old ones.
        enough = max((1 - _MOST_REPLACED) * self.num_labelled_incidences, _ALWAYS_EDITS)
        are_known = self.by_name or int(self.is_kept.sum()) > enough
        num_placed = len(self.node.unique()) if are_known else 0
        if not num_placed or (num_labelled and 2 * num_placed < self.data.num_nodes):
            found = (
                f"has {num_labelled:,} of its {len(self.current):,} labelled nodes, but without "
                "the hyperedges that they had"
                if num_labelled
                else "has none of its labelled nodes or named hyperedges"
            )
            raise ValueError(
                f"{_NO_FEATURES} This data {found}. Add what is new to the fitted hypergraph, "
                "keeping its ids or names."
            )

    def check_numbering(self) -> None:
        """Raises if other nodes come in hyperedges that seem to be numbered anew."""
        if not self.by_name or self._are_vouched_for():
            return
        names = self._names(self.former.unique().tolist())
        if are_counted_off(names) and self._seem_other_groups():
            raise ValueError(
                f"{_NO_FEATURES} Here they may be numbered anew: names such as {names[0]!r:.60} "
                "are the fit's, but their members do not bear that out. Give each new hyperedge, "
                "if any, a name of its own, and add this data to the fitted hypergraph."
            )

    def _names(self, ids: list[int]) -> list[str]:
        names = self.memory.hyperedge_names
        return [names[i] if names else str(i) for i in ids]

    def _replaced(self) -> list[int]:
        """The fitted hyperedges whose labelled members are mostly others now, if they are many.

        Nodes that only joined hyperedges, or only left them, are no sign of that.
        """
        members = self.former[self.is_labelled].bincount()
        owner, old_hyperedge = self.memory.incidences.long()
        kept = old_hyperedge[self.is_kept].bincount(minlength=len(members))
        is_replaced = members > 2 * kept
        num_gained = int((members - kept)[is_replaced].sum())
        num_lost = int((~self.is_kept & (self.current[owner] >= 0)).sum())
        if min(num_gained, num_lost) <= max(_MOST_REPLACED * int(members.sum()), _ALWAYS_EDITS):
            return []
        return is_replaced.nonzero().view(-1).tolist()

    def _are_vouched_for(self) -> bool:
        """Whether enough fitted nodes are back in their hyperedges to bear the names out."""
        num_expected = int(torch.isin(self.memory.incidences[1].long(), self.former).sum())
        if not num_expected:  # only the labelled nodes' memberships are remembered
            return set(names_of(self.data, "node_names") or ()) <= set(self.memory.node_names or ())
        return int(self.is_kept.sum()) > _ENOUGH_KEPT * min(num_expected, len(self.former))

    def _seem_other_groups(self) -> bool:
        """Whether hyperedges with old names are groups in their own right, and unlike the fit's.

        If most have one member, a few nodes are only saying which hyperedges they join.
        """
        sizes = self.former.unique(return_counts=True)[1]
        if 2 * int((sizes > 1).sum()) <= len(sizes):
            return False
        index = torch.stack([self.node, self.former])
        return not hyperedges_agree(index, self.memory.incidences, self.memory.labels.targets)
