"""HyperedgePredictor on made-up negatives, against three baselines and itself without roles.

    python -m benchmarks.hyperedges           run it again to resume
    python -m benchmarks.hyperedges --scale   time and memory at 100,000 and 1,000,000 incidences
    python -m benchmarks.hyperedges --mislabelled   how often the split trains on a true test case

The recipe was chosen on the splits of seeds 0 to 4, of iJO1366, Enron, EU and Cora. These runs
use seeds from 100. The metabolic models are iJO1366.json and iAF1260b.json in --data's metabolic/.
"""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from benchmarks.common.data import load
from benchmarks.common.generated import random_hypergraph
from benchmarks.common.hyperedges import baselines
from benchmarks.common.hyperedges.tasks import distinct
from benchmarks.common.ledger import Ledger
from benchmarks.common.measure import isolated, process_peak, table
from benchmarks.common.options import new_parser
from torch_geometric_hmn import HyperedgePredictor
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.transforms import RandomHyperedgeSplit

SETS = (
    "iJO1366",
    "iAF1260b",
    "email-enron",
    "email-eu",
    "cora-coauthorship",
    "citeseer",
    "congress",
)
BASELINES = {
    "boosted trees": baselines.boosted_trees,
    "HGNN, mean pooling": baselines.hgnn_encoder,
    "resource allocation": baselines.resource_allocation,
}
ROWS = ("predictor", "without roles", *BASELINES)


def split(name: str, folder: str | None, seed: int) -> tuple[IncidenceData, IncidenceData]:
    """The known hyperedges, and a hidden fifth with a false one of each kind."""
    data = distinct(name, folder, seed)
    train, _, test = RandomHyperedgeSplit(0, 0.2, negatives=kinds_of(data), seed=seed)(data)
    return train, test.candidates


def kinds_of(data: IncidenceData) -> list[str]:
    return ["uniform", "degree", "reversed"][: 2 if data.incidence_role is None else 3]


def less_a_member(true: IncidenceData, seed: int) -> tuple[IncidenceData, np.ndarray]:
    """Each hyperedge without one of its nodes, and those nodes."""
    members = baselines.members(true)
    places = members.indptr[:-1] + np.random.default_rng(seed).integers(np.diff(members.indptr))
    missing, (node, hyperedge) = members.indices[places], true.hyperedge_index
    is_kept = node != torch.from_numpy(missing)[hyperedge]
    rest = IncidenceData(hyperedge_index=true.hyperedge_index[:, is_kept], num_nodes=true.num_nodes)
    rest.incidence_role = None if true.incidence_role is None else true.incidence_role[is_kept]
    return rest, missing[:, None]


def run(folder: str | None, device: str, name: str, row: str, seed: int) -> dict[str, Any]:
    train, candidates = split(name, folder, seed)
    kinds, kind = kinds_of(train), candidates.hyperedge_kind.numpy()
    true = candidates.hyperedge_subgraph(candidates.hyperedge_label > 0)
    rest, missing = less_a_member(true, seed)
    found: dict[str, Any] = {}
    if row == "without roles":
        if train.incidence_role is None:
            return found
        del train.incidence_role, candidates.incidence_role
    start = time.process_time()
    if row in BASELINES:
        scores = BASELINES[row](train, kinds, seed)(candidates)
    else:
        model = HyperedgePredictor(seed, device=device, progress=False).fit(train)
        scores = model.predict_proba(
            train, candidates, [k for k in kinds if k in model.kinds]
        ).numpy()
    found["seconds"] = time.process_time() - start
    of_kinds = [(kind == 0) | (kind == place) for place in range(1, 1 + len(kinds))]
    found["auc"] = [roc_auc_score(kind[rows] == 0, scores[rows]) for rows in of_kinds]
    if row == "resource allocation":
        members, degree = baselines.members(rest), baselines.members(train).sum(0)
        reach = members @ baselines.allocation(train) + 1e-9 * degree  # ties go to popular nodes
        reach[members.nonzero()] = -1
        found["hits"] = (np.argsort(-reach, axis=1)[:, :10] == missing).any(1).mean()
    if row == "predictor":
        safe = model.predict_proba(train, candidates).numpy()
        found["default"] = [roc_auc_score(kind[rows] == 0, safe[rows]) for rows in of_kinds]
        found["reported"] = [model.validation_auc[name] for name in kinds]
        found["hits"] = (model.rank_members(train, rest).node.numpy() == missing).any(1).mean()
        proposed, hidden = model.propose(train), MemberSets.of(true.incidence())[0]
        found["proposed"] = int(hidden.holds(MemberSets.of(proposed.incidence())[0].keys).sum())
        found["expected"] = float(proposed.hyperedge_probability.sum())
    return found


def mislabelled(data: IncidenceData, kinds: Sequence[str], seed: int) -> float:
    """The share of the distinct true test candidates that are negatives in training."""
    train, _, test = RandomHyperedgeSplit(negatives=kinds, seed=seed)(data)
    false, true = (
        MemberSets.of(asked.hyperedge_subgraph(asked.hyperedge_label == label).incidence())[0]
        for label, asked in enumerate((train.candidates, test.candidates))
    )
    return float(false.holds(np.unique(true.keys)).mean())


def cost(num_incidences: int) -> tuple[float, float, float]:
    """Seconds to fit and to score every hyperedge, and the whole process's peak in GiB."""
    torch.manual_seed(0)
    small, data = random_hypergraph(100), random_hypergraph(num_incidences // 5)
    HyperedgePredictor().fit(small)  # compiles
    hub = torch.randint(data.num_incidences, (data.num_hyperedges // 2,))
    data.hyperedge_index[0, hub] = 0
    data = data.hyperedge_subgraph(data.hyperedge_index[1].unique())
    start = time.perf_counter()
    model = HyperedgePredictor(progress=False).fit(data)
    fitted = time.perf_counter()
    model.predict_proba(data, data)
    return fitted - start, time.perf_counter() - fitted, process_peak() / 2**30


def main(arguments: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--mislabelled", action="store_true")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, metavar="ROW")
    parser.add_argument("--splits", type=int, default=5)
    args = parser.parse_args(arguments)
    if args.scale:
        rows = [[f"{size:,}", *isolated(cost, size)] for size in (100_000, 1_000_000)]
        return print(table(["incidences", "fit, s", "scoring all, s", "peak, GiB"], rows))
    ledger, seeds = Ledger(args.out / "negatives.jsonl"), range(100, 100 + args.splits)
    if args.mislabelled:
        lines = []
        for name in ("email-enron", "email-eu"):
            rate = partial(mislabelled, load(name, args.data))
            choices = [*([kind] for kind in KINDS), KINDS]
            rates = (np.mean([rate(kinds, seed) for seed in seeds]) for kinds in choices)
            lines.append([name, *(f"{value:.1%}" for value in rates)])
        return print(table(["", *KINDS, "all four"], lines))
    keys = [(name, row, seed) for name in args.sets for row in args.rows for seed in seeds]
    ledger.complete(keys, partial(run, args.data, args.device))

    def line(title: str, row: str, key: str, form: str) -> list[str]:
        found = ([r[key] for r in ledger.of(keys, name, row) if key in r] for name in args.sets)
        means = (np.atleast_1d(np.mean(values, axis=0)) if values else [] for values in found)
        return [title, *(" / ".join(format(v, form) for v in mean) or "-" for mean in means)]

    lines = [line(row, row, "auc", ".3f") for row in args.rows]
    lines.append(line("predictor, without `against`", ROWS[0], "default", ".3f"))
    lines.append(line("its `validation_auc`", ROWS[0], "reported", ".3f"))
    print(table(["AUC: uniform / by degree / reversed", *args.sets], lines))
    lines = [line(f"member in the first ten: {r}", r, "hits", ".2f") for r in (ROWS[0], ROWS[-1])]
    lines.append(line("true among 100 proposals", ROWS[0], "proposed", ".1f"))
    lines.append(line("the same, as their probabilities state", ROWS[0], "expected", ".1f"))
    lines += [line(f"processor seconds: {row}", row, "seconds", ".1f") for row in args.rows]
    print(table(["", *args.sets], lines))


if __name__ == "__main__":
    main()
