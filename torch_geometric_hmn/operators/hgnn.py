"""The operators of HGNN and HGNN*."""

from dataclasses import dataclass
from typing import Unpack

from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.modes import builder
from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.operators.base import NO_INCIDENCES, Hops, Operator
from torch_geometric_hmn.operators.checks import IndexLike, WholeStructure
from torch_geometric_hmn.operators.hops import Hop
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.operators.pair_search import PairSearch


def check_normalization(normalization: str) -> None:
    if normalization not in ("sym", "rw"):
        raise ValueError(f"'normalization' is {normalization!r}. Use 'sym' or 'rw'.")


def hgnn_degree(incidence: Incidence) -> Tensor:
    """Each node's weighted degree in an undirected hypergraph."""
    return incidence.total(_times_hyperedge_weight(incidence), "node")


def _times_hyperedge_weight(incidence: Incidence) -> Tensor:
    edvw, weight = incidence.edvw, incidence.hyperedge_weight
    return edvw if weight is None else edvw * incidence.lift(weight.to(edvw.dtype), "hyperedge")


def hgnn_factors(incidence: Incidence, normalization: str) -> tuple[Tensor, Tensor]:
    """Per incidence, two ``[N, M]`` matrices whose product ``left @ right.T`` is the operator."""
    check_normalization(normalization)
    edvw, weight = incidence.edvw, incidence.hyperedge_weight
    if normalization == "rw":
        left = incidence.normalized(_times_hyperedge_weight(incidence), "node")
        return left, incidence.normalized(edvw, "hyperedge")
    node_scale = inverse_power(hgnn_degree(incidence), 0.5)
    hyperedge_scale = inverse_power(incidence.total(edvw, "hyperedge"), 0.5)
    if weight is not None:
        weight = weight.to(edvw.dtype)
        hyperedge_scale = hyperedge_scale * weight.masked_fill(weight == 0, 1).sqrt()
    factor = edvw * incidence.lift(node_scale, "node")
    factor = factor * incidence.lift(hyperedge_scale, "hyperedge")
    if weight is None or not (
        modes.is_plain() or modes.carries_derivatives(factor) or weight.requires_grad
    ):
        return factor, factor
    # A root has no gradient at 0, so there one factor takes the whole weight.
    gate = weight.masked_fill(weight != 0, 1)
    return factor * incidence.lift(gate, "hyperedge"), factor


@dataclass(frozen=True, eq=False, repr=False)
class HGNNOperator(Operator):
    r"""The propagation matrix of `HGNN <https://arxiv.org/abs/1809.09401>`_.

    .. math::
        \mathbf{D}_v^{-1/2} \mathbf{Y} \operatorname{diag}(\mathbf{w}) \mathbf{D}_e^{-1}
        \mathbf{Y}^\top \mathbf{D}_v^{-1/2}

    With ``incidence_weight`` the EDVW replace :math:`\mathbf{Y}` everywhere, which is HGNN*.
    Build it with :meth:`from_incidence`; apply it with ``operator @ x``.
    """

    normalization: str

    @staticmethod
    @builder
    def from_incidence(
        hyperedge_index: Incidence | IndexLike,
        hyperedge_weight: Tensor | None = None,
        *,
        normalization: str = "sym",
        reuse: bool = True,
        **structure: Unpack[WholeStructure],
    ) -> "HGNNOperator":
        """Builds the operator.

        Args:
            hyperedge_index: An :class:`Incidence`, or the first argument of one.
            hyperedge_weight: ``[M]``.
            normalization: ``"sym"``, or ``"rw"`` to divide by the receiver's degree alone.
            reuse: Whether it will be applied many times. It is then multiplied out, if one
                matrix is quicker to apply than two hops.
            **structure: The other arguments of :class:`Incidence`. HGNN has no direction, so
                tails and heads are alike.
        """
        incidence = Incidence.of(hyperedge_index, hyperedge_weight, **structure)
        incidence = incidence.compact().undirected().opened()
        left, right = hgnn_factors(incidence, normalization)
        layout, dtype, symmetric = incidence.counted, incidence.dtype, normalization == "sym"
        spread = layout.hop(left.to(dtype))
        other = spread if left is right else layout.hop(right.to(dtype))
        product = None
        if reuse and modes.can_fuse(left) and not modes.carries_derivatives(left):
            search = PairSearch(
                layout, spread.as_matrix().real, other.as_matrix().real, None, dtype
            )
            if search.has_fewer_pairs_than(search.cost_of_hops):
                pattern, values, mirrored = search.all_pairs()
                adjoint = None if symmetric else Matrix(pattern, mirrored).by_density()
                matrix = Matrix(pattern, values, hermitian=symmetric).by_density()
                product = Hop.along(matrix, adjoint)
        hops = Hops(other.reversed(), spread, symmetric)
        return HGNNOperator(hops, None, normalization, product=product)

    @property
    def factor(self) -> Matrix:
        """The ``[N, M]`` matrix G for which the symmetric operator is ``G @ G.T``."""
        if self.hops is None:
            raise ValueError(NO_INCIDENCES)
        return self.hops.spread.as_matrix()
