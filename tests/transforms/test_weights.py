import numpy as np
import pytest
import reference
import torch
from sklearn.feature_extraction.text import TfidfTransformer

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.transforms import DegreeEDVW, StdHyperedgeWeight, TfidfEDVW


def dense(data, values):
    blank = torch.zeros(data.num_nodes, data.num_hyperedges, dtype=torch.float64)
    return blank.index_put(tuple(data.hyperedge_index.cpu()), values.cpu().double(), True)


def members(data):
    return dense(data, torch.ones(data.num_incidences)) > 0


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("sublinear", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_tfidf_equals_scikit_learn(seed, sublinear, normalize, device):
    data = IncidenceData(**reference.random_hypergraph(seed))
    data.incidence_weight = data.incidence_weight.ceil()
    peer = TfidfTransformer(norm="l2" if normalize else None, sublinear_tf=sublinear)
    expected = peer.fit_transform(dense(data, data.incidence_weight).numpy()).toarray()
    out = TfidfEDVW(normalize, sublinear)(data.to(device))
    np.testing.assert_allclose(dense(out, out.incidence_weight), expected)


def test_tfidf_counts_an_unweighted_repeat_once():
    once, twice = (IncidenceData.from_sets([group, [1, 2]]) for group in ([0, 1], [0, 1, 1]))
    once, twice = TfidfEDVW()(once), TfidfEDVW()(twice)
    assert torch.allclose(dense(once, once.incidence_weight), dense(twice, twice.incidence_weight))


@pytest.mark.parametrize("seed", range(3))
def test_std_is_the_population_deviation_of_the_members(seed, device):
    data = IncidenceData(**reference.random_hypergraph(seed))
    columns = zip(dense(data, data.incidence_weight).T, members(data).T)
    expected = [np.std(edvw[kept].numpy()) + 1 if kept.any() else 1 for edvw, kept in columns]
    out = StdHyperedgeWeight(offset=1)(data.to(device))
    np.testing.assert_allclose(out.hyperedge_weight.cpu(), expected)


def test_std_of_equal_values_is_exactly_zero_with_a_finite_gradient():
    data = IncidenceData.from_sets([[0, 1, 2], [0, 1]])
    data.incidence_weight = torch.tensor(
        [0.1, 0.1, 0.1, 1, 3], dtype=torch.float64
    ).requires_grad_()
    weight = StdHyperedgeWeight()(data).hyperedge_weight
    assert weight.tolist() == [0, 1]
    assert torch.autograd.grad(weight.sum(), data.incidence_weight)[0].tolist() == [
        0,
        0,
        0,
        -0.5,
        0.5,
    ]


def test_std_counts_only_heads():
    role = torch.tensor([TAIL, HEAD, HEAD], dtype=torch.int8)
    data = IncidenceData.from_sets([{0: 50, 1: 1, 2: 5}], incidence_role=role)
    assert StdHyperedgeWeight()(data).hyperedge_weight.tolist() == [2]


@pytest.mark.parametrize("seed", range(3))
def test_degree_edvw_follows_equation_19(seed, device):
    data = IncidenceData(**reference.random_hypergraph(seed))
    y = members(data)
    degrees = y * (y.double() @ data.hyperedge_weight)[:, None]
    out = DegreeEDVW()(data.to(device))
    assert torch.allclose(dense(out, out.incidence_weight), (degrees / degrees.sum(0)).nan_to_num())


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="apply TfidfEDVW"):
        StdHyperedgeWeight()(IncidenceData.from_sets([[0, 1]]))
    with pytest.raises(ValueError, match="'offset' is -1"):
        StdHyperedgeWeight(-1)
    data = IncidenceData.from_sets([[0, 1]])
    data.incidence_weight = torch.tensor([1.0, -2.0])
    with pytest.raises(ValueError, match="-2.0 at position 1"):
        TfidfEDVW()(data)
