"""The initial residual of deep hypergraph networks."""

import torch
from torch import Tensor

from torch_geometric_hmn.nn.linear import FeatureLinear, as_features, as_output, check_width


class InitialResidual(torch.nn.Module):
    """Lets each layer of a deep network mix the first layer's input back in, as in GCNII.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input. If it is not
            ``channels``, a linear map comes first.
        channels: Size of the rows within the layer.
        alpha: The share of the first input, from 0 to 1.
    """

    def __init__(self, in_channels: int, channels: int, alpha: float) -> None:
        super().__init__()
        if not 0 <= alpha <= 1:
            raise ValueError(f"'alpha' is {alpha}. Use a share from 0 to 1.")
        self.channels, self.alpha = channels, alpha
        self.lin = None if in_channels == channels else FeatureLinear(in_channels, channels, True)

    def start(self, x: Tensor) -> Tensor:
        """A layer's input as dense rows of ``channels``, arranged as by ``as_features``."""
        if self.lin is not None:
            return self.lin(as_features(x))
        rows = as_features(x)
        check_width(rows, self.channels)
        return rows if isinstance(rows, Tensor) else x.to_dense()

    def mix(self, new: Tensor, started: Tensor, x_0: Tensor | None) -> Tensor:
        """``(1 - alpha) * new + alpha * x_0``. Without ``x_0``, ``started`` is the first input."""
        first = started if x_0 is None else as_features(x_0.to_dense(), "x_0")
        assert isinstance(first, Tensor)
        if first.shape != started.shape:
            raise ValueError(
                f"'x_0' has shape {list(as_output(first).shape)}, but the layer's result has "
                f"{list(as_output(started).shape)}. Pass the first layer's input, once it is "
                "mapped to out_channels."
            )
        return torch.lerp(new.to(first.dtype), first, self.alpha)
