"""Random splits of nodes, and the stand-in features of the usual benchmark protocol."""

import torch
from torch import Tensor

from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.groups import Groups, group_ids


@on_cpu
def random_split(
    num_nodes: int, shares: tuple[float, ...], seed: int = 0, *, groups: Groups | None = None
) -> tuple[Tensor, ...]:
    """Deals the nodes out at random into one mask per share.

    Args:
        num_nodes: The number of nodes.
        shares: Shares that add up to 1: ``(0.8, 0.2)`` in the HyperMagNet paper, and
            ``(0.5, 0.25, 0.25)`` in most others.
        seed: The same seed gives the same split. The global generator is left alone.
        groups: A group id or name per node. Whole groups are then dealt out, and the shares are
            shares of the groups.
    """
    if groups is not None:
        group = group_ids(groups, num_nodes)
        return tuple(mask[group] for mask in random_split(len(group.unique()), shares, seed))
    if not shares or min(shares) < 0 or not abs(sum(shares) - 1) < 1e-6:
        raise ValueError(f"The shares are {shares}. Give fractions that add up to 1.")
    rank = torch.randperm(num_nodes, generator=torch.Generator().manual_seed(seed))
    cuts = [round(num_nodes * sum(shares[:i])) for i in range(len(shares))] + [num_nodes]
    return tuple((rank >= start) & (rank < stop) for start, stop in zip(cuts, cuts[1:]))


@on_cpu
def noisy_label_features(y: Tensor, width: int = 100, noise: float = 1.0, seed: int = 0) -> Tensor:
    """Each node's one-hot label, padded to ``width`` columns, plus Gaussian noise.

    Published figures on House and Walmart use these features. They leak every label, test labels
    included, so they serve only to compare with those figures.
    """
    if len(y) and not 0 <= int(y.min()) <= int(y.max()) < width:
        raise ValueError(f"Class ids must be 0 to {width - 1}. Raise 'width' or renumber them.")
    draws = torch.randn(len(y), width, generator=torch.Generator().manual_seed(seed))
    return torch.nn.functional.one_hot(y, width) + noise * draws.to(y.device)
