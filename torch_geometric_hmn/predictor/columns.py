"""One row of numbers per candidate, for trees. No column stands for a particular node.

Saved trees depend on the order of the columns.
"""

import numpy as np

from torch_geometric_hmn.operators.member_sets import MemberSets
from torch_geometric_hmn.predictor import gaps, span
from torch_geometric_hmn.predictor.evidence import Evidence, chunks, pair_counts, sampled
from torch_geometric_hmn.predictor.loops import MAX_MEMBERS

_GAP_COLUMNS = 19
_SPAN_COPIES = 3  # trees draw columns at random, and these two are like no others
_ROWS_AT_ONCE = 200_000


def num_columns(member_columns: int, pair_columns: int) -> int:
    return _GAP_COLUMNS + 2 * _SPAN_COPIES + 3 * (member_columns + pair_columns)


def tabulate(evidence: Evidence, candidates: MemberSets) -> np.ndarray:
    """How each fits the gaps, and the least, mean and greatest of its members' and pairs' rows."""
    parts = []
    for rows in chunks(candidates.sizes, _ROWS_AT_ONCE):
        whole = candidates[rows]
        sets = sampled(whole, MAX_MEMBERS)
        members, pairs = evidence.rows(sets, whole.sizes)
        summaries = _spread(members, sets.sizes), _spread(pairs, pair_counts(sets.sizes))
        novelty = np.stack(span.novelty(evidence.probes, whole), axis=1, dtype=np.float32)
        fit = _gap_columns(evidence.known.sets, whole), np.tile(novelty, _SPAN_COPIES)
        parts.append(np.hstack([*fit, *summaries]))
    return np.vstack(parts)


def _spread(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The least, mean and greatest of each run of rows; 0 for an empty run."""
    out, is_filled = np.zeros((len(sizes), 3, rows.shape[1]), np.float32), sizes > 0
    starts = (sizes.cumsum() - sizes)[is_filled]
    for place, reduce in enumerate((np.minimum, np.add, np.maximum)):
        out[is_filled, place] = reduce.reduceat(rows, starts)
    out[:, 1] /= sizes.clip(min=1)[:, None]
    return out.reshape(len(sizes), -1)


def _gap_columns(known: MemberSets, sets: MemberSets) -> np.ndarray:
    degree, closes = known.degree[sets.node], gaps.closes_gap(known, sets)
    as_tail, as_head = gaps.side_degrees(known)[:, sets.node]
    starts, last = sets.ptr[:-1], sets.sizes - 1
    ascending = degree[np.lexsort((degree, sets.owner))]
    columns = [ascending[starts + np.minimum(k, last)] for k in (0, 1, 2, sets.sizes // 2, last)]
    counted = [degree == 0, degree == 1, degree == 2, as_tail == 0, as_head == 0]
    counted += [closes, closes & (degree > 1), ~closes & (degree <= 4)]
    columns += map(sets.count, counted)
    columns += [np.bincount(sets.owner, share / (degree + 0.5)) for share in (1, closes)]
    columns += [sets.sizes, sets.count(closes) / sets.sizes, *gaps.most_alike(known, sets)[1].T]
    return np.stack(columns, axis=1, dtype=np.float32)
