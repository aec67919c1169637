"""What a hypergraph is like, and what the magnetic Laplacian would make of it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.ignored import check_some_hyperedge
from torch_geometric_hmn.kernels.overlaps import look_up
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.operators import Walk, components, stationary_distribution
from torch_geometric_hmn.operators.pair_search import bytes_needed

TELEPORT = 0.15


@dataclass(frozen=True)
class Summary:
    r"""The result of :func:`summarize`.

    Attributes:
        hyperedge_sizes: The members of each hyperedge, 0 for one that operators ignore.
        node_degrees: The number of hyperedges that each node is in, ignored ones aside.
        component_sizes: The nodes in each component, largest first, isolated nodes aside.
        irreversibility: The total variation distance between the stationary flow
            :math:`\pi_u P_{uv}` and its reverse: 0 for a reversible walk, and 1 if no step can
            be retraced. Components count by their size.
        teleport: The jump probability that was needed to define :math:`\pi`, usually 0.
        median_phase: The median of :math:`|\Theta_{uv}|`, in radians, over steps of the walk from
            a uniformly drawn node to another node.
        high_phase: Its 99th percentile.
        sampled: Whether those three figures come from a sample of steps and not from all.
        exact_entries: About how many entries the exact operator would store.
        exact_bytes: About how much memory training on it would take.
    """

    hyperedge_sizes: Tensor
    node_degrees: Tensor
    component_sizes: Tensor
    irreversibility: float
    teleport: float
    median_phase: float
    high_phase: float
    sampled: bool
    exact_entries: int
    exact_bytes: int


@torch.no_grad()
def summarize(data: Data, q: float = 0.25, *, max_steps: int = 200_000, seed: int = 0) -> Summary:
    """Measures a hypergraph without building its exact operator.

    Args:
        data: The hypergraph.
        q: The charge at which to measure the phase.
        max_steps: If the walk has more possible steps than this, so many are drawn.
        seed: Fixes that draw.
    """
    data = IncidenceData.from_data(data)
    check_some_hyperedge(data)
    with torch.device("cpu"):  # the figures need float64, which not every device has
        walk = Walk.from_incidence(data.incidence().to("cpu"), dtype=torch.float64)
        return _measure(walk, data, q, max_steps, seed)


def _measure(walk: Walk, data: IncidenceData, q: float, max_steps: int, seed: int) -> Summary:
    counted = walk.incidence.counted
    pattern = counted.pattern
    degrees = pattern.ptr.diff().long()
    component = components(walk.operator())
    sizes = component[degrees > 0].bincount(minlength=int(component.max()) + 1)
    try:
        teleport, pi = 0.0, stationary_distribution(walk)
    except ValueError:
        teleport, pi = TELEPORT, stationary_distribution(walk, TELEPORT)
    pi = pi * sizes[component]

    entries, _ = walk.exact_cost()
    if sampled := entries > max_steps:
        a, b = counted.merge(walk.pick_hyperedge), counted.merge(walk.pick_node)
        steps, share = _draw_steps(pattern, a, b, max_steps, seed)
        forward, backward = look_up(pattern, a, b, steps)
    else:
        steps, forward, backward = walk.entries()
        share = forward
    u, v, forward, backward, share = (
        x[share > 0] for x in (steps.row, steps.col, forward, backward, share)
    )
    unmatched = (pi[u] - pi[v] * backward / forward).clamp(min=0)
    phase = (2 * math.pi * q * (forward - backward)).abs()
    device = data.hyperedge_index.device
    hyperedge = walk.incidence.given_ids(pattern.col)
    median, high = _quantiles(phase[u != v], share[u != v], (0.5, 0.99))
    return Summary(
        hyperedge_sizes=hyperedge.bincount(minlength=data.num_hyperedges).to(device),
        node_degrees=degrees.to(device),
        component_sizes=sizes[sizes > 0].sort(descending=True).values.to(device),
        irreversibility=float((share * unmatched).sum() / (share * pi[u]).sum()),
        teleport=teleport,
        median_phase=median,
        high_phase=high,
        sampled=sampled,
        exact_entries=entries,
        exact_bytes=bytes_needed(entries, data.dtype),
    )


def _draw_steps(
    pattern: Pattern, a: Tensor, b: Tensor, count: int, seed: int
) -> tuple[Pattern, Tensor]:
    """Steps of the walk from uniformly drawn nodes, and how often each was drawn."""
    num_nodes = pattern.num_rows
    draws = torch.rand(2, count, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    # A's rows each sum to 1, so one draw along all its entries picks a node and a hyperedge.
    total = a.cumsum(0)
    first = torch.searchsorted(total, draws[0] * total[-1], right=True)
    by_hyperedge, order = pattern.transposed
    total = torch.cat([total.new_zeros(1), b[order].cumsum(0)])
    start, stop = total[by_hyperedge.ptr[:-1]], total[by_hyperedge.ptr[1:]]
    hyperedge = pattern.col[first]
    second = torch.searchsorted(total, start[hyperedge].lerp(stop[hyperedge], draws[1]), right=True)
    keys = pattern.row[first].long() * num_nodes + by_hyperedge.col[second - 1]
    keys, times = keys.unique(return_counts=True)
    rows, columns = (keys // num_nodes).int(), (keys % num_nodes).int()
    steps, order = Pattern.sorted(rows, columns, (num_nodes, num_nodes))
    return steps, times[order].double()


def _quantiles(values: Tensor, weights: Tensor, levels: tuple[float, float]) -> tuple[float, float]:
    if not len(values):
        return 0.0, 0.0
    values, order = values.sort()
    total = weights[order].cumsum(0)
    low, high = values[torch.searchsorted(total, total.new_tensor(levels) * total[-1])].tolist()
    return low, high
