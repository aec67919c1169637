"""A generated task whose labels lie only in the direction of the walk."""

import torch

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.utils.devices import on_cpu


@on_cpu
def direction_task(
    num_nodes: int = 3000,
    num_classes: int = 3,
    *,
    size: int = 2,
    degree: int = 2,
    directed: bool = True,
    seed: int = 0,
) -> IncidenceData:
    r"""A random hypergraph in which a node's class is the feature that rises most along the flow.

    .. math::
        y_v = \arg\max_c \, [(P - P^\top) X]_{vc}

    Features are independent Gaussians. Every node is a tail of ``degree`` hyperedges and a head of
    as many, so reversing every hyperedge leaves :math:`P + P^\top` and the HGNN operator as they
    were and changes every label. A model without the phase can only guess.

    Args:
        num_nodes: The number of nodes, a multiple of ``size``.
        num_classes: The number of classes, and of features.
        size: The number of tails, and of heads, of each hyperedge.
        degree: The number of hyperedges that each node leaves by.
        directed: If false there are no roles: EDVW of 0 on the tails and 1 on the heads steer the
            walk, which then also moves between the heads of a hyperedge.
        seed: The same seed gives the same task.
    """
    if min(size, degree, num_classes - 1) < 1 or num_nodes < 1 or num_nodes % size:
        raise ValueError(
            f"Got num_nodes={num_nodes}, num_classes={num_classes}, size={size} and "
            f"degree={degree}. Give positive numbers, at least 2 classes, and a multiple of "
            "'size' as 'num_nodes'."
        )
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(num_nodes, num_classes, generator=generator)
    tails, heads = (
        torch.cat([torch.randperm(num_nodes, generator=generator) for _ in range(degree)])
        for _ in range(2)
    )
    hyperedge = torch.arange(len(tails)) // size
    tail_sum, head_sum = (x[side].view(-1, size, num_classes).sum(1) for side in (tails, heads))
    rise = torch.zeros_like(x).index_add_(0, tails, head_sum[hyperedge])
    rise.index_add_(0, heads, tail_sum[hyperedge], alpha=-1)

    role = torch.tensor([TAIL, HEAD], dtype=torch.int8).repeat_interleave(len(tails))
    return IncidenceData(
        x=x,
        hyperedge_index=torch.stack([torch.cat([tails, heads]), hyperedge.repeat(2)]),
        incidence_role=role if directed else None,
        incidence_weight=None if directed else (role == HEAD).to(x.dtype),
        y=rise.argmax(1),
    )
