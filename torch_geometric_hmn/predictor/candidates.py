"""Reads the hyperedges that a user asks about, and gives back proposed ones."""

import re
from dataclasses import replace

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.estimator.inputs import as_hypergraph
from torch_geometric_hmn.io.tables.spelling import closest
from torch_geometric_hmn.operators.member_sets import IS_HEAD, IS_TAIL, MemberSets
from torch_geometric_hmn.transforms.negatives import one_hypergraph

_ESCAPE = re.compile(r"^'(?=[=+\-@])")  # as write_csv keeps a name from being a formula


def candidate_sets(candidates: Data, data: IncidenceData) -> MemberSets:
    """Their members by the data's ids: by name if they have any. Unnamed nodes go by their ids."""
    asked = one_hypergraph(as_hypergraph(candidates))
    sets = MemberSets.of(asked.incidence())[0]
    if len(sets) and (asked.incidence_role is None) != (data.incidence_role is None):
        raise ValueError(
            "The hypergraph is directed, and the candidates are not. Give each member a direction."
            if asked.incidence_role is None
            else "The candidates are directed, and the hypergraph is not. Drop their directions."
        )
    if (sets.sizes == 0).any():
        raise ValueError(f"Candidate {_name(asked, sets.sizes.argmin())} is empty. Leave it out.")
    given, known = names_of(asked, "node_names"), names_of(data, "node_names")
    node = sets.node
    if given is not None and given != known:
        known = known or list(map(str, range(data.num_nodes)))
        ids = {name: k for k, name in enumerate(known)}
        if len(ids) < len(known):
            raise ValueError("Two nodes of the hypergraph have one name. Give each its own.")
        given = [name if name in ids else _ESCAPE.sub("", name) for name in given]
        node = np.array([ids.get(name, len(known)) for name in given], np.int32)[node]
    if len(strays := np.flatnonzero(node >= data.num_nodes)):
        raise _unknown_nodes(asked, sets, strays, known or [])
    if len(np.unique(sets.owner.astype(np.int64) << 32 | node)) < len(node):
        raise ValueError("A candidate has two nodes of one name. Give each name once.")
    return replace(sets, node=node, num_nodes=data.num_nodes)


def _unknown_nodes(
    asked: IncidenceData, sets: MemberSets, strays: np.ndarray, known: list[str]
) -> ValueError:
    node, hyperedge = int(sets.node[strays[0]]), sets.owner[strays[0]]
    given, titles = names_of(asked, "node_names"), names_of(asked, "hyperedge_names")
    close = closest(given[node], known) if given else None
    is_swapped = titles and set(titles) <= set(known) and len(strays) == len(sets.node)
    return ValueError(
        f"Candidate {_name(asked, hyperedge)} has the node {given[node] if given else node!r:.60}, "
        "which the hypergraph lacks"
        + (f" (the closest is {close!r})" if close else "")
        + f"; {len(np.unique(sets.node[strays])):,} unknown in all. "
        + (
            "The candidates have the names of nodes, so two columns may be swapped: head them "
            "'node' and 'hyperedge'."
            if is_swapped
            else "Correct it, or add it to the hypergraph."
        )
    )


def _name(data: IncidenceData, hyperedge: np.integer) -> str:
    names = names_of(data, "hyperedge_names")
    return f"{names[hyperedge]!r:.60}" if names else str(hyperedge)


def as_data(sets: MemberSets, like: IncidenceData) -> IncidenceData:
    """The sets as hyperedges on the nodes of ``like``."""
    out = IncidenceData(num_nodes=like.num_nodes, num_hyperedges=len(sets))
    out.node_names, member = like.get("node_names"), np.arange(len(sets.node))
    if like.incidence_role is not None:
        member, is_head = np.nonzero(sets.role[:, None] & [IS_TAIL, IS_HEAD])
        out.incidence_role = torch.from_numpy(np.where(is_head, HEAD, TAIL).astype(np.int8))
    out.hyperedge_index = torch.from_numpy(np.stack([sets.node, sets.owner])[:, member]).long()
    return out
