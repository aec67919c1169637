"""Node features as layers take them, and a linear map that keeps sparse ones sparse."""

from typing import TypeAlias

import torch
from torch import Tensor
from torch_geometric.nn.dense.linear import Linear
from torch_geometric.typing import SparseTensor

from torch_geometric_hmn.kernels import dense, modes
from torch_geometric_hmn.kernels.elementwise import transposed
from torch_geometric_hmn.kernels.memo import RecentMemos
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.operators.checks import is_matrix

NodeFeatures: TypeAlias = Tensor | Matrix

_sparse_features = RecentMemos(2)


def as_features(x: NodeFeatures | SparseTensor) -> NodeFeatures:
    """Checks ``x``, and puts its nodes first: a batch ``[B, N, C]`` becomes ``[N, B, C]``."""
    if isinstance(x, Matrix):
        return x
    if isinstance(x, SparseTensor):
        x = x.to_torch_sparse_csr_tensor()
    if not isinstance(x, Tensor) or x.dim() not in ((2,) if is_matrix(x) else (2, 3)):
        found = f"shape {list(x.shape)}" if isinstance(x, Tensor) else type(x).__name__
        raise ValueError(
            "'x' must be a tensor of shape [num_nodes, channels], or a dense one of shape "
            f"[batch, num_nodes, channels], but got {found}."
        )
    if not (x.is_floating_point() or (x.is_complex() and not is_matrix(x))):
        raise ValueError(f"'x' holds {x.dtype}. Pass x.float(), or dense complex numbers.")
    if is_matrix(x):
        return _as_matrix(x)
    return x if x.dim() == 2 else x.transpose(0, 1)


def as_output(out: Tensor) -> Tensor:
    """Undoes :func:`as_features` on a layer's result."""
    return out if out.dim() == 2 else out.transpose(0, 1).contiguous()


@torch.compiler.disable
def _as_matrix(x: Tensor) -> Matrix:
    if x.layout not in (torch.sparse_csr, torch.sparse_coo) or x.requires_grad or modes.is_plain():
        return Matrix.from_torch(x)
    # Kept, since the backward pass needs the transpose, which takes a sort.
    if x.is_sparse:
        parts = [x.shape, x._indices(), x._values()]
    else:
        parts = [x.shape, x.crow_indices(), x.col_indices(), x.values()]
    return _sparse_features.of(x).get(parts, lambda: modes.builder(Matrix.from_torch)(x))


def linear(x: NodeFeatures, weight: Tensor, name: str = "x") -> Tensor:
    """``x @ weight.T`` for dense or sparse real features."""
    values = x.real if isinstance(x, Matrix) else x
    if not torch.jit.is_tracing() and x.size(-1) != weight.size(1):
        raise ValueError(
            f"'{name}' has {x.size(-1)} channels, but the layer takes {weight.size(1)}. "
            "Set in_channels to match, or to -1."
        )
    if values.dtype != weight.dtype and values.is_complex():
        raise ValueError("This layer takes real features. Pass torch.cat([x.real, x.imag], -1).")
    if values.dtype != weight.dtype and torch.float64 in (values.dtype, weight.dtype):
        raise ValueError(
            f"'{name}' holds {values.dtype}, but the layer {weight.dtype}. "
            "Convert one of them, with .float() or .double()."
        )
    return x.multiply(transposed(weight)) if isinstance(x, Matrix) else dense.linear(x, weight)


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

    def __init__(self, in_channels: int, out_channels: int, bias: bool = False) -> None:
        super().__init__(in_channels, out_channels, bias, "glorot", "zeros")

    def forward(self, x: NodeFeatures) -> Tensor:
        out, bias = linear(as_features(x) if is_matrix(x) else x, self.weight), self.bias
        return out if bias is None else out.add_(bias)
