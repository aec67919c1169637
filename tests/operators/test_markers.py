import numpy as np
import pandas as pd
import pytest

from torch_geometric_hmn import io
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import HGNNOperator, spectral_clustering
from torch_geometric_hmn.reports import marker_table


def markers_of(data, count):
    cluster = spectral_clustering(HGNNOperator.from_incidence(data.incidence()), count).cpu()
    return cluster.numpy(), marker_table(data, cluster)


def test_markers_are_the_hyperedges_of_one_topic():
    topic, about = np.arange(150) % 3, np.arange(40) % 4  # a fourth of the words is about nothing
    chance = np.where(topic[:, None] == about, 0.6, 0.05) + 0.4 * (about == 3)
    has = np.random.default_rng(0).random(chance.shape) < chance
    cluster, markers = markers_of(IncidenceData.from_matrix(has.astype(float)), 3)
    assert markers.cluster.value_counts().tolist() == [10, 10, 10]
    for k, word, members, inside, outside in markers.itertuples(index=False):
        column = has[:, int(word)]
        assert about[int(word)] == np.bincount(topic[cluster == k]).argmax()
        expected = (
            column[cluster == k].sum(),
            column[cluster == k].mean(),
            column[cluster != k].mean(),
        )
        assert (members, inside, outside) == pytest.approx(expected)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_noise_has_no_markers(count):
    rng = np.random.default_rng(count)
    small = IncidenceData.from_sets([rng.permutation(200)[:4].tolist() for _ in range(200)])
    table = pd.DataFrame(
        {name: rng.choice(list("abcde")[: 2 + i], 300) for i, name in enumerate("wxyz")}
    )
    for data in (small, io.read_category_table(table)):
        assert markers_of(data, count)[1].empty
