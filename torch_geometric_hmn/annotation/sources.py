"""What each network, and the features, are worth: alone, and beside the others."""

from functools import cache
from typing import NamedTuple

import numpy as np

from torch_geometric_hmn.annotation.kinds import source_of
from torch_geometric_hmn.annotation.pattern import LabelPattern, label_pattern
from torch_geometric_hmn.hopfield.figures import Figures
from torch_geometric_hmn.hopfield.solver import Solver
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.hopfield.validation import validate
from torch_geometric_hmn.utils.devices import on_cpu

_MOST_CLASSES, _ENOUGH_POSITIVES = 64, 10
_LEAST_EDGES = 20  # between labelled nodes, for a verdict
# Shares of the AUPRC. Noise gains up to the first by chance, and loses less than the second.
_LEAST_GAIN, _LEAST_LOSS = 0.02, 0.05


class Worth(NamedTuple):
    """One source. The areas are means over a sample of the classes, pooled over the folds.

    Attributes:
        source: Its name.
        verdict: ``helps``, ``redundant``, ``harms``, ``worthless`` or ``unknown``.
        gain: ``auprc`` less ``auprc_without``.
        auprc_alone: With no other source.
        auprc_without: With all the others; for the only source, that of guessing.
        auprc: With all sources.
        chance: That of guessing.
        nodes: How many have an edge in it.
        edges: How many it has.
    """

    source: str
    verdict: str
    gain: float
    auprc_alone: float
    auprc_without: float
    auprc: float
    chance: float
    nodes: int
    edges: int


@on_cpu
def measure_sources(
    solver: Solver, kind_names: list[str], labels: SparseLabels, folds: np.ndarray, figures: Figures
) -> list[Worth]:
    """Repeats the cross-validation that gave ``figures`` with each source alone, and without it."""
    if not len(classes := _sample(labels)):
        return []
    sample, sources = labels.of(classes), list(map(source_of, kind_names))

    @cache
    def validated(kinds: tuple[int, ...]) -> Figures:
        if len(kinds) == len(sources):
            return Figures._make(values[classes] for values in figures)
        return validate(solver.within(kinds), sample, folds).figures

    auprc = float(figures.auprc[classes].mean())
    chance = float((sample.sizes / sample.num_labelled).mean())
    rows = []
    for source in dict.fromkeys(sources):
        own = tuple(kind for kind, name in enumerate(sources) if name == source)
        others = tuple(kind for kind, name in enumerate(sources) if name != source)
        alone = validated(own)
        without = float(validated(others).auprc.mean()) if others else chance
        links = solver.problem.network.only(own).total.matrix
        pattern = label_pattern(labels, classes, links, _LEAST_EDGES)
        rows.append(
            Worth(
                source=source,
                verdict=_verdict(pattern, alone, auprc, without),
                gain=auprc - without,
                auprc_alone=float(alone.auprc.mean()),
                auprc_without=without,
                auprc=auprc,
                chance=chance,
                nodes=int(np.count_nonzero(np.diff(links.indptr))),
                edges=int(links.nnz // 2),
            )
        )
    return rows


def _sample(labels: SparseLabels) -> np.ndarray:
    """Classes at even steps of size; tiny ones only if there are no others."""
    usable = (labels.sizes > 1) & (labels.sizes < labels.num_labelled)
    large = usable & (labels.sizes >= _ENOUGH_POSITIVES)
    pool = np.flatnonzero(large if large.any() else usable)
    pool = pool[labels.sizes[pool].argsort(kind="stable")]
    return pool[np.linspace(0, len(pool) - 1, min(len(pool), _MOST_CLASSES)).astype(int)]


def _verdict(pattern: LabelPattern, alone: Figures, auprc: float, without: float) -> str:
    """The gain cannot tell noise from knowledge, as it varies by chance too. The pattern can."""
    does_the_work = alone.beats_chance.mean() > 0.5 and alone.auprc.mean() > auprc / 2
    if pattern.is_clear or does_the_work:
        if without - auprc > _LEAST_LOSS * auprc:
            return "harms"
        return "helps" if auprc - without >= _LEAST_GAIN * auprc else "redundant"
    return "worthless" if np.isfinite(pattern.noise) else "unknown"
