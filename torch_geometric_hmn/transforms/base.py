"""What the transforms that build or rewrite a hypergraph share."""

import inspect
from abc import abstractmethod

from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.data.hypergraph_data import HyperGraphData
from torch_geometric.transforms import BaseTransform

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.collated import is_collated
from torch_geometric_hmn.data.storage import named_level
from torch_geometric_hmn.kernels.segments import take
from torch_geometric_hmn.transforms.batches import unbatch


class DescribedTransform(BaseTransform):
    """Puts every argument in the repr."""

    def __repr__(self) -> str:
        names = inspect.signature(type(self)).parameters
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in names)})"


class HypergraphTransform(DescribedTransform):
    """Treats each item of a ``Batch`` on its own.

    Data with a ``batch`` vector reaches :meth:`apply` whole. A transform that looks beyond a
    node's own hyperedges keeps its hypergraphs apart with the functions in ``batches.py``.
    """

    def forward(self, data: Data) -> Data:
        if not is_collated(data):
            return self.apply(self.prepare(data))
        items, shared = unbatch(self.prepare_batch(data))
        batch = Batch.from_data_list([self.apply(self.prepare(item)) for item in items])
        return batch.update(shared)

    def prepare(self, data: Data) -> IncidenceData:
        """What :meth:`apply` gets: a :func:`checked_copy`."""
        return checked_copy(data)

    def prepare_batch(self, batch: Batch) -> Batch:
        """Refuses a batch whose hyperedge ids were shifted as if they were nodes."""
        return IncidenceData.from_data(batch) if batch.num_graphs > 1 else batch

    @abstractmethod
    def apply(self, data: IncidenceData) -> Data:
        """Transforms one hypergraph, which it may change in place."""


class HypergraphBuilder(HypergraphTransform):
    """Starts from data without hyperedges, or replaces those that it has."""

    def prepare(self, data: Data) -> IncidenceData:
        if isinstance(data, HyperGraphData):  # its edge_index holds incidences
            data = IncidenceData.from_data(data)
        return IncidenceData(**{**without_hypergraph(data), "num_nodes": data.num_nodes})

    def prepare_batch(self, batch: Batch) -> Batch:
        return batch


def checked_copy(data: Data) -> IncidenceData:
    """A checked shallow copy, with the counts stated so that no change can shift them."""
    out = IncidenceData.from_data(data)
    out.validate()
    out.num_nodes, out.num_hyperedges = out.num_nodes, out.num_hyperedges
    return out


def without_hypergraph(data: Data) -> dict[str, object]:
    """The attributes that do not describe hyperedges, incidences or a stored Laplacian."""
    return {
        key: value
        for key, value in data.to_dict().items()
        if named_level(key) in (None, "edge") and key != "num_hyperedges"
    }


def without_edges(data: Data) -> dict[str, object]:
    """The attributes that describe neither hyperedges nor edges."""
    return {key: value for key, value in without_hypergraph(data).items() if not named_level(key)}


def isolated_nodes(data: IncidenceData) -> Tensor:
    """A mask of the nodes that are in no hyperedge, or only in ones that operators ignore."""
    incidence = data.incidence().compact()
    return incidence.total(incidence.is_counted.int(), "node") == 0


def shared_out(values: Tensor, slot: Tensor) -> Tensor:
    """Shares each value of ``Incidence.merged`` among its repeats, so that they add up to it."""
    return take(values / slot.bincount() if len(values) < len(slot) else values, slot)
