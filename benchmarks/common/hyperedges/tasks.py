"""Known hyperedges, and a pool of candidates with ``hyperedge_label``, which no method may read."""

from functools import cache
from pathlib import Path

import numpy as np
import torch

from benchmarks.common.data import OUT, load
from benchmarks.common.hyperedges.baselines import members
from torch_geometric_hmn import datasets, io
from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.operators.member_sets import MemberSets
from torch_geometric_hmn.predictor.candidates import as_data, read_candidates
from torch_geometric_hmn.transforms import RandomHyperedgeSplit
from torch_geometric_hmn.transforms.hiding import hidden_together
from torch_geometric_hmn.transforms.negatives import member_sets

Task = tuple[IncidenceData, IncidenceData]

MODELS = {"iAF692": "iAF692.xml.gz", "iJO1366": "iJO1366.json", "iAF1260b": "iAF1260b.json"}
TRIPLES = {"GPS": datasets.GPSActivities, "MovieLens": datasets.MovieLensTags}
_MAX_MEMBERS, _MAX_HYPEREDGES = 25, 8000


@cache
def read(folder: str | None, file: str) -> IncidenceData:
    return io.read_hypergraph(Path(folder or ".") / file)


def _chosen(data: IncidenceData, rows: np.ndarray) -> IncidenceData:
    return data.hyperedge_subgraph(torch.from_numpy(rows))


def _is_two_sided(data: IncidenceData) -> np.ndarray:
    return (members(data, TAIL).sum(1) > 0) & (members(data, HEAD).sum(1) > 0)


def _pool(true: MemberSets, false: MemberSets, like: IncidenceData) -> IncidenceData:
    pool = as_data(MemberSets.joined([true, false]), like)
    pool.hyperedge_label = torch.arange(pool.num_hyperedges) < len(true)
    return pool


def distinct(name: str, folder: str | None, seed: int) -> IncidenceData:
    """Up to 8000 hyperedges with different members: 2 to 25 and, if directed, on both sides."""
    data = read(folder, f"metabolic/{MODELS[name]}") if name in MODELS else load(name, folder)
    sets = member_sets(data)[0]
    is_kept = (hidden_together(sets) == np.arange(len(sets))) & _is_two_sided(data)
    is_kept &= (sets.sizes > 1) & (sets.sizes <= _MAX_MEMBERS)
    kept = np.random.default_rng(seed).permutation(np.flatnonzero(is_kept))[:_MAX_HYPEREDGES]
    return _chosen(data, np.sort(kept))  # or a split with this seed would undo the shuffle


def against_database(name: str, folder: str | None, seed: int) -> Task:
    """A model less 15% of its reactions; those, and the database's, on the metabolites it keeps."""
    model = read(folder, f"metabolic/{MODELS[name]}")
    sets = member_sets(model)[0]
    ordinary = np.flatnonzero(_is_two_sided(model) & (sets.sizes < 30))
    hidden = np.random.default_rng(seed).permutation(ordinary)[: round(0.15 * len(ordinary))]
    known = _chosen(model, np.setdiff1d(np.arange(len(sets)), hidden))
    offered = read_candidates(read(folder, "metabolic/universe.xml.zip"), model).sets
    is_lacking = np.ones(offered.num_nodes, bool)
    is_lacking[known.hyperedge_index[0]] = False
    is_foreign = ~sets.undirected().holds(offered.undirected().keys) & (offered.sizes > 0)
    true, false = (
        part[np.flatnonzero(part.count(is_lacking[part.node]) == 0)]
        for part in (sets[hidden], offered[np.flatnonzero(is_foreign)])
    )
    pool = _pool(true, false, model)
    pool.hyperedge_reversible = torch.ones_like(pool.hyperedge_label)  # as the database has all
    return known, pool


def typed_triples(name: str, folder: str | None, seed: int) -> Task:
    """The published split. Each new test triple gets a false one, with one member replaced."""
    raw_dir = Path(folder) / "typed-triples" / name if folder else None
    data = TRIPLES[name](OUT / "datasets", raw_dir=raw_dir)[0]
    known = data.hyperedge_subgraph(data.hyperedge_train_mask)
    sets, random = member_sets(data)[0], np.random.default_rng(seed)
    new = np.flatnonzero(~member_sets(known)[0].holds(sets.keys))
    false, is_false = sets.falsified(new, "degree", random, data.node_type.numpy())
    return known, _pool(sets[new], false[np.flatnonzero(is_false)], data)


def crossed_mails(name: str, folder: str | None, seed: int) -> Task:
    """A hidden fifth of the mails, and as many with one's sender and another's recipients."""
    data = distinct(name, folder, seed)
    known, _, test = RandomHyperedgeSplit(0, 0.2, negatives=(), seed=seed)(data)
    tails, heads = (members(test.candidates, role).tolil().rows for role in (TAIL, HEAD))
    pairs = zip(tails, np.random.default_rng(seed).permutation(heads))
    apart = [pair for pair in pairs if set(pair[0]).isdisjoint(pair[1])]
    crossed = member_sets(IncidenceData.from_pairs(apart, num_nodes=data.num_nodes))[0]
    is_false = ~member_sets(load(name, folder))[0].holds(crossed.keys)
    return known, _pool(member_sets(test.candidates)[0], crossed[np.flatnonzero(is_false)], data)


def later_drugs(name: str, folder: str | None, seed: int) -> Task:
    """The fifth of the sets that appear last, each with a near miss."""
    data = read(folder, f"formats/{name}-simplices.txt")
    data = _chosen(data, np.flatnonzero(member_sets(data)[0].sizes > 1))
    split = RandomHyperedgeSplit(
        0, 0.2, time_attr="hyperedge_time", negatives="neighbours", seed=seed
    )
    known, _, test = split(data)
    first = np.unique(test.candidates.hyperedge_id, return_index=True)[1]  # true ones come first
    sets, source = member_sets(test.candidates)[0], test.candidates.hyperedge_id.numpy()
    true = np.unique(sets.first_copies()[first])
    false = np.flatnonzero(
        np.isin(source, source[true]) & (test.candidates.hyperedge_label == 0).numpy()
    )
    return known, _pool(sets[true], sets[false], data)


TASKS = {
    "iAF692": against_database,
    "iJO1366": against_database,
    "iAF1260b": against_database,
    "email-enron": crossed_mails,
    "email-eu": crossed_mails,
    "GPS": typed_triples,
    "MovieLens": typed_triples,
    "NDC-classes": later_drugs,
}
