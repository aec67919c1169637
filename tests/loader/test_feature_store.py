import multiprocessing

import numpy as np
import pytest
import torch
from reference import random_hypergraph
from stores import Server, Shelf, ShelfStore
from torch.testing import assert_close
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader

GRAPH = random_hypergraph(0, 200, 150, 900)
RANDOM = np.random.default_rng(0)
ROWS = {
    "x": RANDOM.random((200, 3)),
    "y": RANDOM.integers(4, size=200),
    "hyperedge_attr": RANDOM.random((150, 2)),
    "incidence_time": RANDOM.random(GRAPH["hyperedge_index"].size(1)),
}


def batches(data, **options):
    generator = torch.Generator().manual_seed(0)
    loader = HypergraphNeighborLoader(
        data, [2], range(20), batch_size=5, generator=generator, **options
    )
    return [batch.to_dict() for batch in loader]


@pytest.fixture(scope="module")
def remote_shelf():
    with Server(ctx=multiprocessing.get_context("spawn")) as server:
        yield server.Shelf({("paper", name): rows for name, rows in ROWS.items()})


@pytest.mark.parametrize("subgraph", [False, True])
@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_store_in_another_process_gives_just_the_batches_rows(
    subgraph, num_workers, remote_shelf
):
    options = {"subgraph": subgraph, "num_workers": num_workers}
    whole = IncidenceData(**GRAPH, **{name: torch.from_numpy(rows) for name, rows in ROWS.items()})
    expected, before = batches(whole, **options), remote_shelf.count()
    store = ShelfStore(remote_shelf)
    assert_close(batches(IncidenceData(**GRAPH), feature_store=store, **options), expected)
    needed = sum(len(batch[name]) for batch in expected for name in ROWS if name in batch)
    assert remote_shelf.count() - before == needed


@pytest.mark.parametrize("convert", [torch.from_numpy, np.asarray])
def test_pygs_own_store(convert):
    """With arrays it cannot tell their size. Node 199 is isolated, and so alone in its batch."""
    store = Data(x=convert(ROWS["x"]), y=convert(ROWS["y"]))
    for batch in HypergraphNeighborLoader(
        IncidenceData(**GRAPH), [2], [0, 199], feature_store=store
    ):
        assert_close(batch.x, torch.from_numpy(ROWS["x"])[batch.n_id])
        assert_close(batch.y, torch.from_numpy(ROWS["y"])[batch.n_id])
    assert batch.num_nodes == 1


def test_names_in_a_store():
    store = ShelfStore(Shelf({(None, "node_names"): np.arange(200).astype(str)}))
    for batch in batches(IncidenceData(**GRAPH), feature_store=store):
        assert [int(name) for name in batch["node_names"]] == batch["n_id"].tolist()


@pytest.mark.parametrize("subgraph", [False, True])
def test_seed_hyperedges_get_their_rows_from_a_store(subgraph):
    def candidates(data, **options):
        loader = HypergraphNeighborLoader(
            data, [2], input_hyperedges=[7, 3, 9], subgraph=subgraph, batch_size=2, **options
        )
        return [batch.candidates.to_dict() | {"num_nodes": None} for batch in loader]

    whole = IncidenceData(**GRAPH, **{name: torch.from_numpy(rows) for name, rows in ROWS.items()})
    store = ShelfStore(Shelf({(None, name): rows for name, rows in ROWS.items()}))
    assert_close(candidates(IncidenceData(**GRAPH), feature_store=store), candidates(whole))


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({}, r"the groups \[\]"),
        ({("user", "x"): ROWS["x"], ("item", "x"): ROWS["x"]}, r"groups \['item', 'user'\]"),
        ({(None, "x"): ROWS["x"][:199]}, "'x' has 199 rows, but the data has 200 nodes"),
        ({(None, "y"): ROWS["y"]}, "both have 'y'"),
        ({(None, "incidence_role"): ROWS["incidence_time"]}, "Move it from the store"),
    ],
)
def test_a_store_that_does_not_fit_the_data_is_refused(arrays, message):
    data = IncidenceData(**{**GRAPH, "incidence_role": None}, y=torch.from_numpy(ROWS["y"]))
    with pytest.raises(ValueError, match=message):
        batches(data, feature_store=ShelfStore(Shelf(arrays)))


def test_what_is_no_store_or_gives_no_rows_is_refused(monkeypatch):
    with pytest.raises(TypeError, match="is a dict"):
        batches(IncidenceData(**GRAPH), feature_store=ROWS)
    monkeypatch.setattr(ShelfStore, "_get_tensor", lambda *_: None)
    with pytest.raises(ValueError, match="gave 0 rows of 'x'"):
        batches(IncidenceData(**GRAPH), feature_store=ShelfStore(Shelf({(None, "x"): ROWS["x"]})))
