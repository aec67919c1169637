"""False hyperedges, to train and test a model that tells them from true ones."""

import copy
import operator
from dataclasses import replace

import numpy as np
import torch
from torch_geometric.data import Batch, Data

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.data.node_types import TYPE_KEYS
from torch_geometric_hmn.data.storage import named_level
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.transforms.base import checked_copy
from torch_geometric_hmn.transforms.batches import graph_ids
from torch_geometric_hmn.utils.masks import Selection, selected_ids


def negative_hyperedges(
    data: Data,
    kind: str = "uniform",
    hyperedges: Selection | None = None,
    *,
    seed: int | None = None,
) -> IncidenceData:
    """A false copy of each hyperedge: one of the same size that ``data`` does not have.

    A copy keeps the roles, weights and other attributes of its source, whose id is in
    ``hyperedge_id``. A hyperedge gets none if fifty tries find none, as when its reverse is true
    too or it holds every node. One that is ``hyperedge_reversible`` is true both ways. If the data
    has ``node_type``, just one member is replaced, by a node of its own type.

    Args:
        data: The true hyperedges.
        kind: ``"uniform"`` replaces half of the members, rounded up, by other nodes. ``"degree"``
            does the same with draws in proportion to degree, so that popularity tells nothing.
            ``"neighbours"`` replaces one member by a neighbour of the others, which is hard to
            notice. ``"reversed"`` swaps tails and heads.
        hyperedges: Which to copy, as ids or a mask. All by default.
        seed: The same seed gives the same copies. By default it comes from torch's generator.

    Example:
        >>> data = IncidenceData.from_pairs([([0], [1]), ([1], [0]), ([1], [2, 3])])
        >>> false = negative_hyperedges(data, "reversed")
        >>> false.hyperedge_id.tolist(), (false.incidence_role == HEAD).tolist()
        ([2], [True, False, False])
    """
    data = one_hypergraph(data)
    check_kind(kind)
    count = data.num_hyperedges
    ids = np.arange(count)
    if hyperedges is not None:
        ids = array(selected_ids(hyperedges, count, "hyperedges", "hyperedge"))
    return false_copies(data, kind, ids, random_numbers(seed))


def false_copies(
    data: IncidenceData,
    kind: str,
    ids: np.ndarray,
    random: np.random.Generator,
    used: MemberSets | None = None,
) -> IncidenceData:
    """:func:`negative_hyperedges` of checked arguments, with none that is among the ``used``."""
    if kind == "reversed" and data.incidence_role is None:
        raise ValueError("An undirected hyperedge has no reverse. Set 'incidence_role'.")
    sets, slot = member_sets(data)
    false, is_false = sets.falsified(ids, kind, random, node_types(data), used)

    data = copy.copy(data)
    node = sets.node.copy()
    node[sets.members_of(ids)] = false.node
    data.hyperedge_index = data.hyperedge_index.clone()
    data.hyperedge_index[0] = torch.from_numpy(node[slot]).to(data.hyperedge_index)
    if kind == "reversed":
        data.incidence_role = (TAIL + HEAD - data.incidence_role).to(data.incidence_role.dtype)
    return hyperedges_alone(data, ids[is_false])


def member_sets(data: IncidenceData) -> tuple[MemberSets, np.ndarray]:
    """The hyperedges with their ``hyperedge_reversible``, and each incidence's member."""
    sets, slot = MemberSets.of(data.incidence())
    marks = data.get("hyperedge_reversible")
    if marks is None or data.incidence_role is None:
        return sets, slot
    marks = _as_array(marks)
    if marks.shape != (len(sets),) or not np.isin(marks, (0, 1)).all():
        raise ValueError(
            f"'hyperedge_reversible' must be true or false for each of the {len(sets)} hyperedges."
        )
    return replace(sets, reversible=marks.astype(bool)), slot


def node_types(data: IncidenceData) -> np.ndarray | None:
    """The data's ``node_type``, if it has more than one."""
    if "node_type" not in data:
        return None
    types = _as_array(data.node_type)
    if types.shape != (data.num_nodes,):
        raise ValueError(f"'node_type' must hold one type for each of the {data.num_nodes} nodes.")
    return types if len(np.unique(types)) > 1 else None


def _as_array(values: object) -> np.ndarray:
    return array(values) if isinstance(values, torch.Tensor) else np.asarray(values)


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise ValueError(f"There is no kind of negative {kind!r}. Use one of {KINDS}.")


def one_hypergraph(data: Data) -> IncidenceData:
    """A checked shallow copy, with its counts stated."""
    if not isinstance(data, Data):
        raise TypeError(
            f"This needs a hypergraph, and got a {type(data).__name__}. Give an IncidenceData, "
            "such as IncidenceData.from_sets(...) or, if directed, IncidenceData.from_pairs(...)."
        )
    if isinstance(data, Batch):
        raise ValueError("This needs one hypergraph, and got a Batch. Use its to_data_list().")
    data = checked_copy(data)
    if graph_ids(data) is not None:
        raise ValueError(
            "This needs one hypergraph, and 'batch' marks off several. Take each with "
            "data.subgraph(data.batch == i), or delete 'batch' to treat them as one."
        )
    return data


def random_numbers(seed: int | None) -> np.random.Generator:
    drawn = int(torch.randint(2**62, (), device="cpu")) if seed is None else operator.index(seed)
    return np.random.default_rng(drawn % 2**64)


def hyperedges_alone(data: IncidenceData, ids: np.ndarray) -> IncidenceData:
    """These hyperedges with their ids, and of the nodes only their number, names and types."""
    levels = "hyperedge", "incidence"
    kept = "num_nodes", "num_hyperedges", "node_names", *TYPE_KEYS
    out = IncidenceData(**{k: v for k, v in data.items() if named_level(k) in levels or k in kept})
    out = out.hyperedge_subgraph(torch.from_numpy(ids))
    out.hyperedge_id = torch.from_numpy(ids).to(out.hyperedge_index.device)
    return out
