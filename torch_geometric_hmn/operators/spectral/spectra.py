"""Eigenvalues and eigenvectors of ``L = I - operator``, and what is built on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from torch_geometric_hmn.kernels.segments import per_row
from torch_geometric_hmn.operators.operator import Operator
from torch_geometric_hmn.operators.spectral.connectivity import component_labels
from torch_geometric_hmn.operators.spectral.eigensolver import extreme_eigenpairs
from torch_geometric_hmn.operators.spectral.host import HostOperator, placement
from torch_geometric_hmn.utils.memory import OperatorTooLargeError, bytes_available

# Components up to this size are solved densely, in stacks of about so many entries.
_DENSE_UP_TO, _STACK_ENTRIES = 256, 2**22
# The input, the eigenvectors and LAPACK's workspace, in complex128.
_BYTES_PER_DENSE_ENTRY = 5 * 16

Block = tuple[np.ndarray, np.ndarray, np.ndarray]


def largest_eigenvalue(operator: Operator) -> float:
    """The true ``lambda_max`` of L: at most 2 if normalised, and often near 1.1."""
    tops = [
        float(values.max()) for _, values, _ in _solve(hermitian_on_host(operator), 1, largest=True)
    ]
    return max(tops, default=0.0)


def eigenpairs(operator: Operator, k: int | None = None) -> tuple[Tensor, Tensor]:
    """The ``k`` smallest eigenvalues of L, ascending, and their eigenvectors ``[N, k]``.

    A repeated eigenvalue is listed as often as it occurs. Each vector lies in one component, and
    its largest entry is real and positive. They are computed on the CPU, in double precision.

    Args:
        operator: A Hermitian operator.
        k: How many; at most N are returned. All of them by default, which takes N^2 memory.

    Raises:
        RuntimeError: If the solver does not converge.
    """
    if k is not None and k < 1:
        raise ValueError(f"'k' is {k}. Ask for at least one eigenvector.")
    device, dtype = placement(operator)
    values, vectors = lowest_eigenpairs(hermitian_on_host(operator), k)
    return (
        torch.from_numpy(values).to(dtype).to(device),
        torch.from_numpy(vectors).to(dtype.to_complex()).to(device),
    )


def hermitian_on_host(operator: Operator) -> HostOperator:
    if not operator.is_hermitian:
        raise ValueError("This operator is not Hermitian. Use normalization='sym'.")
    return HostOperator.of(operator)


def lowest_eigenpairs(operator: HostOperator, k: int | None) -> tuple[np.ndarray, np.ndarray]:
    num_nodes = operator.num_nodes
    k = num_nodes if k is None else min(k, num_nodes)
    needed, available = num_nodes * k * _BYTES_PER_DENSE_ENTRY, bytes_available()
    if needed > available:
        raise OperatorTooLargeError(
            f"{k:,} eigenvectors of {num_nodes:,} nodes need about {needed / 2**30:,.1f} GiB, but "
            f"{available / 2**30:,.1f} GiB are free. Ask for fewer with k."
        )
    blocks = list(_solve(operator, k, largest=False))
    values = np.concatenate([np.empty(0), *(block[1].ravel() for block in blocks)])
    chosen = values.argsort(kind="stable")[:k]
    vectors, offset = np.zeros((num_nodes, k), complex), 0
    for nodes, block_values, block_vectors in blocks:
        columns = np.flatnonzero((chosen >= offset) & (chosen < offset + block_values.size))
        which, rank = np.unravel_index(chosen[columns] - offset, block_values.shape)
        vectors[nodes[which], columns[:, None]] = block_vectors[which, :, rank]
        offset += block_values.size
    if k:
        # Rounding first keeps equal entries from being told apart by noise.
        peaks = vectors[abs(vectors).round(5).argmax(0), np.arange(k)]
        vectors *= peaks.conj() / abs(peaks)
    return values[chosen], vectors


def _solve(whole: HostOperator, k: int, largest: bool) -> Iterator[Block]:
    """Nodes, eigenvalues and eigenvectors of equally sized components, stacked."""
    label = component_labels(whole)
    sizes = np.bincount(label)
    by_component, first = label.argsort(kind="stable"), sizes.cumsum() - sizes
    for size in np.unique(sizes).tolist():
        alike = by_component[first[sizes == size][:, None] + np.arange(size)]
        is_small = size <= max(_DENSE_UP_TO, 8 * k)
        height = max(_STACK_ENTRIES // size**2, 1) if is_small else 1
        for nodes in np.split(alike, range(height, len(alike), height)):
            part = whole if len(sizes) == 1 else whole.on_components(nodes.ravel())
            if is_small:
                yield (
                    nodes,
                    *_dense_eigenpairs(part, size, slice(-k, None) if largest else slice(k)),
                )
            else:
                with _thread_pools().limit(limits=1, user_api="blas"):
                    values, vectors = extreme_eigenpairs(part, k, largest)
                yield nodes, values[None], vectors[None]


@cache
def _thread_pools() -> ThreadpoolController:
    """NumPy's threads and SciPy's would spin against each other. Finding them takes a while."""
    return ThreadpoolController()


def _dense_eigenpairs(stack: HostOperator, size: int, ends: slice) -> tuple[np.ndarray, np.ndarray]:
    """For consecutive components of one size."""
    entries = stack.entries().tocoo()
    blocks = np.zeros((stack.num_nodes, size), entries.dtype)
    blocks[entries.row, entries.col % size] = entries.data
    laplacians = np.eye(size) - blocks.reshape(-1, size, size)
    values, vectors = torch.linalg.eigh(torch.from_numpy(laplacians))
    return values.numpy()[:, ends], vectors.numpy()[:, :, ends].copy()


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
        return self.inverse(per_row(response, x) * self.transform(x))
