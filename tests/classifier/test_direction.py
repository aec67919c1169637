import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.classifier.streams import Streams
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import random_split
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.transforms import NeighborhoodHypergraph

N = 300
TRAIN, TEST = random_split(N, (0.5, 0.5))


def chain_of_classes(degree=6):
    """Class k feeds class k + 1, around a ring of three."""
    generator, source = torch.Generator().manual_seed(0), torch.arange(N).repeat(degree)
    target = 3 * torch.randint(N // 3, source.shape, generator=generator) + (source + 1) % 3
    graph = Data(edge_index=torch.stack([source, target]), y=torch.arange(N) % 3, num_nodes=N)
    graph.edge_weight = torch.rand(len(source), generator=generator) + 0.5
    graph.node_names = graph_names = [f"n{i}" for i in range(N)]
    return NeighborhoodHypergraph(directed=True)(graph).update({"hyperedge_names": graph_names})


def labels_of(data, groups=None):
    return Labelled(TRAIN.nonzero().view(-1), torch.eye(3)[data.y[TRAIN]], False, groups)


@pytest.fixture(scope="module")
def fitted():
    data = chain_of_classes()
    return HyperMagClassifier(max_epochs=5).fit(data, TRAIN), data


def test_shares_equal_dense_products():
    data = chain_of_classes(2)
    data.y = torch.randint(3, (N,))
    down = torch.zeros(N, N).index_put_(tuple(data.edge_index), data.edge_weight, accumulate=True)
    down, y = down / down.sum(1, keepdim=True), torch.eye(3)[data.y] * TRAIN[:, None]
    up = down.t()
    sums = [path @ y for path in (down, up, down @ down, up @ down, down @ up, up @ up)]
    expected = torch.cat([(s / s.sum(1, keepdim=True)).nan_to_num() for s in sums], dim=1)
    streams = Streams.of(data.incidence())
    assert_close(streams.shares(labels_of(data)), expected)
    assert_close(streams.successors @ torch.eye(N), torch.nn.functional.normalize(down))
    assert_close(streams.predecessors @ torch.eye(N), torch.nn.functional.normalize(up))


def test_a_node_sees_no_label_of_its_own_group():
    data, groups = chain_of_classes(), torch.arange(N // 2) // 10
    streams, labels = Streams.of(data.incidence()), labels_of(data, groups)
    before = streams.flow(labels, Draws(0, groups.device))
    labels.targets[groups == 4] = labels.targets[groups == 4].roll(1, 1)
    same = (streams.flow(labels, Draws(0, groups.device)) == before).all(1)
    assert same[labels.nodes[groups == 4]].all() and same.float().mean() < 0.5


def test_it_learns_which_class_feeds_which(fitted):
    model, data = fitted
    assert (model.predict(data) == data.y)[TEST].float().mean() > 0.98
    assert model.fitted_phase == "step" and model.evidence_weights["flow"] > 0


def test_saving_reordering_and_other_units_change_nothing(fitted, tmp_path):
    model, data = fitted
    expected, order = model.predict_proba(data), torch.randperm(N)
    model.save(tmp_path / "model.hmn")
    model = HyperMagClassifier.load(tmp_path / "model.hmn")
    assert torch.equal(model.predict_proba(data), expected)
    assert_close(model.predict_proba(data.subgraph(order)), expected[order], atol=2e-2, rtol=0)
    scaled = data.clone().update({"incidence_weight": data.incidence_weight * 1e-4})
    degrees = [Streams.of(given.incidence()).degrees for given in (data, scaled)]
    assert_close(*degrees, atol=1e-3, rtol=0)


def test_the_length_of_a_bag_of_words_counts(tmp_path):
    data = chain_of_classes()
    data.y = torch.randint(2, (N,))
    data.x = (torch.rand(N, 2000) < 0.005 + 0.015 * data.y[:, None]).float()
    HyperMagClassifier(max_epochs=5).fit(data, TRAIN).save(tmp_path / "model.hmn")
    model = HyperMagClassifier.load(tmp_path / "model.hmn")
    assert (model.predict(data) == data.y)[TEST].float().mean() > 0.9
    assert model.evidence_weights["lengths"] > 1


@pytest.mark.parametrize("multi_label", [False, True])
def test_wide_and_one_sided_hyperedges(multi_label, device):
    pairs = [(range(2000), range(2000, 4000)), ([], [1]), ([2], [])]
    data = IncidenceData.from_pairs(pairs, y=torch.arange(4000) // 2000)
    expected = data.y = torch.eye(2).long()[data.y] if multi_label else data.y
    model = HyperMagClassifier(tolerance=0.1, max_epochs=5, device=device)
    assert torch.equal(model.fit(data, torch.arange(0, 4000, 100)).predict(data), expected)
    assert model.fitted_tolerance == 0
