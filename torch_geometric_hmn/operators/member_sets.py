"""Hyperedges as sets of members, to compare them and to make false ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from torch_geometric_hmn.kernels.arrays import array, coalesce, group
from torch_geometric_hmn.operators.incidence import Incidence

KINDS = ("uniform", "degree", "neighbours", "reversed")
# A member's role is one or both of these bits. Without direction it is both.
IS_TAIL, IS_HEAD, IS_BOTH = 1, 2, 3
_OPPOSITE = np.array([0, IS_HEAD, IS_TAIL, IS_BOTH], np.uint8)


@dataclass(frozen=True, eq=False)
class MemberSets:
    """Set ``k`` has the nodes ``node[ptr[k] : ptr[k + 1]]``, each once. All is on the host.

    A set that is ``reversible`` stands for its reverse too, in which tails and heads are swapped.
    """

    ptr: np.ndarray
    node: np.ndarray
    role: np.ndarray
    num_nodes: int
    reversible: np.ndarray

    @staticmethod
    def of(incidence: Incidence) -> tuple["MemberSets", np.ndarray]:
        """The sets, and which of their members each incidence became."""
        wiring, shape = incidence.wiring, (incidence.num_edges, incidence.num_nodes)
        entries = wiring.col.cpu(), wiring.row.cpu(), wiring.used.cpu()
        ptr, _, node, slot = map(array, coalesce(*entries, shape))
        role = np.full(len(node), IS_BOTH if incidence.is_head is None else 0, np.uint8)
        if incidence.is_head is not None:
            is_head = array(incidence.is_head)
            role[slot[is_head]] = IS_HEAD
            role[slot[~is_head]] |= IS_TAIL
        return MemberSets.of_sizes(np.diff(ptr), node, role, incidence.num_nodes), slot

    @staticmethod
    def of_sizes(
        sizes: np.ndarray, node: np.ndarray, role: np.ndarray, num_nodes: int
    ) -> "MemberSets":
        ptr = np.append(0, np.cumsum(sizes, dtype=np.int64))
        one_way = np.zeros(len(sizes), bool)
        return MemberSets(ptr, node.astype(np.int32), role.astype(np.uint8), num_nodes, one_way)

    @staticmethod
    def joined(parts: Sequence["MemberSets"]) -> "MemberSets":
        columns = zip(*((part.sizes, part.node, part.role, part.reversible) for part in parts))
        sizes, node, role, reversible = map(np.concatenate, columns)
        sets = MemberSets.of_sizes(sizes, node, role, parts[0].num_nodes)
        return replace(sets, reversible=reversible)

    def __len__(self) -> int:
        return len(self.ptr) - 1

    def __getitem__(self, rows: np.ndarray) -> "MemberSets":
        members = self.members_of(rows)
        node, role = self.node[members], self.role[members]
        sets = self.of_sizes(self.sizes[rows], node, role, self.num_nodes)
        return replace(sets, reversible=self.reversible[rows])

    def members_of(self, rows: np.ndarray) -> np.ndarray:
        """Where the members of these sets lie in ``node``."""
        return runs(self.ptr[rows], self.sizes[rows])

    def only(self, is_kept: np.ndarray) -> "MemberSets":
        """The same sets, with just these of their members."""
        sizes = self.count(is_kept)
        return self.of_sizes(sizes, self.node[is_kept], self.role[is_kept], self.num_nodes)

    def count(self, is_counted: np.ndarray) -> np.ndarray:
        """How many of these members each set has."""
        return np.bincount(self.owner[is_counted], minlength=len(self))

    def turned(self, is_turned: np.ndarray | bool = True) -> "MemberSets":
        """With the tails and heads of these sets swapped."""
        is_swapped = np.broadcast_to(is_turned, len(self))[self.owner]
        return replace(self, role=np.where(is_swapped, _OPPOSITE[self.role], self.role))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.ptr)

    @cached_property
    def owner(self) -> np.ndarray:
        """Each member's set."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    @cached_property
    def degree(self) -> np.ndarray:
        """How many sets each node is in."""
        return np.bincount(self.node, minlength=self.num_nodes)

    @cached_property
    def by_node(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each node's run starts in the members sorted by node, and that order."""
        ptr, order = group(torch.from_numpy(self.node), self.num_nodes)
        return array(ptr), array(order)

    @cached_property
    def keys(self) -> np.ndarray:
        """A 64-bit hash of each set's members and roles: the sum of the members' own."""
        from torch_geometric_hmn.kernels.cpu import set_loops

        return set_loops.keys(self.ptr, self.node, self.role)

    def first_copies(self) -> np.ndarray:
        """For each set, the first one with the same members in the same roles."""
        _, first, copy_of = np.unique(self.keys, return_index=True, return_inverse=True)
        return first[copy_of]

    def undirected(self) -> "MemberSets":
        return replace(self, role=np.full_like(self.role, IS_BOTH))

    def holds(self, keys: np.ndarray) -> np.ndarray:
        """Whether each key is that of one of these sets, or of a reversible one's reverse."""
        return self._sorted_keys.searchsorted(keys) < self._sorted_keys.searchsorted(keys, "right")

    def knows(self, others: "MemberSets") -> np.ndarray:
        """Whether it holds each of the others; either way round, if that one is reversible."""
        return self.holds(others.keys) | self.holds(others.turned(others.reversible).keys)

    def falsified(
        self,
        rows: np.ndarray,
        kind: str,
        random: np.random.Generator,
        node_type: np.ndarray | None = None,
        used: "MemberSets | None" = None,
    ) -> tuple["MemberSets", np.ndarray]:
        """A changed copy of each of these sets, and whether it is false: none of the sets.

        With ``node_type`` one member gives way, to a node of its own type. No copy that counts as
        false is among the ``used`` sets either.
        """
        from torch_geometric_hmn.kernels.cpu import set_loops

        chosen, avoided = self[rows], self if used is None else self.joined([self, used])
        if kind == "reversed":
            return chosen.turned(), ~avoided.knows(chosen.turned())
        pool = np.arange(self.num_nodes, dtype=np.int32) if kind == "uniform" else self.node
        if node_type is None:
            pools = np.zeros(self.num_nodes, np.int64), np.array([0, len(pool)]), pool
        else:
            types = np.unique(node_type, return_inverse=True)[1].reshape(-1)
            starts = np.append(0, np.bincount(types[pool]).cumsum())
            pools = types, starts, pool[types[pool].argsort(kind="stable")]
        whole = self.ptr, self.node, self.by_node[0], self.owner[self.by_node[1]]
        sets = chosen.ptr, chosen.node, chosen.role
        from_neighbours = kind == "neighbours"
        counts = (chosen.sizes + 1) // 2 if node_type is None else chosen.sizes.clip(max=1)
        if from_neighbours:
            counts = (chosen.sizes - 1).clip(0, 1)
        node, is_made = set_loops.replace_members(
            sets, counts, pools, from_neighbours, whole, avoided._sorted_keys, random
        )
        changed = replace(chosen, node=node)
        return changed, is_made & ~avoided.knows(changed)

    @cached_property
    def _sorted_keys(self) -> np.ndarray:
        reverses = self[np.flatnonzero(self.reversible)].turned()
        return np.sort(np.append(self.keys, reverses.keys))


def runs(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """``range(start, start + size)`` for each start and size, one after the other."""
    return np.arange(sizes.sum()) + np.repeat(starts - sizes.cumsum() + sizes, sizes)
