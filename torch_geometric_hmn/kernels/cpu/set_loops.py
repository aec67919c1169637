"""CPU loops over hyperedges as sets of members: their hashes, and false copies of them."""

import numpy as np

from torch_geometric_hmn.kernels.cpu.jit import kernel

Array = np.ndarray

_TRIES = 50


@kernel
def scrambled(value: int) -> np.uint64:
    """The finaliser of SplitMix64."""
    z = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def _key(node: Array, role: Array) -> np.uint64:
    key = np.uint64(0)
    for k in range(len(node)):
        key += scrambled(4 * np.int64(node[k]) + role[k])
    return key


@kernel
def keys(ptr: Array, node: Array, role: Array) -> Array:
    """A hash per set, whatever the order of its members."""
    out = np.empty(len(ptr) - 1, np.uint64)
    for row in range(len(out)):
        out[row] = _key(node[ptr[row] : ptr[row + 1]], role[ptr[row] : ptr[row + 1]])
    return out


@kernel
def _between(begin: int, end: int, random: np.random.Generator) -> int:
    return begin + int(random.random() * (end - begin))


@kernel
def replace_members(
    sets: tuple[Array, ...],
    counts: Array,
    pools: tuple[Array, ...],
    from_neighbours: bool,
    whole: tuple[Array, ...],
    true_keys: Array,
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """New members for each set, and whether a set that is not in ``true_keys`` came of it.

    So many of a set's members as ``counts`` says give way to draws from the pool of their type,
    or with ``from_neighbours`` to nodes that share a hyperedge of ``whole`` with another member.
    """
    ptr, node, role = sets
    node_type, pool_ptr, pool = pools
    member_ptr, member, node_ptr, hyperedge = whole
    out, is_made = node.copy(), np.zeros(len(ptr) - 1, np.bool_)
    taken, attempt = np.zeros(len(node_ptr) - 1, np.int64), 0
    for row in range(len(is_made)):
        old, new = node[ptr[row] : ptr[row + 1]], out[ptr[row] : ptr[row + 1]]
        size, places = len(old), np.arange(len(old))
        count = counts[row]
        for _ in range(_TRIES if count > 0 else 0):
            attempt += 1
            changed = 0
            for k in range(size):
                new[k], taken[old[k]] = old[k], attempt
            for k in range(count):
                other = _between(k, size, random)
                places[k], places[other] = places[other], places[k]
                kind = node_type[old[places[k]]]
                for _ in range(_TRIES):
                    if from_neighbours:
                        kept = old[places[_between(1, size, random)]]
                        shared = hyperedge[_between(node_ptr[kept], node_ptr[kept + 1], random)]
                        drawn = member[_between(member_ptr[shared], member_ptr[shared + 1], random)]
                    else:
                        drawn = pool[_between(pool_ptr[kind], pool_ptr[kind + 1], random)]
                    if taken[drawn] != attempt and node_type[drawn] == kind:
                        new[places[k]], taken[drawn] = drawn, attempt
                        changed += 1
                        break
                if changed == k:  # hardly a node is left outside the set
                    break
            key = _key(new, role[ptr[row] : ptr[row + 1]])
            if true_keys[min(np.searchsorted(true_keys, key), len(true_keys) - 1)] != key:
                is_made[row] = True
                break
    return out, is_made
