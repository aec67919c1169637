"""Sampled against full-batch training on Walmart, and what sampling costs.

Walmart has no features of its own: they are one-hot labels padded to 100 columns plus unit
Gaussian noise. Splits are 50/25/25, and the epoch is chosen on validation accuracy.
--part cost measures time, and wants an idle machine; --part accuracy does not.
"""

import time
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from tqdm import trange

from benchmarks.common.data import OUT, load
from benchmarks.common.measure import isolated, table
from benchmarks.common.options import new_parser
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import noisy_label_features, random_split
from torch_geometric_hmn.loader import HypergraphNeighborLoader
from torch_geometric_hmn.nn import HGNN, HyperMagNet

FAN_OUT, FULL_STEPS, CHECKS = [50, 50], 400, 16


class Recipe(NamedTuple):
    """Shared by full-batch and sampled training, and chosen on validation accuracy."""

    network: Any
    hidden: int
    dropout: float
    lr: float
    weight_decay: float
    batch_size: int
    epochs: int


NETWORKS = {
    "HGNN": Recipe(HGNN, 128, 0.3, 0.02, 0.0, 1024, 16),
    "HyperMagNet": Recipe(HyperMagNet, 64, 0.5, 0.01, 5e-4, 4096, 48),
}


def new_loader(name: str, data: IncidenceData, seeds: Any = None) -> HypergraphNeighborLoader:
    batch_size = NETWORKS[name].batch_size
    return HypergraphNeighborLoader(data, FAN_OUT, seeds, batch_size=batch_size, shuffle=True)


def walmart(args: Any, seed: int) -> IncidenceData:
    data = load("walmart", args.data)
    data.x = noisy_label_features(data.y, seed=seed)
    return data


def start(
    name: str, data: IncidenceData, device: str, steps: int
) -> tuple[Any, Callable[..., None]]:
    recipe = NETWORKS[name]
    sizes = data.num_features, recipe.hidden, 2, int(data.y.max()) + 1
    model = recipe.network(*sizes, dropout=recipe.dropout, cached=True).to(device)
    optimizer = torch.optim.Adam(
        model.parameters(), recipe.lr, weight_decay=recipe.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    def step(part: Any, seeds: Any) -> None:
        optimizer.zero_grad()
        logits = model.train()(part.x, part.hyperedge_index)
        F.cross_entropy(logits[seeds], part.y[seeds]).backward()
        optimizer.step()
        schedule.step()

    return model, step


def accuracy(args: Any, name: str, sampled: bool, seed: int) -> list[float]:
    torch.manual_seed(seed)
    data = walmart(args, seed)
    train, *held_out = random_split(data.num_nodes, (0.5, 0.25, 0.25), seed)
    loader, epochs = new_loader(name, data, train), NETWORKS[name].epochs
    model, step = start(name, data, args.device, epochs * len(loader) if sampled else FULL_STEPS)
    whole, scores = data.clone().to(args.device), []
    for _ in trange(CHECKS, desc=name, leave=False, disable=None):
        if sampled:
            for batch in chain(*[loader] * (epochs // CHECKS)):
                step(batch.to(args.device), slice(batch.batch_size))
        else:
            for _ in range(FULL_STEPS // CHECKS):
                step(whole, train)
        with torch.no_grad():
            correct = model.eval()(whole.x, whole.hyperedge_index).argmax(1) == whole.y
        scores.append([100 * float(correct[mask].float().mean()) for mask in held_out])
    return max(scores, key=lambda score: score[0])


def step_cost(args: Any, name: str) -> list[Any]:
    data = walmart(args, 0)
    loader = new_loader(name, data)
    step, batches, times = start(name, data, args.device, 30)[1], iter(loader), []
    for _ in range(20):
        before = time.perf_counter()
        batch = next(batches).to(args.device)
        sampled = time.perf_counter()
        step(batch, slice(batch.batch_size))
        if args.device != "cpu":
            torch.cuda.synchronize()
        times.append([sampled - before, time.perf_counter() - sampled])
    sampling, training = (1e3 * torch.tensor(times).median(0).values).tolist()
    return [name, sampling, training, training / sampling]


def costs(args: Any) -> str:
    steps = [isolated(step_cost, args, name) for name in NETWORKS]
    return table(["per batch", "sampling, ms", "training step, ms", "step / sampling"], steps)


def accuracies(args: Any) -> str:
    def mean(name: str, sampled: bool) -> str:
        runs = [accuracy(args, name, sampled, seed) for seed in range(args.splits)]
        return "{:.2f} / {:.2f}".format(*torch.tensor(runs).mean(0).tolist())

    rows = [[name, mean(name, False), mean(name, True)] for name in NETWORKS]
    return table(["validation / test accuracy, %", "full batch", "sampled"], rows)


def main() -> None:
    parts = {"cost": costs, "accuracy": accuracies}
    parser = new_parser(__doc__)
    parser.add_argument("--part", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--splits", type=int, default=1)
    args = parser.parse_args()
    OUT.mkdir(exist_ok=True)
    for part in args.part:
        text = parts[part](args)
        (OUT / f"sampling-{part}.md").write_text(text)
        print(text)


if __name__ == "__main__":
    main()
