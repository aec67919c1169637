"""Features of hyperedges, on their way into a layer and out of it."""

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from torch_geometric_hmn.nn.linear import (
    FeatureLinear,
    NodeFeatures,
    as_features,
    as_output,
    linear,
)


class HyperedgeState(torch.nn.Module):
    """Maps ``hyperedge_attr`` to the rows that a layer has for its hyperedges, and those back.

    One matrix serves both ways, so a layer that takes features has no unused parameter.

    Args:
        hyperedge_dim: Size of each row of ``hyperedge_attr``, or -1 to take it from the first
            input. With None the layer takes no features, and returns its rows as they are.
        channels: Size of the layer's own rows.
    """

    def __init__(self, hyperedge_dim: int | None, channels: int) -> None:
        super().__init__()
        self.lin: FeatureLinear | None = None
        if hyperedge_dim is not None:
            self.lin = FeatureLinear(hyperedge_dim, channels)
            self.lin.names = "hyperedge_attr", "hyperedge_dim"

    def enter(
        self, hyperedge_attr: Tensor | str | None, x: NodeFeatures, is_returned: bool = False
    ) -> Tensor | None:
        """What to add to the hyperedges' rows, if anything.

        Args:
            hyperedge_attr: ``[M, hyperedge_dim]``, or ``[B, M, hyperedge_dim]`` beside a batch.
            x: The nodes' features, from ``as_features``.
            is_returned: Whether the state will be returned. It may then start from nothing.
        """
        has_width = self.lin is not None and not is_lazy(self.lin.weight)
        if hyperedge_attr is None and (self.lin is None or (is_returned and has_width)):
            return None
        if self.lin is None:
            raise ValueError(
                "This layer takes no 'hyperedge_attr'. Build it with hyperedge_dim=, the width of "
                "those features. EDVW go in as incidence_weight=."
            )
        if not isinstance(hyperedge_attr, Tensor):
            raise ValueError(
                "This layer was built with 'hyperedge_dim', so it needs 'hyperedge_attr': a "
                "tensor with a row per hyperedge. Pass one, or leave out hyperedge_dim."
            )
        rows = self.lin(as_features(hyperedge_attr, "hyperedge_attr"))
        is_batch = isinstance(x, Tensor) and x.dim() == 3
        if rows.dim() == 3 and not (is_batch and x.size(1) == rows.size(1)):
            raise ValueError(
                f"'hyperedge_attr' is a batch of {rows.size(1)}, but 'x' is not. Give 'x' as "
                "[B, N, C] with as many items."
            )
        return rows.unsqueeze(1) if is_batch and rows.dim() == 2 else rows

    def leave(self, rows: Tensor) -> Tensor:
        """The hyperedges' rows as the layer returns them."""
        return as_output(rows if self.lin is None else linear(rows, self.lin.weight.t()))
