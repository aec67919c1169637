"""What each hyperedge, and each labelled node, adds to a node's prediction through the others.

The model reads the hypergraph in many ways at once. A linear map is fitted to them all, from the
mean opinion in a node's hyperedges to its logits. It has a part for each pair of roles, and may
turn one class into another, so it also follows links between unlike nodes.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from torch_geometric_hmn.operators import Incidence

_PENALTY = 0.01  # as a share of an input's sum of squares
_STEPS, _FADING = 3, 0.5
_NOTABLE_SHARE = 0.02


@dataclass(frozen=True)
class _Role:
    """All incidences, or the tails, or the heads. Both matrices are ``[N, M]``.

    Args:
        of_node: Each hyperedge's share of the node.
        of_hyperedge: Each node's share of the hyperedge.
    """

    of_node: csr_array
    of_hyperedge: csr_array


@dataclass(frozen=True)
class _Path:
    """From the members of one role to those of one role, in the same hyperedge."""

    to_node: csr_array
    from_node: csr_array
    means: np.ndarray  # [M, C], of the senders' opinions
    map: np.ndarray  # [C, C], from opinion to logits


@dataclass(frozen=True)
class Nearby:
    """The fitted map. ``opinions`` are each node's label, or prediction, less the mean."""

    paths: list[_Path]
    opinions: np.ndarray

    @staticmethod
    def fit(incidence: Incidence, opinions: np.ndarray, logits: np.ndarray) -> "Nearby":
        """``logits``, ``[N, C]``, are the part that the hypergraph gave."""
        pairs = [(a.of_node, b.of_hyperedge) for a, b in product(_roles(incidence), repeat=2)]
        means = [from_node.T @ opinions for _, from_node in pairs]
        heard = np.hstack(
            [
                to_node @ mean - (to_node * _notable(from_node)).sum(1)[:, None] * opinions
                for (to_node, from_node), mean in zip(pairs, means)
            ]
        )
        heard = heard - heard.mean(0)
        gram = (heard.T @ heard).astype(float)
        gram += np.diag(_PENALTY * (gram.diagonal() + gram.diagonal().mean()) + 1e-9)
        products = heard.T @ (logits - logits.mean(0))
        maps = np.split(np.linalg.solve(gram, products).astype(np.float32), len(pairs))
        paths = [_Path(*pair, mean, map) for pair, mean, map in zip(pairs, means, maps)]
        return Nearby(paths, opinions)

    def hyperedge_effects(self, nodes: np.ndarray, direction: np.ndarray) -> csr_array:
        """``[nodes, M]``: on each node's logits along its ``direction``."""
        effects = csr_array((len(nodes), len(self.paths[0].means)), dtype=np.float32)
        for path in self.paths:
            wanted, shares = direction @ path.map.T, path.to_node[nodes]
            from_itself = (wanted * self.opinions[nodes]).sum(1, keepdims=True)
            entries = shares.tocoo()
            entries.data = np.einsum("ic,ic->i", wanted[entries.row], path.means[entries.col])
            effects += shares * (entries.tocsr() - _notable(path.from_node[nodes]) * from_itself)
        return effects

    def label_effects(
        self, nodes: np.ndarray, direction: np.ndarray, labelled: np.ndarray
    ) -> np.ndarray:
        """``[nodes, labelled]``. Past the first step, a label only draws others to itself."""
        start = np.zeros((len(self.opinions), len(nodes)), np.float32)
        start[nodes, np.arange(len(nodes))] = 1
        opinions, reach = self.opinions[labelled], np.zeros_like(start)
        effects = np.zeros_like(start[labelled])
        for path in self.paths:
            step = path.from_node @ (path.to_node.T @ start)
            effects += step[labelled] * (opinions @ path.map @ direction.T)
            reach += step / len(self.paths)
        slope = sum(abs(path.map.trace()) for path in self.paths) / opinions.shape[1]
        for _ in range(_STEPS - 1):
            steps = [path.from_node @ (path.to_node.T @ reach) for path in self.paths]
            reach = _FADING * np.mean(steps, axis=0)
            effects += slope * reach[labelled] * (opinions @ direction.T)
        return effects.T


def _notable(shares: csr_array) -> csr_array:
    """Those for which a node's own opinion is taken out of its hyperedge's mean.

    Taken out of a large hyperedge, it would be all that differs between the members, and the map
    would learn to read it back.
    """
    return shares * (shares > _NOTABLE_SHARE)


def _roles(incidence: Incidence) -> list[_Role]:
    node, hyperedge = incidence.hyperedge_index.numpy(force=True)
    weight = incidence.is_counted.numpy(force=True).astype(float)
    if incidence.incidence_weight is not None:
        weight *= incidence.incidence_weight.numpy(force=True)
    importance = weight
    if incidence.hyperedge_weight is not None:
        importance = weight * incidence.hyperedge_weight.numpy(force=True)[hyperedge]
    is_head = None if incidence.is_head is None else incidence.is_head.numpy(force=True)

    def shares(values: np.ndarray, ids: np.ndarray) -> csr_array:
        parts = values / np.bincount(ids, values).clip(min=1e-300)[ids]
        shape = incidence.num_nodes, incidence.num_edges
        matrix = csr_array((parts.astype(np.float32), (node, hyperedge)), shape)
        matrix.eliminate_zeros()
        return matrix

    chosen = [True] if is_head is None else [~is_head, is_head]
    return [
        _Role(shares(importance * own, node), shares(weight * own, hyperedge)) for own in chosen
    ]
