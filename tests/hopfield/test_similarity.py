import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics.pairwise import cosine_similarity

from torch_geometric_hmn.hopfield import similarity
from torch_geometric_hmn.hopfield.similarity import similarity_links


def nearest(rows, count=30):
    cosine = cosine_similarity(rows).clip(0)
    np.fill_diagonal(cosine, 0)
    kept = cosine * (cosine >= np.sort(cosine, 1)[:, [-count]])
    return (kept**2 + kept.T**2) / 2


@pytest.mark.parametrize("share", [0.03, 0.3])
@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_counts_are_weighted_by_rarity(share, form, monkeypatch):
    monkeypatch.setattr(similarity, "_PAIRS_AT_ONCE", 500)
    random = np.random.default_rng(0)
    x = random.random((90, 60)) * (random.random((90, 60)) < share)
    x[0] = 1
    holders = (x > 0).sum(0)
    expected = nearest(x * np.log1p(90 / holders) * (holders > 1))
    assert similarity_links(form(x)).matrix.toarray() == pytest.approx(expected, abs=1e-5)


def test_measurements_are_standardised_and_gaps_count_as_the_mean():
    x = np.random.default_rng(1).normal(50, [1, 10, 100], size=(80, 3))
    x[0], x[1, 0] = np.nan, np.nan
    scores = np.nan_to_num((x - np.nanmean(x, 0)) / np.nanstd(x, 0))
    expected = nearest(np.c_[scores, np.arange(80) > 0])
    assert similarity_links(x).matrix.toarray() == pytest.approx(expected, abs=1e-5)


def test_a_measurement_counts_beside_categories():
    level = np.arange(1.0, 201)
    links = similarity_links(np.c_[np.eye(2)[np.arange(200) % 2], level]).matrix.tocoo()
    assert (links.row % 2 == links.col % 2).all() and abs(links.row - links.col).mean() < 25


def test_a_large_family_has_no_hubs():
    degree = similarity_links(np.ones((500, 1))).degree
    assert degree.mean() == pytest.approx(30) and degree.max() < 45


def test_too_many_pairs_are_refused():
    with pytest.raises(ValueError, match="past the limit"):
        similarity_links(np.ones((150_000, 1)))
