"""A CPU loop that makes new hyperedges by analogy with known ones."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel

Array = np.ndarray

_MAX_SIZE, _MAX_CHANGED = 32, 4


@kernel
def _without(first: Array, second: Array, out: Array, limit: int) -> int:
    """Writes the members that only ``first`` has, and counts them; but stops past ``limit``."""
    count = 0
    for member in first:
        is_shared = False
        for other in second:
            is_shared |= other == member
        if not is_shared:
            out[count], count = member, count + 1
            if count > limit:
                break
    return count


@kernel
def draw_analogies(
    ptr: Array,
    code: Array,
    node_ptr: Array,
    hyperedge: Array,
    draws: int,
    room: int,
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """Changes a hyperedge as one differs from another that it overlaps. Returns sizes and members.

    A member's ``code`` is four times its node, plus its role.
    """
    sizes, out = np.empty(room, np.int64), np.empty(room + 2 * _MAX_SIZE, code.dtype)
    old, new = np.empty(_MAX_SIZE, code.dtype), np.empty(_MAX_SIZE, code.dtype)
    count = end = 0
    for _ in range(draws):
        e = int(random.random() * (len(ptr) - 1))
        first = code[ptr[e] : ptr[e + 1]]
        if not 1 < len(first) <= _MAX_SIZE or end >= room:
            continue
        u = first[int(random.random() * len(first))] >> 2
        e = hyperedge[node_ptr[u] + int(random.random() * (node_ptr[u + 1] - node_ptr[u]))]
        second = code[ptr[e] : ptr[e + 1]]
        if abs(len(second) - len(first)) >= _MAX_CHANGED:
            continue
        lost = _without(first, second, old, _MAX_CHANGED)
        if not 0 < lost < min(len(first), _MAX_CHANGED + 1):
            continue
        gained = _without(second, first, new, _MAX_CHANGED)
        if not 0 < gained <= _MAX_CHANGED:
            continue
        u = old[0] >> 2
        for v in old[1:lost] >> 2:
            u = v if node_ptr[v + 1] - node_ptr[v] < node_ptr[u + 1] - node_ptr[u] else u
        e = hyperedge[node_ptr[u] + int(random.random() * (node_ptr[u + 1] - node_ptr[u]))]
        third = code[ptr[e] : ptr[e + 1]]
        if len(third) > _MAX_SIZE:
            continue
        size = _without(third, old[:lost], out[end:], _MAX_SIZE)
        is_sound = size == len(third) - lost
        for member in new[:gained]:
            for other in out[end : end + size]:
                is_sound &= other >> 2 != member >> 2
            out[end + size], size = member, size + 1
        if is_sound:
            sizes[count], count, end = size, count + 1, end + size
    return sizes[:count], out[:end]
