"""The one reader of groups of related nodes, which must stay on one side of a split."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

Groups = Tensor | np.ndarray | Sequence[int] | Sequence[str]


def group_ids(groups: Groups, count: int, nodes: Tensor | None = None) -> Tensor:
    """Consecutive ids on the CPU, for all ``count`` nodes or for ``nodes`` alone."""
    import pandas as pd

    values = groups.numpy(force=True) if isinstance(groups, Tensor) else np.array(groups, object)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"'groups' has shape {list(values.shape)}. Give one id or name per node, [{count}]."
        )
    chosen = np.arange(count) if nodes is None else nodes.numpy(force=True)
    ids = pd.factorize(values.reshape(-1)[chosen])[0]
    if (ids < 0).any():
        raise ValueError(
            f"'groups' has no value for node {chosen[ids.argmin()]}. Give it a group of its own."
        )
    return torch.from_numpy(ids).long()
