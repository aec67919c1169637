"""Positional encodings from the magnetic Laplacian."""

import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import STRUCTURE_KEYS
from torch_geometric_hmn.operators import Incidence, MagneticOperator, eigenpairs
from torch_geometric_hmn.operators.magnetic.settings import check_settings
from torch_geometric_hmn.transforms.base import HypergraphTransform
from torch_geometric_hmn.transforms.batches import nodes_by_graph


class MagneticEigenmap(HypergraphTransform):
    """Adds the magnetic Laplacian's lowest eigenvectors as a positional encoding.

    The encoding is ``[N, 2 k]``: the real parts, then the imaginary parts, with zero columns
    where N < k. Each vector is turned so that its largest entry is real and positive.

    Args:
        k: The number of eigenvectors.
        q: The charge.
        tolerance: The largest error allowed in the Laplacian; 0 is exact.
        attr_name: Where to store the encoding, or ``None`` to append it to ``x``.

    Example:
        >>> ring = IncidenceData.from_sets([[i, (i + 1) % 8] for i in range(8)])
        >>> MagneticEigenmap(k=2)(ring).magnetic_pe.shape
        torch.Size([8, 4])
    """

    def __init__(
        self,
        k: int,
        q: float = 0.25,
        *,
        tolerance: float = 0.0,
        attr_name: str | None = "magnetic_pe",
    ) -> None:
        if k < 1 or k != int(k):
            raise ValueError(f"'k' is {k}. Give a whole number that is at least 1.")
        check_settings(q, tolerance)
        self.k, self.q, self.tolerance, self.attr_name = int(k), q, tolerance, attr_name

    def apply(self, data: IncidenceData) -> IncidenceData:
        vectors = self._eigenvectors_by_graph(data)
        encoding, x = torch.cat([vectors.real, vectors.imag], dim=1), data.x
        if isinstance(x, torch.Tensor) and x.is_floating_point():
            encoding = encoding.to(x.dtype)
        if self.attr_name is not None or x is None:
            data[self.attr_name or "x"] = encoding
        elif not isinstance(x, torch.Tensor):
            raise ValueError(f"'x' is a {type(x).__name__}. Make it a tensor, or give 'attr_name'.")
        elif x.layout == torch.strided:
            data.x = torch.cat([x.view(-1, 1) if x.dim() == 1 else x, encoding], dim=1)
        else:
            parts = [x.to_sparse_coo().to(encoding.dtype), encoding.to_sparse_coo()]
            data.x = torch.cat(parts, dim=1).coalesce().to_sparse(layout=x.layout)
        return data

    def _eigenvectors_by_graph(self, data: IncidenceData) -> torch.Tensor:
        graphs = nodes_by_graph(data)
        if len(graphs) == 1:
            return self._eigenvectors(data, data.dtype)
        structure = {key: data.get(key) for key in (*STRUCTURE_KEYS, "num_nodes", "num_hyperedges")}
        bare = IncidenceData(**structure)
        vectors = torch.cat([self._eigenvectors(bare.subgraph(ids), data.dtype) for ids in graphs])
        return vectors[torch.cat(graphs).argsort()]

    def _eigenvectors(self, data: IncidenceData, dtype: torch.dtype) -> torch.Tensor:
        incidence = Incidence(**data.structure(), dtype=dtype)
        operator = MagneticOperator.from_incidence(incidence, q=self.q, tolerance=self.tolerance)
        vectors = eigenpairs(operator, self.k)[1]
        return torch.nn.functional.pad(vectors, (0, self.k - vectors.size(1)))
