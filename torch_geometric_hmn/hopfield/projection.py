"""HoMCat's projection: nodes as points, and the surface that separates them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.input import Problem, read_signs
from torch_geometric_hmn.hopfield.solver import Parameters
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
    settings = int(positive.sum()), False, int(anneal_steps), draw_seed(generator)
    angles.fit_surface(plus, minus, np.zeros(len(y), np.int32), *settings, angle, threshold)
    return Surface(torch.from_numpy(angle), float(threshold[0]))


def project(problem: Problem, parameters: Parameters, index: int) -> Projection:
    num_classes = problem.sign.shape[1]
    if not 0 <= index < num_classes:
        raise IndexError(f"There is no class {index}. Choose one from 0 to {num_classes - 1}.")
    sign, category = torch.from_numpy(problem.sign[:, index].copy()), problem.category
    if parameters.weight.shape[1]:
        weight = torch.from_numpy(parameters.weight[index]).float()
        terms = problem.features(sign.unsqueeze(1)).squeeze(2) * weight.unsqueeze(1)
        opposition = -terms[problem.features.opposing].sum(0)
        support = terms.sum(0) + opposition
    else:
        angle = torch.from_numpy(parameters.angle[index, category]).float()
        states = torch.stack([angle.sin() * (sign > 0), angle.cos() * (sign < 0)], dim=1)
        support, opposition = (problem.network.total.operator @ states).unbind(1)
    threshold = torch.from_numpy(parameters.threshold[index, category]).float()
    parts = support, opposition, threshold, sign, torch.from_numpy(problem.category_ids[category])
    return Projection(*(part.to(problem.device) for part in parts))
