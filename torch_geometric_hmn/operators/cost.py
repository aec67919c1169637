"""The cost model: what a product takes in each form, and so which form to use.

Costs are nanoseconds, and only their ratios matter. The constants were fitted on two cores to the
times that ``benchmarks.forms`` prints.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import torch

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.cpu.dense import has_onednn
from torch_geometric_hmn.kernels.cpu.products import joined_width
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.term import Term

# Where a linear map goes: before the hops, between two, or after them.
Position = Literal["before", "between", "after"]

_SPARSE_CALL, _DENSE_CALL, _JOINED_CALL = 3_500, 71_000, 29_000
_PER_ENTRY, _PER_ROW, _PER_ENTRY_AND_TILE = 0.2, 3.2, 0.66
# The first so many nanoseconds of a product are on one thread, and so cost this much more.
_ON_ONE_THREAD, _ONE_THREAD_SHARE = 60_000, 0.8
# The rest are per byte.
_READ, _READ_PAST_CACHE, _WRITE = 0.0027, 0.0061, 0.018
_HANDED_OVER = 0.053  # rows between two hops, which the other core has just written
_SPARSE_MULTIPLY, _ONEDNN_MULTIPLY, _BLAS_MULTIPLY = 0.0009, 0.0011, 0.003
_DENSE_READ = 0.00051
_JOINED, _JOINED_PAST_CACHE, _JOINED_COPY = 0.0057, 0.012, 0.13

_CACHE_BYTES = 8 << 20
_JOINED_CACHE_NODES = 4096  # whose tile fits in one core's cache
_LEAST_DENSE_SHARE = 0.08  # bounds the memory of a dense form
_WIDTHS = 16, 64, 512


class Work(NamedTuple):
    """What a product is applied to: so many channels, with so many parts in and out."""

    channels: int
    in_parts: int
    out_parts: int
    dtype: torch.dtype


def product_cost(
    size: tuple[int, int], entries: int, is_complex: bool, work: Work, may_be_dense: bool
) -> tuple[float, bool]:
    """One product with a matrix of ``size`` sources and targets, and whether it is best dense."""
    sources, targets = size
    part = work.channels * work.dtype.itemsize  # bytes
    real_products = work.in_parts * work.out_parts if is_complex else work.in_parts
    missed = max(0, 1 - _CACHE_BYTES / max(sources * work.in_parts * part, 1))
    reading = work.in_parts * part * (_READ + missed * _READ_PAST_CACHE)
    per_entry = _PER_ENTRY + reading + real_products * part * _SPARSE_MULTIPLY
    per_row = _PER_ROW + work.out_parts * part * _WRITE
    shared = entries * per_entry + targets * per_row
    sparse = _SPARSE_CALL + shared + _ONE_THREAD_SHARE * min(shared, _ON_ONE_THREAD)
    if not may_be_dense or entries < _LEAST_DENSE_SHARE * sources * targets:
        return sparse, False
    matrices = 2 if is_complex else 1
    reading = matrices * work.dtype.itemsize * _DENSE_READ
    multiplying = real_products * part * _dense_rate(work.dtype)
    dense = matrices * _DENSE_CALL + sources * targets * (reading + multiplying)
    return min(sparse, dense), dense < sparse


def _joined_cost(term: Term, channels: int, dtype: torch.dtype) -> float:
    """Both hops of a term in one pass."""
    if not (term.can_join and (width := joined_width(channels, dtype.itemsize))):
        return math.inf
    num_nodes, entries = term.hops[0].size[0], term.hops[0].weight.size(0)
    missed = max(0, 1 - _JOINED_CACHE_NODES / max(num_nodes, 1))
    per_byte = entries * (_JOINED + missed * _JOINED_PAST_CACHE) + num_nodes * _JOINED_COPY
    per_tile = entries * _PER_ENTRY_AND_TILE + width * dtype.itemsize * per_byte
    return _JOINED_CALL + channels // width * per_tile


def _dense_rate(dtype: torch.dtype) -> float:
    return _ONEDNN_MULTIPLY if dtype == torch.float32 and has_onednn() else _BLAS_MULTIPLY


def quickest(forms: Sequence[Sequence[Term]], work: Work) -> tuple[list[float], tuple[Term, ...]]:
    """The cheapest of these equal sums, each term at its cheapest, and the cost of each step."""
    best_costs, best_terms = [math.inf], []
    for terms in forms:
        costs, chosen = [], []
        for term in terms:
            term_costs, term = _cheapest(term, work)
            costs += term_costs
            chosen.append(term)
        if sum(costs) < sum(best_costs):
            best_costs, best_terms = costs, chosen
    return best_costs, tuple(best_terms)


def _cheapest(term: Term, work: Work) -> tuple[list[float], Term]:
    channels, parts = term.parts(work.channels, work.in_parts, work.out_parts)
    costs: list[float] = []
    hops: list[Hop] = []
    for hop, in_parts, out_parts in zip(term.hops, parts, parts[1:]):
        own = Work(channels, in_parts, out_parts, work.dtype)
        # Only the CPU has the dense form, and only a matrix of pairs is full enough.
        may_be_dense = hop.wiring.is_sorted and hop.weight.is_cpu
        entries = hop.weight.size(0)
        cost, is_dense = product_cost(hop.size, entries, hop.is_complex, own, may_be_dense)
        if hops:
            cost += hop.size[0] * in_parts * channels * work.dtype.itemsize * _HANDED_OVER
        costs.append(cost)
        hops.append(replace(hop, is_dense=True) if is_dense else hop)
    if term.is_real and hops[0].is_complex and modes.is_eager():
        joined = _joined_cost(term, channels, work.dtype)
        if joined < sum(costs):
            return [joined], replace(term, is_joined=True)
    return costs, Term(tuple(hops), term.is_real)


def gains_by_multiplying_out(terms: Sequence[Term], num_pairs: int) -> bool:
    """Whether one matrix with so many entries would beat these terms at some usual width."""
    first = terms[0].hops[0]
    size = first.size[0], first.size[0]
    is_complex = not all(term.is_real for term in terms)
    parts = 2 if is_complex else 1
    for channels in _WIDTHS:
        work = Work(channels, parts, parts, first.weight.dtype)
        as_terms, _ = quickest([terms], work)
        multiplied, _ = product_cost(size, num_pairs, is_complex, work, may_be_dense=True)
        if multiplied < 0.95 * sum(as_terms):
            return True
    return False


def map_position(
    terms: Sequence[Term],
    as_given: float,
    as_mapped: float,
    given: Work,
    mapped: Work,
    needs_input_gradient: bool,
) -> Position:
    """Where a linear map costs least.

    Args:
        terms: The operator's own. The map can go between their hops, whichever form is quickest.
        as_given: The quickest form's cost on the features as they are, which is the work ``given``.
        as_mapped: Likewise on the mapped features.
        needs_input_gradient: Whether a backward pass would go on to the features.
    """
    is_training = torch.is_grad_enabled()
    # What comes before the map has a backward pass only if the features need one.
    early_passes = 1 + (is_training and needs_input_gradient)
    late_passes = 1 + is_training
    per_row = given.channels * mapped.channels * given.dtype.itemsize * _dense_rate(given.dtype)
    per_row *= early_passes + is_training
    hops = terms[0].hops
    before = hops[0].size[0] * mapped.in_parts * per_row + late_passes * as_mapped
    after = hops[-1].size[1] * given.out_parts * per_row + early_passes * as_given
    between = math.inf
    if len(terms) == 1 and len(hops) == 2 and given.out_parts == 1:
        first_hop = _cheapest(terms[0], given)[0][0]
        second_hop = _cheapest(terms[0], mapped)[0][-1]
        between = hops[0].size[1] * per_row + early_passes * first_hop + late_passes * second_hop
    if between < min(before, after):
        return "between"
    return "after" if after < before else "before"
