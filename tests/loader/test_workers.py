"""Workers that are not forked receive the loader by pickling, as on macOS and Windows."""

import pickle

import numpy as np
import pytest
import torch
from reference import random_hypergraph
from torch.testing import assert_close

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader, layerwise_inference
from torch_geometric_hmn.nn import HyperMagNet

both_modes = pytest.mark.parametrize("subgraph", [False, True])


def example(x=None):
    graph = random_hypergraph(0, 200, 150, 900, directed=True)
    return IncidenceData(torch.randn(200, 3) if x is None else x, **graph)


@both_modes
def test_spawned_workers_give_the_same_batches(subgraph, tmp_path, monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "85")  # freed memory is overwritten
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((300, 4000), np.float32))
    data = example(np.load(tmp_path / "x.npy", mmap_mode="r")[250:50:-1, 5:8])
    options = {"subgraph": subgraph, "batch_size": 50, "generator": torch.Generator()}
    spawned = HypergraphNeighborLoader(
        data, [-1], num_workers=1, multiprocessing_context="spawn", **options
    )
    assert len(pickle.dumps(spawned.collate_fn.rows)) < 40_000
    expected = [batch.to_dict() for batch in HypergraphNeighborLoader(data, [-1], **options)]
    assert_close([batch.to_dict() for batch in spawned], expected)
    # Sending moved the sampler's tensors to shared memory, and this process still reads them.
    assert_close(spawned.collate_fn(list(range(50))).to_dict(), expected[0])


@both_modes
def test_lightning_predicts(subgraph):
    lightning = pytest.importorskip("lightning")

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = HyperMagNet(3, 4, 2, 2)

        def predict_step(self, batch, index):
            weights = {
                key: getattr(batch, key)
                for key in ("hyperedge_weight", "incidence_weight", "incidence_role")
            }
            return self.model(batch.x, batch.hyperedge_index, **weights)[: batch.batch_size]

    data, task = example(), Task()
    loader = HypergraphNeighborLoader(
        data, [-1, -1], range(20, 60), subgraph=subgraph, batch_size=16
    )
    trainer = lightning.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    assert_close(
        torch.cat(trainer.predict(task, loader)), task.model(data.x, data.incidence())[20:60]
    )


@both_modes
def test_a_default_device(subgraph, device):
    data, model = example(), HyperMagNet(3, 4, 2, 2)
    expected = model(data.x, data.incidence())
    with torch.device("meta" if device.type == "cpu" else device):
        batches = list(
            HypergraphNeighborLoader(data, [2], subgraph=subgraph, batch_size=64, shuffle=True)
        )
        inferred = layerwise_inference(model, data)
    assert sorted(torch.cat([batch.input_id for batch in batches]).tolist()) == list(range(200))
    assert_close(inferred, expected)
