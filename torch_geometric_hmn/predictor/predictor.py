"""Fit, score, complete and propose."""

import textwrap
from collections.abc import Callable, Sequence
from functools import wraps
from typing import ParamSpec, Self, TypeVar

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.estimator.base import Estimator
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.inputs import as_hypergraph
from torch_geometric_hmn.operators.member_sets import IS_HEAD, IS_TAIL, KINDS
from torch_geometric_hmn.predictor import members, proposals, validation
from torch_geometric_hmn.predictor.candidates import as_data, candidate_sets
from torch_geometric_hmn.predictor.evidence import Evidence, Hypergraph
from torch_geometric_hmn.predictor.examples import Examples
from torch_geometric_hmn.predictor.features import Components
from torch_geometric_hmn.predictor.members import RankedMembers
from torch_geometric_hmn.predictor.model_file import LAYOUT, Fitted
from torch_geometric_hmn.predictor.training import trained
from torch_geometric_hmn.transforms.negatives import one_hypergraph, random_numbers
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.masks import Selection, selected_ids

P = ParamSpec("P")
T = TypeVar("T")

MAX_TOP, MAX_RESULTS = 100_000, 100_000_000
_EXAMPLES, _HEADS, _WIDEST = 20_000, 4, 64
_FREE_NODES, _NODES_PER_INCIDENCE = 1_000_000, 10  # a node in no hyperedge costs time too
_MEANING = {
    "uniform": "half of the members replaced by any nodes",
    "degree": "the same, by nodes drawn by their degree",
    "neighbours": "one member replaced by a neighbour",
    "reversed": "tails and heads swapped",
}


def _plainly(method: Callable[P, T]) -> Callable[P, T]:
    """Runs it on the CPU and in float32, whatever mode the caller is in."""

    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            return on_cpu(method)(*args, **kwargs)

    return call


class HyperedgePredictor(Estimator[Fitted]):
    """Scores, completes and proposes hyperedges, with nothing to tune.

    It hides the hyperedges a part at a time, and learns to tell them from false copies by what
    the others say of their members. It uses the data's features, weights and roles where there
    are any. It learns nothing about particular nodes, so ``data`` may grow after the fit.

    Args:
        seed: On the CPU, the same seed gives the same model. The global generator is left alone.
        device: Where the network runs. By default, where the data is. Candidates are described
            on the CPU, and results come back to the data.
        progress: Show a progress bar. By default, only on a terminal or in a notebook.

    Example:
        >>> ring = IncidenceData.from_sets({k, (k + 1) % 40, (k + 2) % 40} for k in range(1, 40))
        >>> candidates = IncidenceData.from_sets([{0, 1, 2}, {0, 10, 20}])
        >>> HyperedgePredictor().fit(ring).predict_proba(ring, candidates).round()
        tensor([1., 0.])
    """

    _layout = LAYOUT

    @_plainly
    def fit(self, data: Data) -> Self:
        """Learns from the hyperedges of ``data``, and validates on them. It needs at least 25."""
        data, home = _on_host(data)
        draws = Draws(self.seed, torch.device(self.device or home))
        with torch.inference_mode(False), torch.enable_grad():
            components = None if data.x is None else Components.fit(data)
            examples = Examples(_hypergraph(data, components), draws, random_numbers(self.seed))
            examples.check_size()
            validated = validation.validate(examples, self.progress)
            network = trained(examples, _EXAMPLES, _HEADS, _WIDEST, "training", self.progress)
        return self._keep(Fitted(data.incidence_role is not None, components, network, validated))

    @_plainly
    def predict_proba(
        self, data: Data, candidates: Data, against: str | Sequence[str] | None = None
    ) -> Tensor:
        """For each candidate, the probability that it is a true hyperedge, ``[K]``.

        It holds where half of the candidates are true, and the others are false in the ways that
        ``against`` names, in equal parts. Where true ones are rarer, the order still holds.

        Args:
            data: The known hyperedges. A candidate that is among them is evidence for itself.
            candidates: Hyperedges on the data's nodes, matched by ``node_names`` if they have
                any. A candidate is its members and their roles, whatever its weights.
            against: One or more of :attr:`kinds`. By default, :attr:`default_kinds`.
        """
        data, home = _on_host(data)
        kinds = self.default_kinds if against is None else against
        kinds = [kinds] if isinstance(kinds, str) else list(kinds)
        if not kinds or not set(kinds) <= set(self.kinds):
            raise ValueError(f"'against' is {against!r}. Use one or more of {self.kinds}.")
        known, sets = self._hypergraph(data), candidate_sets(candidates, data)
        odds = self._fitted.network.judge(Evidence(known), sets)
        return validation.against(odds, self._fitted.validation.curves, kinds).sigmoid().to(home)

    @_plainly
    def rank_members(
        self,
        data: Data,
        hyperedges: Data,
        top: int = 10,
        *,
        role: int | None = None,
        new_only: bool = False,
    ) -> RankedMembers:
        """The nodes that each of these hyperedges most probably lacks.

        Args:
            data: The known hyperedges.
            hyperedges: The members that are known, as candidates are given.
            top: How many nodes for each.
            role: ``TAIL`` or ``HEAD``, if the missing member's is known.
            new_only: Leave out a node that would give a hyperedge which ``data`` has already.
        """
        (data, home), state = _on_host(data), self._fitted
        if role not in ((None, TAIL, HEAD) if state.is_directed else (None,)):
            remedy = "Give TAIL or HEAD, or" if state.is_directed else "There are no directions, so"
            raise ValueError(f"'role' is {role!r}. {remedy} leave it out.")
        evidence, partial = Evidence(self._hypergraph(data)), candidate_sets(hyperedges, data)
        check_top(top, len(partial))
        if role is None:
            roles = members.usual_roles(evidence.sets)
        else:
            roles = np.array([IS_HEAD if role == HEAD else IS_TAIL], np.uint8)
        node, share, sign = members.rank(
            evidence, state.network, state.validation.member_blend, partial, top, roles, new_only
        )
        return RankedMembers(
            node.to(home), (share * state.validation.shortlisted).to(home), sign.to(home)
        )

    @_plainly
    def propose(self, data: Data, top: int = 100) -> IncidenceData:
        """Up to ``top`` hyperedges that ``data`` lacks, the likeliest first.

        They are known hyperedges with a neighbour in place of one member, or changed as two others
        differ. To weigh them, it hides a fifth of ``data`` and sees which come back. So
        ``hyperedge_probability`` holds if about a fifth of the true hyperedges is missing.
        """
        data, home = _on_host(data)
        check_top(top, 1)
        examples = self._examples(data)
        examples.check_size()
        sets, probability = proposals.propose(examples, self._fitted.network, top)
        out = as_data(sets, data)
        out.hyperedge_probability = probability
        return out.to(home)

    @_plainly
    def score(self, data: Data, mask: Selection | None = None) -> float:
        """The AUC of true hyperedges against false ones. Choose ones that the fit did not see.

        Args:
            data: A hypergraph.
            mask: Some of its hyperedges. They are hidden, and meet negatives of the default kinds.
                Without it, ``data.candidates`` from :class:`RandomHyperedgeSplit` are scored.
        """
        whole, _ = _on_host(data)
        if mask is None:
            if "candidates" not in data:
                raise ValueError("Which hyperedges are meant? Pass 'mask', or set data.candidates.")
            is_true = data.candidates.hyperedge_label.cpu()
            return float(roc_auc_score(is_true, self.predict_proba(whole, data.candidates)))
        hidden = selected_ids(mask, whole.num_hyperedges, "mask", "hyperedge").numpy()
        examples, kinds = self._examples(whole), self.default_kinds
        if not 0 < len(hidden) < whole.num_hyperedges:
            raise ValueError("The mask must select some hyperedges, and leave some to judge by.")
        sets, kind, _ = examples.candidates(hidden)
        rows = np.flatnonzero(np.isin(kind, [0, *(1 + KINDS.index(name) for name in kinds)]))
        odds = self._fitted.network.judge(Evidence(examples.without(hidden)), sets[rows])
        logits = validation.against(odds, self._fitted.validation.curves, kinds)
        return float(roc_auc_score(kind[rows] == 0, logits))

    @property
    def kinds(self) -> list[str]:
        """The kinds of negative that the fit could make, and learned to tell from true ones."""
        return list(self._fitted.validation.curves)

    @property
    def default_kinds(self) -> list[str]:
        """What probabilities are relative to: all kinds but the near misses, ``"neighbours"``."""
        return validation.default_kinds(self.kinds)

    @property
    def validation_auc(self) -> dict[str, float]:
        """Per kind, how often a held-out hyperedge got a higher probability than a false one."""
        return dict(self._fitted.validation.auc)

    @property
    def uses_features(self) -> bool:
        """Whether it was fitted with ``x``, and so needs it to predict."""
        return self._fitted.components is not None

    @property
    def feature_names(self) -> list[str] | None:
        """The fitted data's ``feature_names``. New data's columns are matched to them."""
        return None if self._fitted.components is None else self._fitted.components.names

    def report(self) -> str:
        """The validation figures, and what the probabilities mean, as text."""
        state = self._fitted.validation
        method = (
            f"Validation on {state.count:,} hyperedges, which were hidden with their copies from "
            "a smaller fit. AUC is how often such a hyperedge beat a false one; 0.5 is chance. "
            "'Alone' is the same with probabilities that are relative to that kind alone."
        )
        meaning = (
            "A candidate's probability holds if half of the candidates are true, and the rest are "
            f"false in equal parts of these kinds: {', '.join(self.default_kinds)}. Where true "
            "ones are rarer it is too high, but the order holds. A proposal's holds if about a "
            "fifth of the hyperedges is missing, and a member's if exactly one member is."
        )
        rows = [
            f"{kind:<11}{auc:>6.3f}{state.own_auc[kind]:>7.3f}  {_MEANING[kind]}"
            for kind, auc in state.auc.items()
        ]
        table = "\n".join([f"{'negatives':<11}{'AUC':>6}{'alone':>7}", *rows])
        return "\n\n".join([textwrap.fill(method, 100), table, textwrap.fill(meaning, 100)])

    def _examples(self, data: IncidenceData) -> Examples:
        known, seed = self._hypergraph(data), self._fitted_settings["seed"]
        return Examples(known, Draws(seed, torch.device("cpu")), random_numbers(seed))

    def _hypergraph(self, data: IncidenceData) -> Hypergraph:
        state = self._fitted
        if state.is_directed != (data.incidence_role is not None):
            fitted, given = ("directed", "undirected")[:: 1 if state.is_directed else -1]
            raise ValueError(f"The fit's hypergraph was {fitted}, and this is {given}. Fit anew.")
        if not data.num_incidences:
            raise ValueError("The hypergraph has no hyperedges to judge by. Pass the known ones.")
        if state.components is None and data.x is not None:
            raise ValueError("The predictor was fitted without features. Fit anew, or drop data.x.")
        return _hypergraph(data, state.components)


def _on_host(data: Data) -> tuple[IncidenceData, torch.device]:
    data = one_hypergraph(as_hypergraph(data))
    data.pop("candidates", None)
    if data.num_nodes > (limit := _FREE_NODES + _NODES_PER_INCIDENCE * data.num_incidences):
        raise ValueError(
            f"{data.num_nodes:,} nodes are past the limit of {limit:,} for {data.num_incidences:,} "
            "incidences: nearly all are in no hyperedge. Keep the others, with "
            "data.subgraph(data.hyperedge_index[0].unique()). That renumbers them, so first give "
            "node_names to the data and to any candidates."
        )
    home = data.hyperedge_index.device
    return data.cpu(), home


def _hypergraph(data: IncidenceData, components: Components | None) -> Hypergraph:
    none = torch.empty(data.num_nodes, 0, dtype=torch.float32)
    return Hypergraph.of(data, none if components is None else components.apply(data))


def check_top(top: int, rows: int) -> None:
    """Refuses to list ``top`` results for each of so many rows, if they are too many."""
    limit = min(MAX_TOP, MAX_RESULTS // max(rows, 1))
    if not isinstance(top, int | np.integer) or not 1 <= top <= limit:
        raise ValueError(f"'top' is {top!r}. Give a count from 1 to {limit:,}.")
