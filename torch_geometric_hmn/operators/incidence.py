"""The one checked hypergraph that layers and operators start from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Literal, Self, TypeVar, Unpack

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import arrays, modes
from torch_geometric_hmn.kernels.modes import builder, is_learned, lazy
from torch_geometric_hmn.kernels.segments import (
    inverse_power,
    largest_messages,
    normalized_by,
    per_row,
    softmax_by,
    sum_by,
    take,
    widened,
)
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.operators import checks
from torch_geometric_hmn.operators.aggregate import Reduction, Route, reduced
from torch_geometric_hmn.operators.checks import HEAD, IndexLike, WholeStructure
from torch_geometric_hmn.operators.derived import Derived
from torch_geometric_hmn.operators.explained import refuse_unmasked
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.message import MessageFunction
from torch_geometric_hmn.operators.moving import moved
from torch_geometric_hmn.operators.operator import Kind, Settings

T = TypeVar("T")
Side = Literal["node", "hyperedge"]


@dataclass(init=False, eq=False, repr=False)
class Incidence:
    """A checked hypergraph with its weights and roles: what ``EdgeIndex`` is to a graph.

    It makes the two hops, from nodes to hyperedges and back, and it keeps the operators that
    are derived from it. Every layer and model takes one in place of ``hyperedge_index``.

    It holds copies and hands out copies, so no edit reaches it. The exception is a weight
    that requires a gradient: that is read anew at each use, and follows the optimiser.

    Args:
        hyperedge_index: ``[2, I]``, nodes in row 0 and hyperedges in row 1. Or a sparse
            ``[N, M]`` incidence matrix that holds the EDVW.
        hyperedge_weight: ``[M]``.
        incidence_weight: The edge-dependent vertex weights (EDVW), ``[I]``.
        incidence_role: ``TAIL`` or ``HEAD`` per incidence, for a directed hypergraph.
        num_nodes: N, if it is more than the ids show.
        num_edges: M, likewise.
        dtype: What operators are stored in: by default float64 if a weight is, else float32.

    Example:
        >>> incidence = Incidence(torch.tensor([[0, 1, 1, 2], [0, 0, 1, 1]]))
        >>> e = incidence.to_hyperedges(torch.tensor([[1.0], [3.0], [7.0]]), reduce="mean")
        >>> e.view(-1), incidence.to_nodes(e).view(-1)
        (tensor([2., 5.]), tensor([2., 7., 5.]))
    """

    wiring: Wiring
    dtype: torch.dtype
    is_learned: bool  # whether gradients flow to a weight
    is_opened: bool  # see opened()
    _hyperedge_weight: Tensor | None
    _incidence_weight: Tensor | None
    _role: Tensor | None
    _given_ids: Tensor | None  # of the hyperedges, if they were renumbered
    _has_zeros: bool  # whether a weight may be 0
    _follows: bool  # whether the learned weights are the user's own tensors, not copies
    _likely_counted: Wiring  # as under earlier weights, with all that was derived from it

    @builder
    def __init__(
        self,
        hyperedge_index: IndexLike,
        hyperedge_weight: Tensor | None = None,
        *,
        incidence_weight: Tensor | None = None,
        incidence_role: Tensor | None = None,
        num_nodes: int | None = None,
        num_edges: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if dtype is not None and not dtype.is_floating_point:
            raise ValueError(f"'dtype' is {dtype}. Use torch.float32 or torch.float64.")
        index = hyperedge_index
        if checks.is_matrix(index):
            index, incidence_weight, (num_nodes, num_edges) = checks.incidence_matrix_entries(
                index, incidence_weight, incidence_role, num_nodes, num_edges
            )
        num_nodes, num_edges, self._has_zeros = checks.check_hypergraph(
            index,
            hyperedge_weight,
            incidence_weight=incidence_weight,
            incidence_role=incidence_role,
            num_nodes=num_nodes,
            num_edges=num_edges,
        )
        ids = index.to(torch.int32, copy=True, memory_format=torch.contiguous_format)
        self.wiring = self._likely_counted = Wiring.between(ids[0], ids[1], (num_nodes, num_edges))
        self.dtype = dtype or checks.storage_dtype(hyperedge_weight, incidence_weight)
        self._hyperedge_weight = _copy_unless_learned(hyperedge_weight)
        self._incidence_weight = _copy_unless_learned(incidence_weight)
        self._role = None if incidence_role is None else incidence_role.to(torch.int8, copy=True)
        self.is_learned = is_learned(hyperedge_weight) or is_learned(incidence_weight)
        self._follows = self.is_learned
        self._given_ids = None
        self.is_opened = False
        self._derived = Derived()

    @staticmethod
    def of(
        hypergraph: "Incidence | IndexLike",
        hyperedge_weight: Tensor | None = None,
        **structure: Unpack[WholeStructure],
    ) -> "Incidence":
        """``Incidence(...)``, or an ``Incidence`` that was passed, at its present weights."""
        if not isinstance(hypergraph, Incidence):
            return Incidence(hypergraph, hyperedge_weight, **structure).now()
        dtype = structure.pop("dtype", None)
        given = {"hyperedge_weight": hyperedge_weight, **structure}
        checks.check_agrees("Incidence", *hypergraph.wiring.shape, given)
        current = hypergraph.now()
        if dtype in (None, current.dtype):
            return current
        return current.derived(Incidence._with, dtype=dtype)

    def now(self) -> "Incidence":
        """The hypergraph at the present values of its learned weights."""
        if not self._follows:
            return self
        return self.reweighted(self._hyperedge_weight, self._incidence_weight)

    def _with(self, **changes: object) -> Self:
        """A copy with other fields. It has derived nothing yet."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__getstate__(), **changes)
        return other

    def __getstate__(self) -> dict[str, object]:
        state = dict(zip(_FIELDS, map(self.__dict__.get, _FIELDS)))
        return {**state, "_derived": Derived()}

    @property
    def num_nodes(self) -> int:
        return self.wiring.shape[0]

    @property
    def num_edges(self) -> int:
        return self.wiring.shape[1]

    @property
    def num_incidences(self) -> int:
        return self.wiring.row.size(0)

    @property
    def device(self) -> torch.device:
        return self.wiring.row.device

    @property
    def hyperedge_index(self) -> Tensor:
        """``[2, I]``, in the order in which it was given."""
        return torch.stack([self.wiring.row, self.wiring.col]).long()

    @property
    def hyperedge_weight(self) -> Tensor | None:
        return _copy(self._hyperedge_weight)

    @property
    def incidence_weight(self) -> Tensor | None:
        return _copy(self._incidence_weight)

    @property
    def incidence_role(self) -> Tensor | None:
        """``TAIL`` or ``HEAD`` per incidence, if the hypergraph is directed."""
        return None if self._role is None else self._role.long()

    @property
    def is_head(self) -> Tensor | None:
        return None if self._role is None else self._role == HEAD

    def to_hyperedges(
        self, x: Tensor, weight: Tensor | None = None, reduce: Reduction = "sum"
    ) -> Tensor:
        """Sends ``weight * x[node]`` along each incidence, and reduces them in each hyperedge.

        It equals PyG's ``scatter`` on those messages, but never forms them. A repeated incidence
        sends twice, and an empty hyperedge gets 0.

        Args:
            x: ``[N, C]`` or ``[N, heads, C]``.
            weight: ``[I]`` or ``[I, heads]``, in the order of ``hyperedge_index``. It is 1 if
                left out: to use the hypergraph's own weights, pass :attr:`edvw`.
            reduce: ``"sum"``, ``"max"``, or ``"mean"``, which divides by the number of messages.
        """
        refuse_unmasked("to_hyperedges", self.num_incidences)
        return self._send("hyperedge", x, weight, reduce)

    def to_nodes(
        self, e: Tensor, weight: Tensor | None = None, reduce: Reduction = "sum"
    ) -> Tensor:
        """Like :meth:`to_hyperedges`, from a row per hyperedge to a row per node."""
        refuse_unmasked("to_nodes", self.num_incidences)
        return self._send("node", e, weight, reduce)

    def aggregate(
        self,
        message: MessageFunction,
        x: Tensor,
        e: Tensor,
        to: Side = "node",
        reduce: Reduction = "sum",
        incidence_attr: Tensor | None = None,
    ) -> Tensor:
        """Sends ``message(x[node], e[hyperedge])`` along each incidence, and reduces the messages.

        It equals PyG's ``scatter`` on those messages, but holds only a block of them at a time.
        A repeated incidence sends twice, and a target without incidences gets 0.

        Args:
            message: A module that maps rows to rows, each on its own. It is called several
                times, and again in the backward pass.
            x: A row per node.
            e: A row per hyperedge.
            to: Where the messages go: ``"node"`` or ``"hyperedge"``.
            reduce: ``"sum"``, ``"mean"`` or ``"max"``.
            incidence_attr: A row per incidence, which is then the message's third argument.
        """
        _check_reduction(reduce)
        route = Route([self.wiring.row, self.wiring.col], *self._side(to))
        checks.check_table(x, "x", "node", self.num_nodes, route.target)
        checks.check_table(e, "e", "hyperedge", self.num_edges, route.target)
        return reduced(message, [x, e], route, reduce, incidence_attr)

    def degree(self, side: Side) -> Tensor:
        """How many incidences each node or each hyperedge has, whatever their weights."""
        return sum_by(self._per_incidence(None, self.dtype), *self._side(side))

    def _send(self, to: Side, x: Tensor, weight: Tensor | None, reduce: Reduction) -> Tensor:
        _check_reduction(reduce)
        heads = checks.count_heads(x, weight)
        flat = x.reshape(x.size(0), math.prod(x.shape[1:]))
        dtype, mean = checks.storage_dtype(x), reduce == "mean"
        if reduce == "max":
            source, count = self._side("node" if to == "hyperedge" else "hyperedge")
            checks.check_rows(x, count, source)
            per_head = widened(flat).unflatten(1, (heads, flat.size(1) // heads))
            factor = self._per_incidence(weight, per_head.dtype).reshape(-1, heads)
            out = largest_messages(per_head, factor, source, *self._side(to)).to(x.dtype)
        elif weight is None:
            out = self.derived(Incidence._bare_hop, to=to, mean=mean, dtype=dtype).multiply(flat)
        else:
            out = self._bare_hop(to, mean, dtype, weight).multiply(flat)
        return out.reshape(out.size(0), *x.shape[1:])

    def _bare_hop(
        self, to: Side, mean: bool, dtype: torch.dtype, weight: Tensor | None = None
    ) -> Hop:
        """Along all incidences, ignored or not."""
        values = self._per_incidence(weight, dtype)
        if mean:
            values = values * per_row(self.normalized(self._ones(), to).to(dtype), values)
        return _hop_along(self.wiring, to, values)

    def hop(self, to: Side, weight: Tensor | None = None) -> Hop:
        """A hop for :meth:`HypergraphLayer.send`. Ignored hyperedges take no part in it.

        Args:
            to: Where the messages go: ``"hyperedge"`` or ``"node"``.
            weight: As in :meth:`to_hyperedges`.
        """
        self._side(to)
        counted, values = self.counted, self._per_incidence(weight, self.dtype)
        return _hop_along(counted, to, values * per_row(counted.used, values))

    def softmax(self, scores: Tensor, per: Side, weight: Tensor | None = None) -> Tensor:
        """``weight * exp(scores)``, scaled to a sum of 1 in each hyperedge or at each node.

        Args:
            scores: ``[I]`` or ``[I, heads]``.
            per: ``"hyperedge"`` or ``"node"``.
            weight: ``[I]``, at least 0. An incidence of weight 0 takes no part.
        """
        scores = self._per_incidence(scores, torch.promote_types(scores.dtype, torch.float32))
        if weight is not None:
            dtype = torch.promote_types(weight.dtype, scores.dtype)
            weight = per_row(self._per_incidence(weight, dtype), scores)
        return softmax_by(scores, *self._side(per), weight)

    def normalized(self, weight: Tensor, per: Side) -> Tensor:
        """``weight``, ``[I]``, scaled to a sum of 1 in each hyperedge or at each node."""
        dtype = weight.dtype if weight.is_floating_point() else self.dtype
        return normalized_by(self._per_incidence(weight, dtype), *self._side(per))

    def total(self, values: Tensor, per: Side) -> Tensor:
        """The sums of ``values``, ``[I, ...]``, in each hyperedge or at each node.

        Floats are summed in at least float32, and masks and integers in 64 bits.
        """
        dtype = values.dtype if values.is_floating_point() else torch.long
        return sum_by(self._per_incidence(values, dtype), *self._side(per))

    def lift(self, values: Tensor, of: Side) -> Tensor:
        """Per incidence, the row of ``values`` that belongs to its node or its hyperedge."""
        ids, count = self._side(of)
        checks.check_rows(values, count, ids)
        return take(values, ids)

    def _side(self, side: Side) -> tuple[Tensor, int]:
        """The ids of the nodes or of the hyperedges, and how many there are."""
        if side == "node":
            return self.wiring.row, self.wiring.shape[0]
        if side == "hyperedge":
            return self.wiring.col, self.wiring.shape[1]
        raise ValueError(f"Got the side {side!r}. Use 'node' or 'hyperedge'.")

    def _per_incidence(self, values: Tensor | None, dtype: torch.dtype) -> Tensor:
        if values is None:
            return torch.ones_like(self.wiring.row, dtype=dtype)
        checks.check_per_incidence(values, self.wiring.row)
        return values.to(dtype)

    def _ones(self) -> Tensor:
        return torch.ones_like(self.wiring.row, dtype=modes.widest_float(self.wiring.row))

    @property
    def edvw(self) -> Tensor:
        """Per incidence, how much its node counts in its hyperedge.

        That is ``incidence_weight`` if given, and otherwise 1, which repeats share. It is 0 for
        a tail, and throughout an ignored hyperedge.
        """
        now = self.now()
        if now._incidence_weight is None:
            return now._shared(now.is_head)
        edvw = now._incidence_weight.to(modes.widest_float(now.wiring.row), copy=True)
        if now._role is not None:
            edvw = edvw * (now._role == HEAD)
        return edvw if now._counted is now.wiring else edvw * now._counted.used

    @property
    def entry_weight(self) -> Tensor:
        """Per incidence, how much its hyperedge counts at its node.

        That is the hyperedge's weight, or 1, which repeats share. It is 0 for a head, and
        throughout an ignored hyperedge.
        """
        now = self.now()
        tails = now._shared(None if now._role is None else now._role != HEAD)
        if now._hyperedge_weight is None:
            return tails
        return tails * take(now._hyperedge_weight.to(tails.dtype), now.wiring.col)

    @property
    def share(self) -> Tensor:
        """Per incidence, 1, which repeats share. It is 0 throughout an ignored hyperedge."""
        return self.now()._shared(None)

    def _shared(self, chosen: Tensor | None) -> Tensor:
        """1 for each membership, shared among those of its repeats that count and are chosen."""
        counted = self._counted
        mask = counted.used if chosen is None else counted.used & chosen
        ones = mask.to(modes.widest_float(mask))
        return ones if counted.is_simple else ones * inverse_power(counted.repeat_totals(ones))

    @property
    def is_counted(self) -> Tensor:
        """Per incidence, whether a walk can enter and leave its hyperedge."""
        return self.counted.used.clone()

    @property
    def counted(self) -> Wiring:
        """The wiring without the *ignored* hyperedges, which a walk cannot enter or leave."""
        return self.now()._counted

    @lazy
    def _counted(self) -> Wiring:
        if not self._has_zeros and self._role is None:
            return self.wiring
        can_enter = can_leave = self.wiring.used
        if (is_head := self.is_head) is not None:
            can_enter, can_leave = ~is_head, is_head
        if self._incidence_weight is not None:
            can_leave = can_leave & (self._incidence_weight > 0)
        counts = sum_by(can_leave.float(), self.wiring.col, self.num_edges) > 0
        if is_head is not None:
            counts = counts & (sum_by(can_enter.float(), self.wiring.col, self.num_edges) > 0)
        if self._hyperedge_weight is not None and not self.is_opened:
            counts = counts & (self._hyperedge_weight > 0)
        used = take(counts, self.wiring.col)
        if not modes.is_plain() and arrays.are_equal([(used, self._likely_counted.used)]):
            return self._likely_counted
        return self.wiring.where(used)

    def derived(self, build: Callable[..., T], **settings: object) -> T:
        """``build(self, **settings)``, kept for the next call with the same arguments.

        Use it for whatever a layer computes from the hypergraph alone. The last few results are
        kept, unless they could depend on a parameter. ``build`` should be a named function, and
        its result must not be edited.
        """
        if self._follows or modes.is_plain():
            return build(self.now(), **settings)
        return self._derived.get(build, self, settings)

    def as_operator(self, kind: type[Kind], required: Settings, preferred: Settings) -> Kind:
        """Its operator of that kind. Settings that are not required are as preferred."""
        return self.derived(kind.from_incidence, **{**preferred, **required})  # type: ignore[attr-defined]

    def holds(self, index: Tensor, *given: Tensor | None) -> bool:
        """Whether it has these ids, and those of these weights, EDVW and roles that are given."""
        pairs = [(index[0], self.wiring.row), (index[1], self.wiring.col)]
        for tensor, own in zip(given, (self._hyperedge_weight, self._incidence_weight, self._role)):
            if tensor is not None and own is not None:
                pairs.append((tensor, own))
        return arrays.are_equal(pairs)

    def following(self, hyperedge_weight: Tensor | None, incidence_weight: Tensor | None) -> Self:
        """With those weights that are given in place of its own, read anew at each use."""
        weights = {"_hyperedge_weight": hyperedge_weight, "_incidence_weight": incidence_weight}
        given = {name: weight for name, weight in weights.items() if weight is not None}
        return self._with(**given, is_learned=True, _follows=True, _likely_counted=self._counted)

    def reweighted(
        self, hyperedge_weight: Tensor | None = None, incidence_weight: Tensor | None = None
    ) -> "Incidence":
        """The same incidences with other weights, at their present values. Gradients reach them."""
        counts = self.num_edges, self.num_incidences
        has_zeros = checks.check_weights(hyperedge_weight, incidence_weight, counts)
        weight, edvw = _copy(hyperedge_weight), _copy(incidence_weight)
        return self._with(
            is_learned=is_learned(weight) or is_learned(edvw),
            _hyperedge_weight=weight,
            _incidence_weight=edvw,
            _has_zeros=has_zeros,
            _follows=False,
            _likely_counted=self._likely_counted if self._follows else self._counted,
        )

    def undirected(self) -> "Incidence":
        """The same hypergraph without roles."""
        return self if self._role is None else self._undirected

    @lazy
    def _undirected(self) -> "Incidence":
        return self._with(_role=None, _likely_counted=self.wiring)

    def opened(self) -> "Incidence":
        """The same hypergraph, in which a hyperedge whose learned weight is 0 is not ignored.

        Such a weight then gets a gradient, so a gate that has closed can open again. It changes
        no sum of messages that are in proportion to :attr:`entry_weight`.
        """
        if self.is_opened or not is_learned(self._hyperedge_weight):
            return self
        now = self.now()
        return now._opened if now._has_zeros else now

    @lazy
    def _opened(self) -> "Incidence":
        return self._with(is_opened=True)

    def compact(self) -> "Incidence":
        """The same hypergraph, with its hyperedges renumbered if most ids are unused."""
        if modes.is_plain() or not checks.is_mostly_unused(self.num_edges, len(self.wiring.row)):
            return self
        return self.derived(Incidence._renumbered)

    def _renumbered(self) -> "Incidence":
        given_ids, ids = self.wiring.col.unique(return_inverse=True)
        wiring = Wiring.between(self.wiring.row, ids.int(), (self.num_nodes, len(given_ids)))
        weight = self._hyperedge_weight
        return self._with(
            wiring=wiring,
            _likely_counted=wiring,
            _hyperedge_weight=None if weight is None else weight[given_ids],
            _given_ids=given_ids,
        )

    def given_ids(self, hyperedges: Tensor) -> Tensor:
        """The ids that these hyperedges had before :meth:`compact`."""
        return hyperedges if self._given_ids is None else self._given_ids[hyperedges]

    def merged(self) -> tuple["Incidence", Tensor]:
        """One incidence per (node, hyperedge, role), and which of them each given one became.

        The EDVW of repeats add up, in double precision, and missing EDVW are 1.
        """
        now = self.now()
        by_role = now.by_role(now.wiring)
        node, hyperedge, role = by_role.pattern.row, by_role.pattern.col, None
        if now._role is not None:
            hyperedge, role = hyperedge // 2, (2 * (hyperedge % 2) - 1).to(torch.int8)
        edvw = torch.ones_like(node, dtype=modes.widest_float(node))
        if now._incidence_weight is not None:
            edvw = by_role.merge(now._incidence_weight.to(edvw.dtype))
        wiring = Wiring.between(node, hyperedge, now.wiring.shape)
        merged = now._with(
            wiring=wiring, _likely_counted=wiring, _role=role, _incidence_weight=edvw
        )
        return merged, by_role.slot.clone()

    def by_role(self, wiring: Wiring) -> Wiring:
        """One of its wirings, with two columns per hyperedge if it is directed: tails, heads."""
        if self._role is None:
            return wiring

        def split() -> Wiring:
            column = 2 * wiring.col + (self._role == HEAD)
            return Wiring(wiring.row, column, (self.num_nodes, 2 * self.num_edges), wiring.used)

        return modes.attached(wiring, "by role", split)

    def without_derived(self) -> "Incidence":
        """A copy for a derived result to hold. Holding the original would keep both alive."""
        other = self._with()
        other.__dict__["_counted"] = self._counted
        return other

    def to(self, device: torch.device | str) -> Self:
        """The hypergraph on another device."""
        return moved(self, device)

    def __repr__(self) -> str:
        return (
            f"Incidence(num_nodes={self.num_nodes}, num_edges={self.num_edges}, "
            f"num_incidences={self.num_incidences}, directed={self._role is not None})"
        )


_FIELDS = [field.name for field in fields(Incidence)]


def _check_reduction(reduce: object) -> None:
    if reduce not in ("sum", "mean", "max"):
        raise ValueError(f"'reduce' is {reduce!r}. Use 'sum', 'mean' or 'max'.")


def _copy(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.clone()


def _copy_unless_learned(weight: Tensor | None) -> Tensor | None:
    return weight if weight is None or is_learned(weight) else weight.clone()


def _hop_along(wiring: Wiring, to: Side, weight: Tensor) -> Hop:
    weight = weight.flatten(1) if weight.dim() > 2 else weight
    return Hop(wiring, weight, is_reversed=to == "hyperedge")
