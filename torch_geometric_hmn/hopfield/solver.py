"""Runs HoMCat's stages over blocks of classes, on all threads."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from torch_geometric_hmn.hopfield.input import Problem
from torch_geometric_hmn.hopfield.settings import Settings
from torch_geometric_hmn.hopfield.walk_features import NUM_LATER_FEATURES, WalkFeatures, walk_prior
from torch_geometric_hmn.kernels.cpu import threads
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.options import Option, OptionError

if TYPE_CHECKING:
    from tqdm import tqdm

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

    def of(self, classes: np.ndarray | slice) -> "Parameters":
        return Parameters._make(values[classes] for values in self)


class Outcome(NamedTuple):
    """``first_fields`` has a row for each of the ``watched`` nodes: before the dynamics."""

    scores: np.ndarray
    watched: np.ndarray
    first_fields: np.ndarray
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
    if_unsettled: str = ""  # advice, from a caller whose user can follow it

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

    def on(self, sign: np.ndarray) -> "Solver":
        """For other labels, with the network's checks and normalisation shared, and no bar."""
        return replace(self, problem=replace(self.problem, sign=sign), progress=False)

    def within(self, kinds: Sequence[int]) -> "Solver":
        """For some of the network's kinds of edge alone, with no bar."""
        network = self.problem.network.only(kinds)
        problem = replace(self.problem, network=network, features={})
        return replace(self, problem=problem, progress=False)

    @property
    def block_size(self) -> int:
        """How many classes to work on at a time."""
        size = 32 * max(torch.get_num_threads(), 2)
        if self.plain:
            return 4 * size
        bytes_per_class = 4 * len(self.problem.category) * (len(self._prior_mean()) + 8)
        return min(size, max(_BLOCK_BYTES // bytes_per_class // 16, 1) * 16)

    def bar(self, num_classes: int, title: str = "HoMCat") -> "tqdm":
        from tqdm.auto import tqdm

        return tqdm(total=num_classes, desc=title, unit="class", disable=not self.progress)

    def initial_parameters(self, num_classes: int) -> Parameters:
        """A neutral vote of the neighbours: what a class keeps if it has nothing to learn from."""
        shape = num_classes, len(self.problem.category_ids)
        return Parameters(
            angle=np.full(shape, np.pi / 4),
            threshold=np.zeros(shape),
            weight=np.tile(self._prior_mean(), (num_classes, 1)),
            f_score=np.zeros(num_classes),
        )

    def learn(self) -> Parameters:
        parameters = self.initial_parameters(self.problem.sign.shape[1])
        self._run(parameters, None, learn=True, clamp=True)
        return parameters

    def solve(
        self, parameters: Parameters | None, clamp: bool, watched: ArrayLike = ()
    ) -> tuple[Parameters, Outcome]:
        """Runs the dynamics, with parameters that are given or else learned on the way."""
        num_classes, learn = self.problem.sign.shape[1], parameters is None
        parameters = parameters or self.initial_parameters(num_classes)
        self._check(parameters)
        watched = np.asarray(watched, int)
        outcome = Outcome(
            scores=np.empty(self.problem.sign.shape, np.float32),
            watched=watched,
            first_fields=np.empty((len(watched), num_classes), np.float32),
            energy=np.empty((num_classes, self.settings.max_sweeps + 1)),
            sweeps=np.empty(num_classes, np.int64),
            converged=np.empty(num_classes, bool),
        )
        self._run(parameters, outcome, learn=learn, clamp=clamp)
        if unsettled := int((~outcome.converged).sum()):
            warnings.warn(
                f"{unsettled} of {num_classes} classes did not reach a fixed point in "
                f"{self.settings.max_sweeps} sweeps, so their scores are those of the last sweep."
                + self.if_unsettled,
                stacklevel=4,
            )
        energy = outcome.energy[:, : outcome.sweeps.max(initial=0) + 1]
        return parameters, outcome._replace(energy=energy)

    def features(self, parameters: Parameters) -> WalkFeatures:
        """Those that the weights are for."""
        first_recipe = parameters.weight.shape[1] < len(self._prior_mean())
        kept = self.problem.features
        if first_recipe not in kept:
            kept[first_recipe] = WalkFeatures(self.problem.network, first_recipe)
        return kept[first_recipe]

    def _prior_mean(self) -> np.ndarray:
        return np.zeros(0) if self.plain else walk_prior(self.problem.network)[0]

    def _check(self, parameters: Parameters) -> None:
        shape = self.problem.sign.shape[1], len(self.problem.category_ids)
        width = len(self._prior_mean())
        if not (
            parameters.angle.shape == parameters.threshold.shape == shape
            and parameters.f_score.shape == shape[:1]
            and parameters.weight.shape in [(shape[0], width - n) for n in (0, NUM_LATER_FEATURES)]
        ):
            raise ValueError(
                f"The parameters do not suit method={self.settings.method!r} on this network. Use "
                "the method, classes and kinds of edge that they were fitted with, or fit again."
            )

    @on_cpu
    def _run(
        self, parameters: Parameters, outcome: Outcome | None, *, learn: bool, clamp: bool
    ) -> None:
        num_classes, size = self.problem.sign.shape[1], self.block_size
        with self.bar(num_classes) as bar:
            for start in range(0, num_classes, size):
                block = range(start, min(start + size, num_classes))
                self._run_block(block, parameters, outcome, learn=learn, clamp=clamp)
                bar.update(len(block))

    def _run_block(
        self,
        block: range,
        parameters: Parameters,
        outcome: Outcome | None,
        *,
        learn: bool,
        clamp: bool,
    ) -> None:
        from torch_geometric_hmn.hopfield.loops import dynamics, plain

        problem, settings = self.problem, self.settings
        signs = np.ascontiguousarray(problem.sign[:, block.start : block.stop])
        features = None if self.plain else self.features(parameters)(torch.from_numpy(signs))
        links, category = problem.network.total.arrays, problem.category
        step = min(_CLASSES_PER_TASK, -(-len(block) // torch.get_num_threads()))

        def task(first: int) -> None:
            sign = np.ascontiguousarray(signs[:, first : first + step].T)
            rows = slice(block.start + first, block.start + first + len(sign))
            own, field = parameters.of(rows), np.empty(sign.shape)
            if features is None:
                plain.plain_fields(
                    links,
                    category,
                    sign,
                    learn=learn,
                    per_category=settings.per_category,
                    anneal_steps=settings.anneal_steps,
                    seed=self.seed,
                    angle=own.angle,
                    threshold=own.threshold,
                    f_score=own.f_score,
                    field=field,
                )
            else:
                self._walk_fields(features.numpy(), first, sign, own, learn, field)
            if outcome is not None:
                outcome.first_fields[:, rows] = field[:, outcome.watched].T
                dynamics.settle_classes(
                    links,
                    category,
                    sign,
                    angle=own.angle,
                    beta=settings.beta,
                    seed=self.seed,
                    field=field,
                    energy=outcome.energy[rows],
                    sweeps=outcome.sweeps[rows],
                    converged=outcome.converged[rows],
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
            mean, precision = walk_prior(self.problem.network)
            walks.fit_weights(
                features,
                first,
                category,
                sign,
                prior=mean,
                precision=precision,
                angle=own.angle,
                threshold=own.threshold,
                weight=own.weight,
            )
        walks.weigh_features(features, first, own.weight, field)
        if learn:
            walks.cut_classes(field, category, sign, own.threshold, own.f_score)
        walks.subtract_thresholds(field, category, own.threshold)
