"""spectral_clustering on sets of two to six newsgroups: NMI against the true groups.

    python -m benchmarks.clustering           run it again to resume

The sets are the paper's four and ten drawn at random. The method was chosen on five others.
"""

import random
import statistics
from functools import lru_cache
from pathlib import Path

from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from torch_geometric.data import Data

from benchmarks.common.data import OUT
from benchmarks.common.ledger import Ledger
from benchmarks.common.measure import table
from benchmarks.common.methods import plain_clustering
from benchmarks.common.options import new_parser
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import Newsgroups
from torch_geometric_hmn.io import from_texts
from torch_geometric_hmn.operators import HGNNOperator, MagneticOperator, spectral_clustering


class Posts(Newsgroups):
    """The posts as they were written."""

    def build(self) -> Data:
        posts = sorted(self._read_posts().items())
        return Data(texts=[text for _, text in posts], topics=[key[0] for key, _ in posts])


def tfidf(texts):
    return TfidfVectorizer().fit_transform(texts)


def walk(data):
    return MagneticOperator.from_incidence(data.incidence(), q=0.0)


def hgnn(data):
    return HGNNOperator.from_incidence(data.incidence(), reuse=False)


SOURCES = {"tf-idf": lambda t: IncidenceData.from_matrix(tfidf(t)), "from_texts": from_texts}
METHODS = {
    "walk": lambda data, k: spectral_clustering(walk(data), k),
    "HGNN*": lambda data, k: spectral_clustering(hgnn(data), k),
    "walk, lowest k eigenvectors alone": lambda data, k: plain_clustering(walk(data), k),
}
FEATURES_ONLY = "k-means on the rows"


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    args = parser.parse_args(arguments)
    raw_dir = Path(args.data) / "20newsgroups" if args.data else None
    posts = Posts(OUT / "datasets", "all", raw_dir=raw_dir)[0]
    draws, topics = random.Random(100), sorted(set(posts.topics))
    drawn = [sorted(draws.sample(topics, count)) for count in 2 * [2, 3, 4, 5, 6]]
    sets = [" ".join(groups) for groups in (*Newsgroups.subsets.values(), *drawn)]

    @lru_cache(maxsize=1)
    def chosen(groups: str, source: str):
        texts, y = zip(*(p for p in zip(posts.texts, posts.topics) if p[1] in groups.split()))
        return texts, y, SOURCES[source](texts)

    def run(source: str, method: str, groups: str) -> float:
        (texts, y, data), count = chosen(groups, source), len(groups.split())
        if method == FEATURES_ONLY:
            found = KMeans(count, n_init=3, random_state=0).fit_predict(tfidf(texts))
        else:
            found = METHODS[method](data, count)
        return normalized_mutual_info_score(y, found)

    ways = [("tf-idf", FEATURES_ONLY), *((s, method) for s in SOURCES for method in METHODS)]
    keys = [(*way, groups) for groups in sets for way in ways]
    ledger = Ledger(args.out / "clustering.jsonl")
    ledger.complete(keys, run)
    rows = []
    for way in ways:
        g4, others = (results := ledger.of(keys, *way))[3], results[:3] + results[4:]
        figures = statistics.mean(results), min(others), g4
        rows.append([", ".join(way), *(f"{figure:.2f}" for figure in figures)])
    print(table([f"NMI on {len(sets)} sets", "mean", "lowest but G4", "G4"], rows))


if __name__ == "__main__":
    main()
