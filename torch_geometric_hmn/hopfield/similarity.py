"""Features as one more kind of edge: each node is joined to those that are most like it."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import scipy.sparse

from torch_geometric_hmn.hopfield.network import Links
from torch_geometric_hmn.hopfield.recipe import NUM_SIMILAR, SIMILARITY_POWER

Matrix: TypeAlias = np.ndarray | scipy.sparse.csr_array

MAX_PAIRS = 2 * 10**10
_PAIRS_AT_ONCE = 1 << 23
_TIE = 1e-5
# With more than this share of its entries filled, a matrix is multiplied faster as a dense one.
_DENSE_SHARE = 0.1


def similarity_links(x: Matrix) -> Links:
    """From ``[N, F]`` features, in which NaN is a value that is not known."""
    rows = _comparable_rows(x)
    random = np.random.default_rng(0)
    others, cosines = [], []
    for node, (other, cosine) in enumerate(_cosines(rows)):
        kept = np.flatnonzero((cosine > _TIE) & (other != node))
        if len(kept) > NUM_SIMILAR:
            # Ties fall at random, or the first few nodes of a large family would become its hubs.
            key = cosine[kept] + _TIE * random.random(len(kept), np.float32)
            kept = kept[key.argpartition(-NUM_SIMILAR)[-NUM_SIMILAR:]]
        others.append(other[kept])
        cosines.append(cosine[kept])
    starts = np.cumsum([0, *map(len, others)])
    weights = np.concatenate(cosines).astype(float) ** SIMILARITY_POWER
    one_way = scipy.sparse.csr_array((weights, np.concatenate(others), starts), (x.shape[0],) * 2)
    one_way.sort_indices()
    return Links((one_way + one_way.T) / 2)


def _comparable_rows(x: Matrix) -> Matrix:
    """Of length 1, or 0 for a node of which nothing is known."""
    if np.isinf(x if isinstance(x, np.ndarray) else x.data).any():
        raise ValueError("A feature is infinite: correct it, or make it NaN if it is not known")
    if isinstance(x, np.ndarray) and (measured := _are_measurements(x)).any():
        parts = _by_rarity(x[:, ~measured]).toarray(), _standardized(x[:, measured])
        shares = 1 - measured.mean(), measured.mean()
        return _unit(np.hstack([_unit(part) * share**0.5 for part, share in zip(parts, shares)]))
    rows = _by_rarity(x)
    return _unit(rows.toarray() if rows.nnz > _DENSE_SHARE * np.prod(rows.shape) else rows)


def _are_measurements(x: np.ndarray) -> np.ndarray:
    """The other columns say what a node has: they hold 0 and 1, or counts that are mostly 0."""
    known, filled = (~np.isnan(x)).sum(0), (x > 0).sum(0)
    is_binary = (x == 1).sum(0) == filled
    return (x < 0).any(0) | ((2 * filled > known) & ~is_binary)


def _unit(rows: Matrix) -> Matrix:
    length = np.sqrt((rows * rows).sum(1))
    scale = scipy.sparse.diags_array(1 / np.where(length > 0, length, np.inf))
    return (scale @ rows).astype(np.float32)


def _by_rarity(x: Matrix) -> scipy.sparse.csr_array:
    """A rare feature says more than a common one, and one that no other node has says nothing."""
    counts = scipy.sparse.csr_array(x, dtype=float, copy=True)
    counts.data[np.isnan(counts.data)] = 0
    counts.eliminate_zeros()
    holders, largest = np.bincount(counts.indices), np.zeros(counts.shape[1])
    np.maximum.at(largest, counts.indices, np.abs(counts.data))  # a column's unit plays no part
    rarity = np.log1p(counts.shape[0] / holders.clip(1)) * (holders > 1)
    counts.data *= rarity[counts.indices] / largest[counts.indices]
    counts.eliminate_zeros()
    return counts


def _standardized(x: np.ndarray) -> np.ndarray:
    known = np.ma.masked_invalid(x.astype(float))
    scores = ((known - known.mean(0)) / known.std(0)).filled(0)
    # With a constant beside them, the cosine tells values apart even in a single column.
    return np.c_[scores, scores.any(1)]


def _cosines(rows: Matrix) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each node: others, and its cosines with them. Those that are left out have 0."""
    num_nodes = rows.shape[0]
    if isinstance(rows, np.ndarray):
        columns, pairs = rows.T, np.full(num_nodes, num_nodes)
    else:
        columns = rows.T.tocsr()
        pairs = (rows.astype(bool) @ np.diff(columns.indptr).astype(int)).clip(max=num_nodes)
    if pairs.sum() > MAX_PAIRS:
        raise ValueError(
            f"The features would compare {pairs.sum():,} pairs of nodes, past the limit of "
            f"{MAX_PAIRS:,}: leave out the commonest features, or give a network of similarities"
        )
    cuts = np.flatnonzero(np.diff(pairs.cumsum() // _PAIRS_AT_ONCE)) + 1
    every_node = np.arange(num_nodes)
    for start, stop in zip([0, *cuts], [*cuts, num_nodes]):
        block = rows[start:stop] @ columns
        if isinstance(block, np.ndarray):
            yield from ((every_node, row) for row in block)
        else:
            ends = block.indptr[1:-1]
            yield from zip(np.split(block.indices, ends), np.split(block.data, ends))
