"""Runs HoMCat's stages over blocks of classes, on all threads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from torch_geometric_hmn.hopfield.input import Problem
from torch_geometric_hmn.hopfield.settings import Settings
from torch_geometric_hmn.hopfield.walk_features import walk_prior
from torch_geometric_hmn.kernels import threads
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.options import Option, OptionError

# The plain form keeps, per thread, a few numbers for each node and category.
MAX_PLAIN_POINTS = 2**26
_CLASSES_PER_TASK = 16
_BLOCK_BYTES = 1 << 29


class Parameters(NamedTuple):
    """What is learned, a row per class. See :class:`HopfieldMultiCategory`."""

    angle: np.ndarray
    threshold: np.ndarray
    weight: np.ndarray
    f_score: np.ndarray


class Outcome(NamedTuple):
    scores: np.ndarray
    energy: np.ndarray
    sweeps: np.ndarray
    converged: np.ndarray


@dataclass(frozen=True, eq=False)
class Solver:
    """One problem and the settings of :class:`HopfieldMultiCategory` to solve it with."""

    problem: Problem
    settings: Settings
    seed: int
    progress: bool

    @property
    def plain(self) -> bool:
        return self.settings.method == "plain"

    def __post_init__(self) -> None:
        num_nodes, num_categories = len(self.problem.category), len(self.problem.category_ids)
        if self.plain and num_nodes * num_categories > MAX_PLAIN_POINTS:
            raise OptionError(
                f"{num_nodes:,} nodes times {num_categories:,} categories is past the plain form's "
                f"limit of {MAX_PLAIN_POINTS:,}. Merge categories, or use ",
                Option("method", "walks"),
            )

    def initial_parameters(self) -> Parameters:
        """A neutral vote of the neighbours: what a class keeps if it has nothing to learn from."""
        num_classes = self.problem.sign.shape[1]
        shape = num_classes, len(self.problem.category_ids)
        prior = np.zeros(0) if self.plain else walk_prior(self.problem.network)[0]
        weight = np.tile(prior, (num_classes, 1))
        return Parameters(np.full(shape, np.pi / 4), np.zeros(shape), weight, np.zeros(num_classes))

    def empty_outcome(self) -> Outcome:
        num_classes = self.problem.sign.shape[1]
        return Outcome(
            np.empty(self.problem.sign.shape, np.float32),
            np.empty((num_classes, self.settings.max_sweeps + 1)),
            np.empty(num_classes, np.int64),
            np.empty(num_classes, bool),
        )

    @on_cpu
    def run(
        self, parameters: Parameters, outcome: Outcome | None, *, learn: bool, clamp: bool = True
    ) -> None:
        """Learns into ``parameters`` if asked, and runs the dynamics into ``outcome`` if given."""
        from tqdm.auto import tqdm

        num_nodes, num_classes = self.problem.sign.shape
        size = 32 * max(torch.get_num_threads(), 2)
        if self.plain:
            size *= 4
        else:
            bytes_per_class = 4 * num_nodes * (parameters.weight.shape[1] + 8)
            size = min(size, max(_BLOCK_BYTES // bytes_per_class // 16, 1) * 16)
        with tqdm(total=num_classes, desc="HoMCat", unit="class", disable=not self.progress) as bar:
            for start in range(0, num_classes, size):
                block = range(start, min(start + size, num_classes))
                self._run_block(block, parameters, outcome, learn, clamp)
                bar.update(len(block))

    def _run_block(
        self,
        block: range,
        parameters: Parameters,
        outcome: Outcome | None,
        learn: bool,
        clamp: bool,
    ) -> None:
        from torch_geometric_hmn.hopfield.loops import dynamics, plain

        problem = self.problem
        signs = np.ascontiguousarray(problem.sign[:, block.start : block.stop])
        features = None if self.plain else problem.features(torch.from_numpy(signs)).numpy()
        links, category = problem.network.total.arrays, problem.category
        step = min(_CLASSES_PER_TASK, -(-len(block) // torch.get_num_threads()))

        def task(first: int) -> None:
            sign = np.ascontiguousarray(signs[:, first : first + step].T)
            rows = slice(block.start + first, block.start + first + len(sign))
            own = Parameters(*(values[rows] for values in parameters))
            field = np.empty(sign.shape)
            if features is None:
                settings = learn, self.settings.per_category, self.settings.anneal_steps, self.seed
                learned = own.angle, own.threshold, own.f_score
                plain.plain_fields(links, category, sign, *settings, *learned, field)
            else:
                self._walk_fields(features, first, sign, own, learn, field)
            if outcome is not None:
                history = outcome.energy[rows], outcome.sweeps[rows], outcome.converged[rows]
                dynamics.settle_classes(
                    links, category, sign, own.angle, self.settings.beta, self.seed, field, *history
                )
                dynamics.write_scores(field, sign, clamp, outcome.scores, rows.start)

        threads.run(task, range(0, len(block), step))

    def _walk_fields(
        self,
        features: np.ndarray,
        first: int,
        sign: np.ndarray,
        own: Parameters,
        learn: bool,
        field: np.ndarray,
    ) -> None:
        from torch_geometric_hmn.hopfield.loops import walks

        category = self.problem.category
        if learn:
            prior = walk_prior(self.problem.network)
            walks.fit_weights(features, first, category, sign, *prior, *own[:3])
        walks.weigh_features(features, first, own.weight, field)
        if learn:
            walks.cut_classes(field, category, sign, own.threshold, own.f_score)
        walks.subtract_thresholds(field, category, own.threshold)
