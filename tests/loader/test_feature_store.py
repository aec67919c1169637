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


def test_pygs_own_store():
    x = torch.from_numpy(ROWS["x"])
    for batch in batches(IncidenceData(**GRAPH), feature_store=Data(x=x)):
        assert_close(batch["x"], x[batch["n_id"]])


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
