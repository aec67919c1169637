"""Cross-validation, a block of classes at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from torch_geometric_hmn.hopfield import calibration
from torch_geometric_hmn.hopfield.figures import Figures, measure
from torch_geometric_hmn.hopfield.solver import Parameters, Solver
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels


class HeldOut(NamedTuple):
    """``[N, C]``, from while each node's fold was hidden; NaN if it never was.

    Attributes:
        scores: Its final field.
        levels: That as a level.
        clamped_levels: The level before the dynamics, which is what a labelled node gets.
    """

    scores: np.ndarray
    levels: np.ndarray
    clamped_levels: np.ndarray


class Validation(NamedTuple):
    """Per class, pooled over the folds: its figures, and the counts that calibration takes.

    ``clamped_counts`` are by the clamped levels, and of the nodes that have other labels too.
    """

    figures: Figures
    counts: np.ndarray
    clamped_counts: np.ndarray


def blocks(solver: Solver, classes: np.ndarray, title: str) -> Iterator[np.ndarray]:
    """The classes in pieces that the solver takes at once, under its progress bar."""
    size = solver.block_size
    with solver.bar(len(classes), title) as bar:
        for start in range(0, len(classes), size):
            yield (block := classes[start : start + size])
            bar.update(len(block))


def hold_out(
    solver: Solver, sign: np.ndarray, folds: np.ndarray, parameters: Parameters | None = None
) -> HeldOut:
    """Hides each fold in turn.

    Args:
        solver: Gives the network and the settings.
        sign: ``[N, C]``.
        folds: ``[N, 1]`` or ``[N, C]``. A node in fold -1 is never hidden.
        parameters: By default they are learned anew in each fold.
    """
    held = np.full((len(HeldOut._fields), *sign.shape), np.nan, np.float32)
    for fold in range(folds.max(initial=-1) + 1):
        rows = np.flatnonzero((folds == fold).any(1))
        if (hidden := (folds[rows] == fold) & (sign[rows] != 0)).any():
            rest = sign.copy()
            rest[rows] *= ~hidden
            used, outcome = solver.on(rest).solve(parameters, clamp=False, watched=rows)
            fields = np.stack([outcome.scores[rows], outcome.first_fields])
            levels = calibration.levels(outcome.scores, rest, used.f_score, solver.plain, fields)
            for whole, part in zip(held, (fields[0], *levels)):
                whole[rows] = part if hidden.all() else np.where(hidden, part, whole[rows])
    return HeldOut._make(held)


def validate(
    solver: Solver, labels: SparseLabels, folds: np.ndarray, parameters: Parameters | None = None
) -> Validation:
    """As :func:`hold_out` with ``[N]`` folds, keeping only a summary of each class."""
    figures = np.empty((len(Figures._fields), len(labels.group)))
    counts, clamped_counts = np.zeros((2, len(labels.group), 2, calibration.NUM_BINS), np.int32)
    for block in blocks(solver, labels.group.argsort(kind="stable"), "Cross-validating"):
        sign = labels.signs(block)
        held = hold_out(solver, sign, folds[:, None], parameters and parameters.of(block))
        columns = (np.ascontiguousarray(part.T) for part in (*held, sign))
        for index, score, level, clamped_level, own in zip(block, *columns):
            counted, positive = ~np.isnan(score), own > 0
            figures[:, index] = measure(score[counted], positive[counted])
            counts[index] = calibration.count(level[counted], positive[counted])
            counted &= ~(positive & labels.rests_on_one_class)
            clamped_counts[index] = calibration.count(clamped_level[counted], positive[counted])
    return Validation(Figures._make(figures), counts, clamped_counts)
