"""Generated tasks for HoMCat: the two of the paper's Appendix 2, and a network of species."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from torch_geometric_hmn.hopfield.projection import Surface
from torch_geometric_hmn.utils.devices import on_cpu

# The Hebbian weights are dense: 1.6 GB at this size.
MAX_HEBBIAN_NODES = 20_000


class SeparablePoints(NamedTuple):
    r"""Points of the projection space that a known surface separates.

    Attributes:
        points: ``[n, m, 2]``: :math:`\Delta^+_k` and :math:`\Delta^-_k` for each category.
        y: ``[n]`` booleans.
        category: ``[n]``: each point's cluster.
        surface: The surface that gave the labels.
    """

    points: Tensor
    y: Tensor
    category: Tensor
    surface: Surface

    @on_cpu
    def merged(self, num_categories: int) -> Tensor:
        """The points as a model of fewer categories sees them, ``[n, num_categories, 2]``.

        Categories are added up in groups of equal size, those with the nearest centres first.
        """
        count = self.points.size(1)
        if num_categories < 1 or count % num_categories:
            raise ValueError(
                f"Cannot merge {count} categories into {num_categories}: use a divisor."
            )
        flat = self.points.flatten(1)
        centres = torch.stack([flat[self.category == k].mean(0) for k in range(count)])
        distance, size = torch.cdist(centres, centres), count // num_categories
        left, groups = torch.arange(count), []
        for _ in range(num_categories):
            near, members = distance[left][:, left].topk(size, largest=False)
            group = left[members[near.sum(1).argmin()]]
            groups.append(self.points[:, group].sum(1))
            left = left[~torch.isin(left, group)]
        return torch.stack(groups, dim=1)


@on_cpu
def separable_points(
    num_points: int = 1000, num_categories: int = 4, imbalance: float = 0.1, *, seed: int = 0
) -> SeparablePoints:
    """The first generator of Appendix 2: uniform points, labelled by random angles.

    Args:
        num_points: How many points to draw from the unit cube.
        num_categories: Half the dimension, and the number of k-means clusters.
        imbalance: Positives per negative, which sets the threshold.
        seed: Of the random draws.
    """
    from sklearn.cluster import KMeans

    num_positive = _count_positives(num_points, num_categories, imbalance)
    generator = torch.Generator().manual_seed(seed)
    points = torch.rand(num_points, num_categories, 2, dtype=torch.float64, generator=generator)
    clusters = KMeans(num_categories, random_state=seed).fit_predict(points.flatten(1).numpy())
    angle = torch.rand(num_categories, dtype=torch.float64, generator=generator) * math.pi / 2
    highest = Surface(angle, 0.0).field(points).topk(num_positive + 1).values
    surface = Surface(angle, float(highest[-2:].mean()))
    category = torch.from_numpy(clusters).long()
    return SeparablePoints(points, surface.field(points) > 0, category, surface)


@on_cpu
def hebbian_network(
    num_nodes: int = 500,
    num_categories: int = 4,
    imbalance: float = 0.1,
    *,
    labelled: float = 0.5,
    noise: float = 0.0,
    load: float = 0.13,
    seed: int = 0,
) -> Data:
    """The second generator of Appendix 2: a labelling stored among others by Hebb's rule.

    The appendix leaves the parameters and the noise open. Here the angles lie near the one that
    centres the states, the threshold is midway between the fields of the two states, and the
    noise is Gaussian, on the weights. Run the result with ``normalize=False``.

    Args:
        num_nodes: At most 20,000.
        num_categories: Of equal size.
        imbalance: Positives per negative, in every pattern.
        labelled: The share of nodes in ``train_mask``.
        noise: Its standard deviation, in units of that of the weights.
        load: The number of other patterns per node.
        seed: Of the random draws. It gives the same patterns at every ``noise``.

    Returns:
        ``adj`` (dense and signed), ``y`` (booleans), ``category``, ``train_mask``, and the true
        ``angle`` per category and ``threshold``.
    """
    num_positive = _count_positives(num_nodes, num_categories, imbalance)
    if num_nodes > MAX_HEBBIAN_NODES or not (0 <= labelled <= 1 and 0 <= load <= 1 and noise >= 0):
        raise ValueError(
            f"Use at most {MAX_HEBBIAN_NODES:,} nodes, 'labelled' and 'load' from 0 to 1, and "
            "'noise' from 0 up."
        )
    generator = torch.Generator().manual_seed(seed)
    category = torch.randperm(num_nodes, generator=generator) % num_categories
    spread = 2 ** (torch.rand(num_categories, generator=generator) - 0.5)
    angle = torch.atan(spread / imbalance)
    draws = torch.rand(1 + round(load * num_nodes), num_nodes, generator=generator)
    patterns = draws.argsort(1) < num_positive
    up, down = angle[category].sin(), angle[category].cos()
    states = torch.where(patterns, up, -down)
    # At this scale the stored state's field is the state itself, plus crosstalk.
    weights = states.t() @ states / states[0].square().sum()
    train_mask = torch.randperm(num_nodes, generator=generator) < round(labelled * num_nodes)
    scale = noise * weights.fill_diagonal_(0).std()
    upper = (weights + scale * torch.randn(weights.shape, generator=generator)).triu_(1)
    return Data(
        adj=upper + upper.t(),
        y=patterns[0],
        category=category,
        train_mask=train_mask,
        angle=angle,
        threshold=float((up - down).mean() / 2),
        num_nodes=num_nodes,
    )


def _count_positives(count: int, num_categories: int, imbalance: float) -> int:
    num_positive = round(count * imbalance / (1 + imbalance)) if 0 < imbalance < math.inf else 0
    if not (0 < num_positive < count and 1 <= num_categories <= count):
        raise ValueError(
            f"{count} nodes at imbalance {imbalance} leave no positive, no negative, or none for "
            f"one of {num_categories} categories. Use more nodes or an imbalance nearer to 1."
        )
    return num_positive


@on_cpu
def species_network(
    num_families: int = 400, num_classes: int = 12, *, labelled: float = 0.7, seed: int = 0
) -> Data:
    """A made-up protein network of three species, for examples and tests.

    Each family has a protein in most species, joined by homology, and belongs to one module.
    Proteins interact within their species, mostly within their module. A class is most of one
    module, with a few strays.

    Args:
        num_families: About a third of the number of nodes.
        num_classes: Half the number of modules.
        labelled: The share of nodes in ``train_mask``.
        seed: Of the random draws.

    Returns:
        ``edge_index``, ``edge_type`` (0 interaction, 1 homology), ``category``, ``y``
        (``[N, C]`` booleans), ``train_mask``, ``node_names``, ``class_names`` and
        ``category_names``.
    """
    if not 1 <= num_classes <= num_families:
        raise ValueError(f"Got {num_classes} classes. Use from 1 to the {num_families} families.")
    random = np.random.default_rng(seed)
    names = ["human", "fly", "yeast"]
    present = random.random((3, num_families)) < 0.85
    species, family = present.nonzero()
    module = random.integers(2 * num_classes, size=num_families)[family]
    count = len(family)

    def partners(group: np.ndarray, each: int) -> np.ndarray:
        order, sizes = np.argsort(group, kind="stable"), np.bincount(group)
        source = np.tile(np.arange(count), each)
        within = random.integers(sizes[group[source]])
        return np.stack([source, order[(sizes.cumsum() - sizes)[group[source]] + within]])

    pairs = np.hstack(
        [partners(3 * module + species, 2), partners(species, 2), partners(family, 2)]
    )
    edge_index = to_undirected(torch.from_numpy(pairs[:, pairs[0] != pairs[1]]), num_nodes=count)
    category = torch.from_numpy(species.copy())
    chance = np.where(module[:, None] == np.arange(num_classes), 0.8, 0.004)
    return Data(
        edge_index=edge_index,
        edge_type=(category[edge_index[0]] != category[edge_index[1]]).long(),
        category=category,
        y=torch.from_numpy(random.random(chance.shape) < chance),
        train_mask=torch.from_numpy(random.random(count) < labelled),
        node_names=[f"{names[s]}_{f}" for s, f in zip(species, family)],
        class_names=[f"function_{c}" for c in range(num_classes)],
        category_names=names,
        num_nodes=count,
    )
