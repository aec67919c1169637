"""The cost model: what a product takes in each form, and so which form to use.

Costs are nanoseconds on two cores, fitted by ``benchmarks.forms``. Only their ratios matter.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import torch

from torch_geometric_hmn.kernels.cpu.dense import has_onednn
from torch_geometric_hmn.operators.term import Term

# Where a linear map goes: before the hops, between two, or after them.
Position = Literal["before", "between", "after"]

_PER_CALL = 30_000
_PER_ENTRY = 0.4
_PER_BYTE_READ = 0.006
_PER_BYTE_WRITTEN = 0.02
_PER_SPARSE_MULTIPLY = 0.002
_PER_DENSE_MULTIPLY = 0.0014
_PER_DENSE_BYTE = 0.02
_LEAST_DENSE_SHARE = 0.08  # bounds the memory of a dense form
_WIDTHS = 16, 128, 512


class Work(NamedTuple):
    """What a product is applied to: so many channels, with so many parts in and out."""

    channels: int
    in_parts: int
    out_parts: int
    dtype: torch.dtype


def product_cost(
    size: tuple[int, int], entries: int, is_complex: bool, work: Work
) -> tuple[float, bool]:
    """One product with a matrix of ``size`` sources and targets, and whether it is best dense."""
    sources, targets = size
    part = work.channels * work.dtype.itemsize  # bytes
    real_products = work.in_parts * work.out_parts if is_complex else work.in_parts
    overhead = _PER_CALL + targets * work.out_parts * part * _PER_BYTE_WRITTEN
    reading = work.in_parts * part * _PER_BYTE_READ
    multiplying = real_products * part * _PER_SPARSE_MULTIPLY
    sparse = overhead + entries * (_PER_ENTRY + reading + multiplying)
    if entries < _LEAST_DENSE_SHARE * sources * targets:
        return sparse, False
    reading = (2 if is_complex else 1) * work.dtype.itemsize * _PER_DENSE_BYTE
    multiplying = real_products * part * _dense_rate(work.dtype)
    dense = 3 * overhead + sources * targets * (reading + multiplying)
    return min(sparse, dense), dense < sparse


def _dense_rate(dtype: torch.dtype) -> float:
    is_quick = dtype == torch.float32 and has_onednn()
    return _PER_DENSE_MULTIPLY * (1 if is_quick else 2)


def quickest(forms: Sequence[Sequence[Term]], work: Work) -> tuple[list[float], tuple[Term, ...]]:
    """The cheapest of these equal sums, with dense hops where they pay, and each hop's cost."""
    best_costs, best_terms = [math.inf], []
    for terms in forms:
        costs, chosen = [], []
        for term in terms:
            channels, parts = term.parts(work.channels, work.in_parts, work.out_parts)
            hops = []
            for hop, in_parts, out_parts in zip(term.hops, parts, parts[1:]):
                own = Work(channels, in_parts, out_parts, work.dtype)
                cost, is_dense = product_cost(hop.size, hop.weight.size(0), hop.is_complex, own)
                # Only the CPU has the dense form, and only a matrix of pairs is full enough.
                is_dense = is_dense and hop.wiring.is_sorted and hop.weight.is_cpu
                costs.append(cost)
                hops.append(replace(hop, is_dense=True) if is_dense else hop)
            chosen.append(Term(tuple(hops), term.is_real))
        if sum(costs) < sum(best_costs):
            best_costs, best_terms = costs, chosen
    return best_costs, tuple(best_terms)


def gains_by_multiplying_out(terms: Sequence[Term], num_pairs: int) -> bool:
    """Whether one matrix with so many entries would beat these terms at some usual width."""
    first = terms[0].hops[0]
    size = first.size[0], first.size[0]
    is_complex = not all(term.is_real for term in terms)
    parts = 2 if is_complex else 1
    for channels in _WIDTHS:
        work = Work(channels, parts, parts, first.weight.dtype)
        as_terms, _ = quickest([terms], work)
        multiplied, _ = product_cost(size, num_pairs, is_complex, work)
        if multiplied < 0.9 * sum(as_terms):
            return True
    return False


def map_position(
    size: tuple[int, ...],
    as_given: list[float],
    as_mapped: list[float],
    given: Work,
    mapped: Work,
    needs_input_gradient: bool,
) -> Position:
    """Where a linear map costs least.

    Args:
        size: The numbers of rows before the hops, between them if the map may go there, and after.
        as_given: Each hop's cost on the features as they are, which is the work ``given``.
        as_mapped: Likewise on the mapped features.
        needs_input_gradient: Whether a backward pass would go on to the features.
    """
    is_training = torch.is_grad_enabled()
    # What comes before the map has a backward pass only if the features need one.
    early_passes = 1 + (is_training and needs_input_gradient)
    late_passes = 1 + is_training
    per_row = given.channels * mapped.channels * given.dtype.itemsize * _dense_rate(given.dtype)
    per_row *= early_passes + is_training
    before = size[0] * mapped.in_parts * per_row + late_passes * sum(as_mapped)
    after = size[-1] * given.out_parts * per_row + early_passes * sum(as_given)
    between = math.inf
    if len(size) == 3:
        between = size[1] * per_row + early_passes * as_given[0] + late_passes * as_mapped[1]
    if between < min(before, after):
        return "between"
    return "after" if after < before else "before"
