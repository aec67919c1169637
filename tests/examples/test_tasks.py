"""Runs each task's script on small files: it learns a planted rule, and nothing from noise."""

from pathlib import Path

import numpy as np
import pytest
import raw_files
import torch

from examples import (
    classify_hypergraphs,
    classify_nodes,
    contrastive,
    label_incidences,
    learned_knn,
    typed_recommendation,
)
from torch_geometric_hmn import datasets
from torch_geometric_hmn.data import IncidenceData

EXAMPLES = (
    classify_hypergraphs,
    classify_nodes,
    contrastive,
    label_incidences,
    learned_knn,
    typed_recommendation,
)
with_and_without_a_rule = pytest.mark.parametrize("is_noise", [False, True], ids=["rule", "noise"])


@pytest.fixture
def random():
    return np.random.default_rng(0)


def raw_folder(root, dataset):
    return root / dataset.name / "raw"


def run(example, root, options):
    return example.main(["--root", str(root), *options.split()])


def assert_learned_only_the_rule(figure, is_noise, least, chance):
    if is_noise:
        assert figure == pytest.approx(chance, abs=0.15)
    else:
        assert figure > least


def write_papers(folder, random, is_noise):
    """Three topics, which a paper's own words barely show. Most hyperedges keep to one."""
    y = np.arange(300) % 3
    is_topical = y[:, None] == np.arange(600) % 3
    x = 1.0 * (random.random((300, 600)) < np.where(is_topical, 0.03, 0.02))
    hyperedges = [(3 * random.choice(100, 4, replace=False) + k % 3).tolist() for k in range(300)]
    hyperedges += [random.choice(300, 4, replace=False).tolist() for _ in range(100)]
    labels = random.permutation(y) if is_noise else y
    raw_files.write_papers(folder, x, hyperedges, labels.tolist())


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.__name__)
def test_a_script_has_under_100_lines(example):
    assert len(Path(example.__file__).read_text().splitlines()) < 100


@with_and_without_a_rule
def test_nodes(tmp_path, random, is_noise):
    write_papers(raw_folder(tmp_path, datasets.CoraCoauthorship), random, is_noise)
    accuracy = run(classify_nodes, tmp_path, "--epochs 30")
    assert_learned_only_the_rule(accuracy, is_noise, least=0.85, chance=1 / 3)


@with_and_without_a_rule
def test_hypergraphs(tmp_path, random, is_noise):
    items = raw_files.rings_with_pendants(random, is_noise)
    raw_files.write_small_hypergraphs(raw_folder(tmp_path, datasets.RHG10) / "RHG_10.txt", items)
    accuracy = run(classify_hypergraphs, tmp_path, "--epochs 15")
    assert_learned_only_the_rule(accuracy, is_noise, least=0.95, chance=1 / 2)


@with_and_without_a_rule
def test_incidences(tmp_path, random, is_noise):
    folder = raw_folder(tmp_path, datasets.EmailEUSenders)
    raw_files.write_incidence_labels(folder, *raw_files.mails_down_the_ranks(random, is_noise))
    accuracy = run(label_incidences, tmp_path, "--dataset EmailEUSenders --rounds 40")
    assert_learned_only_the_rule(accuracy, is_noise, least=0.88, chance=1 / 2)


def test_the_features_of_nodes_count_only_known_labels():
    y = torch.tensor([0, 1, 0, 1, 1, 0, 0, 1])
    data = IncidenceData.from_sets([[0, 1], [0, 2], [0, 1], [2, 1]], class_names=["a", "b"])
    known = torch.tensor([True, True, True, False])
    data.incidence_y = y
    x = label_incidences.node_features(data, known)
    first_share = torch.tensor([2 / 4, 1 / 3, 0 / 2])
    torch.testing.assert_close(x[:, 6], (first_share - first_share.mean()) / first_share.std())
    data.incidence_y = torch.cat([y[:6], 1 - y[6:]])
    assert torch.equal(label_incidences.node_features(data, known), x)


@with_and_without_a_rule
def test_typed_triples(tmp_path, random, is_noise):
    # A triple's members come from one of five communities.
    community = random.integers(5, size=(1500, 3 if is_noise else 1))
    triples = 5 * random.integers(10, size=(1500, 3)) + community
    folder = raw_folder(tmp_path, datasets.MovieLensTags)
    raw_files.write_triples(folder, [50, 50, 50], train=triples[:1200], test=triples[1200:])
    auc = run(typed_recommendation, tmp_path, "--epochs 40")
    assert_learned_only_the_rule(auc, is_noise, least=0.93, chance=1 / 2)


@with_and_without_a_rule
def test_learned_neighbours(tmp_path, random, is_noise):
    # The classes lie in three of the columns. Noise in the others decides the raw neighbours.
    y = np.arange(300) % 3
    x = np.hstack(
        [np.eye(3)[y] + 0.2 * random.normal(size=(300, 3)), random.normal(size=(300, 12))]
    )
    labels = random.permutation(y) if is_noise else y
    raw_files.write_shapes(raw_folder(tmp_path, datasets.NTU2012), x, labels)
    accuracy = run(learned_knn, tmp_path, "--epochs 40")
    assert_learned_only_the_rule(accuracy, is_noise, least=0.9, chance=1 / 3)


def test_contrastive_training_improves_on_the_untrained_encoder(tmp_path, random):
    write_papers(raw_folder(tmp_path, datasets.CoraCocitation), random, is_noise=False)
    before, after = (run(contrastive, tmp_path, f"--epochs {epochs}") for epochs in (0, 40))
    assert 1 - after < 0.7 * (1 - before)
