"""Stores a hypergraph's magnetic Laplacian."""

import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import MagneticOperator, magnetic_laplacian
from torch_geometric_hmn.operators.magnetic import check_settings
from torch_geometric_hmn.transforms.base import HypergraphTransform


class MagneticLaplacian(HypergraphTransform):
    r"""Adds the magnetic Laplacian of the EDVW walk, from `"HyperMagNet"
    <https://arxiv.org/abs/2402.09676>`_.

    .. math::
        \mathbf{L} = \mathbf{I} - \mathbf{D}_s^{-1/2} \mathbf{P}_s \mathbf{D}_s^{-1/2} \odot
        \exp\left(2 \pi i \, q \, (\mathbf{P} - \mathbf{P}^\top)\right)

    The result is an :class:`~torch_geometric_hmn.data.IncidenceData` in which
    ``torch.sparse_coo_tensor(laplacian_index, laplacian_weight, (N, N))`` is L. Its
    ``operator()`` goes to a layer in place of ``hyperedge_index``.

    Args:
        q: The charge.
        normalization: ``"sym"``, or ``None`` for :math:`\mathbf{D}_s - \mathbf{P}_s \odot \exp`.
        tolerance: If above 0, only the bounded operator's phase correction is stored, as
            ``laplacian_correction_index`` and ``laplacian_correction_weight``.
    """

    def __init__(
        self, q: float = 0.25, normalization: str | None = "sym", *, tolerance: float = 0.0
    ) -> None:
        check_settings(q, tolerance, normalization)
        self.q, self.normalization, self.tolerance = q, normalization, tolerance

    def forward(self, data: Data) -> IncidenceData:
        # A batch is block diagonal, so it needs no splitting.
        return self.apply(IncidenceData.from_data(data))

    def apply(self, data: IncidenceData) -> IncidenceData:
        structure = {**data.structure(), "dtype": data.dtype}
        data.drop_laplacian()
        if self.tolerance == 0:
            data.laplacian_index, data.laplacian_weight = magnetic_laplacian(
                q=self.q, normalization=self.normalization, **structure
            )
            return data
        # Any q_max above 0 gives a stored correction, if only an empty one.
        pairs = MagneticOperator.from_incidence(
            q=self.q, q_max=1e-30, tolerance=self.tolerance, **structure
        ).phase_pairs()
        data.laplacian_correction_index = pairs.pattern.index()
        data.laplacian_correction_weight = torch.complex(*pairs.values(self.q, correction=True))
        return data
