"""The operators of HGNN and HGNN*."""

from dataclasses import dataclass
from typing import Unpack

from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.modes import builder
from torch_geometric_hmn.kernels.segments import inverse_power, normalized_by, sum_by, take
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.operators import cost, pair_search
from torch_geometric_hmn.operators.checks import IndexLike, WholeStructure
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.operators.operator import NO_INCIDENCES, Operator
from torch_geometric_hmn.operators.sparse_rows import SparseRows
from torch_geometric_hmn.operators.term import Term


def check_normalization(normalization: object) -> None:
    if normalization not in ("sym", "rw"):
        raise ValueError(f"'normalization' is {normalization!r}. Use 'sym' or 'rw'.")


def hgnn_factors(incidence: Incidence, normalization: str) -> tuple[Tensor, Tensor]:
    """Per incidence, two ``[N, M]`` matrices whose product ``left @ right.T`` is the operator."""
    check_normalization(normalization)
    node, hyperedge = incidence.wiring.row, incidence.wiring.col
    num_nodes, num_edges = incidence.wiring.shape
    weighted = edvw = incidence.edvw
    if (weight := incidence.hyperedge_weight) is not None:
        weight = weight.to(edvw.dtype)
        weighted = edvw * take(weight, hyperedge)
    if normalization == "rw":
        return normalized_by(weighted, node, num_nodes), normalized_by(edvw, hyperedge, num_edges)

    node_scale = inverse_power(sum_by(weighted, node, num_nodes), 0.5)
    hyperedge_scale = inverse_power(sum_by(edvw, hyperedge, num_edges), 0.5)
    if weight is not None:
        hyperedge_scale = hyperedge_scale * weight.masked_fill(weight == 0, 1).sqrt()
    factor = edvw * take(node_scale, node) * take(hyperedge_scale, hyperedge)
    if weight is None or not incidence.is_opened:
        return factor, factor
    # A root has no gradient at 0, so there one factor takes the whole weight.
    gate = weight.masked_fill(weight != 0, 1)
    return factor * take(gate, hyperedge), factor


def pairs_if_quick(incidence: Incidence) -> int | None:
    """About how many pairs an operator of fixed weights has, if it may be multiplied out."""
    if modes.is_plain() or incidence.is_learned or not incidence.wiring.row.is_cpu:
        return None
    return pair_search.count_if_quick(incidence)


@dataclass(eq=False, repr=False, kw_only=True)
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
        incidence = incidence.compact().undirected()
        left, right = hgnn_factors(incidence, normalization)
        spread = gather = Hop(incidence.counted, left.to(incidence.dtype))
        if right is not left:
            gather = Hop(incidence.counted, right.to(incidence.dtype))
        terms = (Term((gather.reversed(), spread), is_real=True),)
        is_hermitian = normalization == "sym"

        alternatives = []
        num_pairs = pairs_if_quick(incidence) if reuse else None
        if num_pairs is not None and cost.gains_by_multiplying_out(terms, num_pairs):
            pattern, values, _ = pair_search.all_pairs(incidence, left, right)
            product = Hop(Wiring.along(pattern), values, is_hermitian=is_hermitian)
            alternatives.append(Operator.of(product))
        return HGNNOperator(
            terms=terms,
            is_hermitian=is_hermitian,
            alternatives=tuple(alternatives),
            normalization=normalization,
        ).prepared(reuse)

    @property
    def factor(self) -> SparseRows:
        """The ``[N, M]`` matrix G for which the symmetric operator is ``G @ G.T``."""
        hops = self.terms[0].hops
        if len(hops) == 1:
            raise ValueError(NO_INCIDENCES)
        spread = hops[1]
        return SparseRows(spread.wiring.pattern, spread.wiring.merge(spread.weight))
