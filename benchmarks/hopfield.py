"""HoMCat on two protein networks, against its own variants and four baselines.

    python -m benchmarks.hopfield                           # everything
    python -m benchmarks.hopfield accuracy --classes other  # classes that come without folds
    python -m benchmarks.hopfield shares                    # 5%, 20% and 80% of the nodes labelled
    python -m benchmarks.hopfield calibration               # stated against observed probability
    python -m benchmarks.hopfield speed --networks yeast
    python -m benchmarks.hopfield command                   # hmn hopfield on every class (Linux)
    python -m benchmarks.hopfield synthetic                 # the paper's Appendix 2

--data must hold the tables of yeast-string-funcat/ and multispecies-go/. For several sources and
plain lists, see benchmarks.hopfield_lab.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import LabelPropagation

from benchmarks.common.hopfield import baselines, command, few, synthetic
from benchmarks.common.hopfield.data import FOLDERS, Proteins, load
from benchmarks.common.measure import median_time, process_peak
from benchmarks.common.options import new_parser
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.nn.models.hopfield_evaluation import cross_validate, score_folds

PARTS = ("speed", "command", "accuracy", "shares", "calibration", "synthetic")
Row = tuple[str, Tensor]


def hopfield_rows(proteins: Proteins, y: Tensor, folds: Tensor) -> Iterator[Row]:
    category = proteins.category
    order = torch.randperm(len(category), generator=torch.Generator().manual_seed(0))
    variants = {"": category}
    if category.any():
        variants |= {", one category": None, ", shuffled categories": category[order]}
    forms = [("default", {}, variants), ("plain", {"method": "plain"}, variants)]
    if category.any():
        settings = {"method": "plain", "threshold": "category"}
        forms.append(("plain, threshold per category", settings, {"": category}))
    for name, settings, categories in forms:
        for suffix, own in categories.items():
            model = HopfieldMultiCategory(**settings)
            graph = proteins.graph | {"category": own}
            yield name + suffix, cross_validate(model, y, folds=folds, **graph).scores


def baseline_rows(proteins: Proteins, y: Tensor, folds: Tensor) -> Iterator[Row]:
    truth, category = y.cpu().numpy(), proteins.category.numpy()
    for name, ranker in baselines.rankers(baselines.adjacency(proteins, y.device)).items():
        scores = baselines.held_out(ranker, y, folds).cpu().numpy()
        cut, calibrated = scores.copy(), scores.copy()
        for fold in range(int(folds.max()) + 1):
            known = (folds >= 0) & (folds != fold)
            inner = baselines.inner_scores(ranker, y, known).cpu().numpy()
            for c in range(y.size(1)):
                own, hidden = known[:, c].cpu().numpy(), (folds[:, c] == fold).cpu().numpy()
                cut[hidden, c] -= baselines.best_cut(inner[own, c], truth[own, c])
                if name == "LabelPropagation":
                    parts = scores[:, c], inner[:, c], truth[:, c], own, category
                    calibrated[hidden, c] = baselines.calibrated(*parts)[hidden]
        yield name, torch.from_numpy(cut)
        if name == "LabelPropagation":
            yield "LabelPropagation, calibrated", torch.from_numpy(calibrated)


def accuracy(proteins: Proteins, classes: str, device: str) -> None:
    y, folds = (part.to(device) for part in proteins.classes(classes))
    print(f"\n{proteins.name}: {y.size(1)} {classes} classes, five folds")
    print(f"{'':32}      F  AUPRC  AUROC")
    results = {}
    for rows in (hopfield_rows, baseline_rows):
        for name, scores in rows(proteins, y, folds):
            results[name] = figures = torch.stack(score_folds(scores, y, folds)[1:])
            means = "".join(f"{mean:7.3f}" for mean in figures.mean(1))
            print(f"{name:32}{means}", flush=True)
    gain = results["default"] - results["LabelPropagation"]
    for name, values in zip(("F", "AUPRC"), gain):
        error = values.std() / len(values) ** 0.5
        print(f"default less LabelPropagation, {name}: {values.mean():+.4f} (s.e. {error:.4f})")


def speed(proteins: Proteins, device: str) -> None:
    """Fit and predict for all classes in one call, with a fifth of the nodes unlabelled."""
    y, weights = proteins.y.to(device), baselines.adjacency(proteins, device)
    mask = torch.from_numpy(np.random.default_rng(0).random(len(y)) < 0.8).to(device)
    graph = proteins.edge_index, mask, proteins.edge_weight
    repeats = 21 if y.numel() < 10**6 else 1
    times = {}
    for name, method in (("default", "walks"), ("plain", "plain")):
        model = partial(HopfieldMultiCategory(method=method), category=proteins.category)
        model(y[:, :70], *graph)  # compiles
        times[name] = median_time(partial(model, y, *graph), repeats)
    peak = process_peak() / 2**30

    spread, labels = LabelPropagation(25, 0.8), y.float()
    times["LabelPropagation"] = median_time(lambda: spread(labels, weights, mask), repeats)
    times["LabelPropagation, 64 at a time"] = median_time(
        lambda: [spread(part.contiguous(), weights, mask) for part in labels.split(64, 1)], repeats
    )
    print(f"\n{proteins.name}: all {y.size(1)} classes; peak before the baseline {peak:.2f} GiB")
    print(f"{'':32} seconds  ms/class  against LabelPropagation")
    for name, took in times.items():
        ratio = took / times["LabelPropagation"]
        print(f"{name:32}{took:8.3f}{1e3 * took / y.size(1):10.3f}{ratio:8.2f}x", flush=True)


def main(argv: list[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    parser.add_argument("--networks", nargs="+", choices=FOLDERS, default=list(FOLDERS))
    parser.add_argument("--classes", choices=("saved", "other", "tuning"), default="saved")
    args = parser.parse_args(argv)
    if args.part != "synthetic":
        if not args.data:
            parser.error("the protein tables have no public address: give --data or set HMN_DATA")
        networks = [load(Path(args.data), name) for name in args.networks]
        tuning = args.classes == "tuning"
        parts = {
            "speed": partial(speed, device=args.device),
            "command": command.command,
            "accuracy": partial(accuracy, classes=args.classes, device=args.device),
            "shares": partial(few.shares, tuning=tuning),
            "calibration": partial(few.calibration, tuning=tuning),
        }
        for part in parts if args.part is None else [args.part]:
            for proteins in networks:
                parts[part](proteins)
    if args.part in (None, "synthetic"):
        synthetic.separable()
        synthetic.hebbian(args.device)


if __name__ == "__main__":
    main()
