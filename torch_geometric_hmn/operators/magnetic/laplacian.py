"""The magnetic Laplacian as a list of entries, to store in a ``Data``."""

from typing import Unpack

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.operators import pair_search
from torch_geometric_hmn.operators.checks import IndexLike, WholeStructure
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.operators.magnetic.pairs import Pairs, least_flux
from torch_geometric_hmn.operators.magnetic.settings import DEFAULT_Q, check_settings
from torch_geometric_hmn.operators.magnetic.step import step_scale, step_weight
from torch_geometric_hmn.operators.walk import Walk


def phase_correction(incidence: Incidence, q: float, tolerance: float) -> tuple[Tensor, Tensor]:
    """What the bounded operator stores, as a sorted ``[2, E]`` index and complex values."""
    walk = Walk.from_incidence(incidence)
    least = least_flux(q, tolerance)
    found = pair_search.asymmetric_pairs(walk.incidence, walk.pick_hyperedge, walk.pick_node, least)
    pairs = Pairs.of(found, walk.entry_scale(), walk.dtype)
    return pairs.pattern.index(), torch.view_as_complex(pairs.weight(q, is_correction=True))


def magnetic_laplacian(
    hyperedge_index: Incidence | IndexLike,
    hyperedge_weight: Tensor | None = None,
    *,
    q: float = DEFAULT_Q,
    normalization: str | None = "sym",
    phase: str = "pair",
    **structure: Unpack[WholeStructure],
) -> tuple[Tensor, Tensor]:
    """The exact magnetic Laplacian as a sorted ``[2, E]`` index and complex values.

    Takes the arguments of :meth:`MagneticOperator.from_incidence`; ``normalization=None`` gives
    ``Ds - Ps * exp(i Theta)``. Every diagonal entry is listed.
    """
    check_settings(q, 0.0, normalization, phase)
    walk = Walk.from_incidence(hyperedge_index, hyperedge_weight, **structure)
    degree = walk.symmetric_degree()
    ones = torch.ones_like(degree)
    scale = walk.entry_scale() if normalization else ones * 0.5**0.5
    diagonal = ones if normalization else degree
    found = walk.entries()
    if phase == "step":
        adjacency = step_weight(found, step_scale(walk), q)
    else:
        adjacency = Pairs.of(found, scale, walk.dtype).weight(q)
    weight = -torch.view_as_complex(adjacency)

    pattern = found[0]
    row, col = pattern.row, pattern.col
    listed = (row == col).nonzero().view(-1)
    diagonal = diagonal.to(weight.dtype)
    weight.index_add_(0, listed, diagonal[row[listed]])
    if len(listed) == walk.num_nodes:
        return pattern.index(), weight
    missing = torch.ones_like(degree, dtype=torch.bool).index_fill_(0, row[listed].long(), False)
    nodes = missing.nonzero().view(-1).int()
    shape = walk.num_nodes, walk.num_nodes
    pattern, order = Pattern.sorted(torch.cat([row, nodes]), torch.cat([col, nodes]), shape)
    return pattern.index(), torch.cat([weight, diagonal[nodes]]).index_select(0, order)
