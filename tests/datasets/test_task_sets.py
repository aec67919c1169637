import numpy as np
import pytest
import torch
from raw_files import write_incidence_labels, write_small_hypergraphs, write_triples
from torch_geometric.loader import DataLoader

from torch_geometric_hmn import datasets
from torch_geometric_hmn.io import InputError
from torch_geometric_hmn.transforms import AddSingletonHyperedges

SMALL = "3\n3 2 1\n0 7 0\n0 1\n0 1 2\n4 1 0\n0 0 0 0\n1 2\n2 3 2\n0 0\n0\n1\n0 1\n"


def small_set(folder, text=SMALL, **options):
    (folder / "RHG_3.txt").write_bytes(text.encode())
    return datasets.RHG3(folder, raw_dir=folder, **options)


@pytest.mark.parametrize("text", [SMALL, "\ufeff" + SMALL.replace("\n", " \r\n\r\n")])
def test_small_hypergraphs_are_items_that_batch(tmp_path, text):
    dataset = small_set(tmp_path, text)
    assert (len(dataset), dataset.num_classes, dataset.y.tolist()) == (3, 3, [1, 0, 2])
    assert dataset[0].node_tag.tolist() == [0, 7, 0]
    assert dataset[1:2].y.tolist() == [0]
    batch = next(iter(DataLoader(dataset[[1, 2]], batch_size=2)))
    assert batch.hyperedge_index.tolist() == [[1, 2, 4, 5, 4, 5], [0, 0, 1, 2, 3, 3]]
    assert batch.batch.tolist() == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("saved", [True, False])
def test_a_pre_transform_reaches_each_small_hypergraph(tmp_path, saved):
    transform = AddSingletonHyperedges()
    expected = [transform(data).hyperedge_index.tolist() for data in small_set(tmp_path)]
    assert expected[1] != small_set(tmp_path)[1].hyperedge_index.tolist()
    pre_transform = transform if saved else lambda data: transform(data)
    for _ in range(2):
        dataset = datasets.RHG3(tmp_path, raw_dir=tmp_path, pre_transform=pre_transform)
        assert [data.hyperedge_index.tolist() for data in dataset] == expected


def test_random_small_hypergraphs_come_back_as_written(tmp_path):
    random = np.random.default_rng(0)
    written = [
        ([random.choice(9, 3, replace=False).tolist() for _ in range(count)], count % 4)
        for count in range(1, 20)
    ]
    write_small_hypergraphs(tmp_path / "RHG_10.txt", written)
    dataset = datasets.RHG10(tmp_path, raw_dir=tmp_path)
    assert [(d.hyperedge_index[0].view(-1, 3).tolist(), int(d.y)) for d in dataset] == written


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (SMALL[:-4], "ends within the hypergraph that starts on line 9"),
        ("4" + SMALL[1:], "number of hypergraphs, 3"),
        (SMALL.replace("4 1 0", "4 1 0 2"), "line 6 should hold two counts and one class"),
        (SMALL.replace("1 2\n2", "1 4\n2"), "after line 6 do not fit its 4 nodes"),
        (SMALL.replace("0 7 0", "0 7"), "after line 2 do not fit its 3 nodes"),
        (SMALL.replace("0 7 0", "0 -7 0"), "line 3 is '0 -7 0'"),
    ],
)
def test_a_damaged_file_of_hypergraphs_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"{cause}.*Mend the file"):
        small_set(tmp_path, text)


def test_incidence_labels_follow_their_members_and_no_order_gives_them_away(tmp_path):
    hyperedges = [[10 + 3 * k, 11 + 3 * k, 12 + 3 * k] for k in range(1000)] + [[5, 10, 5]]
    labels = [[2, 0, 1]] * len(hyperedges)
    write_incidence_labels(tmp_path, hyperedges, labels)
    dataset = datasets.StackOverflowBiology(tmp_path, raw_dir=tmp_path)
    data = dataset[0]
    assert (dataset.num_classes, data.num_nodes) == (3, 3001)

    node, hyperedge = data.hyperedge_index
    file_ids = [int(data.node_names[v]) for v in node]
    found = sorted(zip(hyperedge.tolist(), file_ids, data.incidence_y.tolist()))
    written = [(e, v, y) for e, row in enumerate(hyperedges) for v, y in zip(row, labels[e])]
    assert found == sorted(written)

    by_place = data.incidence_y.view(-1, 3)
    by_id = by_place.gather(1, node.view(-1, 3).argsort(1))
    for ordered in (by_place, by_id):
        shares = torch.nn.functional.one_hot(ordered).float().mean(0)
        assert (shares - 1 / 3).abs().max() < 0.06

    assert data.hyperedge_val_mask.nonzero().view(-1).tolist() == list(range(3, 1001, 5))
    assert data.hyperedge_test_mask.nonzero().view(-1).tolist() == list(range(4, 1001, 5))
    assert torch.equal(data.hyperedge_train_mask, torch.arange(1001) % 5 < 3)
    again = datasets.StackOverflowBiology(tmp_path, raw_dir=tmp_path, force_reload=True)[0]
    assert torch.equal(again.hyperedge_index, data.hyperedge_index)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("hypergraph_pos.txt", "0 1\n" * 4, "4 lines for 5 hyperedges"),
        ("hypergraph_pos.txt", "0 1\n" * 4 + "0\n", "line 5 should hold 2 labels"),
        ("hypergraph_pos.txt", "0 2\n" * 5, "line 1 should hold 2 labels from 0 to 1"),
        ("test_hindex.txt", "5\n", "hyperedge 5, and the last is 4"),
        ("test_hindex.txt", "3\n4\n", "valid_hindex.txt lists too"),
    ],
)
def test_damaged_incidence_labels_are_refused(tmp_path, file, text, cause):
    write_incidence_labels(tmp_path, [[0, 1]] * 5, [[0, 1]] * 5)
    (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=f"{file}: .*{cause}"):
        datasets.EmailEUSenders(tmp_path, raw_dir=tmp_path)


def test_triples_get_one_range_of_ids_per_type(tmp_path):
    write_triples(tmp_path, [2, 3, 1], train=[[0, 2, 0], [1, 0, 0]], test=[[1.0, 2.0, 0.0]])
    data = datasets.MovieLensTags(tmp_path, raw_dir=tmp_path)[0]
    assert data.hyperedge_index[0].view(-1, 3).tolist() == [[0, 4, 5], [1, 2, 5], [1, 4, 5]]
    assert data.node_type.tolist() == [0, 0, 1, 1, 1, 2]
    assert data.node_type_names == ["user", "film", "tag"]
    assert data.hyperedge_train_mask.tolist() == [True, True, False]
    assert data.hyperedge_test_mask.tolist() == [False, False, True]
