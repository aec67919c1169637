"""Drops incidences or whole hyperedges at random, as PyG's ``dropout_edge`` drops edges."""

import torch
from torch import Tensor


def dropout_incidence(
    hyperedge_index: Tensor, p: float = 0.5, training: bool = True
) -> tuple[Tensor, Tensor]:
    """Drops each incidence with probability ``p``.

    Returns the incidences that are left, with their ids unchanged, and a mask of them. Pass the
    mask to ``IncidenceData.incidence_subgraph`` to keep weights, roles and labels in step.

    Args:
        hyperedge_index: ``[2, I]``.
        p: From 0 to 1.
        training: If false, all are kept.

    Example:
        >>> index = torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
        >>> left, mask = dropout_incidence(index, p=0.4)
        >>> torch.equal(left, index[:, mask])
        True
    """
    _check(hyperedge_index, p)
    if not training or p == 0:
        return hyperedge_index, torch.ones_like(hyperedge_index[0], dtype=torch.bool)
    mask = torch.rand(hyperedge_index.size(1), device=hyperedge_index.device) >= p
    return hyperedge_index[:, mask], mask


def dropout_hyperedge(
    hyperedge_index: Tensor, p: float = 0.5, training: bool = True
) -> tuple[Tensor, Tensor]:
    """Drops all members of each hyperedge with probability ``p``.

    It takes and returns what :func:`dropout_incidence` does, so the mask is one of incidences.
    A dropped hyperedge keeps its id and is empty: ``hyperedge_weight`` and the like still fit.
    """
    _check(hyperedge_index, p)
    if not training or p == 0 or not hyperedge_index.size(1):
        return dropout_incidence(hyperedge_index, training=False)
    hyperedge = hyperedge_index[1]
    is_kept = torch.rand(int(hyperedge.max()) + 1, device=hyperedge.device) >= p
    mask = is_kept.index_select(0, hyperedge)
    return hyperedge_index[:, mask], mask


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"The dropout probability is {p}. Use a value from 0 to 1.")


def _check(index: Tensor, p: float) -> None:
    check_probability(p)
    is_dense = isinstance(index, Tensor) and index.layout == torch.strided
    if not is_dense or index.dim() != 2 or index.size(0) != 2 or index.is_floating_point():
        found = f"{index.dtype} in shape {list(index.shape)}" if is_dense else type(index).__name__
        raise ValueError(
            f"'hyperedge_index' must hold integer ids in shape [2, I], but got {found}. "
            "Pass data.hyperedge_index."
        )
