"""A ``Data`` object for hypergraphs with edge-dependent vertex weights."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.hypergraph_data import HyperGraphData

from torch_geometric_hmn.data import (
    building,
    collated,
    collating,
    hetero,
    stored_laplacian,
    subsets,
)
from torch_geometric_hmn.data.storage import (
    NODE_ID_KEYS,
    STRUCTURE_KEYS,
    IncidenceStorage,
    length,
    named_level,
    structure_tensor,
    unnested,
    with_arrays_read,
)
from torch_geometric_hmn.kernels.modes import is_plain
from torch_geometric_hmn.operators import Incidence, MagneticOperator
from torch_geometric_hmn.operators.checks import MatrixLike, check_hypergraph, storage_dtype
from torch_geometric_hmn.operators.lookup import look_up

_NEVER_SHIFTED = {"x", "y", "num_hyperedges", "hyperedge_attr", *STRUCTURE_KEYS[1:]}
_HYPEREDGE_COUNTS = ("num_hyperedges", "hyperedge_attr", "hyperedge_names")
_PER_NODE = ("x", "node_names", "node_type")


def _stored(key: str) -> property:
    return property(lambda self: self._store._mapping.get(key))


class IncidenceData(Data):
    """A hypergraph that batches, subsets, saves and loads correctly.

    An attribute's name gives its level: ``hyperedge_*`` has a row per hyperedge,
    ``incidence_*`` a row per column of ``hyperedge_index``, and ``edge_*`` belongs to an
    ordinary ``edge_index``. Anything else with a row per node describes nodes. Assigning a new
    structure or new weights drops a stored Laplacian.

    Args:
        x: Node features ``[N, F]``, dense or sparse.
        hyperedge_index: ``[2, I]``, nodes in row 0 and hyperedges in row 1.
        hyperedge_weight: ``[M]``.
        incidence_weight: The edge-dependent vertex weights (EDVW), ``[I]``.
        y: Labels.
        **kwargs: Further attributes, such as ``num_nodes``, ``num_hyperedges``, ``node_names``,
            ``node_type`` with ``node_type_names``, or ``incidence_role`` (``TAIL`` or ``HEAD``
            per incidence) to direct the hypergraph.

    Example:
        >>> data = IncidenceData.from_sets([{0, 1, 2}, {2, 3}])
        >>> data.num_nodes, data.num_hyperedges, data.num_incidences
        (4, 2, 5)
    """

    hyperedge_index: Any = _stored("hyperedge_index")
    hyperedge_weight: Any = _stored("hyperedge_weight")
    incidence_weight: Any = _stored("incidence_weight")
    incidence_role: Any = _stored("incidence_role")

    def __init__(
        self,
        x: Tensor | None = None,
        hyperedge_index: Tensor | None = None,
        hyperedge_weight: Tensor | None = None,
        incidence_weight: Tensor | None = None,
        y: Tensor | None = None,
        **kwargs: object,
    ) -> None:
        super().__init__()
        self.__dict__["_store"] = IncidenceStorage(_parent=self)
        self._store.update(
            x=x,
            hyperedge_index=hyperedge_index,
            hyperedge_weight=hyperedge_weight,
            incidence_weight=incidence_weight,
            y=y,
            **kwargs,
        )

    @classmethod
    def from_sets(cls, hyperedges: Iterable[Iterable[int]], **kwargs: Any) -> Self:
        """Builds from each hyperedge's node ids, or from its ``{node id: EDVW}`` mapping."""
        return cls(**building.of_sets(hyperedges) | kwargs)._completed()

    @classmethod
    def from_pairs(
        cls, hyperedges: Iterable[tuple[Iterable[int], Iterable[int]]], **kwargs: Any
    ) -> Self:
        """Builds from each hyperedge's ``(tails, heads)``, both as in :meth:`from_sets`."""
        return cls(**building.of_pairs(hyperedges) | kwargs)._completed()

    @classmethod
    def from_matrix(cls, matrix: MatrixLike, *, signed: bool = False, **kwargs: Any) -> Self:
        """Builds from an ``[N, M]`` incidence matrix whose entries, unless all 1, are the EDVW.

        Takes a dense or sparse tensor, a ``SparseTensor``, a NumPy array or a SciPy matrix.
        If ``signed``, negative entries are tails and positive ones heads, as in stoichiometry.
        """
        found = building.of_matrix(matrix, signed)
        for key in sorted(found.keys() & kwargs.keys()):
            is_same_count = key.startswith("num_") and kwargs[key] == found[key]
            if kwargs[key] is not None and not is_same_count:
                raise ValueError(f"The matrix already sets '{key}'. Leave it out.")
        return cls(**kwargs | found)._completed()

    @classmethod
    def from_hetero(
        cls,
        data: HeteroData,
        node_type: str | Sequence[str],
        *,
        tails: hetero.Relations = None,
        heads: hetero.Relations = None,
    ) -> Self:
        """Builds from a graph in which one node type stands for the hyperedges.

        That is the type that has edges to or from each of ``node_type``. Its ``x`` becomes
        ``hyperedge_attr``, and its ``y`` and so on ``hyperedge_y``. ``edge_weight`` becomes the
        EDVW. Edges between other types are left out.

        Edges to the hyperedges are tails and edges from them are heads. If all edges lead one
        way, apart from edge types that mirror others, the hypergraph is undirected.

        Args:
            data: The graph.
            node_type: The type of the members, or a list of types. The nodes of a list follow
                each other in its order, and ``node_type`` and ``node_type_names`` tell them
                apart. Narrower features are padded with zeros. A type that lacks an attribute
                gets zeros, false masks, and labels of -1, or NaN if they are floats. Attributes of
                the whole graph are kept.
            tails: The edge type of the tails, or a list of them, where the above does not hold.
            heads: Likewise.

        Example:
            >>> graph = HeteroData()
            >>> graph["user"].num_nodes, graph["item"].num_nodes, graph["sale"].num_nodes = 2, 1, 2
            >>> graph["user", "in", "sale"].edge_index = torch.tensor([[0, 1], [0, 1]])
            >>> graph["item", "in", "sale"].edge_index = torch.tensor([[0, 0], [0, 1]])
            >>> data = IncidenceData.from_hetero(graph, ["user", "item"])
            >>> data.node_type.tolist(), data.hyperedge_index.tolist()
            ([0, 0, 1], [[0, 1, 2, 2], [0, 1, 0, 1]])
        """
        return cls(**hetero.of_hetero(data, node_type, tails, heads))._completed()

    def join_hyperedges(self, other: Data) -> "IncidenceData":
        """These hyperedges followed by those of ``other``, which has the same nodes.

        Missing weights are 1, and missing names are the hyperedges' former ids. Other missing
        ``hyperedge_*_names`` are empty, and a missing ``hyperedge_reversible`` is false. If only
        one of the two is directed, each member in the other becomes both a tail and a head, which
        keeps its walk. Where both have an attribute of the nodes, this one's is kept.
        """
        return IncidenceData(**building.joined(self, self.from_data(other)))._completed()

    @classmethod
    def from_data(cls, data: Data, *, keep_arrays: bool = False) -> "IncidenceData":
        """A shallow copy of any ``Data`` with ``hyperedge_index``, or of a ``HyperGraphData``.

        Ids, weights and roles that are NumPy arrays, such as memory maps, are read into tensors,
        unless ``keep_arrays``.
        """
        data = data if keep_arrays else with_arrays_read(data)
        if isinstance(data, IncidenceData):
            return copy.copy(data)
        if isinstance(data, Batch) and data.num_graphs > 1:
            raise ValueError(
                "This Batch was collated from plain Data objects, which can merge hyperedges of "
                "different hypergraphs. Call IncidenceData.from_data on each before batching."
            )
        attributes = data.to_dict()
        if isinstance(data, HyperGraphData) and "hyperedge_index" not in attributes:
            attributes = {
                f"hyper{key}" if named_level(key) == "edge" else key: value
                for key, value in attributes.items()
            }
        if "hyperedge_index" not in attributes:
            raise ValueError(
                "The data has no 'hyperedge_index'. Set it, or build hyperedges with a transform."
            )
        return cls(**attributes)

    def _completed(self) -> Self:
        self["num_nodes"] = self.num_nodes
        self.validate()
        return self

    @property
    def num_incidences(self) -> int:
        """The number of columns of ``hyperedge_index``."""
        return 0 if self.hyperedge_index is None else self.hyperedge_index.shape[1]

    @property
    def hyperedge_batch(self) -> Tensor | None:
        """Each hyperedge's hypergraph, ``[M]``, as ``batch`` is each node's; None without it."""
        if "hyperedge_batch" in self._store:
            return self._store["hyperedge_batch"]
        is_marked = isinstance(self.batch, Tensor) and self.hyperedge_index is not None
        return collated.hyperedge_graphs(self, self.batch) if is_marked else None

    @hyperedge_batch.setter
    def hyperedge_batch(self, graphs: Tensor | None) -> None:
        self._store["hyperedge_batch"] = graphs

    @property
    def dtype(self) -> torch.dtype:
        """What its operators are stored in: float64 if ``x`` or a weight is, else float32."""
        return storage_dtype(self.x, self.hyperedge_weight, self.incidence_weight)

    def structure(self) -> dict[str, Any]:
        """The hypergraph as keyword arguments for an operator's ``from_incidence``."""
        tensors = {key: structure_tensor(getattr(self, key)) for key in STRUCTURE_KEYS}
        # A count that is only the weights' length is no statement, and they may be misplaced EDVW.
        is_stated = self.hyperedge_weight is None or any(key in self for key in _HYPEREDGE_COUNTS)
        num_edges = self.num_hyperedges
        is_ambiguous = not is_stated and num_edges == self.num_incidences
        return {
            **tensors,
            "num_nodes": self.num_nodes,
            "num_edges": None if is_ambiguous else num_edges,
        }

    def incidence(self) -> Incidence:
        """The checked hypergraph as it is now, to pass in place of ``hyperedge_index``."""
        build = Incidence if is_plain() else look_up
        return build(**self.structure(), dtype=self.dtype)

    def operator(self) -> MagneticOperator:
        """What ``MagneticLaplacian`` stored, to pass to a layer in place of ``hyperedge_index``."""
        return stored_laplacian.operator(self)

    def validate(self, raise_on_error: bool = True) -> bool:
        """Checks ids, weights, roles and lengths. Raises ``ValueError``, or else warns."""
        try:
            check_hypergraph(**self.structure())
            rows = {"hyperedge": self.num_hyperedges, "incidence": self.num_incidences}
            for key, value in self._store.items():
                level, is_names = named_level(key), key.endswith("_names")
                expected = self.num_nodes if key in _PER_NODE else rows.get(level or "")
                value = unnested(value) if is_names else value
                is_table = hasattr(value, "shape") and "index" not in key and "_ptr" not in key
                sized = is_table or is_names
                if sized and expected is not None and length(value) not in (None, expected):
                    raise ValueError(
                        f"'{key}' has {length(value)} rows. Give it one per {level or 'node'}, "
                        f"{expected} in all."
                    )
        except ValueError as error:
            if raise_on_error:
                raise
            warnings.warn(str(error), stacklevel=2)
            return False
        return super().validate(raise_on_error)

    def subgraph(self, subset: Tensor) -> Self:
        """Keeps these nodes (ids or a mask), and the hyperedges that still have a member.

        ``train_idx``, ``val_idx`` and ``test_idx`` are renumbered. Any other attribute named
        ``*_idx`` or ``*_index`` raises, since it may hold ids of any kind.
        """
        return subsets.keep_nodes(with_arrays_read(self), subset)

    def hyperedge_subgraph(self, subset: Tensor) -> Self:
        """Keeps these hyperedges (ids or a mask), and every node."""
        return subsets.keep_hyperedges(with_arrays_read(self), subset)

    def incidence_subgraph(self, subset: Tensor) -> Self:
        """Keeps these incidences (ids or a mask), and every node and hyperedge, even if empty.

        A ``Batch`` stays one, unless the ids are out of order.
        """
        return subsets.keep_incidences(with_arrays_read(self), subset)

    def edge_subgraph(self, subset: Tensor) -> Self:
        """Keeps these edges of ``edge_index`` or, if there is none, these hyperedges."""
        if "edge_index" in self:
            return super().edge_subgraph(subset)
        return self.hyperedge_subgraph(subset)

    def __setitem__(self, key: str, value: object) -> None:
        self._store.drop_outdated(key, value)
        self._store[key] = value

    def stores_as(self, data: Data) -> Self:
        collating.start(self._store, data._store)
        return self

    def __inc__(
        self,
        key: str,
        value: object,
        store: IncidenceStorage | None = None,
        *args: object,
        **kwargs: object,
    ) -> int | Tensor:
        if key in _NEVER_SHIFTED:
            return 0
        if key in NODE_ID_KEYS:
            return self.num_nodes
        if key not in ("hyperedge_index", "laplacian_source_index"):
            return super().__inc__(key, value, store, *args, **kwargs)
        if store is None:  # not collating
            return _shift(self.num_nodes, self.num_hyperedges).as_subclass(_TrueIfAll)
        num_hyperedges = store.num_hyperedges
        if key == "hyperedge_index":
            collating.add(store, num_hyperedges)
        return _shift(store.num_nodes, num_hyperedges)


class _TrueIfAll(Tensor):
    """``InMemoryDataset`` asks ``if shift == 0``, which a tensor of two numbers would refuse."""

    def __bool__(self) -> bool:
        return bool(self.all().item())


@lru_cache(maxsize=4096)
def _shift(num_nodes: int, num_hyperedges: int) -> Tensor:
    """Making this tensor is most of what collating a small hypergraph costs."""
    with torch.inference_mode(False):
        return torch.tensor([[num_nodes], [num_hyperedges]], device="cpu")


torch.serialization.add_safe_globals(
    [IncidenceData, IncidenceStorage, DataEdgeAttr, DataTensorAttr]
)
