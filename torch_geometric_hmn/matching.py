"""Knows nameless hyperedges again by their members, wherever they stand in a file."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from torch_geometric_hmn.classifier.node_model import NodeModel
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.tables.joining import node_names

_KEY = "hyperedge_members"
_MAX_UNREMEMBERED = 2_000_000  # each takes memory, and nothing in a model file bears the count out


def remember_members(model: NodeModel, data: IncidenceData) -> None:
    """Keeps a digest of each fitted hyperedge's members in the model's ``metadata``."""
    members = _members(data.hyperedge_index, node_names(data), data.num_hyperedges)
    model.metadata[_KEY] = list(map(_digest, members))


def fitted_hyperedge_names(model: NodeModel) -> list[str] | None:
    """The fitted data's ``hyperedge_names``; for texts, the vocabulary to read new ones with."""
    return model._fitted.memory.hyperedge_names


def match_by_members(model: NodeModel, data: IncidenceData) -> IncidenceData:
    """Renumbers the hyperedges so that each fitted one has the id that it had in the fit.

    A hyperedge is a fitted one if it has the same fitted nodes, whatever new nodes have joined
    it. Without :func:`remember_members`, a model knows only the labelled members of its
    hyperedges, and those that agree in these are paired off in order.

    Args:
        model: Fitted on data with ``node_names`` and without ``hyperedge_names``.
        data: Data with ``node_names``.
    """
    memory = model._fitted.memory
    names, digests = memory.node_names or [], model.metadata.get(_KEY)
    if memory.num_hyperedges > (_MAX_UNREMEMBERED if digests is None else len(digests)):
        raise ValueError(
            f"The model counts {memory.num_hyperedges:,} hyperedges, and does not hold their "
            "members. Fit it anew."
        )
    members = _members(data.hyperedge_index, node_names(data), data.num_hyperedges)
    order = list(range(len(members)))
    fitted_nodes = witnesses = set(names)
    if digests is not None:
        order.sort(key=lambda i: (len(members[i]), members[i]))  # the unchanged ones choose first
    else:
        labelled = [names[i] for i in memory.labels.nodes.tolist()]
        digests = map(_digest, _members(memory.incidences, labelled, memory.num_hyperedges))
        witnesses = set(labelled)
    free = defaultdict(list)
    for fitted_id, digest in reversed(list(enumerate(digests))):
        free[digest].append(fitted_id)

    ids, count = [0] * len(members), memory.num_hyperedges
    for i in order:
        same = free[_digest([name for name in members[i] if name in witnesses])]
        if same and not fitted_nodes.isdisjoint(members[i]):
            ids[i] = same.pop()
        else:
            ids[i], count = count, count + 1
    return _renumbered(data, torch.tensor(ids, dtype=torch.long), count)


def _members(index: Tensor, names: Sequence[str], count: int) -> list[list[str]]:
    members: list[set[str]] = [set() for _ in range(count)]
    for node, hyperedge in zip(*index.tolist()):
        members[hyperedge].add(names[node])
    return list(map(sorted, members))


def _digest(members: Collection[str]) -> str:
    return hashlib.blake2b("\n".join(members).encode(), digest_size=8).hexdigest()


def _renumbered(data: IncidenceData, ids: Tensor, count: int) -> IncidenceData:
    """A fitted hyperedge that the data lacks stays as an empty one, which operators ignore."""
    data = IncidenceData.from_data(data)
    data.pop("hyperedge_names", None)
    (node, hyperedge), ids = data.hyperedge_index, ids.to(data.hyperedge_index.device)
    if (weight := data.hyperedge_weight) is not None:
        data.hyperedge_weight = weight.new_zeros(count).index_copy(0, ids, weight)
    data.hyperedge_index, data.num_hyperedges = torch.stack([node, ids[hyperedge]]), count
    return data
