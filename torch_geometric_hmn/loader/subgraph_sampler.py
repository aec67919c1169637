"""Samples real sub-hypergraphs around seed nodes."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.cpu import threads
from torch_geometric_hmn.loader.drawing import ALL, DrawBudget, Numbering, chunks
from torch_geometric_hmn.loader.source import Entries, Source, as_ids, grouped
from torch_geometric_hmn.loader.tables import Allocate, Arrays
from torch_geometric_hmn.operators.checks import HEAD
from torch_geometric_hmn.utils.paths import PathLike

_COLUMNS = "ptr", "other", "place"
_TABLES = [f"{side}_{column}" for side in ("node", "kind") for column in _COLUMNS]
# What one draw costs in the steps that `threads` counts.
_STEPS = 4


class _Drawn(NamedTuple):
    """Incidences: the numbers of both ends in the batch, and their places in the hypergraph."""

    node: np.ndarray
    hyperedge: np.ndarray
    place: np.ndarray


def _num_kinds(source: Source) -> int:
    """Members are drawn per kind, so that a sampled hyperedge counts if the whole one does.

    Tails and heads are kinds, and so are the members with and without EDVW.
    """
    return 2 ** ((source.role is not None) + source.has_zero_edvw)


def _build_tables(source: Source, allocate: Allocate) -> Arrays:
    def by_node() -> Entries:
        for block in source.blocks():
            yield as_ids(source.node[block]), as_ids(source.hyperedge[block])

    def by_kind() -> Entries:
        for block in source.blocks():
            key = as_ids(source.hyperedge[block])
            if source.role is not None:
                key = 2 * key + array(source.role[block] == HEAD)
            if source.incidence_weight is not None and source.has_zero_edvw:
                key = 2 * key + array(source.incidence_weight[block] > 0)
            yield key, as_ids(source.node[block])

    of_nodes = grouped(by_node, source.num_nodes, allocate, "node")
    of_kinds = grouped(by_kind, _num_kinds(source) * source.num_edges, allocate, "kind")
    return dict(zip(_TABLES, (*of_nodes, *of_kinds)))


class SubgraphSampler:
    """Goes from nodes to their hyperedges to those hyperedges' members, a round per layer.

    Layers divide by degrees, so the outermost nodes need theirs too: they draw hyperedges once
    more. A node's magnetic degree even depends on its neighbours' degrees, so at full fan-out
    there is a whole round more.
    """

    def __init__(self, source: Source, cache_dir: PathLike | None) -> None:
        self.tables = source.tables("subgraphs", _build_tables, _TABLES, cache_dir)
        self.given_ids, self.num_kinds = source.given_ids, _num_kinds(source)
        self.num_nodes, self.num_edges = source.num_nodes, source.num_edges

    def sample(
        self,
        seeds: np.ndarray,
        counts: Sequence[tuple[int, int]],
        max_nodes: int | None,
        random: np.random.Generator,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The batch's ``hyperedge_index``, and the ids of its nodes, hyperedges and incidences."""
        nodes, hyperedges = Numbering(self.num_nodes, max_nodes), Numbering(self.num_edges)
        nodes.number(seeds.astype(np.int32))
        draw = partial(self._draw, budget=DrawBudget(torch.float32), random=random)
        by_nodes: list[_Drawn] = []
        by_hyperedges: list[_Drawn] = []
        first = 0
        for per_node, per_hyperedge in self._rounds(counts):
            frontier = chunks(first, nodes.count)
            first = nodes.count
            for chunk in frontier:
                known = hyperedges.count
                row, hyperedge, place = draw("node", nodes.ids[chunk], per_node)
                by_nodes.append(_Drawn(chunk.start + row, hyperedges.number(hyperedge), place))
                if per_hyperedge == 0:
                    continue
                new = hyperedges.ids[known:, None].astype(np.int64)
                kinds = (self.num_kinds * new + np.arange(self.num_kinds)).ravel()
                row, node, place = draw("kind", kinds, per_hyperedge)
                hyperedge = known + row // self.num_kinds
                by_hyperedges.append(_Drawn(nodes.number(node), hyperedge, place))

        incidences = _each_once(by_nodes, by_hyperedges, nodes.count)
        hyperedge_ids = torch.from_numpy(hyperedges.ids).long()
        if self.given_ids is not None:
            hyperedge_ids = self.given_ids[hyperedge_ids].long()
        node_ids = torch.from_numpy(nodes.ids).long()
        ids = {"node": node_ids, "hyperedge": hyperedge_ids, "incidence": incidences[2]}
        return incidences[:2], ids

    def _rounds(self, counts: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """The layers' counts, and then those that give the outermost nodes their degrees."""
        rounds = list(counts)
        if counts[-1] == (ALL, ALL):
            rounds.append((ALL, ALL))
        per_node, _ = counts[-1]
        per_kind = 0 if self.num_kinds == 1 else 1
        return [*rounds, (per_node, per_kind)]

    def _draw(
        self,
        side: str,
        rows: np.ndarray,
        count: int,
        budget: DrawBudget,
        random: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Up to ``count`` incidences of each row: which row drew each, its other end and place."""
        from torch_geometric_hmn.kernels.cpu.sampling_loops import draw_entries, row_extents

        table_ptr, *table = (self.tables[f"{side}_{column}"] for column in _COLUMNS)
        begins, sizes = row_extents(table_ptr, rows.astype(np.int64, copy=False))
        ptr = budget.allot(sizes, count)
        seed = int(random.integers(2**62))
        row, other, place = drawn = tuple(np.empty(ptr[-1], np.int32) for _ in range(3))
        operands = begins, sizes, ptr, seed, tuple(table), drawn
        threads.over_rows(draw_entries, ptr, _STEPS * len(row), *operands)
        return row, other, place


def _each_once(by_nodes: list[_Drawn], by_hyperedges: list[_Drawn], num_nodes: int) -> Tensor:
    """``[3, incidences]``: all that nodes drew, and then what only hyperedges drew."""
    from torch_geometric_hmn.kernels.cpu.sampling_loops import are_absent, mark_ends

    # Nodes drew in the order of their numbers, and each one's incidences in the order of places.
    nothing = _Drawn(*np.empty((3, 0), np.int32))
    places = np.concatenate([part.place for part in (nothing, *by_nodes)])
    ptr, size = np.zeros(num_nodes + 1, np.int32), 0
    for part in by_nodes:
        size = mark_ends(part.node, size, ptr[1:])
    np.maximum.accumulate(ptr, out=ptr)

    def drop_repeats(number: int) -> None:
        part = by_hyperedges[number]
        is_new = are_absent(ptr, places, part.node, part.place)
        by_hyperedges[number] = _Drawn(*(column[is_new] for column in part))

    threads.run(drop_repeats, range(len(by_hyperedges)))
    columns = list(zip(nothing, *by_nodes, *by_hyperedges))
    out = np.empty((3, sum(map(len, columns[0]))), np.int64)
    threads.run(lambda row: np.concatenate(columns[row], out=out[row]), range(3))
    return torch.from_numpy(out)
