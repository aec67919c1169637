"""A linear map that keeps sparse features sparse."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn.dense.linear import Linear

from torch_geometric_hmn.kernels import dense, features
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.operators.base import split_parts
from torch_geometric_hmn.operators.checks import is_matrix

Features = Tensor | Matrix


def as_features(x: Any) -> Features:
    """Dense ``x`` as ``[N, parts, channels]``, or sparse ``x`` as a :class:`Matrix`."""
    if isinstance(x, Matrix):
        return x
    if hasattr(x, "to_torch_sparse_csr_tensor"):
        x = x.to_torch_sparse_csr_tensor()
    if not isinstance(x, Tensor) or x.dim() != 2:
        found = f"shape {list(x.shape)}" if isinstance(x, Tensor) else type(x).__name__
        raise ValueError(f"'x' must be a tensor of shape [num_nodes, channels], but got {found}.")
    if not (x.is_floating_point() or (x.is_complex() and not is_matrix(x))):
        raise ValueError(f"'x' holds {x.dtype}. Pass x.float(), or dense complex numbers.")
    return Matrix.from_torch(x) if is_matrix(x) else split_parts(x)


class FeatureLinear(Linear):
    """PyG's lazy ``Linear`` without bias, from :func:`as_features` to ``[N, parts, channels]``."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, bias=False, weight_initializer="glorot")

    def forward(self, x: Features) -> Tensor:
        weight, values = self.weight, x.real if isinstance(x, Matrix) else x
        if x.size(-1) != weight.size(1):
            raise ValueError(
                f"'x' has {x.size(-1)} channels, but the layer takes {weight.size(1)}. "
                "Set in_channels to match, or to -1."
            )
        if values.dtype != weight.dtype and torch.float64 in (values.dtype, weight.dtype):
            raise ValueError(
                f"'x' holds {values.dtype}, but the layer {weight.dtype}. "
                "Convert one of them, with .float() or .double()."
            )
        if isinstance(x, Matrix):
            return x.multiply(features.transposed(weight).unsqueeze(1))
        return dense.linear(x, weight)
