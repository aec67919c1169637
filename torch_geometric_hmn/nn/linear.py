"""Node features as layers take them, and a linear map that keeps sparse ones sparse."""

from typing import TypeAlias

import torch
from torch import Tensor
from torch_geometric.nn.dense.linear import Linear
from torch_geometric.typing import SparseTensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.cpu import dense
from torch_geometric_hmn.kernels.elementwise import transposed
from torch_geometric_hmn.operators.lookup import look_up_features
from torch_geometric_hmn.operators.sparse_rows import SparseRows

NodeFeatures: TypeAlias = Tensor | SparseRows
# What an error calls a linear map's input, and the setting for its width.
Names: TypeAlias = tuple[str, str]
_OF_NODES = "x", "in_channels"


def as_features(x: NodeFeatures | SparseTensor, name: str = "x") -> NodeFeatures:
    """Checks ``x``, and puts its nodes first: a batch ``[B, N, C]`` becomes ``[N, B, C]``."""
    if isinstance(x, SparseRows):
        return x
    if isinstance(x, SparseTensor):
        x = x.to_torch_sparse_csr_tensor()
    is_sparse = isinstance(x, Tensor) and x.layout != torch.strided
    if not isinstance(x, Tensor) or x.dim() not in ((2,) if is_sparse else (2, 3)):
        found = f"shape {list(x.shape)}" if isinstance(x, Tensor) else type(x).__name__
        raise ValueError(
            f"'{name}' must be a tensor of shape [rows, channels], or a dense one of shape "
            f"[batch, rows, channels], but got {found}."
        )
    if not (x.is_floating_point() or (x.is_complex() and not is_sparse)):
        raise ValueError(f"'{name}' holds {x.dtype}. Pass {name}.float(), or dense complex rows.")
    if is_sparse:
        return look_up_features(x)
    return x if x.dim() == 2 else x.transpose(0, 1)


def as_output(out: Tensor) -> Tensor:
    """Undoes :func:`as_features` on a layer's result."""
    return out if out.dim() == 2 else out.transpose(0, 1).contiguous()


def check_width(x: NodeFeatures, channels: int, names: Names = _OF_NODES) -> None:
    if not torch.jit.is_tracing() and x.size(-1) != channels:
        raise ValueError(
            f"'{names[0]}' has {x.size(-1)} channels, but the layer takes {channels}. "
            f"Set {names[1]} to match, or to -1."
        )


def linear(
    x: NodeFeatures, weight: Tensor, bias: Tensor | None = None, names: Names = _OF_NODES
) -> Tensor:
    """``x @ weight.T + bias`` for dense or sparse real features."""
    check_width(x, weight.size(1), names)
    values = x.real if isinstance(x, SparseRows) else x
    if values.dtype != weight.dtype and values.is_complex():
        raise ValueError("This layer takes real features. Pass torch.cat([x.real, x.imag], -1).")
    if values.dtype != weight.dtype and torch.float64 in (values.dtype, weight.dtype):
        raise ValueError(
            f"'{names[0]}' holds {values.dtype}, but the layer {weight.dtype}. "
            "Convert one of them, with .float() or .double()."
        )
    if isinstance(x, SparseRows):
        return add_bias(x @ transposed(weight), bias)
    return dense.linear(x, weight, bias)


def add_bias(out: Tensor, bias: Tensor | None, has_parts: bool = False) -> Tensor:
    """Adds a real bias to a result that nothing else holds, in place where that is possible."""
    if bias is None:
        return out
    if has_parts and out.size(1) == 2:
        bias = torch.stack([bias, torch.zeros_like(bias)]).view(2, *[1] * (out.dim() - 3), -1)
    bias = bias.to(out.dtype)
    return out + bias if not modes.is_eager() or out._is_view() else out.add_(bias)


def is_unhooked(module: object, kind: type[torch.nn.Module]) -> bool:
    """Whether the module does just what ``kind`` does, so that a shortcut may stand in for it."""
    if type(module) is not kind:
        return False
    forward = module._forward_hooks or module._forward_pre_hooks
    return not (forward or module._backward_hooks or module._backward_pre_hooks)


class FeatureLinear(Linear):
    """PyG's lazy ``Linear``, with Glorot weights. It takes sparse features too.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        out_channels: Size of each output row.
        bias: Whether to learn a bias.
    """

    names = _OF_NODES

    def __init__(self, in_channels: int, out_channels: int, bias: bool = False) -> None:
        super().__init__(in_channels, out_channels, bias, "glorot", "zeros")

    def forward(self, x: NodeFeatures) -> Tensor:
        is_dense = isinstance(x, Tensor) and x.layout == torch.strided
        rows = x if is_dense else as_features(x)
        return linear(rows, self.weight, self.bias, self.names)
