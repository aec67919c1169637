"""HoMCat's projection, extended from neighbours to walks that leave out a node's own label."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.network import Links, Network
from torch_geometric_hmn.kernels import buffers

DIFFUSION_STEPS = 10
DIFFUSION_DECAY = 0.8
NUM_PROBES = 64
# Where diffusion is weaker than this share of its mean, the positives' share tends to their rate.
SHARE_SMOOTHING = 0.005
# With more kinds of edge than this, the second hop pools them.
MAX_PAIRED_KINDS = 3


class WalkFeatures:
    """What each node sees of the labels, per class. In order, with K kinds of edge:

    - diffusion from the positives, as the log of 1 plus its ratio to the mean;
    - the root of its share of the diffusion from all labelled nodes;
    - per kind, the root of the weight to negative neighbours;
    - per kind, the root of the weight to positive neighbours;
    - per pair of kinds, the root of the weight of two-hop walks to positives.

    Walks that return to their start are subtracted, so a labelled node looks as it would if
    its label were hidden.
    """

    def __init__(self, network: Network) -> None:
        self.kinds = network.kinds
        self.second_hops = _second_hops(network)
        self.diffusion = network.total.normalized().operator
        self.returns = self._returns(network.num_nodes)

    def __call__(self, sign: Tensor) -> Tensor:
        """``[features, N, C]`` from ``[N, C]`` signs: +1 positive, -1 negative, 0 unlabelled."""
        positive, negative, known = (sign > 0).float(), (sign < 0).float(), sign != 0
        if torch.equal(known, known[:, :1].expand_as(known)):  # one mask is diffused once
            known = known[:, :1]
        out = buffers.empty((1 + len(self.kinds) + len(self.returns), *sign.shape), positive)
        walks = zip(self._walks(positive), self.returns)
        others = (walk.addcmul_(positive, returns, value=-1) for walk, returns in walks)

        diffusion, mean = next(others), _mean_diffusion(positive)
        torch.abs(diffusion, out=out[0]).div_(mean).log1p_().copysign_(diffusion)
        known = known.float()
        total = self._diffuse(known).addcmul_(known, self.returns[0], value=-1)
        total = torch.maximum(total, diffusion.clamp_(min=0))
        total += SHARE_SMOOTHING * _mean_diffusion(known)
        torch.div(diffusion.add_(SHARE_SMOOTHING * mean), total, out=out[1]).sqrt_()

        for feature, kind in zip(out[self.opposing], self.kinds):
            _signed_root(kind.operator @ negative, feature)
        for feature, walk in zip(out[self.opposing.stop :], others):
            _signed_root(walk, feature)
        return out

    @property
    def opposing(self) -> slice:
        """The features that come from negative neighbours."""
        return slice(2, 2 + len(self.kinds))

    def _diffuse(self, x: Tensor) -> Tensor:
        start = spread = x.unsqueeze(1)
        for _ in range(DIFFUSION_STEPS):
            spread = self.diffusion.multiply(spread, start, scale=DIFFUSION_DECAY)
        return spread.squeeze(1)

    def _walks(self, x: Tensor) -> Iterator[Tensor]:
        yield self._diffuse(x)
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

        returns = [probed(), *[torch.zeros_like(signs)] * len(self.kinds)]
        if self.kinds[0].is_factor:
            next(walks)
            return [*returns, probed()]
        for second in self.second_hops:
            for first in self.kinds:
                both = (first.matrix * second.matrix).sum(1)
                returns.append(torch.from_numpy(both).float().unsqueeze(1))
        return returns


def _second_hops(network: Network) -> tuple[Links, ...]:
    return network.kinds if len(network.kinds) <= MAX_PAIRED_KINDS else (network.total,)


def _mean_diffusion(x: Tensor) -> Tensor:
    """Per column, about the mean of what diffuses from these 0s and 1s."""
    return x.sum(0).clamp_(min=1) / ((1 - DIFFUSION_DECAY) * len(x))


def _signed_root(values: Tensor, out: Tensor) -> None:
    torch.abs(values, out=out).sqrt_().copysign_(values)


def walk_prior(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the precision of the Gaussian prior on each feature's weight."""
    kinds = len(network.kinds)
    pairs = kinds * len(_second_hops(network))
    counts = [1, 1, kinds, kinds, pairs]
    mean = [0.7, 2.0, -1.0, 2 / kinds, 4 / pairs**0.5]
    return np.repeat(mean, counts), np.repeat([5.0, 2.0, 1.0, 0.5, 0.5], counts)
