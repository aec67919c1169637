"""HoMCat's projection: nodes as points, and the surface that separates them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.input import read_signs
from torch_geometric_hmn.hopfield.solver import Parameters, Solver
from torch_geometric_hmn.kernels.arrays import array


class Projection(NamedTuple):
    """One class in the plane. Before the dynamics, a node's field is
    ``support - opposition - threshold``. Every attribute is ``[N]``.

    Attributes:
        support: The weighted input from labelled positives.
        opposition: The weighted input from labelled negatives.
        threshold: That of the node's category.
        sign: +1 for a labelled positive, -1 for a labelled negative, otherwise 0.
        category: The node's category.
    """

    support: Tensor
    opposition: Tensor
    threshold: Tensor
    sign: Tensor
    category: Tensor


class Surface(NamedTuple):
    r"""The surface :math:`\sum_k \sin(\alpha_k) \Delta^+_k - \cos(\alpha_k) \Delta^-_k = \lambda`.

    Attributes:
        angle: ``[categories]``.
        threshold: :math:`\lambda`.
    """

    angle: Tensor
    threshold: float

    def field(self, points: Tensor) -> Tensor:
        """``[n]`` from ``[n, categories, 2]``; above 0 on the positive side."""
        normal = torch.stack([self.angle.sin(), -self.angle.cos()], dim=1).to(points)
        return (points * normal).sum((1, 2)) - self.threshold


def draw_seed(generator: torch.Generator | None) -> int:
    if generator is None:
        return 0
    return int(torch.randint(2**62, (), generator=generator, device=generator.device))


def fit_surface(
    points: Tensor, y: Tensor, *, anneal_steps: int = 0, generator: torch.Generator | None = None
) -> Surface:
    r"""The plain form's learning step alone: the surface with the best F-score found.

    Args:
        points: ``[n, categories, 2]``: :math:`\Delta^+_k` and :math:`\Delta^-_k` of each point.
        y: ``[n]``, 0 or 1.
        anneal_steps: Steps of simulated annealing after the search.
        generator: For the annealing.
    """
    from torch_geometric_hmn.hopfield.loops import angles

    positive = read_signs(y.reshape(-1, 1), None)[:, 0] > 0
    shaped = points.dim() == 3 and len(points) == len(positive) and points.size(2) == 2
    if not (shaped and points.numel() and points.isfinite().all() and positive.any()):
        raise ValueError(
            f"Got points of shape {list(points.shape)} and {positive.sum()} positives. Pass finite "
            f"points of shape [{len(positive)}, categories, 2], at least one of them positive."
        )
    ordered = array(points.cpu().double())[np.argsort(~positive, kind="stable")]
    plus, minus = np.ascontiguousarray(ordered.T)
    angle, threshold = np.empty(len(plus)), np.empty(len(plus))
    angles.fit_surface(
        plus,
        minus,
        category=np.zeros(len(y), np.int32),
        num_positive=int(positive.sum()),
        per_category=False,
        anneal_steps=int(anneal_steps),
        seed=draw_seed(generator),
        angle=angle,
        threshold=threshold,
    )
    return Surface(torch.from_numpy(angle), float(threshold[0]))


def project(solver: Solver, parameters: Parameters, index: int) -> Projection:
    """Splits the field of class ``index``, by the loops that the solver makes it with."""
    from torch_geometric_hmn.hopfield.loops import plain, walks

    problem = solver.problem
    num_classes = problem.sign.shape[1]
    if not 0 <= index < num_classes:
        raise IndexError(f"There is no class {index}. Choose one from 0 to {num_classes - 1}.")
    sign, category = problem.sign[:, index].copy(), problem.category
    support, opposition = np.empty((2, 1, len(sign)))
    if solver.plain:
        angle = parameters.angle[index]
        weights = np.empty((len(angle), len(sign)))
        for out, side, state in ((support, 1, np.sin(angle)), (opposition, -1, np.cos(angle))):
            sources = np.flatnonzero(sign == side)
            plain.project(problem.network.total.arrays, category, sources, weights)
            out[0] = state @ weights
    else:
        features = solver.features(parameters)
        values = features(torch.from_numpy(sign).unsqueeze(1)).numpy()
        weight = parameters.weight[[index]]
        against = np.zeros_like(weight)
        against[:, features.opposing] = -weight[:, features.opposing]
        walks.weigh_features(values, 0, weight + against, support)
        walks.weigh_features(values, 0, against, opposition)

    def tensor(values: np.ndarray) -> Tensor:
        dtype = torch.float32 if values.dtype == np.float64 else None
        return torch.from_numpy(values).to(problem.device, dtype)

    return Projection(
        support=tensor(support[0]),
        opposition=tensor(opposition[0]),
        threshold=tensor(parameters.threshold[index, category]),
        sign=tensor(sign),
        category=tensor(problem.category_ids[category]),
    )
