"""True and false hyperedges to learn from, each described without itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.predictor.evidence import (
    Description,
    Evidence,
    KnownHyperedges,
    pair_counts,
)
from torch_geometric_hmn.transforms.hiding import first_seen, hidden_together

MIN_HYPEREDGES = 25
_PARTS, _ROUNDS = 10, 8
_PAIRS_PER_EXAMPLE = 20  # a larger hyperedge counts as several examples
_MAX_INDEXED = 2_000_000  # incidences and nodes, over all parts and rounds
_BATCH, _SWAPS, _JUDGED_AT_ONCE = 64, 2, 0.05
_ENOUGH_LATEST, _LEAST_ON_A_SIDE = 100, 12


@dataclass(frozen=True)
class Batch:
    """Candidates, and the ``kind`` of each: 0 if true, else its place in ``KINDS``, from 1."""

    description: Description
    kind: Tensor


class Examples:
    """Hides a hypergraph's distinct hyperedges a part at a time, each with its copies.

    ``guessed_type`` stands in for a ``node_type`` that the data lacks, in all negatives but the
    uniform ones. Those then teach that a candidate of the wrong types is false.
    """

    def __init__(
        self,
        whole: KnownHyperedges,
        draws: Draws,
        random: np.random.Generator,
        guessed_type: np.ndarray | None = None,
    ) -> None:
        self.whole, self.draws, self.random, self.guessed_type = whole, draws, random, guessed_type
        self.group, distinct = hidden_together(whole.sets), np.unique(whole.sets.first_copies())
        lone, larger = (distinct[whole.sets.sizes[distinct].clip(max=2) == k] for k in (1, 2))
        # Hyperedges of one node teach little, so they are never most of the examples.
        lone = lone if len(lone) <= len(larger) else random.choice(lone, len(larger), replace=False)
        self.distinct = np.union1d(lone, larger)
        self._larger = np.unique(self.group[larger])
        self.cut = self._cut_in_time()

    def within(self, known: KnownHyperedges) -> "Examples":
        return Examples(known, self.draws, self.random, self.guessed_type)

    @property
    def is_typed(self) -> bool:
        return self.whole.node_type is not None or self.guessed_type is not None

    def check_size(self) -> None:
        if (count := len(self._larger)) < MIN_HYPEREDGES:
            raise ValueError(
                f"The hypergraph has {count} distinct hyperedges of two or more nodes, too few to "
                f"learn from and to validate on. Give it at least {MIN_HYPEREDGES}."
            )

    def affordable(self, count: int) -> int:
        """How many hyperedges cost as much to describe as ``count`` small ones."""
        pairs = pair_counts(self.whole.sets.sizes[self.distinct]).mean()
        return math.ceil(count * _PAIRS_PER_EXAMPLE / max(pairs, _PAIRS_PER_EXAMPLE))

    def folds(self, count: int, most: int) -> Iterator[tuple[np.ndarray, KnownHyperedges]]:
        """``count`` random parts, cut to ``most`` hyperedges, and the hypergraph without each."""
        groups, place = np.unique(self.group[self.distinct], return_inverse=True)
        part = array(self.draws.order(len(groups)))[place] % count
        for k in range(min(count, len(groups))):
            hidden = self.random.permutation(self.distinct[part == k])[:most]
            yield hidden, self.without(hidden)

    def held_out(self, count: int, most: int) -> Iterator[tuple[np.ndarray, KnownHyperedges]]:
        """What to validate on: the :meth:`folds`, or if there are times, the latest hyperedges."""
        time = self.whole.time
        if time is None or self.cut is None:
            yield from self.folds(count, most)
        else:
            latest = self.distinct[first_seen(self.group, time)[self.distinct] >= self.cut]
            yield (
                self.random.permutation(latest)[:most],
                self.whole[np.flatnonzero(time < self.cut)],
            )

    def in_turn(
        self, hidden: np.ndarray, known: KnownHyperedges
    ) -> list[tuple[np.ndarray, KnownHyperedges]]:
        """Held-out hyperedges a few at a time, to be judged by nearly as much as candidates are."""
        groups, place = np.unique(self.group[hidden], return_inverse=True)
        share = len(hidden) / len(self.distinct)
        count = min(round(share / _JUDGED_AT_ONCE), len(groups) // _LEAST_ON_A_SIDE)
        if self.cut is not None or count < 2:
            return [(hidden, known)]
        parts = (hidden[place % count == k] for k in range(count))
        return [(part, self.without(part)) for part in parts]

    def _cut_in_time(self) -> int | None:
        """When the latest fifth begins, or more if that is few. None if no time parts them."""
        if self.whole.time is None:
            return None
        began = first_seen(self.group, self.whole.time)[self._larger]
        times, counts = np.unique(began, return_counts=True)
        later = counts[::-1].cumsum()[::-1]
        wanted = max(len(began) / 5, min(len(began) / 2, _ENOUGH_LATEST))
        usable = np.flatnonzero(np.minimum(later, len(began) - later) >= _LEAST_ON_A_SIDE)
        return int(times[usable[abs(later[usable] - wanted).argmin()]]) if len(usable) else None

    def without(self, hidden: np.ndarray) -> KnownHyperedges:
        """The hypergraph without these hyperedges and their copies."""
        return self.whole[np.flatnonzero(~np.isin(self.group, self.group[hidden]))]

    def falsified(self, rows: np.ndarray, kind: str) -> tuple[MemberSets, np.ndarray]:
        """A changed copy of each of these hyperedges, and whether it is false."""
        is_guessed = self.guessed_type is not None and kind != "uniform"
        node_type = self.guessed_type if is_guessed else self.whole.node_type
        return self.whole.sets.falsified(rows, kind, self.random, node_type)

    def candidates(self, hidden: np.ndarray) -> tuple[MemberSets, np.ndarray, np.ndarray]:
        """These hyperedges and their false copies, the kind of each, and its source's place."""
        made = [(self.whole.sets[hidden], np.ones(len(hidden), bool))]
        made += [self.falsified(hidden, kind) for kind in KINDS]
        kind, place = np.nonzero([is_made for _, is_made in made])
        sets = MemberSets.joined([sets for sets, _ in made])[kind * len(hidden) + place]
        return self.either_way(sets), kind, place

    def swapped(self, hidden: np.ndarray) -> tuple[MemberSets, np.ndarray]:
        """False copies with one member from another hidden hyperedge, and their sources' places.

        The new member has the old one's role and type, and has lost a hyperedge to the hiding too.
        So unlike the other kinds, these differ from true ones only if members belong together.
        """
        true, place = self.whole.sets[hidden], np.tile(np.arange(len(hidden)), _SWAPS)
        place = place[true.sizes[place] > 1]
        node_type = self.whole.node_type if self.guessed_type is None else self.guessed_type
        sort = true.role.astype(np.int64)
        if node_type is not None:
            sort += 4 * np.unique(node_type[true.node], return_inverse=True)[1]
        by_sort, counts = sort.argsort(kind="stable"), np.bincount(sort)
        offset = self.random.integers(true.sizes[place])
        own = sort[true.ptr[place] + offset]
        drawn = true.node[
            by_sort[(counts.cumsum() - counts)[own] + self.random.integers(counts[own])]
        ]
        sets = true[place]
        is_new = sets.count(sets.node == drawn[sets.owner]) == 0
        node = sets.node.copy()
        node[sets.ptr[:-1] + offset] = drawn
        sets = replace(sets, node=node)
        rows = np.flatnonzero(is_new & ~self.whole.sets.knows(sets))
        return self.either_way(sets[rows]), place[rows]

    def either_way(self, sets: MemberSets) -> MemberSets:
        """Turns half of the reversible sets, so that the way they are written teaches nothing."""
        is_turned = sets.reversible.copy()
        is_turned[is_turned] = self.random.random(is_turned.sum()) < 0.5
        return sets.turned(is_turned)

    def turns(self, most: int) -> Iterator[tuple[np.ndarray, KnownHyperedges]]:
        """Hides about ``most`` true examples in tenths, or each hyperedge eight times."""
        wanted, sets = min(_ROUNDS * len(self.distinct), self.affordable(most)), self.whole.sets
        # Beside a huge hyperedge, indexing is the cost. Then each part is used several times.
        rounds = max(_MAX_INDEXED // (_PARTS * (len(sets.node) + sets.num_nodes)), 1)
        repeats = math.ceil(wanted / (rounds * len(self.distinct)))
        while True:
            for hidden, known in self.folds(_PARTS, wanted):
                yield np.tile(hidden, repeats), known
                if (wanted := wanted - repeats * len(hidden)) <= 0:
                    return

    def batches(self, most: int) -> list[Batch]:
        """The true examples of :meth:`turns`, with false ones."""
        turns = (self._described(hidden, Evidence(known)) for hidden, known in self.turns(most))
        return [batch for batches in turns for batch in batches]

    def _described(self, hidden: np.ndarray, evidence: Evidence) -> Iterator[Batch]:
        (sets, kind, place), device = self.candidates(hidden), self.draws.device
        count = math.ceil(len(hidden) / _BATCH)
        for rows in (np.flatnonzero(place % count == k) for k in range(count)):
            description = evidence.describe(sets[rows], device)
            yield Batch(description, torch.from_numpy(kind[rows]).to(device))
