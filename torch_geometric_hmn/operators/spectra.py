"""Eigenvalues and eigenvectors of ``L = I - operator``, and what is built on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, eigsh
from threadpoolctl import threadpool_limits
from torch import Tensor

from torch_geometric_hmn.operators.base import Operator
from torch_geometric_hmn.operators.connectivity import components
from torch_geometric_hmn.operators.pairs import OperatorTooLargeError
from torch_geometric_hmn.utils.memory import bytes_available

# Components up to this size are solved densely, all at once.
_DENSE_UP_TO = 256
_PROBE_COLUMNS = 32
# The input, the eigenvectors and LAPACK's workspace, in complex128.
_BYTES_PER_DENSE_ENTRY = 5 * 16

Block = tuple[Tensor, Tensor, Tensor]


def largest_eigenvalue(operator: Operator) -> float:
    """The true ``lambda_max`` of L: at most 2 if normalised, and often near 1.1."""
    tops = [float(values.max()) for _, values, _ in _solve(operator, 1, largest=True)]
    return max(tops, default=0.0)


def eigenpairs(operator: Operator, k: int | None = None) -> tuple[Tensor, Tensor]:
    """The ``k`` smallest eigenvalues of L, ascending, and their eigenvectors ``[N, k]``.

    Each vector lies in one component, and its largest entry is real and positive.

    Args:
        operator: A Hermitian operator.
        k: How many; at most N are returned. All of them by default, which takes N^2 memory.
    """
    if k is not None and k < 1:
        raise ValueError(f"'k' is {k}. Ask for at least one eigenvector.")
    num_nodes, like = operator.num_nodes, operator.first_factor.real
    k = num_nodes if k is None else min(k, num_nodes)
    needed, available = num_nodes * k * _BYTES_PER_DENSE_ENTRY, bytes_available(torch.device("cpu"))
    if needed > available:
        raise OperatorTooLargeError(
            f"{k:,} eigenvectors of {num_nodes:,} nodes need about {needed / 2**30:,.1f} GiB, but "
            f"{available / 2**30:,.1f} GiB are free. Ask for fewer with k."
        )
    blocks = list(_solve(operator, k, largest=False))
    values = torch.cat([torch.empty(0), *(block[1].flatten() for block in blocks)])
    values, chosen = (part[:k] for part in values.sort(stable=True))
    vectors, offset = torch.zeros(num_nodes, k, dtype=torch.complex128), 0
    for nodes, block_values, block_vectors in blocks:
        columns = ((chosen >= offset) & (chosen < offset + block_values.numel())).nonzero()[:, 0]
        which, rank = torch.unravel_index(chosen[columns] - offset, block_values.shape)
        vectors[nodes[which], columns[:, None]] = block_vectors[which, :, rank].to(vectors.dtype)
        offset += block_values.numel()
    if k:
        # Rounding first keeps equal entries from being told apart by noise.
        peaks = vectors.abs().round(decimals=5).argmax(0, keepdim=True)
        vectors *= vectors.gather(0, peaks).sgn().conj()
    return values.to(like), vectors.to(like.device, like.dtype.to_complex())


def _solve(operator: Operator, k: int, largest: bool) -> Iterator[Block]:
    """Nodes, eigenvalues and eigenvectors of equally sized components, stacked.

    Lanczos on the whole would miss eigenvalues that several components share.
    """
    if not operator.is_hermitian:
        raise ValueError("This operator is not Hermitian. Use normalization='sym'.")
    operator = operator.to(torch.float64)
    label = components(operator).cpu()
    sizes = label.bincount()
    by_component, first = label.argsort(stable=True), sizes.cumsum(0) - sizes
    is_small = sizes <= max(_DENSE_UP_TO, 8 * k)
    stacks = [
        by_component[first[sizes == size][:, None] + torch.arange(size)]
        for size in sizes[is_small].unique().tolist()
    ]
    for nodes, matrices in zip(stacks, _dense_blocks(operator, stacks)):
        values, vectors = torch.linalg.eigh(torch.eye(nodes.size(1)) - matrices)
        ends = slice(-k, None) if largest else slice(k)
        yield nodes, values[:, ends], vectors[:, :, ends]
    for start, size in zip(first[~is_small].tolist(), sizes[~is_small].tolist()):
        yield _lanczos(operator, by_component[start : start + size], k, largest)


def _apply(operator: Operator, x: Tensor) -> Tensor:
    with torch.no_grad():
        return (operator @ x.to(operator.first_factor.real.device)).cpu()


def _dense_blocks(operator: Operator, stacks: list[Tensor]) -> list[Tensor]:
    """The diagonal blocks. Components do not meet, so one product reads a column of them all."""
    dtype = torch.complex128 if operator.is_complex else torch.float64
    blocks = [torch.empty(*nodes.shape, nodes.size(1), dtype=dtype) for nodes in stacks]
    position = torch.full((operator.num_nodes,), -1)
    for nodes in stacks:
        position[nodes] = torch.arange(nodes.size(1))
    for start in range(0, max((nodes.size(1) for nodes in stacks), default=0), _PROBE_COLUMNS):
        probe = position[:, None] == torch.arange(start, start + _PROBE_COLUMNS)
        columns = _apply(operator, probe.double())
        for nodes, block in zip(stacks, blocks):
            target = block[:, :, start : start + _PROBE_COLUMNS]
            target.copy_(columns[nodes, : target.size(2)])
    return blocks


def _lanczos(operator: Operator, nodes: Tensor, k: int, largest: bool) -> Block:
    dtype = torch.complex128 if operator.is_complex else torch.float64

    def laplacian(x: Tensor) -> Tensor:
        padded = x.new_zeros(operator.num_nodes, *x.shape[1:]).index_copy_(0, nodes, x)
        return x - _apply(operator, padded)[nodes]

    # ARPACK's tolerance is relative, so keep the wanted eigenvalues away from 0.
    def shifted(x: np.ndarray) -> np.ndarray:
        return x + laplacian(torch.tensor(x)).numpy()

    start = torch.randn(len(nodes), dtype=dtype, generator=torch.Generator().manual_seed(0)).numpy()
    problem = LinearOperator((len(nodes), len(nodes)), matvec=shifted, dtype=start.dtype)
    which, room = "LA" if largest else "SA", min(len(nodes), max(2 * k + 1, 40))
    with threadpool_limits(1, "blas"):  # SciPy's threads and torch's would spin against each other
        found = eigsh(problem, k, which=which, v0=start, ncv=room, tol=1e-9)[1]
    # For complex input ARPACK does not promise orthogonal vectors.
    basis = torch.linalg.qr(torch.tensor(found)).Q.contiguous()
    values, rotation = torch.linalg.eigh(basis.mH @ laplacian(basis))
    return nodes[None], values[None], (basis @ rotation)[None]


@dataclass(frozen=True, eq=False)
class FourierBasis:
    r"""The hypergraph Fourier transform :math:`\hat{x} = \Phi^* x`, and its inverse.

    Args:
        frequencies: The eigenvalues of L, ascending.
        vectors: :math:`\Phi`, ``[N, k]``.
    """

    frequencies: Tensor
    vectors: Tensor

    @staticmethod
    def of(operator: Operator, k: int | None = None) -> "FourierBasis":
        """The whole basis, or its ``k`` lowest frequencies."""
        return FourierBasis(*eigenpairs(operator, k))

    def transform(self, x: Tensor) -> Tensor:
        """The coefficients of ``x``, which is ``[N]`` or ``[N, channels]``."""
        return self.vectors.mH @ x.to(self.vectors.dtype)

    def inverse(self, coefficients: Tensor) -> Tensor:
        """The complex signal with these coefficients."""
        return self.vectors @ coefficients.to(self.vectors.dtype)

    def convolve(self, kernel: Tensor, x: Tensor) -> Tensor:
        """``x`` convolved with the signal ``kernel``, ``[N]``: their transforms multiply."""
        response = self.transform(kernel)
        return self.inverse(response.view(-1, *[1] * (x.dim() - 1)) * self.transform(x))


def spectral_clustering(operator: Operator, num_clusters: int, *, seed: int = 0) -> Tensor:
    """A cluster per node: k-means on the lowest eigenvectors, each node's row at unit length.

    With more components than clusters, the clusters are components; cluster each on its own.
    """
    from sklearn.cluster import KMeans

    if not 1 <= num_clusters <= operator.num_nodes:
        raise ValueError(f"'num_clusters' is {num_clusters}. Use 1 to {operator.num_nodes}.")
    vectors = eigenpairs(operator, num_clusters)[1]
    points = torch.nn.functional.normalize(torch.view_as_real(vectors).flatten(1), dim=1)
    labels = KMeans(num_clusters, n_init=10, random_state=seed).fit_predict(points.cpu().numpy())
    return torch.from_numpy(labels).to(vectors.device, torch.long)
