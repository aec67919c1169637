import copy

import numpy as np
import pytest
import reference
import scipy.io
import torch
from torch_geometric.nn import GCNConv

from benchmarks import reproduce, reproduce_vision
from benchmarks.common import methods
from benchmarks.common.ledger import Ledger
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.transforms import CliqueExpansion


def test_the_dense_product_equals_gcnconv():
    graph = CliqueExpansion()(IncidenceData(**reference.random_hypergraph(0)))
    real, dense = (
        reference.randomized(GCNConv(5, 3)),
        methods.DenseGCNLayer(5, 3).double(),
    )
    dense.load_state_dict(real.state_dict())
    x = torch.randn(12, 5, dtype=torch.float64, requires_grad=True)
    actual = dense(x, methods.dense_adjacency(graph))
    reference.assert_same_with_gradients(actual, real(x, graph.edge_index, graph.edge_weight), [x])


def test_an_interrupted_run_resumes(tmp_path):
    path, calls = tmp_path / "results.jsonl", []

    def run(name, seed):
        calls.append(seed)
        return seed / 2

    Ledger(path).complete([("a", 0), ("a", 1)], run)
    path.write_text(path.read_text()[:-3])
    keys = [("a", 0), ("a", 1), ("b", 2)]
    Ledger(path).complete(keys, run)
    assert calls == [0, 1, 1, 2] and Ledger(path).of(keys, "a") == [0, 0.5]


@pytest.mark.parametrize("label", reproduce.TABLE_4)
def test_every_method_learns_and_reads_no_test_label(label):
    y, mask = torch.arange(90) % 3, torch.arange(90) < 60
    groups = [range(start, min(start + 30, 90), 3) for start in range(90)]
    x = 10 * torch.eye(3)[y] + torch.randn(90, 3)
    data = IncidenceData.from_sets(groups, x=x, y=y)
    hidden = copy.copy(data)
    hidden.y = torch.where(mask, y, (y + 1) % 3)
    assert (reproduce.TABLE_4[label].method(hidden, mask, 30) == y)[~mask].float().mean() > 0.9


def test_quick_mode_writes_the_papers_figure_beside_ours(real_data, tmp_path):
    options = ["--quick", "--sets", "cora-author", "--rows", "HMN", "--data", str(real_data)]
    reproduce.main([*options, "--out", str(tmp_path)])
    (result,) = Ledger(tmp_path / "reproduce.jsonl").results.values()
    assert result > 50
    assert f"| HMN | 1 | {result:.1f} (88.0) |" in (tmp_path / "reproduce-quick.md").read_text(
        "utf-8"
    )


def test_vision_tables_from_a_mat_file(tmp_path):
    y, generator = np.arange(60) % 3, np.random.default_rng(0)
    cell = np.empty((1, 2), dtype=object)
    cell[0, 0], cell[0, 1] = 9 * np.eye(3)[y] + generator.random((60, 3)), generator.random((60, 4))
    scipy.io.savemat(mat := tmp_path / "shapes.mat", {"X": cell, "Y": y + 1, "indices": y * 0})
    reproduce_vision.main(
        ["--mat", str(mat), "--splits", "1", "--epochs", "30", "--out", str(tmp_path)]
    )
    results = Ledger(tmp_path / "vision-shapes.jsonl").results
    assert results["mvcnn", "mvcnn", "HMN", 0, 30] == 100
    assert results["gvcnn", "gvcnn", "HMN", 0, 30] < 70
