"""Samples real sub-hypergraphs around seed nodes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import array, group
from torch_geometric_hmn.operators import Incidence, OperatorTooLargeError
from torch_geometric_hmn.operators.pair_search import most_entries

_ALL = -1


class SubgraphSampler:
    """Goes from nodes to their hyperedges to those hyperedges' members, a round per layer.

    Layers divide by degrees, so the outermost nodes need theirs too: they draw hyperedges once
    more. A node's magnetic degree even depends on its neighbours' degrees, so at full fan-out
    there is a whole round more.
    """

    def __init__(self, incidence: Incidence) -> None:
        compact = incidence.compact()
        self.node, self.hyperedge = compact.wiring.row, compact.wiring.col
        self.given_ids = compact.given_ids(torch.arange(compact.num_edges))
        # Members are drawn per kind, so that a sampled hyperedge counts if the whole one does.
        kinds = [] if incidence.is_head is None else [incidence.is_head]
        if incidence.incidence_weight is not None and not bool(incidence.incidence_weight.all()):
            kinds.append(incidence.incidence_weight > 0)
        key, self.num_kinds = self.hyperedge, 2 ** len(kinds)
        for kind in kinds:
            key = 2 * key + kind
        self.by_node = group(self.node, compact.num_nodes)
        self.by_kind = group(key, self.num_kinds * compact.num_edges)

    def sample(
        self, seeds: Tensor, fan_outs: Sequence[tuple[int, int]], generator: torch.Generator | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The batch's ``hyperedge_index``, and the ids of its nodes, hyperedges and incidences."""
        import pandas as pd  # for its hash tables; slow to import

        random = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        node, hyperedge = array(self.node), array(self.hyperedge)
        rounds = [*fan_outs, *([fan_outs[-1]] if fan_outs[-1] == (_ALL, _ALL) else [])]
        rounds.append((rounds[-1][0], 0 if self.num_kinds == 1 else 1))
        nodes = frontier = array(seeds).astype(node.dtype)
        hyperedges, drawn = np.empty(0, hyperedge.dtype), []
        for per_node, per_hyperedge in rounds:
            drawn.append(_draw(*self.by_node, frontier, per_node, random))
            new = pd.unique(np.append(hyperedges, hyperedge[drawn[-1]]))[len(hyperedges) :]
            groups = (self.num_kinds * new[:, None] + np.arange(self.num_kinds)).ravel()
            drawn.append(_draw(*self.by_kind, groups, per_hyperedge, random))
            frontier = pd.unique(np.append(nodes, node[drawn[-1]]))[len(nodes) :]
            nodes, hyperedges = np.append(nodes, frontier), np.append(hyperedges, new)
        incidences = pd.unique(np.concatenate(drawn))
        index = np.stack(
            [
                pd.Index(nodes).get_indexer(node[incidences]),
                pd.Index(hyperedges).get_indexer(hyperedge[incidences]),
            ]
        )
        hyperedges = array(self.given_ids)[hyperedges]
        ids = {"node": nodes, "hyperedge": hyperedges, "incidence": incidences}
        return torch.from_numpy(index).long(), {
            k: torch.from_numpy(v).long() for k, v in ids.items()
        }


def _draw(
    ptr: Tensor, order: Tensor, groups: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """Up to ``count`` distinct incidences of each group, all equally likely.

    A group is cut into ``count`` equal runs from a random start, and each run gives one.
    """
    begin = array(ptr)[groups].astype(np.int64)
    size = array(ptr)[groups + 1] - begin
    taken = size if count == _ALL else size.clip(max=count)
    total = int(taken.sum())
    if total > most_entries(total, torch.float32, torch.device("cpu")):
        raise OperatorTooLargeError(
            f"This batch would hold over {total:,} incidences. "
            "Use smaller num_neighbors or batch_size, or layerwise_inference."
        )
    place = np.arange(total) - np.repeat(taken.cumsum() - taken, taken)
    if count != _ALL and total:
        start = np.repeat(random.integers(size.clip(min=1)), taken)
        size, runs = np.repeat(size, taken), np.repeat(taken, taken)
        place = (start + random.integers(place * size // runs, (place + 1) * size // runs)) % size
    return array(order)[np.repeat(begin, taken) + place]
