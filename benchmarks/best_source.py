"""The classifier against each of its own sources, on sets of five newsgroups drawn at random.

    python -m benchmarks.best_source           run it again to resume

Each set has one random 80/20 split. The recipe was chosen on sets of other seeds.
"""

import logging
import statistics
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common.ledger import Ledger
from benchmarks.common.measure import table
from benchmarks.common.methods import accuracy
from benchmarks.common.options import FIRST_SEED, new_parser
from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.datasets import Newsgroups, random_split

GROUPS = """alt.atheism comp.graphics comp.os.ms-windows.misc comp.sys.ibm.pc.hardware
comp.sys.mac.hardware comp.windows.x misc.forsale rec.autos rec.motorcycles rec.sport.baseball
rec.sport.hockey sci.crypt sci.electronics sci.med sci.space soc.religion.christian
talk.politics.guns talk.politics.mideast talk.politics.misc talk.religion.misc""".split()  # noqa: SIM905
BLEND = "default call"
_LACK_THE_PRIOR = ("smoothing", "magnetic", "bayes_sharp", "bayes_smooth", "bayes_unlabelled")


def accuracies(args, seed: int) -> dict[str, float]:
    groups = np.random.default_rng(seed).choice(GROUPS, 5, replace=False).tolist()
    raw_dir = Path(args.data) / "20newsgroups" if args.data else None
    data = Newsgroups(args.out / "datasets", groups, raw_dir=raw_dir, log=False)[0].to(args.device)
    train, test = (mask.to(args.device) for mask in random_split(data.num_nodes, (0.8, 0.2), seed))
    model = HyperMagClassifier(seed, progress=False).fit(data, train)
    sources = dict(model._sources(model._view(data)))
    sources |= {name: sources[name] + sources["prior"] for name in _LACK_THE_PRIOR}
    predictions = {name: scores.argmax(1) for name, scores in sources.items()}
    predictions[BLEND] = model.predict(data)
    return {name: accuracy(predicted, data.y, test) for name, predicted in predictions.items()}


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--sets", type=int, default=10)
    args = parser.parse_args(arguments)
    logging.getLogger("torch_geometric_hmn").setLevel(logging.ERROR)
    keys = [(FIRST_SEED + k,) for k in range(args.sets)]
    ledger = Ledger(args.out / "best_source.jsonl")
    ledger.complete(keys, partial(accuracies, args))
    runs = ledger.of(keys)
    columns = {name: [run[name] for run in runs] for name in runs[0]}
    blend = columns.pop(BLEND)
    leaders = sorted(columns, key=lambda name: -sum(columns[name]))[:4]
    rivals = {name: columns[name] for name in leaders}
    rivals["each set's best, in hindsight"] = list(map(max, zip(*columns.values())))
    rows = [[BLEND, f"{statistics.mean(blend):.2f}", ""]]
    for name, own in rivals.items():
        ahead = sum(theirs > ours for theirs, ours in zip(own, blend))
        rows.append([name, f"{statistics.mean(own):.2f}", f"{ahead} of {len(own)}"])
    print(table(["source", "mean accuracy, %", "sets where it is ahead"], rows))


if __name__ == "__main__":
    main()
