"""Many classes' labels, kept sparse and handed out in blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse

MAX_FOLDS = 100
_CLASSES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class SparseLabels:
    """The positives of each class, and the nodes that are labelled for it.

    Args:
        positives: ``[N, C]`` booleans, all of them at labelled nodes.
        masks: ``[N, G]`` booleans: the distinct sets of labelled nodes, such as one per GO aspect.
        group: ``[C]``: each class's column of ``masks``.
    """

    positives: scipy.sparse.csc_array
    masks: np.ndarray
    group: np.ndarray

    @staticmethod
    def from_signs(sign: np.ndarray) -> "SparseLabels":
        """From ``[N, C]``: +1 positive, -1 negative, 0 unlabelled."""
        parts = [scipy.sparse.csc_array((len(sign), 0), dtype=bool)]
        groups: dict[bytes, int] = {}
        group = []
        for start in range(0, sign.shape[1], _CLASSES_AT_ONCE):
            block = sign[:, start : start + _CLASSES_AT_ONCE]
            parts.append(scipy.sparse.csc_array(block > 0))
            packed = np.packbits(block != 0, axis=0).T
            group += [groups.setdefault(mask.tobytes(), len(groups)) for mask in packed]
        firsts = np.unique(np.array(group, int), return_index=True)[1]
        positives = scipy.sparse.hstack(parts, format="csc")
        return SparseLabels(positives, sign[:, firsts] != 0, np.array(group, int))

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each class's number of positives."""
        return np.diff(self.positives.indptr)

    @cached_property
    def num_labelled(self) -> np.ndarray:
        """Each class's number of positives and negatives."""
        return self.masks.sum(0)[self.group]

    @property
    def labelled(self) -> np.ndarray:
        """``[N]``: whether a node is labelled for any class."""
        return self.masks.sum(1) > 0

    @property
    def has_negatives(self) -> bool:
        return bool((self.sizes < self.num_labelled).any())

    @cached_property
    def rests_on_one_class(self) -> np.ndarray:
        """``[N]``: whether a node would be unlabelled without its only class."""
        num_classes = np.bincount(self.positives.indices, minlength=len(self.masks))
        label_needs_class = num_classes[self.labelled].all()
        return (num_classes == 1) & label_needs_class

    def of(self, classes: np.ndarray) -> "SparseLabels":
        """These classes alone."""
        return SparseLabels(self.positives[:, classes], self.masks, self.group[classes])

    def members(self, index: int) -> np.ndarray:
        """The positives of one class."""
        return self.positives.indices[slice(*self.positives.indptr[index : index + 2])]

    def signs(self, classes: np.ndarray | Sequence[int]) -> np.ndarray:
        """``[N, len(classes)]`` in int8, as :meth:`from_signs` takes."""
        sign = -self.masks.take(self.group[classes], axis=1).view(np.int8)
        for column, index in enumerate(classes):
            sign[self.members(index), column] = 1
        return sign

    def folds(self, count: int, seed: int) -> np.ndarray:
        """``[N]``: one fold per node for all classes, with each class's positives spread evenly.

        Sharing the folds lets a block of classes share the diffusion of its mask.
        """
        from torch_geometric_hmn.hopfield.loops.draws import deal

        check_fold_count(count)
        labelled = self.labelled
        # The last column, of all labelled nodes, evens out the folds' sizes.
        rows = scipy.sparse.hstack([self.positives, scipy.sparse.csc_array(labelled[:, None])])
        rows, weight = rows.tocsr(), np.r_[self.sizes, labelled.sum()].clip(1) ** -2.0
        order = np.random.default_rng(seed).permutation(np.flatnonzero(labelled))
        folds = np.full(len(labelled), -1, np.int8)
        deal(rows.indptr, rows.indices, weight, order, count, folds)
        return folds


def check_fold_count(count: int) -> None:
    if not 2 <= count <= MAX_FOLDS:
        raise ValueError(f"Got {count} folds. Use from 2 to {MAX_FOLDS}.")
