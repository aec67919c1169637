"""True and false hyperedges to learn from, each described without itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.classifier.draws import Draws
from torch_geometric_hmn.classifier.labels import Labels
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.predictor.evidence import Description, Evidence, Hypergraph, pair_counts
from torch_geometric_hmn.predictor.network import FOLDS

MIN_HYPEREDGES = 25
_PARTS, _ROUNDS = 10, 8
_MAX_EXAMPLES, _MAX_PAIRS = 20_000, 400_000  # true ones, and their pairs
_BATCH = 64


@dataclass(frozen=True)
class Batch:
    """True hyperedges and their false copies.

    Args:
        description: What the network reads.
        kind: Per candidate: 0 if true, and else its kind's place in ``KINDS``, from 1.
        source: The hyperedge that it is, or was made from.
        fold: The fold that holds its source out.
    """

    description: Description
    kind: Tensor
    source: Tensor
    fold: Tensor


class Examples:
    """Deals the distinct hyperedges into folds, and hides them a part at a time."""

    def __init__(self, whole: Hypergraph, draws: Draws, random: np.random.Generator) -> None:
        self.whole, self.draws, self.random = whole, draws, random
        self.first = whole.sets.first_copies()
        self.distinct = np.unique(self.first[whole.sets.sizes > 0])
        if (count := int((whole.sets.sizes[self.distinct] > 1).sum())) < MIN_HYPEREDGES:
            raise ValueError(
                f"The hypergraph has {count} distinct hyperedges of two or more nodes, too few to "
                f"learn from and to validate on. Give it at least {MIN_HYPEREDGES}."
            )
        self.fold = np.zeros(len(whole.sets), np.int64)
        self.fold[self.distinct] = self._dealt(self.distinct, FOLDS)

    def _dealt(self, ids: np.ndarray, count: int) -> np.ndarray:
        rows = torch.from_numpy(ids).to(self.draws.device)
        return array(Labels(rows, rows.unsqueeze(1), multi_label=True).parts(count, self.draws))

    def parts(self, wanted: int, at_least: int = 1) -> Iterator[tuple[np.ndarray, Evidence]]:
        """Hyperedges of ``at_least`` members, ``wanted`` in all, and the evidence without them."""
        ids = self.distinct[self.whole.sets.sizes[self.distinct] >= at_least]
        count = max(_PARTS, len(ids) // wanted)
        while True:
            part = self._dealt(ids, count)
            for k in range(count):
                hidden = self.random.permutation(ids[part == k])[:wanted]
                yield hidden, Evidence(self.whole[np.flatnonzero(~np.isin(self.first, hidden))])
                if (wanted := wanted - len(hidden)) <= 0:
                    return

    def batches(self) -> list[Batch]:
        pairs = pair_counts(self.whole.sets.sizes[self.distinct]).mean()
        wanted = min(_ROUNDS * len(self.distinct), _MAX_EXAMPLES, int(_MAX_PAIRS / pairs))
        return [
            batch
            for hidden, evidence in self.parts(wanted)
            for batch in self._described(hidden, evidence)
        ]

    def _described(self, hidden: np.ndarray, evidence: Evidence) -> Iterator[Batch]:
        sets, device = self.whole.sets, self.draws.device
        made = [(sets[hidden], np.ones(len(hidden), bool))]
        made += [sets.falsified(hidden, kind, self.random) for kind in KINDS]
        candidates = MemberSets.joined([part for part, _ in made])
        kind, place = np.nonzero([is_made for _, is_made in made])
        count = math.ceil(len(hidden) / _BATCH)
        for chosen in (place % count == k for k in range(count)):
            rows, source = (kind * len(hidden) + place)[chosen], hidden[place[chosen]]
            about = (
                torch.from_numpy(v).to(device) for v in (kind[chosen], source, self.fold[source])
            )
            yield Batch(evidence.describe(candidates[rows], device), *about)
