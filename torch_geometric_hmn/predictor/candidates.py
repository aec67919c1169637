"""Reads the hyperedges that a user asks about, and gives back proposed ones."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.data.node_types import TYPE_KEYS
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.estimator.inputs import as_hypergraph
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.io.tables.spelling import closest
from torch_geometric_hmn.operators.member_sets import IS_HEAD, IS_TAIL, MemberSets
from torch_geometric_hmn.transforms.negatives import member_sets, one_hypergraph

_ESCAPE = re.compile(r"^'(?=[=+\-@])")  # as write_csv keeps a name from being a formula


@dataclass(frozen=True)
class Candidates:
    """Hyperedges on the nodes of a hypergraph, and perhaps on unknown ones.

    Args:
        sets: Their members, by the hypergraph's ids. Unknown nodes have the ids after those.
        names: Of the candidates.
        node_names: Of the hypergraph's nodes, and then of the unknown ones.
        num_known: How many nodes the hypergraph has.
    """

    sets: MemberSets
    names: np.ndarray
    node_names: np.ndarray
    num_known: int

    @cached_property
    def unknown(self) -> MemberSets:
        """The members that the hypergraph lacks."""
        return self.sets.only(self.sets.node >= self.num_known)

    def known_part(self) -> MemberSets:
        sets = self.sets.only(self.sets.node < self.num_known)
        return replace(sets, num_nodes=self.num_known)

    def can_be_scored(self, allows_unknown: bool) -> np.ndarray:
        """Whether all members of each are known; or most, if unknown ones are allowed.

        An unknown member is then simply a node that is in no hyperedge yet.
        """
        unknown, sizes = self.unknown.sizes, self.sets.sizes
        return (2 * unknown < sizes) & ((unknown == 0) | allows_unknown)

    def remark(self, is_scored: np.ndarray) -> str:
        """What became of the candidates with unknown nodes, if there are any."""
        sentences, has_unknown = [], self.unknown.sizes > 0
        if count := int((has_unknown & is_scored).sum()):
            sentences.append(
                f"Candidates that were scored although they have unknown nodes: {count:,}."
            )
        if len(left_out := np.flatnonzero(~is_scored)):
            sentences.append(
                f"Left out, for unknown nodes or for having no members: {len(left_out):,} of "
                f"{len(is_scored):,} candidates, such as {self.names[left_out[0]]!r:.60}."
            )
        if has_unknown.any():
            first = self.node_names[self.unknown.node[0]]
            close = closest(first, list(self.node_names[: self.num_known]))
            hint = f" (the closest is {close!r})" if close else ""
            count = len(self.node_names) - self.num_known
            sentences.append(
                f"Nodes that the hypergraph lacks: {count:,}, such as {first!r:.60}{hint}."
            )
        return " ".join(sentences)


def read_candidates(candidates: Data, data: IncidenceData) -> Candidates:
    """Matches their nodes to the data's: by name if they have any, and otherwise by id."""
    asked = one_hypergraph(as_hypergraph(candidates))
    sets = member_sets(asked)[0]
    if len(sets.node) and (asked.incidence_role is None) != (data.incidence_role is None):
        raise ValueError(
            "The hypergraph is directed, and the candidates are not. Give each member a direction."
            if asked.incidence_role is None
            else "The candidates are directed, and the hypergraph is not. Drop their directions."
        )
    node, names = _matched(sets.node, names_of(asked, "node_names"), node_names(data))
    if len(np.unique(sets.owner.astype(np.int64) << 32 | node)) < len(node):
        raise ValueError("A candidate has two nodes of one name. Give each name once.")
    titles = names_of(asked, "hyperedge_names")
    if titles and (node >= data.num_nodes).all() and set(titles) <= set(node_names(data)):
        raise ValueError(
            f"The candidates have the names of nodes, such as {titles[0]!r:.60}, and their members "
            "have not. Two columns may be swapped: head them 'node' and 'hyperedge'."
        )
    titles = titles or list(map(str, range(len(sets))))
    sets = replace(sets, node=node, num_nodes=len(names))
    return Candidates(sets, np.array(titles, object), np.array(names, object), data.num_nodes)


def _matched(
    node: np.ndarray, given: list[str] | None, known: list[str]
) -> tuple[np.ndarray, list[str]]:
    """The members' new ids, and the known names with the unknown ones after them."""
    used, place = np.unique(node, return_inverse=True)
    if given is None or given == known:
        is_unknown = used >= len(known)
        ids = np.where(is_unknown, len(known) + is_unknown.cumsum() - 1, used)
        return ids.astype(np.int32)[place], [*known, *map(str, used[is_unknown])]
    id_of = {name: k for k, name in enumerate(known)}
    if len(id_of) < len(known):
        raise ValueError("Two nodes of the hypergraph have one name. Give each its own.")
    names = (given[k] if given[k] in id_of else _ESCAPE.sub("", given[k]) for k in used)
    found = [id_of.setdefault(name, len(id_of)) for name in names]
    return np.array(found, np.int32)[place], list(id_of)


def as_data(sets: MemberSets, like: IncidenceData) -> IncidenceData:
    """The sets as hyperedges on the nodes of ``like``."""
    out = IncidenceData(num_nodes=like.num_nodes, num_hyperedges=len(sets))
    for key in ("node_names", *TYPE_KEYS):
        out[key] = like.get(key)
    member = np.arange(len(sets.node))
    if like.incidence_role is not None:
        member, is_head = np.nonzero(sets.role[:, None] & [IS_TAIL, IS_HEAD])
        out.incidence_role = torch.from_numpy(np.where(is_head, HEAD, TAIL).astype(np.int8))
    out.hyperedge_index = torch.from_numpy(np.stack([sets.node, sets.owner])[:, member]).long()
    return out
