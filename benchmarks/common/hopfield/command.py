"""The time and memory of ``hmn hopfield`` on every class of a network."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common.hopfield.data import Proteins
from torch_geometric_hmn.io import write_csv
from torch_geometric_hmn.nn import HopfieldMultiCategory

# The child reports its own peak: getrusage would count what it had from this process.
_RUN = (
    "import sys; from torch_geometric_hmn.cli import main; status = main(sys.argv[1:]); "
    "print(*(line for line in open('/proc/self/status') if 'VmHWM' in line)); sys.exit(status)"
)


def clocks() -> np.ndarray:
    """Elapsed time, and processor time with that of children, which other programs sway less."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def command(proteins: Proteins) -> None:
    """From tables to the results folder, start-up included, against six calls of the model."""
    y, names = proteins.y, np.array([f"p{i}" for i in range(len(proteins.y))])
    mask = np.random.default_rng(0).random(len(y)) < 0.8

    def call(classes: slice = slice(None)) -> np.ndarray:
        start = clocks()
        HopfieldMultiCategory()(y[:, classes], mask=y.new_tensor(mask), **proteins.graph)
        return clocks() - start

    call(slice(70))  # compiles
    with tempfile.TemporaryDirectory() as name:
        folder, once = Path(name), (proteins.edge_index[0] < proteins.edge_index[1]).numpy()
        source, target = names[proteins.edge_index.numpy()[:, once]]
        edges = {"source": source, "target": target, "weight": proteins.edge_weight[once]}
        kinds = [f"kind{k}" for k in proteins.edge_type[once].tolist()]
        write_csv(edges | {"kind": kinds}, folder / "network.tsv")
        node, term = y.numpy().nonzero()
        labels = {"node": names[node], "class": np.array(proteins.class_names)[term]}
        write_csv(labels, folder / "labels.tsv")
        species = [f"species{k}" for k in proteins.category.tolist()]
        write_csv({"node": names, "category": species}, folder / "species.tsv")
        files = [str(folder / f"{stem}.tsv") for stem in ("network", "labels", "species")]
        flags = [*files[:2], "--categories", files[2], "--unknown", "ignore"]
        before, start = call(), clocks()
        output = subprocess.run(
            [sys.executable, "-c", _RUN, "hopfield", *flags, "--out", str(folder / "results")],
            check=True,
            capture_output=True,
            text=True,
        ).stdout
        took = clocks() - start
    one_call, peak = (before + call()) / 2, int(output.split()[-2]) / 2**20
    print(f"\n{proteins.name}: hmn hopfield on {y.size(1)} classes peaks at {peak:.2f} GiB")
    for clock, whole, one in zip(("elapsed", "processor"), took, one_call):
        print(f"{clock}: {whole:.1f} s; a call {one:.1f} s; {whole / one / 6:.2f} times six calls")
