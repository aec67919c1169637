"""Extremely randomised trees, grown by scikit-learn and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np
import torch

NUM_PARTS = 5
_MAX_DEPTH, _COLUMNS_TRIED = 32, 0.15


@dataclass(frozen=True)
class Forests:
    """One forest for each part of a pool, grown without that part.

    Trees would remember that they saw a candidate among the unlabelled, true as it may be.

    Args:
        root: ``[parts, trees]``: each tree's first fork.
        column: Per fork, the column that it tests.
        threshold: A row that is above it goes to the second child.
        children: ``[2, forks]``. A leaf is its own child.
        share: Of true examples, among those that came there.
    """

    root: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    share: np.ndarray

    @staticmethod
    def grow(
        rows: np.ndarray,
        part: np.ndarray,
        weight: np.ndarray,
        num_trees: int,
        leaf_size: int,
        random: np.random.Generator,
    ) -> "Forests":
        """Learns to tell the true rows, whose ``part`` is -1, from the others."""
        from sklearn.ensemble import ExtraTreesClassifier

        trees = []
        for left_out in range(NUM_PARTS):
            forest = ExtraTreesClassifier(
                num_trees,
                criterion="entropy",
                max_depth=_MAX_DEPTH,
                max_features=_COLUMNS_TRIED,
                min_samples_leaf=leaf_size,
                n_jobs=torch.get_num_threads(),
                random_state=int(random.integers(2**32)),
            )
            is_used = part != left_out
            forest.fit(rows[is_used], part[is_used] < 0, weight[is_used])
            trees += [estimator.tree_ for estimator in forest.estimators_]
        root = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = []
        for first, tree in zip(root, trees):
            own = np.stack([tree.children_left, tree.children_right])
            children.append(first + np.where(own < 0, np.arange(tree.node_count), own))
        counts = np.concatenate([tree.value[:, 0] for tree in trees])
        return Forests(
            root=root.reshape(NUM_PARTS, num_trees),
            column=np.concatenate([tree.feature.clip(min=0) for tree in trees]).astype(np.int32),
            threshold=np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
            children=np.hstack(children).astype(np.int32),
            share=(counts[:, -1] / counts.sum(1)).astype(np.float32),
        )

    def vote(self, rows: np.ndarray, part: np.ndarray) -> np.ndarray:
        """For each row, the mean share of true examples in its leaves of its part's forest."""
        fork, row = self.root[part], np.arange(len(rows))[:, None]
        for _ in range(_MAX_DEPTH):
            is_above = rows[row, self.column[fork]] > self.threshold[fork]
            fork = self.children[is_above.view(np.uint8), fork]
        return self.share[fork].mean(1)
