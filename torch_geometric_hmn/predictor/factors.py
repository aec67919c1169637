"""How often two nodes would be expected to meet, by a low-rank model of who meets whom.

Nodes of one type seldom meet, so paths of two steps say little about nodes of two types. This
supplies the longer ones, as in "those who liked that liked this too".
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from torch_geometric_hmn.operators.member_sets import MemberSets

RANKS = (8, 20, 48)
_STEPS, _SPARE = 4, 8


@dataclass(frozen=True)
class Factors:
    """The leading eigenvectors of the normalised counts of meetings, and their eigenvalues."""

    vectors: np.ndarray
    values: np.ndarray

    @staticmethod
    def of(sets: MemberSets, num_nodes: int) -> "Factors":
        """Nodes past ``num_nodes`` are in no set, and change nothing."""
        share = (sets.sizes > 1) / (sets.sizes - 1).clip(min=1)
        degree = sets.degree[:num_nodes]
        scale = (degree + degree.mean()) ** -0.5  # or small components would take all factors
        entries = (np.sqrt(share)[sets.owner] * scale[sets.node]).astype(np.float32)
        members = scipy.sparse.csr_array((entries, sets.node, sets.ptr), (len(sets), num_nodes))
        own = np.bincount(sets.node, entries**2, num_nodes).astype(np.float32)[:, None]

        def meet(z: np.ndarray) -> np.ndarray:
            return members.T @ (members @ z) - own * z

        basis = np.random.default_rng(0).standard_normal(
            (num_nodes, RANKS[-1] + _SPARE), np.float32
        )
        for _ in range(_STEPS):
            basis = meet(basis)
        basis = np.linalg.qr(basis)[0]
        values, turn = np.linalg.eigh(basis.T @ meet(basis))
        leading = np.argsort(-abs(values))[: RANKS[-1]]
        vectors = basis @ turn[:, leading] * (scale * (degree.sum() ** 0.5))[:, None]
        new = sets.num_nodes - num_nodes
        return Factors(np.pad(vectors, ((0, new), (0, 0))).astype(np.float32), values[leading])

    def expected(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """``[pairs, ranks]``: their meetings over those expected by degree, on a log-like scale."""
        within = np.arange(len(self.values))[:, None] < RANKS
        return np.arcsinh((self.vectors[u] * self.vectors[v]) @ (self.values[:, None] * within))
