"""HyperedgePredictor on candidates such as users bring, beside its own report and baselines.

    python -m benchmarks.hyperedge_pools             run it again to resume
    python -m benchmarks.hyperedge_pools --noise     the report on hypergraphs with nothing to learn
    python -m benchmarks.hyperedge_pools --command   hmn suggest on an SBML model and a database

The recipe was chosen on seeds below 100, and these runs use seeds from 100. You bring the models
and the database in --data's metabolic/, and NDC-classes in its formats/.
"""

import contextlib
import io
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from benchmarks.common.hyperedges import baselines
from benchmarks.common.hyperedges.tasks import MODELS, TASKS, TRIPLES
from benchmarks.common.ledger import Ledger
from benchmarks.common.measure import isolated, process_peak, table
from benchmarks.common.options import new_parser
from torch_geometric_hmn import HyperedgePredictor, cli
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io import from_texts
from torch_geometric_hmn.transforms import RandomHyperedgeSplit

WITH_POOL, WITHOUT = "predictor, with the pool", "predictor, without a pool"
BASELINES = {
    "trees that see the pool": baselines.pool_trees,
    "trees on typed negatives": baselines.triple_trees,
    "counting dead ends": baselines.dead_ends,
}
SETS = [name for name in TASKS if name != "iAF1260b"]


def rows_of(name: str) -> list[str]:
    if name in TRIPLES:
        return [WITH_POOL, WITHOUT, "trees on typed negatives"]
    return [WITH_POOL, "trees that see the pool", "counting dead ends"]


def first_figure(model: HyperedgePredictor) -> float:
    """The one that the report leads with."""
    return float(model.report().split("\n\n")[1].splitlines()[1].split()[0])


def run(folder: str | None, device: str, name: str, row: str, seed: int) -> dict[str, float]:
    known, pool = TASKS[name](name, folder, seed)
    is_true, found, start = pool.pop("hyperedge_label").numpy(), {}, time.process_time()
    if row in BASELINES:
        scores = BASELINES[row](known, pool, seed)
    else:
        model = HyperedgePredictor(seed, device=device, progress=False)
        model.fit(known, pool if row == WITH_POOL else None)
        scores, found["report"] = model.predict_proba(known, pool).numpy(), first_figure(model)
        found |= {"stated": float(scores.mean()), "true": is_true.mean()}
    found["seconds"] = time.process_time() - start
    order = np.lexsort((np.random.default_rng(seed).random(len(scores)), -scores))
    return found | {"auc": roc_auc_score(is_true, scores), "first": int(is_true[order[:50]].sum())}


def _drawn(random: np.random.Generator, count: int, size: int, skew: float = 0) -> list[list[int]]:
    popularity = np.arange(1.0, 201) ** -skew
    draw = partial(random.choice, 200, size, replace=False, p=popularity / popularity.sum())
    return [np.ravel(draw()).tolist() for _ in range(count)]


def _with_reverses(random: np.random.Generator) -> IncidenceData:
    pairs = [(nodes[:2], nodes[2:]) for nodes in _drawn(random, 300, 4)]
    return IncidenceData.from_pairs([*pairs, *(pair[::-1] for pair in pairs)], num_nodes=200)


def _texts(random: np.random.Generator) -> IncidenceData:
    words = ["".join(random.choice(list("bcdfghklmnp"), 8)) for _ in range(400)]
    return from_texts(" ".join(random.choice(words, 15)) for _ in range(150))


def _triples(random: np.random.Generator, are_typed: bool) -> IncidenceData:
    data = IncidenceData.from_sets((random.integers(20, size=(400, 3)) + [0, 20, 40]).tolist())
    data.node_type = torch.arange(60) // 20 if are_typed else None
    return data


NOISE: dict[str, Callable[[np.random.Generator], IncidenceData]] = {
    "directed, each also in reverse": _with_reverses,
    "random texts": _texts,
    "typed triples": partial(_triples, are_typed=True),
    "the same without `node_type`": partial(_triples, are_typed=False),
    "popular and rare nodes": lambda random: IncidenceData.from_sets(
        _drawn(random, 400, 3, skew=1), num_nodes=200
    ),
}


def noise(shape: str, row: str, seed: int) -> float:
    """The pool is a further quarter of the same noise."""
    data = NOISE[shape](np.random.default_rng(seed))
    if row == WITHOUT:
        return first_figure(HyperedgePredictor(seed, progress=False).fit(data))
    known, _, test = RandomHyperedgeSplit(0, 0.25, negatives=(), seed=seed)(data)
    return first_figure(HyperedgePredictor(seed, progress=False).fit(known, test.candidates))


def command(folder: str | None, name: str) -> tuple[float, float]:
    """Seconds from the files to the table, and the whole process's peak in GiB."""
    files, start = Path(folder or ".") / "metabolic", time.perf_counter()
    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stdout(io.StringIO()):
        flags = [f"--candidates={files / 'universe.xml.zip'}", f"--out={out}"]
        if cli.main(["suggest", str(files / MODELS[name]), *flags]):
            raise RuntimeError("hmn suggest failed")
    return time.perf_counter() - start, process_peak() / 2**30


def main(arguments: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--noise", action="store_true")
    parser.add_argument("--command", action="store_true")
    parser.add_argument("--sets", nargs="+", choices=TASKS, default=SETS)
    parser.add_argument("--splits", type=int, default=5)
    args = parser.parse_args(arguments)
    ledger, seeds = Ledger(args.out / "pools.jsonl"), range(100, 100 + args.splits)
    if args.command:
        lines = [[n, *isolated(command, args.data, n)] for n in args.sets if n in MODELS]
        return print(table(["model", "seconds", "peak, GiB"], lines))
    if args.noise:
        keys = [(shape, row, s) for s in seeds for shape in NOISE for row in (WITHOUT, WITH_POOL)]
        ledger.complete(keys, noise)
        lines = [
            [shape, *(f"{max(ledger.of(keys, shape, row)):.3f}" for row in (WITHOUT, WITH_POOL))]
            for shape in NOISE
        ]
        return print(table(["highest first figure", "without a pool", "with one"], lines))
    keys = [(name, row, seed) for seed in seeds for name in args.sets for row in rows_of(name)]
    ledger.complete(keys, partial(run, args.data, args.device))

    def line(title: str, row: str, form: str) -> list[str]:
        runs = (ledger.of(keys, name, row) for name in args.sets)
        means = (
            {key: np.mean([r[key] for r in own]) for key in own[0]} if own else None for own in runs
        )
        return [title, *(form.format(**mean) if mean else "-" for mean in means)]

    lines = []
    for row in (WITH_POOL, WITHOUT):
        lines += [
            line(row, row, "{auc:.3f} ({first:.0f})"),
            line("its report", row, "{report:.3f}"),
        ]
    lines += [line(row, row, "{auc:.3f} ({first:.0f})") for row in BASELINES]
    lines.append(line("mean probability / true share", WITH_POOL, "{stated:.2f} / {true:.2f}"))
    lines.append(line("processor seconds, with the pool", WITH_POOL, "{seconds:.0f}"))
    print(table(["AUC (true among the first 50)", *args.sets], lines))


if __name__ == "__main__":
    main()
