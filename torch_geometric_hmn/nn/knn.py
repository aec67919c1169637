"""A hypergraph of nearest neighbours, to build within a forward pass."""

import torch
from torch import Tensor

from torch_geometric_hmn.operators.neighbours.search import check_k, nearest


@torch.compiler.disable
def knn_hypergraph(x: Tensor, k: int, batch: Tensor | None = None) -> Tensor:
    """A ``hyperedge_index`` in which hyperedge ``e`` is node ``e`` and the nodes nearest to it.

    Members are listed by Euclidean distance, from the node itself. The search is exact and never
    holds all distances. It runs on the device of ``x``, unless ``x`` is sparse. On the CPU copies
    of a point take turns as neighbours; other devices may choose any of equally distant nodes.

    Args:
        x: ``[N, C]``. No gradient reaches it through the choice.
        k: The size of each hyperedge. In a smaller cloud, each hyperedge holds all its nodes.
        batch: The point cloud of each node, ``[N]``, in any order. It is that of each hyperedge
            too.

    Example:
        >>> knn_hypergraph(torch.tensor([[0.0], [1.0], [5.0]]), k=2).tolist()
        [[0, 1, 1, 0, 2, 1], [0, 0, 1, 1, 2, 2]]
    """
    if not isinstance(x, Tensor) or x.dim() not in (1, 2):
        found = f"shape {list(x.shape)}" if isinstance(x, Tensor) else type(x).__name__
        raise ValueError(
            f"'x' must be a tensor with a row per node, but got {found}. Put several clouds one "
            "after the other, and mark them with 'batch'."
        )
    if batch is not None and (batch.shape != x.shape[:1] or batch.is_floating_point()):
        raise ValueError(
            f"'batch' is {batch.dtype} in shape {list(batch.shape)}. Give each node the integer id "
            f"of its cloud, [{x.size(0)}]."
        )
    with torch.autocast(x.device.type, enabled=False):
        index, _ = nearest(x, check_k(k), batch, name="x", ties_on_host=x.is_cpu)
    return index.to(x.device)
