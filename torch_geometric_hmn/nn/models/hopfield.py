"""HoMCat: node labels from a multi-category Hopfield network."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self, TypedDict, Unpack

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.hierarchy import Parents
from torch_geometric_hmn.hopfield.input import Edges, Problem, read_problem
from torch_geometric_hmn.hopfield.probability import calibrate, probabilities
from torch_geometric_hmn.hopfield.projection import Projection, draw_seed, project
from torch_geometric_hmn.hopfield.settings import Settings, decoded, encoded
from torch_geometric_hmn.hopfield.solver import Parameters, Solver
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.utils.devices import on_cpu, to_device

_STATE = (*Parameters._fields, "category_ids", "kind_ids")


class NetworkArguments(TypedDict, total=False):
    """The rarer keyword arguments of :meth:`HopfieldMultiCategory.forward`."""

    hyperedge_index: Edges | None
    hyperedge_weight: Tensor | None
    incidence_weight: Tensor | None
    num_classes: int | None


class Dynamics(NamedTuple):
    """How the last run went, per class.

    Attributes:
        energy: ``[C, T + 1]``: the unlabelled sub-network's energy at the start and after each
            sweep. A class that settles early repeats its last value.
        sweeps: ``[C]``, counting the last one, in which nothing moved.
        converged: ``[C]``: whether the state is a fixed point.
    """

    energy: Tensor
    sweeps: Tensor
    converged: Tensor


class HopfieldMultiCategory(torch.nn.Module):
    r"""HoMCat, from `"Learning node labels with multi-category Hopfield networks"
    <https://doi.org/10.1007/s00521-015-1965-1>`_, for rare labels on nodes of several categories.

    Each class is its own network, in which node :math:`i` of category :math:`k` is
    :math:`\sin \alpha_k` or :math:`-\cos \alpha_k`. The labelled nodes are clamped, and the
    others move one at a time to a local minimum of

    .. math::
        E = -\tfrac{1}{2} \mathbf{x}^\top \mathbf{W} \mathbf{x} + \boldsymbol{\lambda}^\top
        \mathbf{x}.

    The parameters are learned for the F-score, without gradients. Call it like PyG's
    ``LabelPropagation``, or :meth:`fit` and then :meth:`predict`. The work is done on the CPU;
    results go to the device of ``y``.

    The ``state_dict`` carries the :attr:`calibration` and the settings: on loading it fills in
    those left at their defaults.

    Args:
        normalize: Normalise each kind of edge by its own degrees, then add the kinds. ``False``
            takes any symmetric weights, signed ones too. A hypergraph is always normalised.
        method: ``"plain"`` is the paper's form: a one-hop projection and an angle per category.
            ``"walks"`` gives each node a field learned from two-hop walks and diffusion too.
        threshold: For the plain form: ``"shared"``, or one per ``"category"``.
        beta: The strength of the regulariser that keeps the share of positives near that among
            the labelled nodes. By default 1e-4 in the plain form, and otherwise 0.
        anneal_steps: For the plain form: steps of simulated annealing after the angle search.
        max_sweeps: Stop with a warning after this many sweeps.
        progress: Show a progress bar.

    Attributes:
        angle: ``[C, categories]``.
        threshold: ``[C, categories]``.
        weight: ``[C, features]``; no columns in the plain form.
        f_score: ``[C]``: the F-score on the labelled nodes in the plain form, and otherwise the
            one that the model expects.
        category_ids: The category of each column of ``angle`` and ``threshold``.
        dynamics: The :class:`Dynamics` of the last prediction.

    Shapes:
        - **input:** labels :math:`(N)` or :math:`(N, C)`, edge indices :math:`(2, E)`,
          mask :math:`(N)` or :math:`(N, C)`, edge weights :math:`(E)`, categories :math:`(N)`
        - **output:** scores :math:`(N, C)`, above 0 for a positive
    """

    _version = 3
    angle: Tensor
    threshold: Tensor
    weight: Tensor
    f_score: Tensor
    category_ids: Tensor
    kind_ids: Tensor

    def __init__(
        self,
        *,
        normalize: bool = True,
        method: Literal["walks", "plain"] = "walks",
        threshold: Literal["shared", "category"] = "shared",
        beta: float | None = None,
        anneal_steps: int = 0,
        max_sweeps: int = 100,
        progress: bool = False,
    ) -> None:
        super().__init__()
        if threshold not in ("shared", "category"):
            raise ValueError(f"'threshold' is {threshold!r}. Use 'shared' or 'category'.")
        settings = Settings(
            normalize=bool(normalize),
            method=method,
            per_category=threshold == "category",
            beta=Settings.usual(method).beta if beta is None else float(beta),
            anneal_steps=int(anneal_steps),
            max_sweeps=int(max_sweeps),
        )
        settings.check()
        self._adopt(settings)
        self._chosen = settings.chosen() | (set() if beta is None else {"beta"})
        self.progress = progress
        for name in _STATE:
            self.register_buffer(name, torch.empty(0, device="cpu"))
        self.reset_parameters()

    @classmethod
    def from_parameters(cls, angle: Tensor, threshold: Tensor | float, **settings: Any) -> Self:
        """A plain network with given parameters, ready to :meth:`predict`.

        Args:
            angle: ``[C, categories]``, or ``[categories]`` for one class; in [0, pi/2).
            threshold: Anything that broadcasts to ``angle``.
            **settings: For the constructor.
        """
        model = cls(method="plain", **settings)
        angle = torch.atleast_2d(angle).detach().cpu().double()
        threshold = torch.as_tensor(threshold, dtype=angle.dtype, device="cpu").detach()
        threshold = threshold.expand_as(angle)
        if not (((angle >= 0) & (angle < math.pi / 2)).all() and threshold.isfinite().all()):
            raise ValueError("Give angles in radians, from 0 to under pi/2, and finite thresholds.")
        model.angle, model.threshold = angle.clone(), threshold.clone()
        model.weight, model.f_score = angle.new_zeros(len(angle), 0), angle.new_zeros(len(angle))
        model.category_ids = torch.arange(angle.size(1), device="cpu")
        return model

    def reset_parameters(self) -> None:
        """Forgets what was learned, and the input it was learned on."""
        for name in _STATE:
            dtype = torch.long if name.endswith("_ids") else torch.float64
            empty = torch.empty(0, dtype=dtype, device="cpu")
            setattr(self, name, to_device(empty, getattr(self, name).device))
        self.dynamics: Dynamics | None = None
        self._problem: Problem | None = None
        self._fitted_with: Settings | None = None
        self._curves: np.ndarray | None = None
        self._seed = 0

    def forward(
        self,
        y: Tensor,
        edge_index: Edges | None = None,
        mask: Tensor | None = None,
        edge_weight: Tensor | None = None,
        *,
        category: Tensor | None = None,
        edge_type: Tensor | None = None,
        generator: torch.Generator | None = None,
        clamp: bool = True,
        **structure: Unpack[NetworkArguments],
    ) -> Tensor:
        """Fits and predicts in one pass.

        Args:
            y: Integer class ids ``[N]``; 0 and 1 per class ``[N, C]``; or, for one class,
                booleans or floats ``[N]``.
            edge_index: ``[2, E]`` with both directions; a sparse or dense adjacency matrix; or
                an :class:`~torch_geometric_hmn.operators.HGNNOperator`.
            mask: The labelled nodes, as booleans or ids; ``[N, C]`` gives each class its own.
                Other labels are never read.
            edge_weight: ``[E]``.
            category: An integer per node, such as its species.
            edge_type: An integer per edge. By default the kinds are the edges within a category
                and those between two.
            generator: Draws the order of updates. Without one the order is the same each time.
            clamp: Keep a labelled node's score on its label's side of 0. With ``False`` it is
                what the other labels say of the node.
            **structure: For a hypergraph ``hyperedge_index``, ``hyperedge_weight`` and
                ``incidence_weight``; and ``num_classes``, if the highest class id may be missing
                from the mask.

        Returns:
            The final fields, ``[N, C]``. Above 0 means positive. A class with no labelled
            positive scores -1 everywhere, and one with no labelled negative +1.
        """
        solver = self._solver(
            y, edge_index, mask, edge_weight, category=category, edge_type=edge_type, **structure
        )
        return self._predict(replace(solver, seed=draw_seed(generator)), None, clamp)

    def fit(
        self,
        y: Tensor,
        edge_index: Edges | None = None,
        mask: Tensor | None = None,
        edge_weight: Tensor | None = None,
        *,
        category: Tensor | None = None,
        edge_type: Tensor | None = None,
        generator: torch.Generator | None = None,
        **structure: Unpack[NetworkArguments],
    ) -> Self:
        """Learns every class's parameters. The arguments are those of :meth:`forward`."""
        solver = self._solver(
            y, edge_index, mask, edge_weight, category=category, edge_type=edge_type, **structure
        )
        solver = replace(solver, seed=draw_seed(generator))
        self._keep(solver, solver.learn())
        return self

    def predict(
        self,
        y: Tensor | None = None,
        edge_index: Edges | None = None,
        mask: Tensor | None = None,
        edge_weight: Tensor | None = None,
        *,
        category: Tensor | None = None,
        edge_type: Tensor | None = None,
        generator: torch.Generator | None = None,
        clamp: bool = True,
        **structure: Unpack[NetworkArguments],
    ) -> Tensor:
        """Scores ``[N, C]`` with the learned parameters. The arguments are as in :meth:`forward`.

        Without any it runs on the input of :meth:`fit`. It may also be given other labels or
        another network, with the same classes, categories and kinds of edge.
        """
        given = {"y": y, "edge_index": edge_index, "mask": mask, "edge_weight": edge_weight}
        given.update(category=category, edge_type=edge_type, **structure)
        solver = self._fitted_solver(generator, **given)
        return self._predict(solver, self._parameter_arrays(), clamp)

    def predict_proba(
        self,
        y: Tensor | None = None,
        edge_index: Edges | None = None,
        mask: Tensor | None = None,
        edge_weight: Tensor | None = None,
        *,
        category: Tensor | None = None,
        edge_type: Tensor | None = None,
        generator: torch.Generator | None = None,
        clamp: bool = True,
        parents: Parents | None = None,
        **structure: Unpack[NetworkArguments],
    ) -> Tensor:
        """Probabilities ``[N, C]``, calibrated on held-out nodes. The rest is as :meth:`predict`.

        A model without a :attr:`calibration` cross-validates on each call's own input. Classes of
        like size share their evidence, so pass tiny ones together. With ``clamp`` labelled nodes
        get 0 or 1. With ``parents``, a list of columns per class, no class is more probable than a
        parent.
        """
        given = {"y": y, "edge_index": edge_index, "mask": mask, "edge_weight": edge_weight}
        given.update(category=category, edge_type=edge_type, **structure)
        solver = self._fitted_solver(generator, **given)
        parameters, device = self._parameter_arrays(), solver.problem.device
        curves = array(self.calibration)
        if not len(curves):
            curves = calibrate(replace(solver, seed=self._seed), parameters)
        out = probabilities(solver, parameters, curves, clamp=clamp, parents=parents)
        return _tensor(out.T, device)

    @property
    def calibration(self) -> Tensor:
        """``[C, knots]`` on the CPU: from scores to log-odds. Empty if there was no fit.

        It follows from the fit alone, by a cross-validation that waits until it is first needed.
        """
        if self._curves is None and self._problem and self._fitted_with:
            solver = self._solver_for(self._problem, self._fitted_with)
            self._curves = calibrate(solver, self._parameter_arrays())
        return torch.from_numpy(np.zeros(0) if self._curves is None else self._curves.copy())

    @on_cpu
    def project(self, index: int = 0) -> Projection:
        """The evidence for and against class ``index`` at each node of the input of :meth:`fit`."""
        return project(self._fitted_solver(), self._parameter_arrays(), index)

    def get_extra_state(self) -> Tensor:
        """The settings, and the seed of the order of updates."""
        settings, fitted = self._settings(), self._fitted_with
        return encoded(fitted if fitted and settings.conflict(fitted) else settings, self._seed)

    def set_extra_state(self, state: Tensor) -> None:
        stored, self._seed = decoded(state)
        self._fitted_with = stored if len(self.category_ids) else None
        settings = stored._replace(**{name: getattr(self, name) for name in self._chosen})
        if not settings.conflict(stored):  # otherwise predict says so
            self._adopt(settings)

    def _settings(self) -> Settings:
        return Settings(*(getattr(self, name) for name in Settings._fields))

    def _adopt(self, settings: Settings) -> None:
        self.normalize, self.method, self.per_category = settings[:3]
        self.beta, self.anneal_steps, self.max_sweeps = settings[3:]

    @on_cpu
    def _solver(
        self,
        y: Tensor,
        edge_index: Edges | None,
        mask: Tensor | None,
        edge_weight: Tensor | None,
        **keywords: Any,
    ) -> Solver:
        settings = self._settings()
        problem = read_problem(y, edge_index, mask, edge_weight, settings=settings, **keywords)
        return self._solver_for(problem, settings)

    def _solver_for(self, problem: Problem, settings: Settings) -> Solver:
        advice = " Give the model a higher 'max_sweeps'."
        return Solver(problem, settings, self._seed, self.progress, if_unsettled=advice)

    def _fitted_solver(self, generator: torch.Generator | None = None, **given: Any) -> Solver:
        if not len(self.category_ids):
            raise RuntimeError("The model has no parameters yet. Call fit, or load a state_dict.")
        if self._fitted_with and (conflict := self._settings().conflict(self._fitted_with)):
            raise ValueError(conflict)
        if any(value is not None for value in given.values()):
            given.update(category_ids=array(self.category_ids), kind_ids=array(self.kind_ids))
            given["num_classes"] = len(self.angle)
            solver = self._solver(**given)
        elif self._problem is None:
            raise RuntimeError(
                "The model holds no input. Pass the labels and the network, as for fit."
            )
        else:
            solver = self._solver_for(self._problem, self._settings())
        return solver if generator is None else replace(solver, seed=draw_seed(generator))

    def _predict(self, solver: Solver, parameters: Parameters | None, clamp: bool) -> Tensor:
        used, outcome = solver.solve(parameters, clamp)
        if parameters is None:
            self._keep(solver, used)
        device, history = solver.problem.device, (outcome.energy, outcome.sweeps, outcome.converged)
        self.dynamics = Dynamics._make(_tensor(values, device) for values in history)
        return _tensor(outcome.scores, device)

    def _keep(self, solver: Solver, parameters: Parameters) -> None:
        problem = solver.problem
        ids = problem.category_ids.copy(), problem.network.kind_ids.copy()
        for name, values in zip(_STATE, (*parameters, *ids)):
            setattr(self, name, _tensor(values, problem.device))
        self._problem, self._seed, self.dynamics = problem, solver.seed, None
        self._fitted_with, self._curves = solver.settings, None

    def _parameter_arrays(self) -> Parameters:
        tensors = (getattr(self, name) for name in Parameters._fields)
        return Parameters(*(array(tensor.cpu().double().contiguous()) for tensor in tensors))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        if fn(torch.empty(0, dtype=torch.float32, device="cpu")).is_mps:  # it has no float64
            self.float()
        return super()._apply(fn, recurse)

    def _save_to_state_dict(
        self, destination: dict[str, Tensor], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[f"{prefix}calibration"] = self.calibration

    def _load_from_state_dict(
        self, state_dict: dict[str, Tensor], prefix: str, local_metadata: dict[str, int], *args: Any
    ) -> None:
        if local_metadata.get("version", 1) > self._version:
            raise ValueError("This state_dict is from a newer torch_geometric_hmn. Upgrade it.")
        state_dict = dict(state_dict)
        curves = state_dict.pop(f"{prefix}calibration", None)  # older files have none
        if all(prefix + name in state_dict for name in _STATE):
            self.reset_parameters()
            for name in _STATE:  # the buffers' sizes follow the data
                setattr(self, name, getattr(self, name).new_empty(state_dict[prefix + name].shape))
            self._curves = None if curves is None else array(curves.cpu().double()).copy()
        key = f"{prefix}_extra_state"
        has_no_settings = key not in state_dict and local_metadata.get("version", 1) == 1
        if has_no_settings:  # the model's own stand in
            state_dict[key] = self.get_extra_state()
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *args)
        if has_no_settings:
            self._fitted_with = None

    def extra_repr(self) -> str:
        threshold = "category" if self.per_category else "shared"
        return (
            f"method={self.method!r}, normalize={self.normalize}, threshold={threshold!r}, "
            f"beta={self.beta}, anneal_steps={self.anneal_steps}, max_sweeps={self.max_sweeps}"
        )


def _tensor(values: np.ndarray, device: torch.device) -> Tensor:
    return to_device(torch.from_numpy(values).contiguous(), device)
