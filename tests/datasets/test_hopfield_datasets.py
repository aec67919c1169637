import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score

from benchmarks.common.hopfield import data as hopfield_data
from torch_geometric_hmn.datasets import YeastSTRING, hebbian_network, separable_points
from torch_geometric_hmn.hopfield.projection import fit_surface
from torch_geometric_hmn.nn import HopfieldMultiCategory


def test_separable_points_obey_their_surface_and_imbalance():
    points, y, category, (angle, threshold) = separable_points(1100, 4, 0.1)
    value = points[:, :, 0] @ angle.sin() - points[:, :, 1] @ angle.cos()
    assert torch.equal(y, value > threshold) and y.sum() == 100
    centres = torch.stack([points[category == k].flatten(1).mean(0) for k in range(4)])
    assert (torch.cdist(points.flatten(1), centres).argmin(1) == category).float().mean() > 0.98


def test_merging_adds_up_the_nearest_categories():
    task = separable_points(400, 4)
    centres = torch.stack([task.points[task.category == k].flatten(1).mean(0) for k in range(4)])
    nearest = divmod(int(torch.cdist(centres, centres).fill_diagonal_(9).argmin()), 4)
    torch.testing.assert_close(task.merged(2)[:, 0], task.points[:, nearest].sum(1))
    torch.testing.assert_close(task.merged(2).sum(1), task.points.sum(1))
    with pytest.raises(ValueError, match="divisor"):
        task.merged(3)


def test_categories_and_annealing_help_on_separable_points():
    def score(task, num_categories, steps=0):
        train, test = task.merged(num_categories).chunk(2)
        surface = fit_surface(train, task.y[:1000], anneal_steps=steps)
        return f1_score(task.y[1000:], surface.field(test) > 0)

    tasks = [separable_points(2000, seed=seed) for seed in range(6)]
    one, four, annealed = (
        sum(score(task, *form) for task in tasks) / 6 for form in [(1,), (4,), (4, 2000)]
    )
    assert one + 0.1 < four < annealed and annealed > 0.95


def test_the_stored_labelling_is_recalled_until_noise_drowns_it():
    def wrong(noise):
        data = hebbian_network(noise=noise)
        assert torch.equal(data.adj, data.adj.t()) and not data.adj.diagonal().any()
        model = HopfieldMultiCategory.from_parameters(data.angle, data.threshold, normalize=False)
        scores = model.predict(data.y, data.adj, data.train_mask, category=data.category)
        return int(((scores[:, 0] > 0) != data.y).sum())

    assert wrong(0.0) == 0 and wrong(5.0) > 20


@pytest.mark.parametrize("generate", [separable_points, hebbian_network])
def test_impossible_tasks_are_refused(generate):
    with pytest.raises(ValueError, match="no positive"):
        generate(10, 2, 0.001)


def test_yeast_equals_its_tables(real_data, tmp_path):
    pytest.importorskip("rdata")
    folder = real_data / "yeast-string-funcat"
    data, tables = YeastSTRING(tmp_path, raw_dir=folder)[0], hopfield_data.load(real_data, "yeast")
    assert data.node_names == pd.read_csv(folder / "nodes.tsv.gz", sep="\t")["name"].tolist()
    assert torch.equal(data.edge_index, tables.edge_index.unique(dim=1))
    assert sorted(data.class_names) == tables.class_names and data.y.shape == (2338, 176)
    columns = [tables.class_names.index(name) for name in data.class_names]
    assert torch.equal(data.y, tables.y[:, columns].float())
