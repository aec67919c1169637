"""Searches several clouds at once on any device, a bounded block of distances at a time."""

import math

import torch
from torch import Tensor

# Of the squared norms. A smaller gap between two squared distances may be rounding.
_LEAST_GAP = {torch.float64: 1e-10, torch.float32: 1e-5}


def block_size(device: torch.device) -> int:
    """How many distances to hold: what fits a processor's cache, or keeps a GPU busy."""
    return 1 << 18 if device.type == "cpu" else 1 << 24


def nearest_in_blocks(points: Tensor, is_real: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """Distances and places, ``[clouds, n, k]``, and whether each cloud has a tie.

    Each point is first in its own row. Where a cloud has under ``k``, distances are infinite.

    Args:
        points: ``[clouds, n, channels]``, with smaller clouds padded. It is overwritten.
        is_real: ``[clouds, n]``, false for the padding.
        k: At most ``n``.
    """
    count, size = is_real.shape
    # Distances come from inner products, which lose their digits far from the origin.
    points -= points[:, :1].clone()
    norms = torch.linalg.vector_norm(points, dim=-1).square()
    offsets = norms.masked_fill(~is_real, math.inf).unsqueeze(1)
    step = max(block_size(points.device) // (count * size), 1)
    taken = min(k + 1, size)  # one more shows a tie for the last place
    squares = points.new_empty(count, size, taken)
    places = torch.empty_like(squares, dtype=torch.long)
    for start in range(0, size, step):
        rows = slice(start, start + step)
        # A row's own norm changes no order, so it is added after the choice.
        scores = torch.baddbmm(offsets, points[:, rows], points.mT, alpha=-2)
        scores.diagonal(start, 1, 2).fill_(-math.inf)
        squares[:, rows], places[:, rows] = scores.topk(taken, largest=False)
    squares = squares.add_(norms.unsqueeze(-1)).clamp_(min=0)

    least = _LEAST_GAP[points.dtype] * norms.amax(1)
    is_close = squares.diff() <= least.view(-1, 1, 1)
    has_tie = (is_close.any(-1) & is_real).any(-1) | least.isinf()
    return squares[..., :k].sqrt(), places[..., :k], has_tie
