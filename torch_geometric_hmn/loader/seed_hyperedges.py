"""Hyperedges as the seeds of batches."""

import torch
from torch import Tensor
from torch_geometric.data import Data, FeatureStore

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of, row_level, structure_tensor
from torch_geometric_hmn.kernels.arrays import array, group
from torch_geometric_hmn.loader.node_rows import NodeRows
from torch_geometric_hmn.loader.source import BLOCK
from torch_geometric_hmn.loader.store_rows import StoreRows
from torch_geometric_hmn.operators.member_sets import runs
from torch_geometric_hmn.utils.masks import Selection, selected_ids


class SeedHyperedges:
    """Some of the data's own hyperedges, or other ones on its nodes."""

    def __init__(
        self, given: Data | Selection, data: IncidenceData, feature_store: FeatureStore | None
    ) -> None:
        source = (
            IncidenceData.from_data(given, keep_arrays=True) if isinstance(given, Data) else data
        )
        source.validate()
        is_renamed = names_of(source, "node_names") not in (None, names_of(data, "node_names"))
        if source.num_nodes > data.num_nodes or is_renamed:
            raise ValueError(
                "'input_hyperedges' has other nodes than the data. Use the data's ids, with its "
                "'node_names' or none."
            )
        count = source.num_hyperedges
        chosen = torch.arange(count) if isinstance(given, Data) else given
        labels = source.get("hyperedge_y")
        self.ids = selected_ids(
            chosen, count, "input_hyperedges", "hyperedge", repeats=True, labels=labels
        )
        self.ptr, self.node, self.order = _members(source, self.ids)
        self.rows = {
            key: (level, NodeRows.of(source, key))
            for key, value in source.items()
            if (level := row_level(key, value))
        }
        self.store = None
        if feature_store is not None and source is data:
            counts = {"hyperedge": count, "incidence": data.num_incidences}
            self.store = StoreRows(feature_store, counts, taken=data.keys())

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, positions: Tensor) -> tuple[Tensor, IncidenceData]:
        """Their distinct members, and the hyperedges on those, at a cost linear in their sizes."""
        ids = self.ids[positions]
        sizes = (self.ptr[ids + 1] - self.ptr[ids]).long()
        entries = runs(array(self.ptr[ids]), array(sizes))
        incidences = self.order[entries]
        nodes, local = self.node[entries].unique(return_inverse=True)
        index = torch.stack([local, torch.repeat_interleave(sizes)])
        taken = {"hyperedge": ids, "incidence": incidences}
        attributes = {key: rows[taken[level]] for key, (level, rows) in self.rows.items()}
        if self.store is not None:
            attributes |= self.store.fetch(taken)
        return nodes, IncidenceData(hyperedge_index=index, num_hyperedges=len(ids), **attributes)


def _members(data: IncidenceData, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """These hyperedges' incidences alone: where each one's start, their nodes and their places."""
    node, hyperedge = structure_tensor(data.hyperedge_index).cpu()
    is_chosen = torch.zeros(data.num_hyperedges, dtype=torch.bool).index_fill_(0, ids, True)
    found = [
        number * BLOCK + is_chosen[block.long()].nonzero().view(-1)
        for number, block in enumerate(hyperedge.split(BLOCK))
    ]
    places = torch.cat(found)
    ptr, order = group(hyperedge[places], len(is_chosen))
    places = places[order]
    return ptr, node[places].long(), places
