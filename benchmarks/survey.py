"""Times what speed.py leaves out: other widths, float64, inference, transforms and import.

Writes survey.md to benchmarks/out.
"""

import subprocess
import sys
from functools import partial
from typing import Any

import torch

from benchmarks.common import generated
from benchmarks.common.contenders import COMPLEX, REAL, forward_and_backward
from benchmarks.common.data import OUT, load
from benchmarks.common.measure import best_time, table
from benchmarks.common.options import new_parser
from torch_geometric_hmn import transforms

# name: (channels, double precision, with backward)
SETTINGS = {
    "16 channels": (16, False, True),
    "512 channels": (512, False, True),
    "float64": (128, True, True),
    "inference": (128, False, False),
}
MATCHES = {
    "HGNNConv, cached": ("PyG HypergraphConv", "DHG HGNNConv", "DHG HGNNPConv"),
    "HyperMagConv, exact": ("PyGSD MagNetConv",),
}
# On G1, MagNetConv needs tens of gigabytes at these settings.
CASES = (
    ("HGNNConv, cached", "citeseer"),
    ("HGNNConv, cached", "G2"),
    ("HyperMagConv, exact", "citeseer"),
    ("HyperMagConv, exact", "house"),
)


def layer_ms(name: str, data: Any, setting: str, device: str) -> float:
    channels, double, backward = SETTINGS[setting]
    torch.set_default_dtype(torch.float64 if double else torch.float32)
    try:
        contender = {**REAL, **COMPLEX}[name](data, channels)
        contender.module.to(device)
        dtype = torch.get_default_dtype()
        dtype = dtype.to_complex() if name in COMPLEX else dtype
        x = torch.randn(data.num_nodes, channels, dtype=dtype, device=device)
        if backward:
            run = partial(forward_and_backward, contender, x.requires_grad_(), torch.randn_like(x))
        else:
            run = torch.no_grad()(partial(contender.forward, x))
        return 1e3 * best_time(run, budget=0.3)
    finally:
        torch.set_default_dtype(torch.float32)


def layers(args: Any) -> str:
    rows = []
    for ours, dataset in CASES:
        data, cells = load(dataset, args.data).to(args.device), []
        for setting in SETTINGS:
            # DHG's operators are float32 only.
            peers = [p for p in MATCHES[ours] if not (setting == "float64" and "DHG" in p)]
            own, *theirs = (layer_ms(name, data, setting, args.device) for name in (ours, *peers))
            cells.append(f"{own:.3g} ms, {min(theirs) / own:.1f}x")
        rows.append([f"{ours}, {dataset}", *cells])
    return table(["time, and speed-up over the fastest peer", *SETTINGS], rows)


def transform_times(args: Any) -> str:
    steps = [
        transforms.MagneticLaplacian(),
        transforms.MagneticLaplacian(tolerance=0.01),
        transforms.MagneticEigenmap(4),
        transforms.WalkGraph(),
        transforms.TfidfEDVW(),
        transforms.DegreeEDVW(),
        transforms.StdHyperedgeWeight(),
        transforms.AddSingletonHyperedges(),
        transforms.RemoveIsolatedNodes(),
        transforms.CliqueExpansion(),
        transforms.StarExpansion(),
        transforms.NeighborhoodHypergraph(),
        transforms.KNNHypergraph(),
    ]
    sizes, columns = (30, 3000, 30_000), []
    for size in sizes:
        data = generated.random_hypergraph(size, huge=False)
        data.edge_index = torch.randint(size, (2, 5 * size))
        data = data.to(args.device)
        columns.append([1e3 * best_time(partial(step, data), budget=0.2) for step in steps])
    rows = [[f"`{step}`", *times] for step, *times in zip(steps, *columns)]
    return table(["ms", *(f"{5 * size:,} incidences" for size in sizes)], rows)


def overheads() -> str:
    def start(statement: str) -> float:
        return best_time(lambda: subprocess.run([sys.executable, "-c", statement], check=True), 5)

    imports = [
        1e3 * start(f"import {name}.nn") for name in ("torch_geometric_hmn", "torch_geometric")
    ]
    return table(["ms", "ours", "PyG"], [["importing `nn`", *imports]])


def main() -> None:
    args = new_parser(__doc__).parse_args()
    torch.manual_seed(0)
    text = "\n".join([layers(args), transform_times(args), overheads()])
    OUT.mkdir(exist_ok=True)
    (OUT / "survey.md").write_text(text)
    print(text)


if __name__ == "__main__":
    main()
