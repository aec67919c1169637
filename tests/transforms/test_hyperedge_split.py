import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from tests.sets import as_sets, messy, nodes_of, teams
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HyperMagNet, hyperedge_pool
from torch_geometric_hmn.transforms import MagneticLaplacian, RandomHyperedgeSplit


def true_ids(part):
    return part.candidates.hyperedge_id[part.candidates.hyperedge_label == 1].tolist()


def member_sets(data):
    return set(map(nodes_of, as_sets(data)))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("disjoint", [0, 0.3])
def test_no_copy_of_a_hidden_hyperedge_carries_a_message(seed, disjoint, device):
    data = messy(seed, directed=seed % 2).to(device)
    kinds = ["uniform", "degree", "neighbours", "reversed"][: 3 + seed % 2]
    parts = RandomHyperedgeSplit(negatives=kinds, disjoint_train_ratio=disjoint)(data)
    true, (train, val, test) = as_sets(data), parts
    for part in parts:
        asked = part.candidates
        assert part.x.equal(data.x) and asked.num_nodes == data.num_nodes and asked.validate()
        assert as_sets(part) == [true[k] for k in part.hyperedge_y.tolist()]
        assert asked.hyperedge_y.equal(asked.hyperedge_id)
        assert asked.hyperedge_kind.unique().tolist() == list(range(1 + len(kinds)))
        known = as_sets(val) if part is train else true
        for members, label, k in zip(as_sets(asked), asked.hyperedge_label, asked.hyperedge_id):
            assert members == true[k] if label else members not in known
        if disjoint or part is not train:
            assert member_sets(part).isdisjoint(nodes_of(true[k]) for k in true_ids(part))
    training = val.hyperedge_y.tolist()
    assert sorted(training + true_ids(val)) == test.hyperedge_y.tolist()
    assert sorted(training + true_ids(val) + true_ids(test)) == list(range(len(true)))
    assert {*train.hyperedge_y.tolist(), *true_ids(train)} == set(training)
    assert all(as_sets(train.candidates))
    first, *later = (
        {
            members
            for members, label in zip(as_sets(p.candidates), p.candidates.hyperedge_label)
            if not label
        }
        for p in parts
    )
    assert first.isdisjoint(later[0]) and (first | later[0]).isdisjoint(later[1])
    distinct = len(member_sets(data)) - 1
    assert len({nodes_of(true[k]) for k in true_ids(test)}) == round(0.2 * distinct)


def test_changing_a_hidden_hyperedge_changes_no_training_output():
    data = teams(directed=True)
    data.x, data.incidence_weight = torch.randn(60, 4), torch.rand(data.num_incidences)
    model = HyperMagNet(4, 8, 2, 3).eval()
    split = RandomHyperedgeSplit(negatives=["degree", "neighbours", "reversed"], seed=3)

    def outputs(data):
        parts = split(MagneticLaplacian()(data))
        assert not any("laplacian_index" in part for part in parts)
        pooled = (
            hyperedge_pool(model(p.x, p.incidence()), p.candidates.incidence()) for p in parts
        )
        return *pooled, true_ids(parts[1]) + true_ids(parts[2])

    train, _, test, hidden = outputs(data)
    changed = data.clone()
    rows = torch.isin(data.hyperedge_index[1], torch.tensor(hidden))
    shift = 10 * (changed.incidence_role[rows] > 0)  # the heads move to another team
    changed.hyperedge_index[0, rows] = (changed.hyperedge_index[0, rows] + shift) % 60
    changed.incidence_weight[rows] = 7.0
    new_train, _, new_test, new_hidden = outputs(changed)
    assert new_hidden == hidden and new_train.equal(train) and not new_test[:5].equal(test[:5])


@pytest.mark.parametrize(
    "form",
    [
        torch.tensor,
        np.array,
        list,
        lambda t: pd.Series(t, range(9, -1, -1)),
        lambda t: np.array(t, "M8[D]"),
    ],
)
def test_by_time(form):
    sets = [{4, 5}, {0, 1}, {1, 2}, {0, 1}, {2, 3}, {3, 4}, {4, 5}, {5, 6}, {0, 1}, {6, 7}]
    time = [9, 1, 2, 3, 4, 5, 5, 8, 9, 8]
    data = IncidenceData.from_sets(sets, hyperedge_time=form(time), hyperedge_y=torch.arange(10))
    train, val, test = RandomHyperedgeSplit(2, 1, time_attr="hyperedge_time")(data)
    # The two at time 8 stay together, and the repeats at time 9 are neither asked nor seen.
    assert train.hyperedge_y.tolist() == val.hyperedge_y.tolist() == [1, 2, 3, 4]
    assert true_ids(val) == [5, 6] and true_ids(test) == [7, 9]
    assert test.hyperedge_y.tolist() == [1, 2, 3, 4, 5, 6]
    assert np.array(list(test.hyperedge_time)).astype(int).tolist() == time[1:7]


@pytest.mark.parametrize("form", [torch.Tensor.to_dense, torch.Tensor.to_sparse_csr, torch.clone])
def test_features_that_spell_a_hidden_hyperedge_are_blanked(form):
    data = teams(30).update({"hyperedge_y": torch.arange(30)})
    x = torch.cat([torch.zeros(60, 30), torch.eye(60), torch.ones(60, 1)], dim=1)
    x[tuple(data.hyperedge_index)] = 2
    data.x = form(x.to_sparse_coo())
    for part in RandomHyperedgeSplit(disjoint_train_ratio=0.3)(data):
        is_kept = torch.arange(91) >= 30
        is_kept[part.hyperedge_y] = True
        assert part.x.layout == data.x.layout and part.x.to_dense().equal(x * is_kept)


def test_a_part_without_any_negative_is_refused():
    complete = IncidenceData.from_sets(itertools.combinations(range(7), 3))
    with pytest.raises(ValueError, match="gets no negatives"):
        RandomHyperedgeSplit()(complete)
    assert len(true_ids(RandomHyperedgeSplit(negatives=())(complete)[2])) == 7


def test_a_numpy_seed_is_the_same_seed():
    first, second = (RandomHyperedgeSplit(seed=seed)(teams())[2] for seed in (np.int64(5), 5))
    assert as_sets(first.candidates) == as_sets(second.candidates)


def test_parts_move_save_and_refuse_to_go_stale(tmp_path, device):
    plain = Data(hyperedge_index=teams().hyperedge_index, num_nodes=60)
    train, val, test = RandomHyperedgeSplit(0, 10, negatives=())(plain)
    assert (train.num_hyperedges, val.candidates.num_hyperedges, len(true_ids(test))) == (80, 0, 10)
    torch.save(test, tmp_path / "test.pt")
    loaded = torch.load(tmp_path / "test.pt", weights_only=True).to(device)
    assert as_sets(loaded.candidates) == as_sets(test.candidates)
    assert loaded.candidates.hyperedge_index.device.type == device.type
    with pytest.raises(ValueError, match="before the split"):
        test.subgraph(torch.arange(30))


@pytest.mark.parametrize(
    "settings, attributes, message",
    [
        ({"num_val": 1.0}, {}, "share below 1"),
        ({"num_test": -1}, {}, "share below 1"),
        ({"disjoint_train_ratio": 1}, {}, "0 to under 1"),
        ({"negatives": "hard"}, {}, "no kind of negative"),
        ({"num_val": 0.5, "num_test": 0.5}, {}, "empty"),
        ({"num_val": 0.001}, {}, "empty"),
        ({"num_test": 500}, {}, "empty"),
        ({}, {"hyperedge_label": torch.ones(90)}, "overwrite 'hyperedge_label'"),
        ({"time_attr": "hyperedge_time"}, {}, "not a time"),
        ({"time_attr": "hyperedge_time"}, {"hyperedge_time": ["May"] * 90}, "not a time"),
        ({"time_attr": "hyperedge_time"}, {"hyperedge_time": torch.zeros(90) / 0}, "not a time"),
        ({"time_attr": "hyperedge_time"}, {"hyperedge_time": torch.zeros(90)}, "1 distinct times"),
    ],
)
def test_refusals(settings, attributes, message):
    with pytest.raises(ValueError, match=message):
        RandomHyperedgeSplit(**settings)(teams().update(attributes))
