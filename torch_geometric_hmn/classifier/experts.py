"""Models of a node's own features that need no training loop."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.labels import Labelled, Measured
from torch_geometric_hmn.estimator.scaling import Rows, as_scipy, select_rows
from torch_geometric_hmn.kernels.cpu.dense import matmul
from torch_geometric_hmn.operators.sparse_rows import SparseRows

PENALTY = 0.3
_LINEAR_PENALTIES, _GRADIENT_STEPS = (0.1, 3.0), 30
_MAX_EXAMPLES = 3000
_NEIGHBOURS = (1, 5, 30)
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class NaiveBayes:
    """Naive Bayes at two strengths of smoothing.

    Multinomial for a bag of words. For other features Gaussian, with class means that are shrunk
    to 0 where they do not stand out from the noise. For numbers, linear ridge regression at two
    penalties takes its place.

    Args:
        weight: ``[F, 2 C]``.
        bias: ``[2 C]``.
    """

    weight: Tensor
    bias: Tensor

    @staticmethod
    def fit(x: Rows, labels: Labelled) -> "NaiveBayes":
        x, targets = select_rows(x, labels.nodes), labels.targets
        if isinstance(labels, Measured):
            return NaiveBayes(*linear_ridge(x, labels, _LINEAR_PENALTIES))
        if labels.multi_label:  # each class against the rest
            targets = torch.cat([targets, 1 - targets], dim=1)
        if isinstance(x, SparseRows):
            sums = SparseRows(x.pattern, x.real.abs()).transposed @ targets
            counts = torch.stack([sums + 0.03, sums + 0.3], dim=1)
            weight = (counts / counts.sum(0)).log()
            bias = torch.zeros_like(weight[0])
        else:
            sizes, variance = targets.sum(0).clamp(min=1), 1 / x.size(1)
            means, noise = x.t() @ targets / sizes, variance / sizes
            shrunk = [means * (1 - t * noise / (means**2 + 1e-20)).clamp(min=0) for t in (1, 9)]
            weight = torch.stack(shrunk, dim=1) / variance
            bias = -variance / 2 * weight.square().sum(0)
        if labels.multi_label:
            weight, bias = torch.sub(*weight.chunk(2, -1)), torch.sub(*bias.chunk(2, -1))
        return NaiveBayes(weight.flatten(1), bias.flatten())

    def scores(self, x: Rows) -> tuple[Tensor, ...]:
        """Log-likelihoods ``[N, C]`` at each strength."""
        return (x @ self.weight + self.bias).chunk(2, dim=1)


@dataclass(frozen=True)
class Exemplars:
    """Kernel ridge regression and nearest-neighbour votes over up to 3000 labelled nodes.

    Args:
        x: Their features.
        targets: Their targets, less the mean.
        coefficients: The ridge's solution.
        rate: The kernel is ``exp(-rate * distance ** 2)``.
    """

    x: Rows
    targets: Tensor
    coefficients: Tensor
    rate: float

    @staticmethod
    def fit(
        x: Rows, labels: Labelled, draws: Draws, penalty: float = PENALTY, sharpness: float = 2.0
    ) -> "Exemplars":
        labels = labels[draws.order(len(labels))[:_MAX_EXAMPLES]]
        x = select_rows(x, labels.nodes)
        _, coefficients, rate = kernel_ridge(x, labels, penalty, sharpness)
        return Exemplars(x, labels.targets - labels.targets.mean(0), coefficients, rate)

    def scores(self, x: Rows, neighbours: tuple[int, ...] = _NEIGHBOURS) -> list[Tensor]:
        """The ridge's scores, then the votes of so many neighbours, each ``[N, C]``."""
        blocks = []
        for rows in torch.arange(x.size(0), device=self.targets.device).split(_ROWS_AT_ONCE):
            distances = _squared_distances(select_rows(x, rows), self.x)
            count = min(max(neighbours, default=0), len(self.targets))
            nearest = distances.topk(count, largest=False).indices
            votes = [
                torch.nn.functional.embedding_bag(nearest[:, :k], self.targets) for k in neighbours
            ]
            blocks.append([distances.mul_(-self.rate).exp_() @ self.coefficients, *votes])
        return [torch.cat(parts) for parts in zip(*blocks)]

    def kernel(self, x: Rows) -> Tensor:
        """How alike each row is to each labelled node."""
        return _squared_distances(x, self.x).mul_(-self.rate).exp_()


def kernel_ridge(
    rows: Rows, labels: Labelled, penalty: float = PENALTY, sharpness: float = 2.0
) -> tuple[Tensor, Tensor, float]:
    """Of the labelled nodes' rows: the kernel with its penalty, the coefficients, and the rate."""
    distances = _squared_distances(rows, rows)
    rate = sharpness / max(float(distances.mean()), 1e-2)
    kernel = distances.mul_(-rate).exp_()
    kernel.diagonal().add_(penalty)
    targets = labels.targets - labels.targets.mean(0)
    if not isinstance(labels, Measured) or bool(labels.is_given.all()):
        return kernel, _solved(kernel, targets), rate
    coefficients = torch.zeros_like(targets)
    for column, given in enumerate(labels.is_given.t()):
        own = _solved(kernel[given][:, given], targets[given, column, None])
        coefficients[given, column] = own[:, 0]
    return kernel, coefficients, rate


def _solved(kernel: Tensor, targets: Tensor) -> Tensor:
    return torch.cholesky_solve(targets, torch.linalg.cholesky(kernel)).contiguous()


def linear_ridge(
    rows: Rows, labels: Measured, penalties: tuple[float, ...]
) -> tuple[Tensor, Tensor]:
    """The weights and the bias, a column per penalty and target, by conjugate gradients."""
    columns = rows.t() if isinstance(rows, Tensor) else rows.transposed
    targets = labels.targets.repeat(1, len(penalties))
    is_given = labels.is_given.float().repeat(1, len(penalties))
    penalty = targets.new_tensor(penalties).repeat_interleave(labels.targets.size(1))

    def mean(values: Tensor) -> Tensor:
        return (values * is_given).sum(0) / is_given.sum(0).clamp(min=1)

    def gradient(values: Tensor) -> Tensor:
        return columns @ ((values - mean(values)) * is_given)

    direction = residual = gradient(targets)
    weight, size = torch.zeros_like(residual), residual.square().sum(0)
    for _ in range(_GRADIENT_STEPS):
        change = gradient(rows @ direction) + penalty * direction
        step = size / ((direction * change).sum(0) + 1e-12)
        weight, residual = weight + step * direction, residual - step * change
        former, size = size, residual.square().sum(0)
        direction = residual + size / (former + 1e-12) * direction
    return weight, mean(targets - rows @ weight)


def _squared_distances(a: Rows, b: Rows) -> Tensor:
    if isinstance(a, SparseRows) and isinstance(b, SparseRows):
        # Rows have unit length or are empty, and an empty row is no nearer than any other.
        products = torch.from_numpy((as_scipy(a) @ as_scipy(b).T).toarray())
        return products.to(a.real.device).mul_(-2).add_(2).clamp_(min=0)
    assert isinstance(a, Tensor) and isinstance(b, Tensor)
    products = matmul(a, -2 * b.t())
    return products.add_(a.square().sum(1, keepdim=True)).add_(b.square().sum(1)).clamp_(min=0)
