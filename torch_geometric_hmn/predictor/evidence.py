"""What the known hyperedges say of a candidate. No column stands for a particular node."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.cpu import threads
from torch_geometric_hmn.operators import Incidence
from torch_geometric_hmn.operators.member_sets import MemberSets, runs
from torch_geometric_hmn.predictor import loops, span
from torch_geometric_hmn.predictor.factors import RANKS, Factors
from torch_geometric_hmn.transforms.hiding import time_order
from torch_geometric_hmn.transforms.negatives import member_sets, node_types

OWN_FEATURES = 16  # a member shows this many of its features, besides their likeness to others'
_HOPS, _SKETCH_WIDTH = (3, 12), 32


@dataclass(frozen=True)
class KnownHyperedges:
    """The hypergraph to judge by, on the host.

    Args:
        sets: The hyperedges.
        weight: Per hyperedge, scaled to a mean of 1.
        edvw: Per member, scaled to a mean of 1 in each hyperedge.
        x: ``[N, width]``, with no columns if there are no features.
        type_flags: ``[N, types]``, with a 1 for each node's type. It too may have no columns.
        node_type: Each node's type, if there are several.
        time: Per hyperedge, its place among the distinct times, if there are any.
        num_new: How many of the last nodes are there only because candidates name them.
    """

    sets: MemberSets
    weight: np.ndarray
    edvw: np.ndarray
    x: Tensor
    type_flags: np.ndarray
    node_type: np.ndarray | None
    time: np.ndarray | None
    num_new: int = 0

    @staticmethod
    def of(
        data: IncidenceData, x: Tensor, type_flags: np.ndarray | None = None
    ) -> "KnownHyperedges":
        sets, slot = member_sets(data)
        weight, edvw = np.ones(len(sets)), np.ones(len(sets.node))
        if data.hyperedge_weight is not None:
            weight = array(data.hyperedge_weight.double())
            weight = weight / (weight.mean() if weight.any() else 1)
        if data.incidence_weight is not None:
            given = np.bincount(slot, array(data.incidence_weight.double()), len(edvw))
            total = np.bincount(sets.owner, given, len(sets))
            edvw = given * (sets.sizes / np.where(total > 0, total, 1))[sets.owner]
        if type_flags is None:
            type_flags = np.empty((sets.num_nodes, 0), np.float32)
        time = time_order(data, "hyperedge_time") if "hyperedge_time" in data else None
        weight, edvw = weight.astype(np.float32), edvw.astype(np.float32)
        return KnownHyperedges(sets, weight, edvw, x, type_flags, node_types(data), time)

    def with_nodes(self, num_nodes: int) -> "KnownHyperedges":
        """With new nodes up to this count. They change nothing that is said of the others."""
        new = num_nodes - self.sets.num_nodes
        return replace(
            self,
            sets=replace(self.sets, num_nodes=num_nodes),
            x=torch.cat([self.x, self.x.new_zeros(new, self.x.size(1))]),
            type_flags=np.pad(self.type_flags, ((0, new), (0, 0))),
            num_new=new,
        )

    def __getitem__(self, rows: np.ndarray) -> "KnownHyperedges":
        edvw = self.edvw[self.sets.members_of(rows)]
        time = None if self.time is None else self.time[rows]
        return replace(self, sets=self.sets[rows], weight=self.weight[rows], edvw=edvw, time=time)

    def both_ways(self) -> "KnownHyperedges":
        """With the reverse of each reversible hyperedge as a further one."""
        count = len(self.sets)
        longer = self[np.append(np.arange(count), np.flatnonzero(self.sets.reversible))]
        return replace(longer, sets=longer.sets.turned(np.arange(len(longer.sets)) >= count))


@dataclass(frozen=True)
class Description:
    """Some candidates, as the network reads them.

    Args:
        members: A row per member.
        pairs: A row per member and partner.
        of_member: Which member each row of ``pairs`` belongs to, as a hypergraph.
        of_candidate: Which candidate each row of ``members`` belongs to, likewise.
    """

    members: Tensor
    pairs: Tensor
    of_member: Incidence
    of_candidate: Incidence


def widths(num_features: int, num_types: int = 0) -> tuple[int, int]:
    """The columns per member and per pair."""
    own, views = min(num_features, OWN_FEATURES), len(_HOPS) + 2 * (num_features > 0)
    of_types = num_types + len(RANKS) * (num_types > 0)
    return loops.MEMBER_COLUMNS + own + num_types, loops.PAIR_COLUMNS + views + of_types


def pair_counts(sizes: np.ndarray) -> np.ndarray:
    """How many pairs describe candidates of these sizes."""
    return sizes.clip(max=loops.MAX_MEMBERS) * (sizes - 1).clip(0, loops.MAX_PARTNERS)


def chunks(sizes: np.ndarray, rows_at_once: int = 8000) -> list[np.ndarray]:
    """Runs of candidates whose descriptions have about so many rows."""
    chunk = (pair_counts(sizes) + 2).cumsum() // rows_at_once
    parts = np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(chunk)) + 1)
    return [rows for rows in parts if len(rows)]


def pair_members(sets: MemberSets) -> tuple[np.ndarray, np.ndarray]:
    """Where the member and the partner of each pair lie in ``sets.node``."""
    counts, places = _partner_counts(sets), np.arange(len(sets.node))
    member = np.repeat(places, counts)
    start, size = sets.ptr[sets.owner[member]], sets.sizes[sets.owner[member]]
    return member, start + (runs(places + 1, counts) - start) % size


def _partner_counts(sets: MemberSets) -> np.ndarray:
    return (sets.sizes - 1).clip(max=loops.MAX_PARTNERS)[sets.owner]


def sampled(sets: MemberSets, count: int) -> MemberSets:
    """Up to ``count`` members of each set, in an order that depends on nothing but their ids."""
    shuffled = sets.node.astype(np.uint32) * np.uint32(0x9E3779B1)
    order = np.argsort(sets.owner.astype(np.int64) << 32 | shuffled, kind="stable")
    ordered = replace(sets, node=sets.node[order], role=sets.role[order])
    return ordered.only(np.arange(len(order)) - sets.ptr[sets.owner] < count)


class Evidence:
    """The known hyperedges, indexed at a cost linear in their members."""

    def __init__(self, known: KnownHyperedges) -> None:
        self.known = known
        known = known.both_ways()
        sets, x = known.sets, known.x
        self.sets, self.x = sets, x
        ptr, order = sets.by_node
        hyperedge, count = sets.owner[order], sets.num_nodes
        self.hyperedges = sets.ptr, sets.node, sets.role, known.edvw
        strength = known.weight[hyperedge] * known.edvw[order]
        self.memberships = ptr, hyperedge, sets.role[order], strength
        room = np.bincount(sets.node, sets.sizes[sets.owner] - 1, count).clip(max=loops.MAX_TIES)
        tie_ptr = np.append(0, room.astype(np.int64).cumsum())
        shares = np.empty((tie_ptr[-1], loops.TIE_COLUMNS), np.float32)
        self.ties = tie_ptr, np.zeros(count, np.int32), np.empty(len(shares), np.int32), shares
        self.profile = np.zeros((count, loops.NODE_COLUMNS), np.float32)
        operands = self.hyperedges, self.memberships, self.ties, self.profile
        threads.over_rows(loops.find_ties, ptr, 50 * len(order), *operands)
        views = _views(sets, array(x)[: count - known.num_new])
        self.vectors = np.pad(views, ((0, known.num_new), (0, 0), (0, 0)))
        self.degree = np.diff(ptr)

    @cached_property
    def probes(self) -> np.ndarray:
        return span.probes(self.known.sets)

    @cached_property
    def by_degree(self) -> np.ndarray:
        return np.argsort(-self.degree, kind="stable")

    def describe(
        self, candidates: MemberSets, device: torch.device, sizes: np.ndarray | None = None
    ) -> Description:
        """``sizes`` are the candidates' true ones, if they are samples already."""
        sets = sampled(candidates, loops.MAX_MEMBERS)
        members, pairs = self.rows(sets, candidates.sizes if sizes is None else sizes)
        return Description(
            torch.from_numpy(members).to(device),
            torch.from_numpy(pairs).to(device),
            _grouping(_partner_counts(sets), device),
            _grouping(sets.sizes, device),
        )

    def rows(self, sets: MemberSets, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row per member and one per pair, for :func:`sampled` sets of these true sizes."""
        pair_ptr = np.append(0, pair_counts(sets.sizes).cumsum())
        members = np.empty((len(sets.node), loops.MEMBER_COLUMNS), np.float32)
        pairs = np.empty((pair_ptr[-1], widths(self.x.size(1))[1]), np.float32)
        asked = sets.ptr, sets.node, sets.role, sizes, pair_ptr
        known = self.hyperedges, self.memberships, self.ties, self.profile, self.vectors
        threads.over_rows(
            loops.describe, sets.ptr, 2000 * len(members), asked, *known, members, pairs
        )
        flags = self.known.type_flags[sets.node]
        members = np.hstack([members, array(self.x)[sets.node, :OWN_FEATURES], flags])
        if not flags.shape[1]:
            return members, pairs
        member, partner = pair_members(sets)
        expected = self._factors.expected(sets.node[member], sets.node[partner])
        return members, np.hstack([pairs, flags[partner], expected])

    @cached_property
    def _factors(self) -> Factors:
        return Factors.of(self.sets, self.sets.num_nodes - self.known.num_new)

    def nearest(self, sets: MemberSets, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Per set, the ``count`` nodes that short walks from it reach most, and how much."""
        nodes = np.zeros((len(sets), count), np.int32)
        reach = np.zeros(nodes.shape, np.float32)
        operands = (sets.ptr, sets.node), self.ties, self.profile, nodes, reach
        threads.over_rows(loops.find_nearest, sets.ptr, 2000 * len(sets.node), *operands)
        return nodes, reach

    def alike(self, sets: MemberSets, among: np.ndarray, count: int) -> np.ndarray:
        """Per set, the ``count`` nodes whose features are most like its members', if any."""
        if not self.x.size(1):
            return np.empty((len(sets), 0), np.int64)
        own, others = self.vectors[sets.node, -2], self.vectors[among, -2]
        likeness = (
            torch.from_numpy(np.add.reduceat(own, sets.ptr[:-1])) @ torch.from_numpy(others).t()
        )
        return among[array(likeness.topk(min(count, len(among))).indices)]


def _grouping(sizes: np.ndarray, device: torch.device) -> Incidence:
    """Rows as nodes, and each run of them as a hyperedge."""
    index = np.stack([np.arange(sizes.sum()), np.repeat(np.arange(len(sizes)), sizes)])
    return Incidence(
        torch.from_numpy(index).to(device), num_nodes=index.shape[1], num_edges=len(sizes)
    )


def _views(sets: MemberSets, x: np.ndarray) -> np.ndarray:
    """Unit vectors per node, ``[N, views, width]``, whose products say how alike two nodes are.

    Noise that is smoothed over some hops shows who belongs to one community. Then come the
    features, as they are and smoothed.
    """
    shape, ones = (len(sets), len(x)), np.ones(len(sets.node), np.float32)
    members = scipy.sparse.csr_array((ones, sets.node, sets.ptr), shape=shape)
    share = ((sets.sizes > 1) / (sets.sizes - 1).clip(min=1)).astype(np.float32)[:, None]
    degree = (members.T @ (share > 0)).clip(min=1).astype(np.float32)
    stays = 0.25 - 0.75 * (members.T @ share) / degree

    def hop(z: np.ndarray) -> np.ndarray:
        return stays * z + members.T @ (share * (members @ z)) * (0.75 / degree)

    width, views = max(_SKETCH_WIDTH, x.shape[1]), len(_HOPS) + 2 * (x.shape[1] > 0)
    out = np.zeros((len(x), views, width), np.float32)
    z = np.random.default_rng(0).standard_normal((len(out), _SKETCH_WIDTH), np.float32)
    z /= np.sqrt(degree)
    z -= (degree * z).sum(0) / degree.sum()  # or all nodes would tend to the same vector
    for hops in range(1, max(_HOPS) + 1):
        z = hop(z)
        if hops in _HOPS:
            out[:, _HOPS.index(hops), :_SKETCH_WIDTH] = z
    if x.shape[1]:
        out[:, -2, : x.shape[1]], out[:, -1, : x.shape[1]] = x, hop(hop(x))
    out /= np.sqrt(np.einsum("nvw,nvw->nv", out, out))[..., None] + 1e-20
    return out
