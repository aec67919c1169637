"""Probabilities for all nodes and classes at once."""

import numpy as np

from torch_geometric_hmn.hopfield import calibration
from torch_geometric_hmn.hopfield.hierarchy import Parents, reconcile
from torch_geometric_hmn.hopfield.solver import Parameters, Solver
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.hopfield.validation import blocks, validate

NUM_FOLDS = 5


def calibrate(solver: Solver, parameters: Parameters) -> np.ndarray:
    """Each class's curve, from a cross-validation on the solver's labelled nodes.

    Learned parameters have seen those nodes, so each fold learns its own.
    """
    labels = SparseLabels.from_signs(solver.problem.sign)
    given = None if parameters.f_score.any() else parameters
    counts = validate(solver, labels, labels.folds(NUM_FOLDS, solver.seed), given).counts
    return calibration.fit_curves(counts, labels.sizes)


def probabilities(
    solver: Solver,
    parameters: Parameters,
    curves: np.ndarray,
    *,
    clamp: bool,
    parents: Parents | None,
) -> np.ndarray:
    """``[C, N]``. With ``clamp`` a labelled node gets its label."""
    sign = solver.problem.sign
    if parents is not None and len(parents) != len(curves):
        raise ValueError(f"Got parents for {len(parents)} of {len(curves)} classes. List each's.")
    out = np.empty(sign.shape[::-1], np.float32)
    for block in blocks(solver, np.arange(len(out)), "HoMCat"):
        own = sign[:, block]
        used, outcome = solver.on(own).solve(parameters.of(block), clamp=False)
        levels = calibration.levels(outcome.scores, own, used.f_score, solver.plain)
        for index, level, known in zip(block, levels.T, own.T):
            out[index] = calibration.probability_of(level, curves[index])
            if clamp:
                np.copyto(out[index], known > 0, where=known != 0)
    if parents is not None:
        reconcile(list(out), parents)
    return out
