"""What HoMCat is compared with. Each takes W with every kind of edge normalised alone.

A ranker maps ``[N, C]`` positives and labelled nodes to ``[N, C]`` scores.
"""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from torch import Tensor
from torch_geometric.nn import LabelPropagation

from benchmarks.common.hopfield.data import Proteins
from torch_geometric_hmn.hopfield.loops.walks import expected_cut
from torch_geometric_hmn.hopfield.network import Network
from torch_geometric_hmn.nn.models.hopfield_evaluation import stratified_folds

Ranker = Callable[[Tensor, Tensor], Tensor]
INNER_FOLDS = 5
STEPS = 25
# The best mean AUPRC on the tuning classes, of 0.1 to 0.7 and of 0.5 to 8.
RESTART = 0.2
RIDGE = 2.0


def adjacency(proteins: Proteins, device: str) -> Tensor:
    edges = proteins.edge_index, proteins.edge_weight, proteins.edge_type
    matrix = Network.from_edges(*edges, proteins.category.numpy(), normalize=True).total.matrix
    parts = matrix.indptr.astype(int), matrix.indices.astype(int), matrix.data.astype(np.float32)
    with warnings.catch_warnings(action="ignore"):  # torch calls CSR a beta feature
        return torch.sparse_csr_tensor(*map(torch.from_numpy, parts), matrix.shape).to(device)


def rankers(weights: Tensor) -> dict[str, Ranker]:
    degree = weights @ torch.ones(len(weights), 1, device=weights.device)

    def random_walk(positive: Tensor, known: Tensor) -> Tensor:
        out = start = RESTART * positive
        for _ in range(STEPS):
            out = torch.addmm(start, weights, out / degree.clamp(min=1e-12), alpha=1 - RESTART)
        return out

    def ridge(positive: Tensor, known: Tensor) -> Tensor:
        """Solves (I + RIDGE L) f = y, with unlabelled nodes at the mean label, by Jacobi steps."""
        out = bias = positive - known * (positive.sum(0) / known.sum(0))
        for _ in range(STEPS):
            out = torch.addmm(bias, weights, out, alpha=RIDGE) / (1 + RIDGE * degree)
        return out

    return {
        "LabelPropagation": lambda positive, known: LabelPropagation(25, 0.8)(positive, weights),
        "guilt-by-association": lambda positive, known: weights @ positive,
        "random walk with restart": random_walk,
        "GeneMANIA-style ridge": ridge,
    }


def held_out(ranker: Ranker, y: Tensor, folds: Tensor) -> Tensor:
    """Each node's score while its fold is hidden."""
    scores = torch.zeros_like(y, dtype=torch.float32)
    for fold in range(int(folds.max()) + 1):
        known = (folds >= 0) & (folds != fold)
        scores = torch.where(folds == fold, ranker((y & known).float(), known.float()), scores)
    return scores


def inner_scores(ranker: Ranker, y: Tensor, known: Tensor) -> Tensor:
    """Held-out scores of the labelled nodes, scaled up for the labels that each fold lacks."""
    folds = stratified_folds(y, known, INNER_FOLDS)
    return held_out(ranker, y, folds) * (INNER_FOLDS / (INNER_FOLDS - 1))


def best_cut(inner: np.ndarray, y: np.ndarray) -> float:
    """Midway below the value at which the F-score is highest."""
    precision, recall, values = precision_recall_curve(y, inner)
    best = np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])
    return (values[best] + values[max(best - 1, 0)]) / 2


def calibrated(
    scores: np.ndarray, inner: np.ndarray, y: np.ndarray, known: np.ndarray, category: np.ndarray
) -> np.ndarray:
    """Gives a ranker the default's offset per category and its cut at the best expected F."""
    level = np.log1p(np.where(known, inner, scores) / inner[known].mean())
    x = np.c_[level, np.eye(category.max() + 1)[category]]
    fitted = LogisticRegression(solver="newton-cholesky").fit(x[known], y[known])
    probability = fitted.predict_proba(x)[:, 1].astype(float)
    return probability - expected_cut(probability)
