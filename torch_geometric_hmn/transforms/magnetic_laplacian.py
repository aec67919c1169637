"""Stores a hypergraph's magnetic Laplacian."""

import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.collated import is_collated
from torch_geometric_hmn.data.stored_laplacian import SETTING_KEYS, SOURCE_KEYS, record_source
from torch_geometric_hmn.operators import magnetic_laplacian
from torch_geometric_hmn.operators.magnetic.laplacian import phase_correction
from torch_geometric_hmn.operators.magnetic.settings import check_settings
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
        phase: ``"pair"``, or ``"step"``, which needs no entries: only its settings are stored.

    Example:
        >>> data = MagneticLaplacian(q=0.1)(IncidenceData.from_sets([{0: 3, 1: 1}, {1: 1, 2: 1}]))
        >>> data.operator()
        MagneticOperator(num_nodes=3, num_stored=7)
    """

    def __init__(
        self,
        q: float = 0.25,
        normalization: str | None = "sym",
        *,
        tolerance: float = 0.0,
        phase: str = "pair",
    ) -> None:
        check_settings(q, tolerance, normalization, phase)
        self.phase = phase
        self.q, self.normalization, self.tolerance = q, normalization, tolerance

    def forward(self, data: Data) -> Data:
        if not (is_collated(data) and isinstance(data, IncidenceData)):
            return super().forward(data)
        # A batch is block diagonal, so it needs no splitting; it only has to learn its slices.
        batch = self.apply(IncidenceData.from_data(data))
        ptr, columns = batch.ptr.cpu(), batch._slice_dict["hyperedge_index"]
        slices = dict.fromkeys(SOURCE_KEYS, columns)
        shifts = {SOURCE_KEYS[0]: batch._inc_dict["hyperedge_index"]}
        for key in SETTING_KEYS:
            batch[key], slices[key] = [batch[key]] * batch.num_graphs, torch.arange(len(ptr))
        if self.phase == "pair":
            entries = torch.searchsorted(batch[self._keys[0]][0], batch.ptr).cpu()
            slices.update(dict.fromkeys(self._keys, entries))
            shifts[self._keys[0]] = ptr[:-1]
        batch._slice_dict = {**batch._slice_dict, **slices}
        batch._inc_dict = {**batch._inc_dict, **dict.fromkeys(slices), **shifts}
        return batch

    @property
    def _keys(self) -> tuple[str, str]:
        stem = "laplacian_correction" if self.tolerance else "laplacian"
        return f"{stem}_index", f"{stem}_weight"

    def apply(self, data: IncidenceData) -> IncidenceData:
        incidence = data.incidence()
        entries: tuple[torch.Tensor, ...] = ()
        if self.tolerance:
            entries = phase_correction(incidence, self.q, self.tolerance)
        elif self.phase == "pair":
            entries = magnetic_laplacian(incidence, q=self.q, normalization=self.normalization)
        data.drop_laplacian()
        data.update(dict(zip(self._keys, entries)))
        record_source(data, self.q, self.normalization, self.tolerance, self.phase)
        return data
