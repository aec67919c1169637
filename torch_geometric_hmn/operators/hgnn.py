"""The operators of HGNN and HGNN*."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from torch_geometric_hmn.kernels.arrays import builder
from torch_geometric_hmn.kernels.pairs import Reach
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.operators.base import Hops, Operator
from torch_geometric_hmn.operators.memberships import Memberships, inverse_power
from torch_geometric_hmn.operators.pairs import all_pairs

# Storing must pay for itself within a short training run.
_MAX_BUILD_STEPS_PER_MEMBERSHIP = 2000


def check_normalization(normalization: str) -> None:
    if normalization not in ("sym", "rw"):
        raise ValueError(f"'normalization' is {normalization!r}. Use 'sym' or 'rw'.")


def hgnn_factors(memberships: Memberships, normalization: str) -> tuple[Tensor, Tensor]:
    """The entries of two ``[N, M]`` matrices whose product ``left @ right.T`` is the operator."""
    check_normalization(normalization)
    edvw, weight = memberships.edvw, memberships.hyperedge_weight
    weighted = memberships.weighted(edvw)
    degree, size = memberships.node_sums(weighted), memberships.hyperedge_sums(edvw)
    if normalization == "rw":
        left = weighted * memberships.at_nodes(inverse_power(degree))
        return left, edvw * memberships.at_hyperedges(inverse_power(size))
    scale = inverse_power(size if weight is None else size * inverse_power(weight), 0.5)
    factor = edvw * memberships.at_nodes(inverse_power(degree, 0.5))
    factor = factor * memberships.at_hyperedges(scale)
    return factor, factor


@dataclass(frozen=True, eq=False, repr=False)
class HGNNOperator(Operator):
    r"""The propagation matrix of `HGNN <https://arxiv.org/abs/1809.09401>`_.

    .. math::
        \mathbf{D}_v^{-1/2} \mathbf{Y} \operatorname{diag}(\mathbf{w}) \mathbf{D}_e^{-1}
        \mathbf{Y}^\top \mathbf{D}_v^{-1/2}

    With ``incidence_weight`` the EDVW replace :math:`\mathbf{Y}` everywhere, which is HGNN*.
    Build it with :meth:`from_incidence`; apply it with ``operator @ x``.
    """

    memberships: Memberships | None = None
    left: Tensor | None = None
    right: Tensor | None = None

    @staticmethod
    @builder
    def from_incidence(
        hyperedge_index: Any,
        hyperedge_weight: Tensor | None = None,
        *,
        normalization: str = "sym",
        reuse: bool = True,
        **structure: Any,
    ) -> "HGNNOperator":
        """Builds the operator.

        Args:
            hyperedge_index: ``[2, I]``, or a sparse ``[N, M]`` incidence matrix.
            hyperedge_weight: ``[M]``.
            normalization: ``"sym"``, or ``"rw"`` to divide by the receiver's degree alone.
            reuse: Whether it will be applied many times. It is then stored as one product if
                that is cheaper to apply than two hops.
            **structure: ``incidence_weight``, ``num_nodes``, ``num_edges`` and ``dtype``.
                ``incidence_role`` is ignored.
        """
        structure.pop("incidence_role", None)
        memberships = Memberships.from_incidence(hyperedge_index, hyperedge_weight, **structure)
        left, right = hgnn_factors(memberships, normalization)
        reached = memberships.reach() if reuse and not left.requires_grad else None
        if reached is None or not _product_is_cheaper(reached[0]):
            return HGNNOperator._in_two_hops(memberships, left, right)
        pattern, values, mirrored = all_pairs(memberships, left, right, reached)
        stored = Matrix(pattern, values, hermitian=left is right).by_density()
        adjoint = None if left is right else Matrix(pattern, mirrored).by_density()
        return HGNNOperator(None, stored, memberships, left, right, stored_adjoint=adjoint)

    @staticmethod
    def _in_two_hops(memberships: Memberships, left: Tensor, right: Tensor) -> "HGNNOperator":
        spread = memberships.matrix(left)
        hops = Hops.of(spread, spread if left is right else memberships.matrix(right))
        return HGNNOperator(hops, None, memberships, left, right)

    def _factors(self) -> tuple[Memberships, Tensor, Tensor]:
        if self.memberships is None or self.left is None or self.right is None:
            raise ValueError("This operator has no incidences. Pass hyperedge_index instead.")
        return self.memberships, self.left, self.right

    @property
    def factor(self) -> Matrix:
        """The ``[N, M]`` matrix G for which the symmetric operator is ``G @ G.T``."""
        memberships, left, _ = self._factors()
        return memberships.matrix(left)

    def masked(self, mask: Tensor) -> "HGNNOperator":
        """Scales each incidence by its entry of ``mask``, keeping the normalisation."""
        memberships, left, right = self._factors()
        scale = memberships.mean_of(mask)
        return self._in_two_hops(memberships, left * scale, right * scale)


def _product_is_cheaper(reach: Reach) -> bool:
    count = reach.pattern.num_entries
    if reach.work.sum() > _MAX_BUILD_STEPS_PER_MEMBERSHIP * count:
        return False
    # Two hops read each membership twice, and write and read back a row per hyperedge.
    return reach.estimate() < 2 * (count + reach.pattern.num_cols)
