"""HoMCat's projection, extended from neighbours to walks that leave out a node's own label."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.network import Links, Network
from torch_geometric_hmn.hopfield.recipe import (
    DIFFUSION_DECAY,
    DIFFUSION_STEPS,
    NEAR_STEPS,
    NUM_PROBES,
    PRIORS,
    SHARE_SMOOTHING,
)
from torch_geometric_hmn.kernels.cpu import buffers

# How many features, at the end, the first recipe lacks.
NUM_LATER_FEATURES = 2
_FAR_SHARE = DIFFUSION_DECAY ** (NEAR_STEPS + 1) - DIFFUSION_DECAY ** (DIFFUSION_STEPS + 1)


class WalkFeatures:
    """What each node sees of the labels, per class. In order, with K kinds of edge:

    - diffusion from the positives, as the log of 1 plus its ratio to the mean;
    - the root of its share of the diffusion from all labelled nodes;
    - per kind, the root of the weight to negative neighbours;
    - per kind, the root of the weight to positive neighbours;
    - per pair of kinds, the root of the weight of two-hop walks to positives;
    - the far part of the diffusion, on the first feature's scale;
    - the log of 1 plus the number of neighbours, centred.

    Diffusion favours edges whose ends share their neighbours. Walks that return to their start
    are subtracted, so a labelled node looks as it would if its label were hidden.

    Args:
        network: W.
        first_recipe: For weights stored by release 0.1.0: diffusion follows W as it is,
            and the last two features are left out.
    """

    def __init__(self, network: Network, first_recipe: bool = False) -> None:
        self.kinds, self.first_recipe = network.kinds, first_recipe
        self.second_hops = _second_hops(network)
        links = network.total if first_recipe else network.total.by_overlap()
        self.diffusion = links.normalized().operator
        self.returns = self._returns(network.num_nodes)
        degree = np.log1p(np.diff(network.total.matrix.indptr))
        self.degree = torch.tensor(degree - degree.mean(), dtype=torch.float32).unsqueeze(1)

    def __call__(self, sign: Tensor) -> Tensor:
        """``[features, N, C]`` from ``[N, C]`` signs: +1 positive, -1 negative, 0 unlabelled."""
        positive, negative, known = (sign > 0).float(), (sign < 0).float(), sign != 0
        out = buffers.empty((2 + len(self.kinds) + len(self.returns), *sign.shape), positive)
        walks = zip(self._walks(positive), self.returns)
        others = (walk.addcmul_(positive, returns, value=-1) for walk, returns in walks)

        diffusion, far, mean = next(others), next(others), _mean_diffusion(positive)
        _signed_log(diffusion, mean, out[0])
        _signed_log(far, _FAR_SHARE * mean, out[-2])
        out[-1] = self.degree
        if torch.equal(known, known[:, :1].expand_as(known)):  # one mask is diffused once
            known = known[:, :1]
        known = known.float()
        total = self._diffuse(known)[0].addcmul_(known, self.returns[0], value=-1)
        total = torch.maximum(total, diffusion.clamp_(min=0))
        total += SHARE_SMOOTHING * _mean_diffusion(known)
        _signed_root(diffusion.add_(SHARE_SMOOTHING * mean).div_(total), out[1])

        for feature, kind in zip(out[self.opposing], self.kinds):
            _signed_root(kind.operator @ negative, feature)
        for feature, walk in zip(out[self.opposing.stop :], others):
            _signed_root(walk, feature)
        return out[:-NUM_LATER_FEATURES] if self.first_recipe else out

    @property
    def opposing(self) -> slice:
        """The features that come from negative neighbours."""
        return slice(2, 2 + len(self.kinds))

    def _diffuse(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The sum over walks of all lengths, and over the near ones alone."""
        start = spread = near = x.unsqueeze(1)
        for step in range(1, DIFFUSION_STEPS + 1):
            spread = self.diffusion.multiply(spread, start, scale=DIFFUSION_DECAY)
            if step == NEAR_STEPS:
                near = spread
        return spread.squeeze(1), near.squeeze(1)

    def _walks(self, x: Tensor) -> Iterator[Tensor]:
        diffusion, near = self._diffuse(x)
        yield from (diffusion, torch.sub(diffusion, near, out=near))
        hops = [kind.operator @ x for kind in self.kinds]
        yield from hops
        for second in self.second_hops:
            for hop in hops:
                yield second.operator @ hop

    def _returns(self, num_nodes: int) -> list[Tensor]:
        """The diagonal of each map in :meth:`_walks`, as ``[N, 1]``.

        It is exact where that is cheap. Elsewhere it comes from one product with fixed random
        signs in which few nodes share a column, and so is exact up to ``NUM_PROBES`` nodes.
        """
        random = np.random.default_rng(0)
        column = torch.from_numpy(random.permutation(num_nodes) % NUM_PROBES).unsqueeze(1)
        signs = torch.from_numpy(random.choice(np.array([-1, 1], np.float32), (num_nodes, 1)))
        walks = self._walks(signs.new_zeros(num_nodes, NUM_PROBES).scatter_(1, column, signs))

        def probed() -> Tensor:
            return next(walks).gather(1, column) * signs

        returns = [probed(), probed(), *[torch.zeros_like(signs)] * len(self.kinds)]
        if self.kinds[0].is_factor:
            next(walks)
            return [*returns, probed()]
        for second in self.second_hops:
            for first in self.kinds:
                both = (first.matrix * second.matrix).sum(1)
                returns.append(torch.from_numpy(both).float().unsqueeze(1))
        return returns


def _second_hops(network: Network) -> tuple[Links, ...]:
    return network.kinds if len(network.kinds) <= network.max_paired else (network.total,)


def _mean_diffusion(x: Tensor) -> Tensor:
    """Per column, about the mean of what diffuses from these 0s and 1s."""
    return x.sum(0).clamp_(min=1) / ((1 - DIFFUSION_DECAY) * len(x))


def _signed_log(values: Tensor, unit: Tensor, out: Tensor) -> None:
    torch.abs(values, out=out).div_(unit).log1p_().copysign_(values)


def _signed_root(values: Tensor, out: Tensor) -> None:
    size = torch.abs(values, out=out).numpy()
    np.sqrt(size, out=size)  # several times faster than torch's
    out.copysign_(values)


def walk_prior(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the precision of the Gaussian prior on each feature's weight."""
    kinds = len(network.kinds)
    pairs = kinds * len(_second_hops(network))
    counts = {"negatives": kinds, "positives": kinds, "two_hops": pairs}
    divisors = {"positives": kinds, "two_hops": pairs**0.5}
    repeats = [counts.get(name, 1) for name in PRIORS]
    mean = [prior.mean / divisors.get(name, 1) for name, prior in PRIORS.items()]
    precision = [prior.precision for prior in PRIORS.values()]
    return np.repeat(mean, repeats), np.repeat(precision, repeats)
