"""Checks points, and searches each cloud of them in the way that suits it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from torch_geometric_hmn.operators.checks import MatrixLike, is_matrix, matrix_entries
from torch_geometric_hmn.operators.host_matrices import scipy_matrix
from torch_geometric_hmn.operators.neighbours.blocks import block_size, nearest_in_blocks
from torch_geometric_hmn.operators.neighbours.host import TREE_DIMENSIONS, nearest_on_host

_MOST_IN_CPU_BLOCKS = 256  # a larger cloud is worth a call of SciPy or scikit-learn


class _Cloud(NamedTuple):
    """Where a cloud's points lie, in the order that sorts them by cloud."""

    start: int
    size: int


def check_k(k: int) -> int:
    if k < 1 or k != int(k):
        raise ValueError(f"'k' is {k}. Give a whole number that is at least 1.")
    return int(k)


def nearest(
    given: MatrixLike, k: int, batch: Tensor | None, *, name: str, ties_on_host: bool
) -> tuple[Tensor, Tensor]:
    """A ``hyperedge_index`` of each point and its nearest ones, and the distance of each member.

    Args:
        given: A row per point. Sparse ones are searched on the CPU, others where they lie.
        k: The size of a hyperedge, unless its cloud is smaller.
        batch: The cloud of each point, in any order.
        name: The user's name for the points, for messages.
        ties_on_host: Whether a cloud with a tie is searched again on the CPU. Only that search
            lets copies take turns, and chooses alike whatever else is in the batch.
    """
    points = _checked_points(given, name)
    count = points.shape[0]
    device = points.device if isinstance(points, Tensor) else torch.device("cpu")
    order, clouds = _clouds(batch, count, device)
    k = min(k, max((cloud.size for cloud in clouds), default=0))
    if len(clouds) == 1 and _suits_the_host(points, count, is_alone=True):
        near, places = nearest_on_host(_on_host(points, order), k)
        pairs = np.stack([places.ravel(), np.arange(count).repeat(k)], dtype=np.int64)
        return torch.from_numpy(pairs), torch.from_numpy(near.ravel())

    dtype = torch.float32 if order.is_mps else torch.float64
    # A last row takes what is found for the padding.
    members = order.new_empty(count + 1, k)
    distance = order.new_full((count + 1, k), math.inf, dtype=dtype)

    on_host = [cloud for cloud in clouds if _suits_the_host(points, cloud.size)]
    in_blocks = [cloud for cloud in clouds if not _suits_the_host(points, cloud.size)]
    for group in _groups(in_blocks, points.shape[1], block_size(device)):
        starts, sizes = torch.tensor(group, device=device).unsqueeze(-1).unbind(1)
        place = torch.arange(group[0].size, device=device)
        is_real, taken = place < sizes, min(k, len(place))
        nodes = order[starts + place * is_real]
        padded = points.index_select(0, nodes.flatten()).unflatten(0, nodes.shape)
        lengths, slots, has_tie = nearest_in_blocks(padded.to(dtype), is_real, taken)
        rows = nodes.masked_fill(~is_real, count)
        members[rows, :taken] = nodes.gather(1, slots.flatten(1)).view_as(slots)
        distance[rows, :taken] = lengths
        if ties_on_host:
            on_host += [cloud for cloud, is_tied in zip(group, has_tie.tolist()) if is_tied]
    for start, size in on_host:
        nodes, taken = order[start : start + size], min(k, size)
        near, places = nearest_on_host(_on_host(points, nodes), taken)
        members[nodes, :taken] = nodes[torch.from_numpy(places).to(device)]
        distance[nodes, :taken] = torch.from_numpy(near).to(dtype).to(device)

    centres = torch.arange(count, device=device).unsqueeze(1).expand(-1, k)
    index, distance = torch.stack([members[:count], centres]).flatten(1), distance[:count].flatten()
    if all(cloud.size >= k for cloud in clouds):
        return index, distance
    kept = distance.isfinite().nonzero().view(-1)
    return index[:, kept], distance[kept]


def _checked_points(given: MatrixLike, name: str) -> Tensor | csr_array:
    if is_matrix(given):
        index, values, shape = matrix_entries(given)
        values = torch.ones_like(index[0]) if values is None else values
        points = scipy_matrix(index[0], index[1], values.cpu().double(), shape)
        points.indices, points.indptr = points.indices.astype("i4"), points.indptr.astype("i4")
        is_finite = np.isfinite(points.data).all()
    else:
        points = given if isinstance(given, Tensor) else torch.as_tensor(given, device="cpu")
        points = points.detach()
        points = torch.view_as_real(points.resolve_conj()) if points.is_complex() else points
        points = points.flatten(1) if points.dim() > 1 else points[:, None]
        is_finite = _is_finite(points)
    if not is_finite:
        raise ValueError(f"'{name}' holds NaN or infinity. Fill in or drop those nodes.")
    return points


def _is_finite(points: Tensor) -> bool:
    if not points.is_floating_point() or not points.numel():
        return True
    return all(map(math.isfinite, torch.stack(points.aminmax()).tolist()))


def _clouds(batch: Tensor | None, count: int, device: torch.device) -> tuple[Tensor, list[_Cloud]]:
    """The order that sorts the points by cloud, and the clouds."""
    if batch is None or not count:
        return torch.arange(count, device=device), [_Cloud(0, count)] if count else []
    ids, order = batch.sort(stable=True)
    sizes = ids.unique_consecutive(return_counts=True)[1].tolist()
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    return order.to(device), list(map(_Cloud, starts, sizes))


def _suits_the_host(points: Tensor | csr_array, size: int, is_alone: bool = False) -> bool:
    if not isinstance(points, Tensor):
        return True
    has_quick_tree = is_alone and points.size(1) <= TREE_DIMENSIONS
    return points.is_cpu and (size > _MOST_IN_CPU_BLOCKS or has_quick_tree)


def _groups(clouds: list[_Cloud], channels: int, block: int) -> Iterator[list[_Cloud]]:
    """As many clouds of like size as fill a block, the largest first."""
    clouds = sorted(clouds, key=lambda cloud: cloud.size, reverse=True)
    done = 0
    while done < len(clouds):
        size = clouds[done].size
        count = max(block // (size * max(size, channels)), 1)
        yield clouds[done : done + count]
        done += count


def _on_host(points: Tensor | csr_array, nodes: Tensor) -> np.ndarray | csr_array:
    is_whole = len(nodes) == points.shape[0]
    if isinstance(points, Tensor):
        return (points if is_whole else points[nodes]).cpu().double().numpy()
    return points if is_whole else points[nodes.numpy()]
