import pytest
import torch
from torch_geometric.data import Batch

from tests.sets import as_sets, messy, nodes_of
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.transforms import negative_hyperedges


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["uniform", "degree", "neighbours", "reversed"])
def test_each_is_a_false_copy_of_its_source(kind, seed, device):
    data = messy(seed, directed=kind == "reversed" or seed % 2).to(device)
    true, false = as_sets(data), negative_hyperedges(data, kind, seed=seed)
    assert as_sets(data) == true and false.num_hyperedges > 30
    assert false.hyperedge_index.device == data.hyperedge_index.device
    assert false.hyperedge_y.equal(false.hyperedge_id) and "x" not in false
    assert false.incidence_weight.equal(
        data.hyperedge_subgraph(false.hyperedge_id).incidence_weight
    )
    for made, source in zip(as_sets(false), (true[k] for k in false.hyperedge_id.tolist())):
        assert made not in true and len(made) == len(source)
        new, kept = nodes_of(made) - nodes_of(source), nodes_of(made) & nodes_of(source)
        if kind == "reversed":
            assert made == {(node, -role) for node, role in source}
        elif kind == "neighbours":
            assert len(new) == 1
            assert any(new <= nodes_of(other) and kept & nodes_of(other) for other in true)
        else:
            assert len(new) == (len(nodes_of(source)) + 1) // 2


def test_draws_are_uniform_or_follow_the_degree():
    lone = [[0]] * 6000
    data = IncidenceData.from_sets([*lone, *([[1, 2]] * 3000), *([[1, 3]] * 1000)], num_nodes=5)
    for kind, shares in (("uniform", [0, 2, 2, 2, 2]), ("degree", [0, 4, 3, 1, 0])):
        drawn = negative_hyperedges(data, kind, range(6000), seed=0).hyperedge_index[0]
        assert (drawn.bincount(minlength=5) / 750).tolist() == pytest.approx(shares, abs=0.15)


def test_the_seed_or_torchs_generator_fixes_them():
    data = messy(0, directed=True)
    state = torch.get_rng_state()
    first, same, other = (as_sets(negative_hyperedges(data, seed=seed)) for seed in (1, 1, 2))
    assert first == same != other and torch.get_rng_state().equal(state)
    unseeded = as_sets(negative_hyperedges(data))
    assert unseeded != as_sets(negative_hyperedges(data))
    torch.set_rng_state(state)
    assert unseeded == as_sets(negative_hyperedges(data))


@pytest.mark.parametrize("kind", ["uniform", "degree", "neighbours"])
def test_none_is_made_where_none_exists(kind):
    complete = IncidenceData.from_sets([{0, 1}, {0, 2}, {1, 2}, {0, 1, 2}, set()])
    assert negative_hyperedges(complete, kind).num_hyperedges == 0
    assert negative_hyperedges(IncidenceData.from_sets([]), kind).num_hyperedges == 0


def test_a_hyperedge_of_most_nodes_loses_as_many_as_it_can():
    data = IncidenceData.from_sets([range(8)], num_nodes=10)
    assert nodes_of(as_sets(negative_hyperedges(data))[0]) > {8, 9}


def test_refusals():
    data = messy(0, directed=False)
    with pytest.raises(ValueError, match="no reverse"):
        negative_hyperedges(data, "reversed")
    with pytest.raises(ValueError, match="no kind of negative 'hard'"):
        negative_hyperedges(data, "hard")
    with pytest.raises(ValueError, match="one hypergraph"):
        negative_hyperedges(Batch.from_data_list([data, data]))


@pytest.mark.parametrize("kind", ["uniform", "neighbours", "reversed"])
def test_no_negative_is_a_reversible_hyperedge_either_way_round(kind):
    data = messy(0, directed=True, num_nodes=7)
    data.hyperedge_reversible = torch.arange(data.num_hyperedges) % 2 == 0

    def both_ways(some):
        sets = as_sets(some)
        marked = (members for members, mark in zip(sets, some.hyperedge_reversible) if mark)
        return {*sets, *(frozenset((node, -role) for node, role in own) for own in marked)}

    false = negative_hyperedges(data, kind, seed=0)
    assert false.num_hyperedges > 10 and both_ways(false).isdisjoint(both_ways(data))
