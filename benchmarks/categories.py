"""The classifier on a table of categories, and markers on hypergraphs of pure noise.

python -m benchmarks.categories
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegressionCV

from benchmarks.common.data import mushrooms
from benchmarks.common.measure import table
from benchmarks.common.options import new_parser
from torch_geometric_hmn import HyperMagClassifier, io, reports
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import HGNNOperator, spectral_clustering

_SPLITS = 3


def accuracies(data: IncidenceData, num_labels: int, seed: int) -> list[float]:
    order = np.random.default_rng(seed).permutation(data.num_nodes)
    train, test, x, y = order[:num_labels], order[num_labels:], data.x.numpy(), data.y.numpy()
    ours = HyperMagClassifier(seed).fit(data, train).score(data, test)
    others = LogisticRegressionCV(), ExtraTreesClassifier(300, random_state=seed)
    return [ours, *(other.fit(x[train], y[train]).score(x[test], y[test]) for other in others)]


def noise(seed: int) -> Iterator[IncidenceData]:
    """Small and large hyperedges, with even and uneven degrees, and tables."""
    random = np.random.default_rng(seed)
    for nodes, hyperedges, size in ((30, 30, 3), (400, 300, 4), (200, 40, 60)):
        for unevenness in (0, 1):
            chance = np.arange(3, nodes + 3.0) ** -unevenness
            draws = (
                random.choice(nodes, size, False, chance / chance.sum()) for _ in range(hyperedges)
            )
            yield IncidenceData.from_sets([members.tolist() for members in draws])
    for rows, columns, values in ((600, 3, 3), (500, 6, 10), (200, 20, 4), (2000, 8, 2)):
        yield io.read_category_table(pd.DataFrame(random.integers(values, size=(rows, columns))))


def has_markers(data: IncidenceData, count: int) -> bool:
    cluster = spectral_clustering(HGNNOperator.from_incidence(data.incidence()), count)
    return not reports.marker_table(data, cluster).empty


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)  # of LogisticRegressionCV's defaults
    data, rows = mushrooms(new_parser(__doc__).parse_args().data), []
    for count in (50, 500):
        means = np.mean([accuracies(data, count, seed) for seed in range(_SPLITS)], axis=0)
        rows.append([str(count), *(f"{100 * mean:.1f}" for mean in means)])
    print(table(["labels", "HyperMagClassifier", "logistic regression", "extra trees"], rows))
    found = [
        has_markers(h, k) for seed in range(100, 105) for h in noise(seed) for k in (2, 3, 5, 9)
    ]
    print(f"Markers in {sum(found)} of {len(found)} clusterings of noise")


if __name__ == "__main__":
    main()
