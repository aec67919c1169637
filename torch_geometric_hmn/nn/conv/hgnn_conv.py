"""The HGNN layer."""

from typing import Any

from torch import Tensor

from torch_geometric_hmn.nn.conv.base import HypergraphLayer
from torch_geometric_hmn.nn.linear import FeatureLinear, Features
from torch_geometric_hmn.operators import HGNNOperator, Operator
from torch_geometric_hmn.operators.hgnn import check_normalization
from torch_geometric_hmn.operators.sampled import SampledPairs

# What a multiplication costs in a sparse product, in those of a dense one.
_SPARSE_COST = 4


class HGNNConv(HypergraphLayer):
    r"""The layer from `"Hypergraph Neural Networks" <https://arxiv.org/abs/1809.09401>`_.

    .. math::
        \mathbf{X}' = \mathbf{D}_v^{-1/2} \mathbf{Y} \operatorname{diag}(\mathbf{w})
        \mathbf{D}_e^{-1} \mathbf{Y}^\top \mathbf{D}_v^{-1/2} \mathbf{X} \mathbf{W} + \mathbf{b}

    Given ``incidence_weight``, the EDVW replace :math:`\mathbf{Y}` everywhere, which is HGNN*.
    Roles are ignored. A node in no hyperedge gets the bias alone.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first input.
        out_channels: Size of each output row.
        normalization: ``"sym"``, or ``"rw"`` for :math:`\mathbf{D}_v^{-1}` on the left alone.
            With ``"rw"`` the layer loads the ``state_dict`` of PyG's ``HypergraphConv``.
        cached: Whether to keep the operator until the hypergraph or its weights change.
        bias: Whether to learn :math:`\mathbf{b}`.

    Shapes:
        - **input:** ``x`` :math:`(N, F_{in})`, ``hyperedge_index`` :math:`(2, I)`
        - **output:** :math:`(N, F_{out})`
    """

    operator_type = HGNNOperator

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        normalization: str = "sym",
        cached: bool = False,
        bias: bool = True,
    ) -> None:
        check_normalization(normalization)
        super().__init__(in_channels, out_channels, cached, bias)
        self.normalization = normalization
        self.lin = FeatureLinear(in_channels, out_channels)

    def _settings(self) -> dict[str, Any]:
        return {"normalization": self.normalization, "reuse": self.cached}

    def _from_sample(self, sample: SampledPairs) -> Operator:
        return sample.hgnn(self.normalization)

    def resolve(self, x: Features, hypergraph: Any, **given: Any) -> HGNNOperator:
        operator = super().resolve(x, hypergraph, **given)
        if self.normalization == "rw" and operator.is_hermitian:
            raise ValueError(
                "The layer has normalization='rw', but the operator is symmetric. "
                "Build it with normalization='rw' too."
            )
        return operator

    def project(self, x: Features) -> tuple[Tensor, None]:
        return self.lin(x), None

    def _convolve(self, x: Features, operator: Operator) -> Tensor:
        if isinstance(x, Tensor) and x.size(1) == 2:
            raise ValueError("HGNNConv takes real features. Pass torch.cat([x.real, x.imag], 1).")
        if isinstance(x, Tensor) and self._suits_hyperedges(x.size(2), operator):
            return self._send(operator, x, None, self.bias, 1, between_hops=self.lin)
        return super()._convolve(x, operator)

    def _suits_hyperedges(self, in_channels: int, operator: Operator) -> bool:
        """Whether the linear map is cheapest between the hops, on fewer rows than the nodes."""
        if operator.hops is None:
            return False
        pattern, out_channels = operator.hops.gather.pattern, self.out_channels
        saved = (pattern.num_cols - pattern.num_rows) * in_channels * out_channels
        # One of the two hops then runs at the wider size.
        return saved > _SPARSE_COST * pattern.num_entries * abs(in_channels - out_channels)

    def _propagate_first(self, x: Tensor, operator: Operator) -> Tensor:
        out = self.lin(self._send(operator, x, None, None, 1))
        return out if self.bias is None else out + self.bias
