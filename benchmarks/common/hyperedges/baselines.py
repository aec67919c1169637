"""Baselines for hyperedge prediction. Some hold N x N matrices, and suit small sets only."""

import copy
import itertools
from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.nn import MLP

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.nn import HGNN, FeatureLinear, hyperedge_pool
from torch_geometric_hmn.transforms import RandomHyperedgeSplit, negative_hyperedges

Scorer = Callable[[IncidenceData], np.ndarray]


def members(data: IncidenceData, role: int | None = None) -> scipy.sparse.csr_array:
    """The 0/1 matrix with a row per hyperedge; of one role, if the data has roles."""
    index = data.hyperedge_index
    if role is not None and data.incidence_role is not None:
        index = index[:, data.incidence_role == role]
    shape = data.num_hyperedges, data.num_nodes
    entries = np.ones(index.size(1), np.float32), tuple(index.flip(0).numpy())
    return scipy.sparse.csr_array(entries, shape=shape).sign()


def _inverse(values: np.ndarray) -> scipy.sparse.dia_array:
    return scipy.sparse.diags_array(1 / values.clip(min=1))


def allocation(data: IncidenceData) -> np.ndarray:
    """Resource allocation: per pair, the sum of 1 / degree over its common neighbours."""
    linked = (members(data).T @ members(data)).sign()
    linked.setdiag(0)
    return (linked @ _inverse(linked.sum(1)) @ linked).toarray()


def _pairs(first: scipy.sparse.csr_array, second: scipy.sparse.csr_array) -> list[np.ndarray]:
    """Per hyperedge, each node of ``first`` with each other node of ``second``."""
    owner, u = first.nonzero()
    entry, v = second[owner].nonzero()
    return [ids[u[entry] != v] for ids in (owner[entry], u[entry], v)]


def _spread(owner: np.ndarray, values: np.ndarray, count: int) -> list[Tensor]:
    """The least, mean and greatest value per hyperedge."""
    ids, entries = torch.from_numpy(owner).long(), torch.from_numpy(values).float()
    return [
        torch.zeros(count).scatter_reduce(0, ids, entries, name, include_self=False)
        for name in ("amin", "mean", "amax")
    ]


def resource_allocation(train: IncidenceData, kinds: Sequence[str], seed: int) -> Scorer:
    """The mean over a candidate's pairs."""
    matrix = allocation(train)

    def score(candidates: IncidenceData) -> np.ndarray:
        owner, u, v = _pairs(members(candidates), members(candidates))
        return _spread(owner, matrix[u, v], candidates.num_hyperedges)[1].numpy()

    return score


def _tree_features(known: IncidenceData, candidates: IncidenceData) -> np.ndarray:
    both, tails, heads = (members(known, role) for role in (None, TAIL, HEAD))
    asked, from_, to = (members(candidates, role) for role in (None, TAIL, HEAD))
    degree, count = both.sum(0), candidates.num_hyperedges
    root = scipy.sparse.diags_array(degree.clip(min=1) ** -0.5)
    step = root @ both.T @ _inverse(both.sum(1)) @ both @ root
    flow = tails.T @ heads
    walk = _inverse(tails.sum(0)) @ tails.T @ _inverse(heads.sum(1)) @ heads
    over_pairs = [
        (asked, asked, [both.T @ both, step, step @ step, allocation(known)]),
        (from_, to, [flow, flow.T, walk, walk.T]),
        (from_, from_, [tails.T @ tails]),
        (to, to, [heads.T @ heads]),
    ]
    columns = [torch.from_numpy(side.sum(1)) for side in (asked, from_, to)]
    for first, second, matrices in over_pairs[: 1 if known.incidence_role is None else None]:
        owner, u, v = _pairs(first, second)
        for matrix in matrices:
            dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
            columns += _spread(owner, dense[u, v], count)
    for side in (asked, from_, to):
        owner, u = side.nonzero()
        for values in (degree, tails.sum(0) / degree.clip(min=1)):
            columns += _spread(owner, values[u], count)
    return torch.stack(columns, dim=1).numpy()


def _triple_features(known: IncidenceData, candidates: IncidenceData) -> np.ndarray:
    """Degrees, and each pair's shared hyperedges and two-step weight, in the order of the types."""
    both, nodes = members(known), members(candidates).sorted_indices().indices.reshape(-1, 3)
    degree, shared = both.sum(0), (both.T @ both).tocsr()
    shared.setdiag(0)
    step = (_inverse(np.sqrt(degree)) @ shared @ _inverse(np.sqrt(degree))).tocsr()
    columns = [*degree[nodes].T]
    for u, v in itertools.combinations(nodes.T, 2):
        columns += [shared[u, v], step[u].multiply(step[v]).sum(1)]
    return np.stack(columns, axis=1)


def _sides(data: IncidenceData) -> tuple[scipy.sparse.csr_array, scipy.sparse.csr_array]:
    """The tails and the heads. The members of a reversible hyperedge are both."""
    is_reversible = data.get("hyperedge_reversible", torch.zeros(data.num_hyperedges)).float()
    either = scipy.sparse.diags_array(is_reversible.numpy()) @ members(data)
    return (members(data, TAIL) + either).sign(), (members(data, HEAD) + either).sign()


def dead_ends(known: IncidenceData, pool: IncidenceData, seed: int) -> np.ndarray:
    """How many members are in one hyperedge only, or never a tail, or never a head."""
    tails, heads = (side.sum(0) for side in _sides(known))
    return members(pool) @ ((members(known).sum(0) < 2) | (tails == 0) | (heads == 0))


def _pool_features(known: IncidenceData, candidates: IncidenceData) -> np.ndarray:
    both, asked, count = members(known), members(candidates), candidates.num_hyperedges
    degree, (tails, heads) = both.sum(0), _sides(known)
    ordered = [np.sort(degree[own]) for own in np.split(asked.indices, asked.indptr[1:-1])]
    columns = [*np.array([(d[0], d[:2][-1], np.median(d), len(d)) for d in ordered]).T]
    flags = degree == 1, degree == 2, tails.sum(0) == 0, heads.sum(0) == 0
    columns += [asked @ flag for flag in flags]
    over_pairs = [(asked, asked, both.T @ both)]
    if known.incidence_role is not None and "hyperedge_reversible" not in candidates:
        flow = tails.T @ heads
        over_pairs += [(*_sides(candidates), matrix) for matrix in (flow, flow.T)]
    for first, second, matrix in over_pairs:
        owner, u, v = _pairs(first, second)
        met = matrix.tocsr()[u, v]
        columns += [*_spread(owner, met, count), _spread(owner, met > 0, count)[1]]
    weight = 1 / np.sqrt(degree + 1)
    shared = (asked.multiply(weight) @ both.T).toarray()
    jaccard = shared / ((asked @ weight)[:, None] + both @ weight - shared)
    return np.stack([*columns, *np.partition(jaccard, -2)[:, -2:].T], axis=1)


def pool_trees(known: IncidenceData, pool: IncidenceData, seed: int) -> np.ndarray:
    """Extra trees that tell each tenth of the hyperedges from the pool, by the other nine."""
    random, sizes = np.random.default_rng(seed), members(known).sum(1)
    x, y = [], []
    for _ in range(max(1, min(5, 5000 // known.num_hyperedges))):
        fold = random.permutation(known.num_hyperedges) % 10
        for k in range(10):
            rest = known.hyperedge_subgraph(torch.from_numpy(fold != k))
            hidden = np.flatnonzero((fold == k) & (sizes > 1))
            drawn = random.permutation(pool.num_hyperedges)[: 2 * len(hidden)]
            for data, rows in ((known, hidden), (pool, drawn)):
                asked = data.hyperedge_subgraph(torch.from_numpy(rows))
                asked.hyperedge_reversible = None
                if "hyperedge_reversible" in pool:
                    asked.hyperedge_reversible = torch.ones(len(rows), dtype=torch.bool)
                is_kept = members(asked) @ (members(rest).sum(0) == 0) == 0
                x.append(_pool_features(rest, asked)[is_kept])
                y += [data is known] * int(is_kept.sum())
    trees = ExtraTreesClassifier(200, min_samples_leaf=10, random_state=seed)
    return trees.fit(np.concatenate(x), y).predict_proba(_pool_features(known, pool))[:, 1]


def triple_trees(known: IncidenceData, pool: IncidenceData, seed: int) -> np.ndarray:
    """Boosted trees that learn from typed negatives."""
    return boosted_trees(known, ["degree"], seed, _triple_features)(pool)


def boosted_trees(
    train: IncidenceData,
    kinds: Sequence[str],
    seed: int,
    features: Callable[[IncidenceData, IncidenceData], np.ndarray] = _tree_features,
) -> Scorer:
    """One fit for all kinds. Each fifth of the hyperedges is described from the other four."""
    fold = torch.randperm(train.num_hyperedges, generator=torch.Generator().manual_seed(seed)) % 5
    x, y = [], []
    for k in range(5):
        known, hidden = train.hyperedge_subgraph(fold != k), fold == k
        false = [
            negative_hyperedges(train, kind, hidden, seed=100 * seed + 10 * k + place)
            for place, kind in enumerate(kinds)
        ]
        for place, candidates in enumerate([train.hyperedge_subgraph(hidden), *false]):
            x.append(features(known, candidates))
            y += [place == 0] * candidates.num_hyperedges
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_iter=600,
        early_stopping=True,
        n_iter_no_change=30,
        random_state=seed,
    ).fit(np.concatenate(x), y)
    return lambda candidates: trees.decision_function(features(train, candidates))


def hgnn_encoder(train: IncidenceData, kinds: Sequence[str], seed: int) -> Scorer:
    """Two layers on the features or an embedding per node, mean pooling, and a perceptron.

    Each step scores a fifth of the hyperedges that is hidden from its messages. A tenth is kept
    to choose the learning rate and the step.
    """
    torch.manual_seed(seed)
    kinds = [kind for kind in kinds if kind != "reversed"]  # a mean cannot see direction
    inner, validation, _ = RandomHyperedgeSplit(0.1, 0, negatives=kinds)(train)
    steps = [RandomHyperedgeSplit(0, 0.2, negatives=kinds)(inner)[2] for _ in range(50)]
    trained = (_trained(steps, validation, rate) for rate in (0.002, 0.01))
    model = max(trained, key=lambda found: found[0])[1]
    return lambda candidates: model(train, candidates).detach().numpy()


class _Encoder(torch.nn.Module):
    def __init__(self, data: IncidenceData, width: int = 64) -> None:
        super().__init__()
        self.embedding = torch.nn.Parameter(torch.randn(data.num_nodes, width) / 10)
        self.features = None if data.x is None else FeatureLinear(data.x.size(1), width)
        self.hgnn = HGNN(width, width, 2, act="tanh", jk="cat")
        self.readout = MLP([4 * width, width, 1], norm=None)

    def forward(self, known: IncidenceData, candidates: IncidenceData) -> Tensor:
        x = self.embedding if self.features is None else self.features(known.x)
        z = torch.cat([F.normalize(part) for part in (x, self.hgnn(x, known.hyperedge_index))], 1)
        mean = hyperedge_pool(F.dropout(z, 0.1, self.training), candidates.incidence())
        sizes = candidates.hyperedge_index[1].bincount().unsqueeze(1)
        # The mean's squares say whether members agree, in units that do not depend on the size.
        return self.readout(torch.cat([mean, sizes * mean.square() * 8], dim=1)).view(-1)


def _trained(
    steps: list[IncidenceData], validation: IncidenceData, rate: float
) -> tuple[float, _Encoder]:
    model, asked, found = _Encoder(validation), validation.candidates, []
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate, weight_decay=0.1)
    for step, part in enumerate(6 * steps, 1):
        optimizer.zero_grad()
        logits = model.train()(part, part.candidates)
        F.binary_cross_entropy_with_logits(logits, part.candidates.hyperedge_label).backward()
        optimizer.step()
        if step % 10 == 0:
            scores = model.eval()(validation, asked).detach()
            found.append((roc_auc_score(asked.hyperedge_label, scores), copy.deepcopy(model)))
    return max(found, key=lambda state: state[0])
