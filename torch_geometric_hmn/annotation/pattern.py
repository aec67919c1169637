"""Whether neighbours' classes have more to do with each other than by chance."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels

_SHUFFLES, _DEVIATIONS, _MOST_CLASSES = 20, 3.0, 200
_CLEAR_DEVIATIONS = 5.0  # chance has a long tail here: one heavy edge within a small class
_SEED = 7_305_911  # with a usual one, a shuffle could undo the one that made a user's control
_LEAST_EDGES = 100  # on fewer, a pattern that is missing is no sure sign


class LabelPattern(NamedTuple):
    """How far the classes of neighbours are from those under shuffled names, and its noise."""

    strength: float
    noise: float

    @property
    def is_clear(self) -> bool:
        return self.strength > _CLEAR_DEVIATIONS * self.noise

    def lacks(self, fitted_strength: float) -> bool:
        """Whether it is as by chance, where the fit's would have shown clearly."""
        return self.strength < _DEVIATIONS * self.noise < fitted_strength - self.strength


def unweighted(edges: np.ndarray, num_nodes: int) -> scipy.sparse.csr_array:
    row, col = edges[:, edges[0] != edges[1]]
    return scipy.sparse.csr_array((np.ones(len(row)), (row, col)), (num_nodes, num_nodes))


def label_pattern(
    labels: SparseLabels,
    classes: np.ndarray,
    links: scipy.sparse.csr_array,
    least_edges: int = _LEAST_EDGES,
) -> LabelPattern:
    """That of these classes. It is all noise if too few edges join labelled nodes."""
    nodes = np.flatnonzero(labels.labelled)
    links = links[nodes][:, nodes]
    shares = labels.sizes[classes] / labels.num_labelled[classes].clip(1)
    telling = classes[(shares > 0) & (shares < 1)]
    if links.nnz < 2 * least_edges or not len(telling):
        return LabelPattern(strength=0.0, noise=np.inf)
    largest = telling[np.argsort(-labels.sizes[telling], kind="stable")[:_MOST_CLASSES]]
    positives = labels.positives[:, largest].tocsr()[nodes].astype(float)
    pairs = scipy.sparse.triu(links, format="csr")
    random = np.random.default_rng(_SEED)
    orders = (random.permutation(len(nodes)) for _ in range(_SHUFFLES))
    by_chance = [_assortativity(pairs, positives[order]) for order in orders]
    departure = abs(_assortativity(pairs, positives) - np.mean(by_chance))
    return LabelPattern(strength=float(departure), noise=float(np.std(by_chance)))


def _assortativity(pairs: scipy.sparse.csr_array, positives: scipy.sparse.csr_array) -> float:
    """The correlation of a class at the two ends of an edge, averaged over the classes."""
    degree = pairs.sum(0) + pairs.sum(1)  # `pairs` has each edge once
    total = degree.sum()
    at_one_end = degree @ positives / total
    at_both_ends = 2 * (pairs @ positives * positives).sum(0) / total
    variance = (at_one_end * (1 - at_one_end)).clip(1 / total)
    return float(((at_both_ends - at_one_end**2) / variance).mean())
