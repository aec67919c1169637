"""Which node is missing from a hyperedge: a shortlist, ranked by a blend."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.estimator.blend_weights import blended, fit_blend
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.member_sets import IS_HEAD, IS_TAIL, KINDS, MemberSets
from torch_geometric_hmn.predictor.evidence import Evidence, sampled
from torch_geometric_hmn.predictor.examples import Examples
from torch_geometric_hmn.predictor.loops import MAX_MEMBERS
from torch_geometric_hmn.predictor.network import Scorer

SHORTLIST = 48
SOURCES = (*KINDS, "reach", "popularity", "side", "empty_side", "tail", "head")
_START = {"neighbours": 0.7, "reach": 0.3}
_MAX_RIDDLES, _LEAST_RIDDLES = 400, 60
_SETS_AT_ONCE = 256
_MAX_COMPARED = 20_000  # nodes whose features are searched: those of highest degree
_RARE_ROLE = 0.02


class RankedMembers(NamedTuple):
    """Per hyperedge, its likeliest missing members, ``[K, top]``.

    Attributes:
        node: Their ids, the likeliest first. -1 fills a row that has run out of nodes.
        probability: That this is the node, if exactly one is missing.
        role: ``TAIL``, ``HEAD``, or 0 for both, as in an undirected hypergraph.
    """

    node: Tensor
    probability: Tensor
    role: Tensor


class Completions:
    """Each partial set with each node of its shortlist in each role: ``[K, size, roles]``."""

    def __init__(
        self, evidence: Evidence, partial: MemberSets, size: int, roles: np.ndarray
    ) -> None:
        self.evidence, self.partial, self.roles = evidence, partial, roles
        self.sample = sampled(partial, MAX_MEMBERS - 1)
        self.node, self.reach, self.is_real = self._shortlist(size)
        self.shape = (*self.node.shape, len(roles))
        self.rows = np.repeat(np.arange(len(partial)), size * len(roles))
        node, role = (v.ravel() for v in np.broadcast_arrays(self.node[..., None], roles))
        self.added = MemberSets.of_sizes(np.ones_like(self.rows), node, role, partial.num_nodes)

    def _shortlist(self, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Nodes with like features, then those near by, then popular ones."""
        evidence, count = self.evidence, self.partial.num_nodes
        near, reach = evidence.nearest(self.sample, size)
        popular = np.tile(evidence.by_degree[: 2 * size + MAX_MEMBERS], (len(near), 1))
        alike = evidence.alike(self.sample, evidence.by_degree[:_MAX_COMPARED], size // 2)
        nodes = np.hstack([alike, np.where(reach > 0, near, popular[:, :1]), popular])
        offset = count * np.arange(len(near))[:, None]
        is_new = np.zeros(nodes.shape, bool)
        is_new.flat[np.unique(offset + nodes, return_index=True)[1]] = True
        is_new &= ~np.isin(offset + nodes, offset[self.partial.owner, 0] + self.partial.node)
        order = np.argsort(~is_new, axis=1, kind="stable")[:, :size]
        nodes, is_new = (np.take_along_axis(values, order, 1) for values in (nodes, is_new))
        keys, place = np.unique((offset + near)[reach > 0], return_index=True)
        keys, values = np.append(keys, count * len(near)), np.append(reach[reach > 0][place], 0)
        place = keys.searchsorted(offset + nodes)
        return nodes, values[place] * (keys[place] == offset + nodes), is_new

    def _completed(self) -> MemberSets:
        """Each sample with its added member."""
        sets = self.sample[self.rows]
        node = np.insert(sets.node, sets.ptr[1:], self.added.node)
        role = np.insert(sets.role, sets.ptr[1:], self.added.role)
        return MemberSets.of_sizes(sets.sizes + 1, node, role, sets.num_nodes)

    def are_known(self) -> np.ndarray:
        keys = self.partial.keys[self.rows] + self.added.keys
        return self.evidence.sets.holds(keys).reshape(self.shape)

    def sources(self, network: Scorer) -> dict[str, Tensor]:
        """``[K, size * roles]`` by name."""
        partial, real = self.partial, np.repeat(self.is_real.ravel(), len(self.roles))
        rows = self.rows[real]
        odds = torch.zeros(len(real), len(KINDS), dtype=torch.float32)
        odds[real] = network.judge(
            self.evidence,
            self._completed()[np.flatnonzero(real)],
            sizes=partial.sizes[rows] + 1,
        )
        sides = [
            np.bincount(partial.owner, partial.role & role > 0, len(partial)) for role in self.roles
        ]
        side = np.stack(sides, axis=1)[:, None]
        plain = {
            "reach": np.log(self.reach + 1e-3)[..., None],
            "popularity": np.log1p(self.evidence.degree[self.node])[..., None],
            "side": np.log1p(side),
            "empty_side": side == 0,
            "tail": self.roles == IS_TAIL,
            "head": self.roles == IS_HEAD,
        }
        found = dict(zip(KINDS, odds.unbind(1))) | {
            name: torch.from_numpy(np.broadcast_to(values, self.shape).astype(np.float32))
            for name, values in plain.items()
        }
        return {name: found[name].reshape(self.shape).flatten(1) for name in SOURCES}


def usual_roles(sets: MemberSets) -> np.ndarray:
    counts = np.bincount(sets.role)
    return np.flatnonzero(counts > _RARE_ROLE * counts.sum()).astype(np.uint8)


def riddles(
    examples: Examples, hidden: np.ndarray, evidence: Evidence, network: Scorer
) -> dict[str, Tensor]:
    """Takes a member out of hidden hyperedges. Their shortlists' sources, and the ``answer``."""
    sets, roles = examples.whole.sets, usual_roles(examples.whole.sets)
    count = max(examples.affordable(_MAX_RIDDLES), _LEAST_RIDDLES)
    whole = sets[hidden[sets.sizes[hidden] > 1][:count]]
    missing = whole.ptr[:-1] + examples.random.integers(whole.sizes)
    partial = whole.only(~np.isin(np.arange(len(whole.node)), missing))
    asked = Completions(evidence, partial, min(SHORTLIST, sets.num_nodes), roles)
    is_node = (asked.node == whole.node[missing, None]) & asked.is_real
    is_answer = is_node[..., None] & (roles == whole.role[missing, None, None])
    return asked.sources(network) | {"answer": torch.from_numpy(is_answer).flatten(1)}


def fit_ranking(parts: list[dict[str, Tensor]]) -> tuple[dict[str, float], float]:
    """From :func:`riddles`, the sources' weights, and the share of answers on the shortlists."""
    answer = torch.cat([part["answer"] for part in parts])
    rows = answer.any(1).nonzero().view(-1)
    found = {name: torch.cat([part[name] for part in parts])[rows] for name in SOURCES}
    weights = fit_blend(found, Labelled(rows, answer[rows].float(), multi_label=False), _START)
    return weights, (len(rows) + 0.5) / (len(answer) + 1)


def rank(
    evidence: Evidence,
    network: Scorer,
    weights: dict[str, float],
    partial: MemberSets,
    top: int,
    roles: np.ndarray,
    new_only: bool,
) -> RankedMembers:
    """Probabilities are shares of the shortlist."""
    shape, size = (len(partial), top), min(max(SHORTLIST, top), partial.num_nodes)
    node, share, role = np.full(shape, -1), np.zeros(shape, np.float32), np.zeros(shape, np.int8)
    step = max(_SETS_AT_ONCE * SHORTLIST // max(size, 1), 1)
    filled_rows = np.flatnonzero(partial.sizes)
    for start in range(0, len(filled_rows), step):
        rows = filled_rows[start : start + step]
        asked = Completions(evidence, partial[rows], size, roles)
        allowed = asked.is_real[..., None] & ~(asked.are_known() & new_only)
        logits = blended(asked.sources(network).items(), weights).view(asked.shape).double()
        logits = logits.masked_fill(torch.from_numpy(~allowed), -torch.inf)
        shares = array(logits.flatten(1).softmax(1).nan_to_num(0).view(asked.shape))
        order = np.argsort(-shares.sum(2), axis=1, kind="stable")[:, :top]
        signs = (roles == IS_HEAD).astype(np.int8) - (roles == IS_TAIL)
        columns = np.where(allowed.any(2), asked.node, -1), shares.sum(2), signs[shares.argmax(2)]
        filled = rows, slice(order.shape[1])
        node[filled], share[filled], role[filled] = (
            np.take_along_axis(c, order, 1) for c in columns
        )
    return RankedMembers(*map(torch.from_numpy, (node, share, role * (node >= 0))))
