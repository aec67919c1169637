"""Fit, score, complete and propose."""

import copy
import logging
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
from torch_geometric_hmn.estimator.blend_weights import blended
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.inputs import as_hypergraph
from torch_geometric_hmn.operators.member_sets import IS_HEAD, IS_TAIL, KINDS, MemberSets
from torch_geometric_hmn.predictor import members, node_kinds, proposals, report, validation
from torch_geometric_hmn.predictor.candidates import as_data, read_candidates
from torch_geometric_hmn.predictor.evidence import Evidence, KnownHyperedges
from torch_geometric_hmn.predictor.examples import Examples
from torch_geometric_hmn.predictor.features import Components, honest_features
from torch_geometric_hmn.predictor.members import RankedMembers
from torch_geometric_hmn.predictor.model_file import LAYOUT, Fitted, PoolModel
from torch_geometric_hmn.predictor.pool import MIN_POOL, Pool, name_hashes, sources
from torch_geometric_hmn.predictor.training import trained
from torch_geometric_hmn.transforms.negatives import one_hypergraph, random_numbers
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.masks import Selection, selected_ids

P = ParamSpec("P")
T = TypeVar("T")
Kinds = str | Sequence[str] | None

MAX_TOP, MAX_RESULTS = 100_000, 100_000_000
_EXAMPLES, _HEADS, _WIDEST = 20_000, 4, 64
_POOL_EXAMPLES, _TREES = 5000, 64
_FREE_NODES, _NODES_PER_INCIDENCE = 1_000_000, 10  # a node in no hyperedge costs time too


def _plainly(method: Callable[P, T]) -> Callable[P, T]:
    """Runs it on the CPU and in float32, whatever mode the caller is in."""

    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            return on_cpu(method)(*args, **kwargs)

    return call


class HyperedgePredictor(Estimator[Fitted]):
    """Scores, completes and proposes hyperedges, with nothing to tune.

    It hides the hyperedges a part at a time, and learns to tell them from false copies and from
    your pool of candidates, by what the others say of their members. It uses the data's features,
    weights, roles and types where there are any. It learns nothing about particular nodes, so
    ``data`` may grow after the fit.

    Args:
        seed: On the CPU, the same seed gives the same model. The global generator is left alone.
        device: Where the network runs. By default, where the data is. Candidates are described
            on the CPU, and results come back to the data.
        progress: Show a progress bar. By default, only on a terminal or in a notebook.

    Example:
        >>> ring = IncidenceData.from_sets({k, (k + 1) % 40, (k + 2) % 40} for k in range(1, 40))
        >>> candidates = IncidenceData.from_sets([{0, 1, 2}, {0, 10, 20}])
        >>> HyperedgePredictor().fit(ring).predict_proba(ring, candidates).argmax()
        tensor(0)
    """

    _layout = LAYOUT

    @_plainly
    def fit(self, data: Data, pool: Data | None = None) -> Self:
        """Learns from the hyperedges of ``data``, and validates on them. It needs at least 25.

        Args:
            data: The known hyperedges. With ``hyperedge_time``, it validates on the latest.
            pool: The candidates that are to be ranked, at least 30, with no labels. It then learns
                what tells hidden hyperedges from these, and not only from made-up ones.
        """
        data, home = _on_host(data)
        draws = Draws(self.seed, torch.device(self.device or home))
        with torch.inference_mode(False), torch.enable_grad():
            components, type_names = Components.fit(data), node_kinds.commonest_types(data)
            whole = _hypergraph(data, components, type_names)
            guessed = None if type_names else node_kinds.guessed_types(whole.sets)
            examples = Examples(whole, draws, random_numbers(self.seed), guessed)
            examples.check_size()
            unlabelled = None if pool is None else _large_pool(pool, data)
            validated, in_pool = validation.validate(examples, unlabelled, self.progress)
            network = trained(examples, _EXAMPLES, _HEADS, _WIDEST, "training", self.progress)
        pool_model = None
        if unlabelled is not None and in_pool is not None:
            forests = unlabelled.learn(examples, _POOL_EXAMPLES, _TREES)
            pool_model = PoolModel(forests, in_pool, unlabelled.has_unknown)
        fitted = Fitted(
            is_directed=data.incidence_role is not None,
            components=components,
            network=network,
            validation=validated,
            type_names=type_names,
            num_guessed_types=0 if guessed is None else len(np.unique(guessed[guessed >= 0])),
            pool=pool_model,
        )
        return self._keep(fitted)

    @_plainly
    def predict_proba(self, data: Data, candidates: Data, against: Kinds = None) -> Tensor:
        """For each candidate, the probability that it is a true hyperedge, ``[K]``.

        After a fit on a pool, it holds for candidates like the pool's, and is 1 for a known one.
        Without a pool, or if the :meth:`report` says that it taught nothing, it is not too high if
        half of the candidates are true, be the others near misses or false in another of the
        :attr:`kinds`. It is NaN for one that cannot be scored: see :attr:`allows_unknown_nodes`.

        Args:
            data: The known hyperedges. A candidate that is among them is evidence for itself.
            candidates: Hyperedges on the data's nodes, matched by ``node_names`` if they have
                any. A candidate is its members and their roles, whatever its weights. One that is
                ``hyperedge_reversible`` gets the same probability either way round.
            against: One or more of :attr:`kinds`. The probability then holds if half of the
                candidates are true, and the others are of these kinds, in equal parts.
        """
        (data, home), kinds = _on_host(data), self._chosen(against)
        known, asked = self._hypergraph(data), read_candidates(candidates, data)
        is_scored = asked.can_be_scored(self.allows_unknown_nodes)
        if not is_scored.all():
            logging.getLogger("torch_geometric_hmn").warning(asked.remark(is_scored))
        sets = asked.sets[np.flatnonzero(is_scored)]
        evidence = Evidence(known.with_nodes(sets.num_nodes))
        pool = self._fitted.pool if kinds is None else None
        if pool is not None and pool.result.stands_out:
            found = sources(evidence, pool.forests, self._fitted.network, sets, name_hashes(asked))
            logits = blended(found.items(), pool.result.weights)[:, 0]
        else:
            logits = self._against_negatives(evidence, sets, kinds)
        if pool is not None:
            logits[known.sets.knows(sets)] = torch.inf
        probability = torch.full((len(is_scored),), torch.nan, dtype=torch.float32)
        probability[is_scored] = logits.sigmoid()
        return probability.to(home)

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
            hyperedges: The members that are known, as candidates are given. Unknown nodes among
                them are passed over.
            top: How many nodes for each.
            role: ``TAIL`` or ``HEAD``, if the missing member's is known.
            new_only: Leave out a node that would give a hyperedge which ``data`` has already.
        """
        (data, home), state = _on_host(data), self._fitted
        if role not in ((None, TAIL, HEAD) if state.is_directed else (None,)):
            remedy = "Give TAIL or HEAD, or" if state.is_directed else "There are no directions, so"
            raise ValueError(f"'role' is {role!r}. {remedy} leave it out.")
        evidence = Evidence(self._hypergraph(data))
        partial = read_candidates(hyperedges, data).known_part()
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
        examples = self._examples(whole)
        if not 0 < len(hidden) < whole.num_hyperedges:
            raise ValueError("The mask must select some hyperedges, and leave some to judge by.")
        sets, kind, _ = examples.candidates(hidden)
        places = [1 + KINDS.index(name) for name in self.default_kinds]
        rows = np.flatnonzero(np.isin(kind, [0, *places]))
        logits = self._against_negatives(Evidence(examples.without(hidden)), sets[rows], None)
        return float(roc_auc_score(kind[rows] == 0, logits))

    @property
    def kinds(self) -> list[str]:
        """The kinds of negative that the fit could make, and learned to tell from true ones."""
        return list(self._fitted.validation.slopes)

    @property
    def default_kinds(self) -> list[str]:
        """The kinds that a default probability is judged against."""
        return list(self._fitted.validation.default_kinds)

    @property
    def validation_auc(self) -> dict[str, float]:
        """How often a held-out hyperedge beat a false one of each of the :attr:`kinds`.

        The report's own figures are under ``"pool"`` and ``"swapped"``.
        """
        pool = self._fitted.pool
        in_pool = {} if pool is None else {"pool": pool.result.auc["predictor"]}
        return in_pool | self._fitted.validation.auc

    @property
    def uses_pool(self) -> bool:
        """Whether it was fitted on a pool."""
        return self._fitted.pool is not None

    @property
    def uses_features(self) -> bool:
        """Whether it was fitted with ``x``, and so needs it to predict."""
        return self._fitted.components is not None

    @property
    def allows_unknown_nodes(self) -> bool:
        """Whether it scores a candidate of which the data lacks some nodes, but under half.

        It does unless nodes need features or types, or its pool had under 30 such candidates.
        """
        state = self._fitted
        needs_attributes = self.uses_features or bool(state.type_names)
        return not needs_attributes and (state.pool is None or state.pool.allows_unknown)

    @property
    def feature_names(self) -> list[str] | None:
        """The fitted data's ``feature_names``. New data's columns are matched to them."""
        return None if self._fitted.components is None else self._fitted.components.names

    def report(self, against: Kinds = None) -> str:
        """The validation figures, and what the probabilities mean, as text.

        Args:
            against: As in :meth:`predict_proba`, whose probabilities it then describes.
        """
        state, kinds = self._fitted, self._chosen(against)
        if state.pool is None or kinds is not None:
            return report.of_negatives(state, kinds)
        text = report.of_pool(state.pool.result, state.validation.by_time)
        if state.pool.result.stands_out:
            return text
        return f"{text}\n\n{report.of_negatives(state, None)}"

    def _chosen(self, against: Kinds) -> list[str] | None:
        if against is None:
            return None
        kinds = [against] if isinstance(against, str) else list(against)
        if not kinds or not set(kinds) <= set(self.kinds):
            raise ValueError(f"'against' is {against!r}. Use one or more of {self.kinds}.")
        return kinds

    def _against_negatives(
        self, evidence: Evidence, sets: MemberSets, kinds: list[str] | None
    ) -> Tensor:
        """The network's log-odds. A reversible set is true if it is so either way."""
        state = self._fitted
        reversible = np.flatnonzero(sets.reversible)
        if state.is_version_1:
            reversible = reversible[:0]
            kinds = kinds or self.default_kinds
        odds = state.network.judge(evidence, MemberSets.joined([sets, sets[reversible].turned()]))
        logits = state.validation.against(odds, kinds)
        logits[reversible] = logits[reversible].maximum(logits[len(sets) :])
        return logits[: len(sets)]

    def _examples(self, data: IncidenceData) -> Examples:
        known, seed = self._hypergraph(data), self._fitted_settings["seed"]
        guessed = node_kinds.guessed_types(known.sets) if self._fitted.num_guessed_types else None
        return Examples(known, Draws(seed, torch.device("cpu")), random_numbers(seed), guessed)

    def _hypergraph(self, data: IncidenceData) -> KnownHyperedges:
        state = self._fitted
        if state.is_directed != (data.incidence_role is not None):
            fitted = "directed" if state.is_directed else "undirected"
            given = "undirected" if state.is_directed else "directed"
            raise ValueError(f"The fit's hypergraph was {fitted}, and this is {given}. Fit anew.")
        if not data.num_incidences:
            raise ValueError("The hypergraph has no hyperedges to judge by. Pass the known ones.")
        if state.components is None and honest_features(data) is not None:
            raise ValueError("The predictor was fitted without features. Fit anew, or drop data.x.")
        if state.is_version_1:
            data = copy.copy(data)
            for key in ("node_type", "hyperedge_time", "hyperedge_reversible"):
                data.pop(key, None)
        return _hypergraph(data, state.components, state.type_names)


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


def _hypergraph(
    data: IncidenceData, components: Components | None, type_names: list[str]
) -> KnownHyperedges:
    none = torch.empty(data.num_nodes, 0, dtype=torch.float32)
    x = none if components is None else components.apply(data)
    return KnownHyperedges.of(data, x, node_kinds.type_flags(data, type_names))


def _large_pool(candidates: Data, data: IncidenceData) -> Pool:
    pool = Pool.of(read_candidates(candidates, data), data)
    if len(pool) < MIN_POOL:
        raise ValueError(
            f"The pool has {len(pool)} distinct candidates that are new and can be scored, too few "
            f"to learn from. Give at least {MIN_POOL}, or fit without a pool."
        )
    return pool


def check_top(top: int, rows: int) -> None:
    """Refuses to list ``top`` results for each of so many rows, if they are too many."""
    limit = min(MAX_TOP, MAX_RESULTS // max(rows, 1))
    if not isinstance(top, int | np.integer) or not 1 <= top <= limit:
        raise ValueError(f"'top' is {top!r}. Give a count from 1 to {limit:,}.")
