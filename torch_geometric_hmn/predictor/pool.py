"""Learns what tells a hypergraph's own hidden hyperedges from a pool of unlabelled candidates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.predictor.candidates import Candidates
from torch_geometric_hmn.predictor.columns import tabulate
from torch_geometric_hmn.predictor.evidence import Evidence, KnownHyperedges, chunks
from torch_geometric_hmn.predictor.examples import Examples
from torch_geometric_hmn.predictor.features import honest_features
from torch_geometric_hmn.predictor.forest import NUM_PARTS, Forests
from torch_geometric_hmn.predictor.network import Scorer
from torch_geometric_hmn.transforms.negatives import member_sets, node_types

MIN_POOL = 30
SOURCES = ("trees", *KINDS, "constant")
_POOL_PER_TRUE, _CANDIDATES_PER_LEAF, _LEAF_SIZES = 2, 3, (4, 40)
_LEAST_OF_ITS_SIZES = 0.05
_ROWS_AT_ONCE, _LEAST_VOTE = 200_000, 0.01


def name_hashes(candidates: Candidates) -> np.ndarray:
    return pd.util.hash_array(candidates.node_names, categorize=False)


def part_of(sets: MemberSets, hashes: np.ndarray) -> np.ndarray:
    """The part that each set falls in, by its members' names alone."""
    shortened = (hashes >> np.uint64(40)).astype(np.int64)
    return np.bincount(sets.owner, shortened[sets.node], len(sets)).astype(np.int64) % NUM_PARTS


@dataclass(frozen=True)
class Pool:
    """The candidates that a fit learns from: those that can be scored, and are new.

    Args:
        groups: Those on known nodes, and those with an unknown one, if there are enough of both.
            The first group is the one that is validated on.
        hashes: Of all nodes' names.
        has_unknown: Whether enough have an unknown node to learn what that means.
    """

    groups: list[MemberSets]
    hashes: np.ndarray
    has_unknown: bool

    @staticmethod
    def of(candidates: Candidates, data: IncidenceData) -> "Pool":
        sets, known = candidates.sets, member_sets(data)[0]
        needs_attributes = honest_features(data) is not None or node_types(data) is not None
        is_used = candidates.can_be_scored(not needs_attributes) & ~known.knows(sets)
        is_used &= sets.first_copies() == np.arange(len(sets))
        is_strange = is_used & (candidates.unknown.sizes > 0)
        is_plain = is_used & ~is_strange
        has_unknown = int(is_strange.sum()) >= MIN_POOL
        if not has_unknown:
            masks = [is_plain]
        elif is_plain.sum() < MIN_POOL:
            masks = [is_used]
        else:
            masks = [is_plain, is_strange]
        groups = [sets[np.flatnonzero(mask)] for mask in masks]
        return Pool(groups, name_hashes(candidates), has_unknown)

    def __len__(self) -> int:
        return sum(map(len, self.groups))

    def evidence(self, known: KnownHyperedges) -> Evidence:
        return Evidence(known.with_nodes(len(self.hashes)))

    def drawn(
        self, group: MemberSets, count: int, examples: Examples, known: MemberSets
    ) -> MemberSets:
        """A sample of a group, without those that lost a member's last hyperedge to the hiding."""
        sets = group[examples.random.permutation(len(group))[:count]]
        is_whole = _lone_members(sets, known) == _lone_members(sets, examples.whole.sets)
        return sets[np.flatnonzero(is_whole)] if is_whole.any() else sets

    def disguised(self, hidden: np.ndarray, examples: Examples, known: MemberSets) -> MemberSets:
        """Hidden hyperedges as they would stand in this pool, so that only their fit tells.

        They are of its sizes, and reversible as often as its candidates are. They have a member
        that is in no known hyperedge no more often, as pools are usually chosen for having none.
        """
        whole, random = examples.whole.sets, examples.random
        sets = whole[hidden[self._has_its_sizes(examples)[hidden]]]
        is_lone = _lone_members(sets, known) > 0
        usual = np.concatenate([_lone_members(group, whole) > 0 for group in self.groups]).mean()
        if not is_lone.all():
            is_spare = is_lone & (is_lone.cumsum() * (1 - usual) > usual * (~is_lone).sum())
            sets = sets[np.flatnonzero(~is_spare)]
        reversible = random.choice(self.groups[0].reversible, len(sets))
        return replace(sets, reversible=reversible, num_nodes=len(self.hashes))

    def _has_its_sizes(self, examples: Examples) -> np.ndarray:
        """Whether each hyperedge is within the candidates' sizes. If hardly any is, all count."""
        sizes = examples.whole.sets.sizes
        offered = np.concatenate([group.sizes for group in self.groups])
        is_within = (sizes >= max(offered.min(), 2)) & (sizes <= offered.max())
        is_usual = is_within[examples.distinct].mean() >= _LEAST_OF_ITS_SIZES
        return is_within if is_usual else sizes > 1

    def learn(self, examples: Examples, most: int, num_trees: int) -> Forests:
        """Grows trees on up to ``most`` hidden hyperedges, and on samples of the pool."""
        rows, parts, weights = [], [], []
        for hidden, known in examples.turns(most):
            true = self.disguised(hidden, examples, known.sets)
            if not len(true):
                continue
            wanted = _POOL_PER_TRUE * len(true)
            sets = [true]
            parts.append(np.full(len(true), -1))
            weights.append(np.ones(len(true)))
            for group in self.groups:
                sample = self.drawn(group, wanted, examples, known.sets)
                sets.append(sample)
                parts.append(part_of(sample, self.hashes))
                total = wanted * len(group) / len(self.groups[0])
                weights.append(np.full(len(sample), total / len(sample)))
            shown = examples.either_way(MemberSets.joined(sets))
            rows.append(tabulate(self.evidence(known), shown))
        part, weight = np.concatenate(parts), np.concatenate(weights)
        # A small pool is drawn many times over. A leaf that held one candidate alone would count
        # against that candidate's near-duplicates, true as they may be.
        times_drawn = (part >= 0).sum() / len(self)
        leaf_size = int(np.clip(_CANDIDATES_PER_LEAF * times_drawn, *_LEAF_SIZES))
        return Forests.grow(np.vstack(rows), part, weight, num_trees, leaf_size, examples.random)


def _lone_members(sets: MemberSets, known: MemberSets) -> np.ndarray:
    """How many members of each set are in no known hyperedge."""
    return sets.count(np.append(known.degree, 0)[sets.node.clip(max=known.num_nodes)] == 0)


def sources(
    evidence: Evidence, forests: Forests, network: Scorer, sets: MemberSets, hashes: np.ndarray
) -> dict[str, Tensor]:
    """What speaks for each set, ``[K, 1]`` by name. For a reversible one, the mean of both ways."""
    reversible = np.flatnonzero(sets.reversible)
    both = MemberSets.joined([sets, sets[reversible].turned()])
    part, votes = part_of(both, hashes), np.empty(len(both), np.float32)
    for rows in chunks(both.sizes, _ROWS_AT_ONCE):
        votes[rows] = forests.vote(tabulate(evidence, both[rows]), part[rows])
    trees = torch.from_numpy(_LEAST_VOTE + (1 - 2 * _LEAST_VOTE) * votes).logit()
    found = torch.column_stack([trees, network.judge(evidence, both), torch.ones_like(trees)])
    found[reversible] = (found[reversible] + found[len(sets) :]) / 2
    return dict(zip(SOURCES, found[: len(sets)].split(1, dim=1)))
