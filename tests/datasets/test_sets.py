import csv
import io
import tarfile
import zipfile

import numpy as np
import pytest
import reference
import scipy.io
import torch

from torch_geometric_hmn import datasets

LABELS = "incidence-labels"


def assert_listed_sources(dataset, folder, real_data):
    if (listing := real_data / "sources.tsv").exists():
        rows = csv.DictReader(listing.read_text().splitlines(), delimiter="\t")
        listed = {row["file"]: (row["url"], row["sha256"]) for row in rows}
        assert all(listed[f"{folder}/{name}"] == source for name, source in dataset.sources.items())


@pytest.mark.parametrize(
    ("dataset", "folder", "sizes"),
    [
        (datasets.CoraAuthor, "hypergcn/coauthorship/cora", (2388, 1072, 1433, 7)),
        (datasets.CoraCoauthorship, "hypergcn/coauthorship/cora", (2708, 1072, 1433, 7)),
        (datasets.CoraCocitation, "hypergcn/cocitation/cora", (2708, 1579, 1433, 7)),
        (datasets.Citeseer, "hypergcn/cocitation/citeseer", (3312, 1079, 3703, 6)),
        (datasets.CoraCitation, "cora-linqs", (1565, 2222, 1433, 7)),
        (datasets.NTU2012, "NTU2012", (2012, 2012, 100, 67)),
        (datasets.HouseCommittees, "house-committees", (1290, 341, 0, 2)),
        (datasets.CongressBills, "congress-bills", (1718, 84_799, 0, 2)),
        (datasets.WalmartTrips, "walmart-trips", (88_860, 69_906, 0, 11)),
        (datasets.Newsgroups, "20newsgroups", (2241, 10_134, 10_134, 4)),
        (datasets.FlyLarva, "fly-larva", (2952, 2952, 0, 17)),
        (datasets.Chameleon, "wikipedia", (2277, 2277, 2325, 5)),
        (datasets.ChameleonFiltered, "wikipedia", (890, 890, 2325, 5)),
        (datasets.SquirrelFiltered, "wikipedia", (2223, 2223, 2089, 5)),
        (datasets.EmailEnron, "email", (110, 1484, 0, 0)),
        (datasets.EmailEU, "email", (986, 35_772, 0, 0)),
        (datasets.StackOverflowBiology, f"{LABELS}/StackOverflowBiology", (15_490, 26_823, 0, 3)),
        (datasets.EmailEUSenders, f"{LABELS}/emailEu", (986, 209_508, 0, 2)),
        (datasets.GPSActivities, "typed-triples/GPS", (221, 1436, 0, 0)),
        (datasets.MovieLensTags, "typed-triples/MovieLens", (15_593, 46_412, 0, 0)),
    ],
)
def test_real_sets_have_their_published_sizes_and_sources(
    dataset, folder, sizes, real_data, tmp_path
):
    loaded = dataset(tmp_path, raw_dir=real_data / folder)
    data = loaded[0]
    num_classes = loaded.num_classes if "y" in data or "incidence_y" in data else 0
    assert (data.num_nodes, data.num_hyperedges, data.num_features, num_classes) == sizes
    assert data.validate()
    assert_listed_sources(dataset, folder, real_data)


@pytest.mark.parametrize(
    ("dataset", "sizes"),
    [
        (datasets.IMDBDirForm, (1869, 3)),
        (datasets.IMDBDirGenre, (3393, 3)),
        (datasets.RHG3, (1500, 3)),
        (datasets.RHG10, (2000, 10)),
    ],
)
def test_real_sets_of_small_hypergraphs_have_theirs(dataset, sizes, real_data, tmp_path):
    loaded = dataset(tmp_path, raw_dir=real_data / "small-hypergraphs")
    assert (len(loaded), loaded.num_classes) == sizes
    assert_listed_sources(dataset, "small-hypergraphs", real_data)


def test_the_fly_leads_from_row_to_column_and_groups_its_twins(tmp_path):
    with zipfile.ZipFile(tmp_path / "Supplementary-Data-S1.zip", "w") as archive:
        synapses = ",7,5,9,4\n7,0,2,0,0\n5,0,0,0,0\n9,3,0,0,1\n4,0,0,0,0\n"
        archive.writestr("Supplementary-Data-S1/all-all_connectivity_matrix.csv", synapses)
        twins = "left_id,right_id,celltype\nno pair,5,b\n9,7,a\n8,no pair,c\n"
        archive.writestr("Supplementary-Data-S1/annotations.csv", twins)
    data = datasets.FlyLarva(tmp_path, raw_dir=tmp_path)[0]
    assert (data.y.tolist(), data.group.tolist()) == ([0, 1, 0, -1], [0, 1, 0, 2])
    assert (data.node_names, data.class_names) == (list("7594"), ["a", "b"])
    heads = data.incidence_role == 1
    assert data.hyperedge_index[:, heads].tolist() == [[1, 0, 3], [0, 2, 2]]
    assert data.incidence_weight[heads].tolist() == [2, 3, 1]


@pytest.fixture
def newsgroups(tmp_path):
    """Each post has one word twice, which the next post of its group has once."""
    (raw := tmp_path / "20newsgroups" / "raw").mkdir(parents=True)
    with tarfile.open(raw / "20news-bydate.tar.gz", "w:gz") as archive:
        for half in ("train", "test"):
            for group in ("sci.med", "rec.autos"):
                words = [f"{group[:3]}{half}{letter}x" for letter in "abcdefghij"]
                for i, word in enumerate([*words, ""]):
                    body = f"{word} {word}ing {words[i - 1]}" if word else "the"
                    extra = f"noise{'bcdfgh'[i // 2]}"
                    text = f"From: {extra}\n\n> {extra}\n{extra} writes:\n{body}\n--\n{extra} é"
                    member = tarfile.TarInfo(f"20news-bydate-{half}/{group}/{i}")
                    member.size = len(text)
                    archive.addfile(member, io.BytesIO(text.encode("latin-1")))
    return lambda *args, **kwargs: datasets.Newsgroups(tmp_path, *args, **kwargs)[0]


def test_newsgroups_are_cleaned_stemmed_and_selected(newsgroups):
    data = newsgroups("all", features="counts")
    assert data.class_names == ["rec.autos", "sci.med"] and data.y.tolist() == [0] * 10 + [1] * 10
    assert data.num_hyperedges == 20 and not any("nois" in word for word in data.hyperedge_names)
    assert data.x.to_dense()[1].tolist() == [1, 2] + [0] * 18
    assert torch.allclose(newsgroups("all").x.to_dense()[1, :2], torch.tensor([1, 2]) / 5**0.5)
    assert newsgroups(["sci.med"], "test").node_names[0] == "sci.med/test/0"
    assert newsgroups("all", "all").num_nodes == 40
    with pytest.raises(ValueError, match="no newsgroup 'G9'.*rec.autos, sci.med"):
        newsgroups("G9")


def test_hgnn_mat_file(tmp_path):
    cell = np.empty((1, 2), dtype=object)
    cell[0, 0], cell[0, 1] = np.arange(12.0).reshape(4, 3), np.ones((4, 2))
    content = {"X": cell, "Y": [[1], [2], [2], [3]], "indices": [[1], [1], [0], [1]]}
    scipy.io.savemat(path := tmp_path / "shapes.mat", content)
    data = datasets.read_hgnn_mat(path)
    assert data.mvcnn[1].tolist() == [3, 4, 5] and data.gvcnn.shape == (4, 2)
    assert data.y.tolist() == [0, 1, 1, 2] and data.test_mask.tolist() == [0, 0, 1, 0]
    scipy.io.savemat(path, {"X": cell})
    with pytest.raises(ValueError, match="not an HGNN feature file"):
        datasets.read_hgnn_mat(path)


def test_random_split_is_a_seeded_partition():
    state = torch.get_rng_state()
    masks = torch.stack(datasets.random_split(101, (0.5, 0.25, 0.25), seed=3))
    assert masks.sum(1).tolist() == [50, 26, 25] and masks.sum(0).eq(1).all()
    assert torch.equal(masks[0], datasets.random_split(101, (0.5, 0.5), seed=3)[0])
    assert not torch.equal(masks[0], datasets.random_split(101, (0.5, 0.5), seed=4)[0])
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(ValueError, match="add up to 1"):
        datasets.random_split(10, (80, 20))


def test_noisy_label_features():
    y = torch.arange(3000) % 3
    noise = datasets.noisy_label_features(y, width=5) - torch.eye(5)[y]
    assert noise.mean(0).abs().max() < 0.06 and abs(noise.std() - 1) < 0.03


def test_direction_task_hides_its_labels_from_every_symmetric_operator():
    data = datasets.direction_task(60, size=3)
    graph = data.structure()
    p = reference.transition(graph)
    assert torch.equal(((p - p.T) @ data.x.double()).argmax(1), data.y)
    backwards = {**graph, "incidence_role": -data.incidence_role}
    assert torch.allclose(reference.transition(backwards), p.T)
    assert torch.allclose(reference.laplacian(backwards, q=0), reference.laplacian(graph, q=0))
