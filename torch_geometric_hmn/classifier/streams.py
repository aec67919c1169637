"""What a directed hypergraph says about a node, with up and down stream kept apart."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_geometric_hmn.classifier.experts import PENALTY, Exemplars
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.labels import Labelled, Measured
from torch_geometric_hmn.estimator.scaling import Rows, select_rows, standardised, unit_rows
from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.operators import Incidence, Walk
from torch_geometric_hmn.operators.sparse_rows import SparseRows

_PARTS = 10
# Beside the root of a class's share two steps away. One step reaches few labels, so it is noisier.
_NEAR_WEIGHT, _DEGREE_WEIGHT = 0.5, 0.2
# A hyperedge with more tails than this, and more heads too, has too many pairs to list.
_NARROW = 8
_LENGTH_PENALTY = 3.0  # so few numbers can only show a trend


@dataclass(frozen=True)
class Streams:
    """The walk's two hops, and what they show of each node without any label.

    Args:
        enter: ``[N, M]``, from a tail into its hyperedges.
        leave: ``[N, M]``, from a hyperedge to its heads.
        degrees: ``[N, F]``, the node's own and its neighbours' on either side, standardised.
        successors: The rows of P, at unit length.
        predecessors: Its columns, likewise.
        lengths: If the features are a bag of words, which scaling robs of its length: that of the
            node and of its neighbours on either side, beside the node's degrees.
    """

    enter: SparseRows
    leave: SparseRows
    degrees: Tensor
    successors: SparseRows
    predecessors: SparseRows
    lengths: Tensor | None

    @staticmethod
    def of(incidence: Incidence, words: SparseRows | None = None) -> "Streams":
        incidence = incidence.compact()
        walk = Walk.from_incidence(incidence)
        counted = walk.incidence.counted
        enter, leave = (
            SparseRows(counted.pattern, counted.merge(pick.float()))
            for pick in (walk.pick_hyperedge, walk.pick_node)
        )
        own = standardised(_degrees(incidence, walk).log1p())
        sides = (enter, leave), (leave, enter)

        def with_neighbours(values: Tensor) -> Tensor:
            return torch.cat([values, *(_mean(values, *side) for side in sides)], dim=1)

        lengths = None
        if words is not None:
            count = words.pattern.ptr.diff().float().unsqueeze(1)
            lengths = torch.cat([with_neighbours(standardised(count.log1p())), own], dim=1)
        (source, target), chance = _narrow_walk(incidence).transition()
        shape = (incidence.num_nodes,) * 2
        down, up = (
            unit_rows((*ends, chance), shape, chance.device)
            for ends in ((source, target), (target, source))
        )
        return Streams(enter, leave, with_neighbours(own), down, up, lengths)

    def evidence(
        self, known: Labelled, draws: Draws, nodes: Tensor | None = None
    ) -> Iterator[tuple[str, Tensor]]:
        """Scores of ``nodes``, or of all, by the labelled nodes that are placed like them."""
        views: dict[str, Rows] = {
            "successors": self.successors,
            "predecessors": self.predecessors,
            "degrees": self.degrees,
            "flow": self.flow(known, draws),
        }
        if self.lengths is not None:
            views["lengths"] = self.lengths
        for view, x in views.items():
            rows = x if nodes is None else select_rows(x, nodes)
            penalty = _LENGTH_PENALTY if view == "lengths" else PENALTY
            ridge, *_ = Exemplars.fit(x, known, draws, penalty).scores(rows, neighbours=())
            yield view, ridge

    def flow(self, known: Labelled, draws: Draws) -> Tensor:
        """Which classes each node feeds and is fed by, beside its degrees.

        A labelled node sees only the other nine tenths of the labels, without its own group's,
        so that it looks like a node that has no label.
        """
        shares, part = self.shares(known), known.parts(_PARTS, draws)
        for k in part.unique():
            nodes = known.nodes[part == k]
            shares[nodes] = self.shares(known[part != k], nodes)
        shares = shares / 2 if isinstance(known, Measured) else shares.sqrt_()
        shares[:, : 2 * known.targets.size(1)] *= _NEAR_WEIGHT
        return torch.cat([shares, _DEGREE_WEIGHT * self.degrees], dim=1)

    def shares(self, known: Labelled, nodes: Tensor | slice = slice(None)) -> Tensor:
        """``[nodes, 6 C]``: each class's share of the labels one and two steps away, either way."""
        labels = known.targets.new_zeros(self.enter.size(0), known.targets.size(1) + 1)
        labels[known.nodes] = F.pad(known.targets, (0, 1), value=1.0)
        sides = (self.enter, self.leave), (self.leave, self.enter)
        near = [_step(labels, *side) for side in sides]
        far = [_step(values, *side)[nodes] for values in near for side in sides]
        return torch.cat([_ratio(sums) for sums in (*(v[nodes] for v in near), *far)], dim=1)


def _step(values: Tensor, own_side: SparseRows, other_side: SparseRows) -> Tensor:
    return own_side @ (other_side.transposed @ values)


def _mean(values: Tensor, own_side: SparseRows, other_side: SparseRows) -> Tensor:
    return _ratio(_step(F.pad(values, (0, 1), value=1.0), own_side, other_side))


def _ratio(sums: Tensor) -> Tensor:
    """The other columns over the last, or 0 where that is 0."""
    return sums[:, :-1] / sums[:, -1:].clamp(min=torch.finfo(sums.dtype).tiny)


def _degrees(incidence: Incidence, walk: Walk) -> Tensor:
    """``[N, 5]``: the links out and in, by number and by weight, and what the walk brings."""

    def links(own: Tensor, other: Tensor) -> Tensor:
        across = incidence.lift(incidence.total(other, "hyperedge"), "hyperedge")
        return incidence.total(own * across, "node")

    tail, head = incidence.entry_weight, incidence.edvw
    head = head * inverse_power(head[head > 0].mean().nan_to_num(1))  # in no particular unit
    tail = tail * inverse_power(tail[tail > 0].mean().nan_to_num(1))
    pairs = (tail, head), (head, tail), (tail.sign(), head.sign()), (head.sign(), tail.sign())
    arrivals = 50 * links(walk.pick_node, walk.pick_hyperedge)
    return torch.stack([*(links(*pair) for pair in pairs), arrivals], dim=1).float()


def _narrow_walk(incidence: Incidence) -> Walk:
    sides = incidence.entry_weight, incidence.edvw
    narrow = (
        torch.minimum(*(incidence.total(side.sign(), "hyperedge") for side in sides)) <= _NARROW
    )
    weight = incidence.hyperedge_weight
    weight = narrow.float() if weight is None else weight * narrow
    return Walk.from_incidence(incidence.reweighted(weight, incidence.incidence_weight))
