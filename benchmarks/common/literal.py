"""The paper's network transcribed literally, with dense matrices: the baseline for a whole step."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import ChargeMatrix, HyperMagNet
from torch_geometric_hmn.operators import Walk


class LiteralDense(torch.nn.Module):
    """Dense features and a complex64 N x N Laplacian, rebuilt each step only if Q is learned."""

    def __init__(
        self, data: IncidenceData, hidden: int = 128, q: float = 0.25, learn_q: bool = False
    ) -> None:
        super().__init__()
        p = Walk.from_incidence(**data.structure()).operator().to_dense().float()
        symmetric = (p + p.T) / 2
        scale = symmetric.sum(1).rsqrt().nan_to_num(posinf=0)
        self.magnitude, self.flux = scale[:, None] * symmetric * scale, p - p.T
        self.charge = torch.nn.Parameter(torch.full_like(p, q)) if learn_q else None
        self.fixed = None if learn_q else self.rescaled_laplacian(q)
        sizes = [data.num_features, hidden]
        self.own = torch.nn.ModuleList(torch.nn.Linear(size, hidden) for size in sizes)
        self.neighbour = torch.nn.ModuleList(torch.nn.Linear(size, hidden, False) for size in sizes)
        self.out = torch.nn.Linear(2 * hidden, int(data.y.max()) + 1)
        self.to(p.device)

    def rescaled_laplacian(self, q: float | Tensor) -> Tensor:
        return -self.magnitude * torch.exp(1j * (2 * math.pi * q * self.flux))

    def forward(self, x: Tensor) -> Tensor:
        charge = self.charge
        lap = self.fixed if charge is None else self.rescaled_laplacian((charge + charge.T) / 2)
        for own, neighbour in zip(self.own, self.neighbour):
            message = x @ neighbour.weight.T.to(x.dtype)
            x = x @ own.weight.T.to(x.dtype) + lap @ message.to(lap.dtype) + own.bias
            x = x * ((x.real > 0) | ((x.real == 0) & (x.imag < 0)))
        return self.out(torch.cat([x.real, x.imag], dim=1))


def training_step(
    model: torch.nn.Module, forward: Callable[[], Tensor], y: Tensor
) -> Callable[[], None]:
    """One step with the paper's optimiser settings, the same for every contender."""
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, weight_decay=5e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(forward(), y).backward()
        optimizer.step()

    return step


def literal_step(data: IncidenceData, learn_q: bool = False) -> Callable[[], None]:
    """One epoch of the literal dense network on this data."""
    model, x = LiteralDense(data, learn_q=learn_q), data.x.to_dense().float()
    return training_step(model, lambda: model(x), data.y)


def our_step(
    data: IncidenceData, learn_q: bool = False, tolerance: float = 0.0
) -> Callable[[], None]:
    """One epoch of the same network as ``HyperMagNet``."""
    q, num_classes = ChargeMatrix() if learn_q else 0.25, int(data.y.max()) + 1
    model = HyperMagNet(
        data.num_features, 128, 2, num_classes, q=q, tolerance=tolerance, cached=True
    ).to(data.y.device)
    inputs, edvw = (data.x, data.hyperedge_index, data.hyperedge_weight), data.incidence_weight
    return training_step(model, lambda: model(*inputs, incidence_weight=edvw), data.y)
