"""Hides hyperedges for validation and test."""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators.member_sets import MemberSets
from torch_geometric_hmn.transforms import hiding
from torch_geometric_hmn.transforms.base import DescribedTransform
from torch_geometric_hmn.transforms.negatives import (
    check_kind,
    false_copies,
    hyperedges_alone,
    member_sets,
    one_hypergraph,
    random_numbers,
)

_MESSAGES, _TRAIN, _VAL, _TEST = range(4)


class RandomHyperedgeSplit(DescribedTransform):
    """Splits the hyperedges into ``train, val, test``, like PyG's ``RandomLinkSplit``.

    Each part is a hypergraph on all nodes that holds the hyperedges a model may pass messages
    over: the training ones, and for ``test`` the validation ones too. Hyperedges with the same
    members, in whatever roles, are hidden together, so no copy gives a hidden one away. Nor does
    ``x``: a column that marks just the members of a hidden hyperedge, as for texts, becomes 0.

    A part's ``candidates`` is an ``IncidenceData`` of the hyperedges to score: the true ones with
    their attributes, then the false ones. It has ``hyperedge_label`` (1.0 or 0.0),
    ``hyperedge_id`` (its id in the data, or its source's) and ``hyperedge_kind`` (0 if true, else
    its place in ``negatives``, from 1). Nothing in ``train`` depends on a hidden hyperedge, not
    even its false ones, and no false one of ``val`` or ``test`` is in an earlier part. Split first:
    weights or encodings computed before have seen everything.

    Args:
        num_val: The share, or as an ``int`` the number, of distinct sets of members to hide.
        num_test: Likewise.
        time_attr: The name of a number per hyperedge, such as ``"hyperedge_time"``. The sets that
            first appear last are then hidden, and no message comes from their time or later.
        negatives: The kinds of :func:`negative_hyperedges`. A true candidate gets one of each.
        disjoint_train_ratio: The share of the training hyperedges that are candidates and carry
            no messages in ``train``. At 0 all are both, so a model sees what it is asked about.
        seed: The same seed gives the same split. By default it comes from torch's generator.

    Example:
        >>> data = IncidenceData.from_sets([{k, k + 1, k + 2} for k in range(10)])
        >>> train, val, test = RandomHyperedgeSplit()(data)
        >>> train.num_hyperedges, test.num_hyperedges, test.candidates.hyperedge_label
        (7, 8, tensor([1., 1., 0., 0.]))
    """

    def __init__(
        self,
        num_val: float = 0.1,
        num_test: float = 0.2,
        *,
        time_attr: str | None = None,
        negatives: str | Sequence[str] = ("uniform",),
        disjoint_train_ratio: float = 0.0,
        seed: int | None = None,
    ) -> None:
        for name, size in (("num_val", num_val), ("num_test", num_test)):
            if not (size >= 0 and (size < 1 or isinstance(size, int | np.integer))):
                raise ValueError(f"'{name}' is {size}. Give a share below 1, or a count as an int.")
        if not 0 <= disjoint_train_ratio < 1:
            raise ValueError(
                f"'disjoint_train_ratio' is {disjoint_train_ratio}. Give 0 to under 1."
            )
        self.negatives = (negatives,) if isinstance(negatives, str) else tuple(negatives)
        for kind in self.negatives:
            check_kind(kind)
        self.num_val, self.num_test, self.time_attr = num_val, num_test, time_attr
        self.disjoint_train_ratio, self.seed = disjoint_train_ratio, seed

    def forward(self, data: Data) -> tuple[IncidenceData, IncidenceData, IncidenceData]:
        data, random = one_hypergraph(data), random_numbers(self.seed)
        data.pop("candidates", None)
        if taken := sorted({"hyperedge_label", "hyperedge_kind"} & set(data.keys())):
            raise ValueError(f"The split would overwrite '{taken[0]}'. Call it 'hyperedge_y'.")
        seeds = random.integers(2**62, size=(3, len(self.negatives)))
        sets = member_sets(data)[0]
        stage, is_new = self._stages(data, sets, random)
        training, whole = stage <= _TRAIN, np.ones_like(is_new)
        to_train_on = (stage == _TRAIN) & is_new if self.disjoint_train_ratio else training
        plan = [  # what carries messages, what is asked about, and what no negative may be
            (stage == _MESSAGES, to_train_on & (sets.sizes > 0), training),
            (training, (stage == _VAL) & is_new, whole),
            (stage <= _VAL, (stage == _TEST) & is_new, whole),
        ]
        spelled = hiding.spelled_sets(data.x, sets) if hiding.has_columns(data.x) else None
        parts, used = [], sets[np.arange(0)]
        for (seen, asked, known), own_seeds in zip(plan, seeds):
            part = data.hyperedge_subgraph(torch.from_numpy(seen))
            part.candidates = self._candidates(data, asked, known, used, own_seeds)
            used = MemberSets.joined([used, member_sets(part.candidates)[0]])
            if spelled is not None:
                is_shown = hiding.copied_columns(spelled, sets[np.flatnonzero(seen)])
                part.x = hiding.blanked(data.x, hiding.copied_columns(spelled, sets) & ~is_shown)
            parts.append(part)
        train, val, test = parts
        return train, val, test

    def _stages(
        self, data: IncidenceData, sets: MemberSets, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """When each hyperedge is revealed, and whether its members first meet at that stage."""
        first = hiding.hidden_together(sets)
        if self.time_attr is None:
            time = random.permutation(len(sets))[first]
        else:
            time = hiding.time_order(data, self.time_attr)
        time[sets.sizes == 0] = -1  # there is nothing to predict in an empty one
        began = hiding.first_seen(first, time)
        starts = np.sort(began[np.unique(first[sets.sizes > 0])])

        num_val, num_test = (
            round(size * len(starts)) if size < 1 else size
            for size in (self.num_val, self.num_test)
        )
        num_train = len(starts) - num_val - num_test
        num_messages = num_train - round(self.disjoint_train_ratio * num_train)
        places = np.clip([num_messages, num_train, num_train + num_val], 0, len(starts))
        cuts = np.append(starts, len(sets))[places]
        counts = np.bincount(cuts.searchsorted(starts, "right"), minlength=4)
        is_wanted = [True, self.disjoint_train_ratio > 0, self.num_val > 0, self.num_test > 0]
        if not counts[is_wanted].all():
            times = f" at {len(np.unique(starts))} distinct times" if self.time_attr else ""
            raise ValueError(
                f"{len(starts)} distinct hyperedges{times} leave a part of {self} empty. Change "
                "the shares, or set one to 0."
            )
        stage = cuts.searchsorted(time, "right")
        return stage, stage == cuts.searchsorted(began, "right")

    def _candidates(
        self,
        data: IncidenceData,
        asked: np.ndarray,
        known: np.ndarray,
        used: MemberSets,
        seeds: np.ndarray,
    ) -> IncidenceData:
        known_ids = np.flatnonzero(known)
        true = hyperedges_alone(data, known_ids)
        ids = np.flatnonzero(asked[known])
        parts = [hyperedges_alone(true, ids)]
        for kind, seed in zip(self.negatives, seeds.tolist()):
            parts.append(false_copies(true, kind, ids, random_numbers(seed), used))
        if len(ids) and self.negatives and not any(part.num_hyperedges for part in parts[1:]):
            raise ValueError(
                f"A part gets no negatives of the kinds {self.negatives}: each one that was tried "
                "is a hyperedge too, or belongs to an earlier part. Use another kind, or pass "
                "negatives=() and bring your own."
            )
        for place, part in enumerate(parts):
            part.hyperedge_id = true.hyperedge_id[part.hyperedge_id]
            part.hyperedge_kind = torch.full_like(part.hyperedge_id, place)
            part.hyperedge_label = (part.hyperedge_kind == 0).float()
        return functools.reduce(IncidenceData.join_hyperedges, parts)
