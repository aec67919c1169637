"""True and false hyperedges to learn from, each described without itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.predictor.evidence import Description, Evidence, Hypergraph, pair_counts

MIN_HYPEREDGES = 25
_PARTS, _ROUNDS = 10, 8
_PAIRS_PER_EXAMPLE = 20  # a larger hyperedge counts as several examples
_MAX_INDEXED = 2_000_000  # incidences and nodes, over all parts and rounds
_BATCH = 64


@dataclass(frozen=True)
class Batch:
    """Candidates, and the ``kind`` of each: 0 if true, else its place in ``KINDS``, from 1."""

    description: Description
    kind: Tensor


class Examples:
    """Hides a hypergraph's distinct hyperedges a part at a time, each with its copies."""

    def __init__(self, whole: Hypergraph, draws: Draws, random: np.random.Generator) -> None:
        self.whole, self.draws, self.random = whole, draws, random
        self.first = whole.sets.first_copies()
        distinct = np.unique(self.first)
        lone, larger = (distinct[whole.sets.sizes[distinct].clip(max=2) == k] for k in (1, 2))
        # Hyperedges of one node teach little, so they are never most of the examples.
        lone = lone if len(lone) <= len(larger) else random.choice(lone, len(larger), replace=False)
        self.distinct = np.union1d(lone, larger)

    def check_size(self) -> None:
        if (count := int((self.whole.sets.sizes[self.distinct] > 1).sum())) < MIN_HYPEREDGES:
            raise ValueError(
                f"The hypergraph has {count} distinct hyperedges of two or more nodes, too few to "
                f"learn from and to validate on. Give it at least {MIN_HYPEREDGES}."
            )

    def affordable(self, count: int) -> int:
        """How many hyperedges cost as much to describe as ``count`` small ones."""
        pairs = pair_counts(self.whole.sets.sizes[self.distinct]).mean()
        return math.ceil(count * _PAIRS_PER_EXAMPLE / max(pairs, _PAIRS_PER_EXAMPLE))

    def folds(self, count: int, most: int) -> Iterator[tuple[np.ndarray, Hypergraph]]:
        """``count`` random parts, cut to ``most`` hyperedges, and the hypergraph without each."""
        part = array(self.draws.order(len(self.distinct))) % count
        for k in range(count):
            hidden = self.random.permutation(self.distinct[part == k])[:most]
            yield hidden, self.without(hidden)

    def without(self, hidden: np.ndarray) -> Hypergraph:
        """The hypergraph without these hyperedges and their copies."""
        return self.whole[np.flatnonzero(~np.isin(self.first, self.first[hidden]))]

    def candidates(self, hidden: np.ndarray) -> tuple[MemberSets, np.ndarray, np.ndarray]:
        """These hyperedges and their false copies, the kind of each, and its source's place."""
        made = [(self.whole.sets[hidden], np.ones(len(hidden), bool))]
        made += [self.whole.sets.falsified(hidden, kind, self.random) for kind in KINDS]
        kind, place = np.nonzero([is_made for _, is_made in made])
        return (
            MemberSets.joined([sets for sets, _ in made])[kind * len(hidden) + place],
            kind,
            place,
        )

    def batches(self, most: int) -> list[Batch]:
        """About ``most`` true examples, or each hyperedge eight times, with false ones."""
        wanted = min(_ROUNDS * len(self.distinct), self.affordable(most))
        sets, batches = self.whole.sets, list[Batch]()
        # Beside a huge hyperedge, indexing is the cost. Then each part is falsified several times.
        rounds = max(_MAX_INDEXED // (_PARTS * (len(sets.node) + sets.num_nodes)), 1)
        repeats = math.ceil(wanted / (rounds * len(self.distinct)))
        while True:
            for hidden, known in self.folds(_PARTS, wanted):
                batches += self._described(np.tile(hidden, repeats), Evidence(known))
                if (wanted := wanted - repeats * len(hidden)) <= 0:
                    return batches

    def _described(self, hidden: np.ndarray, evidence: Evidence) -> Iterator[Batch]:
        (sets, kind, place), device = self.candidates(hidden), self.draws.device
        count = math.ceil(len(hidden) / _BATCH)
        for rows in (np.flatnonzero(place % count == k) for k in range(count)):
            description = evidence.describe(sets[rows], device)
            yield Batch(description, torch.from_numpy(kind[rows]).to(device))
