"""HoMCat on what a lab has: several networks, domains, a list of genes, incomplete annotations.

    python -m benchmarks.hopfield_lab            # everything
    python -m benchmarks.hopfield_lab sources    # three yeast networks, with and without domains
    python -m benchmarks.hopfield_lab noise      # the verdict on sources of noise, and their harm
    python -m benchmarks.hopfield_lab lists      # 30 genes as the only positives; random classes
    python -m benchmarks.hopfield_lab annotated  # probabilities for proteins with other terms

--data must hold yeast-networks/, yeast-string-funcat/ and multispecies-go/. With --tuning it runs
on the classes and the seeds that the settings were chosen on.
"""

import contextlib
import io as streams
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import average_precision_score
from torch_geometric.data import Data

from benchmarks.common.hopfield.data import Proteins, load
from benchmarks.common.hopfield.few import print_bands, single_species
from benchmarks.common.options import new_parser
from torch_geometric_hmn import cli, io
from torch_geometric_hmn.annotation import Listing, annotate

NETWORKS = ("Costanzo-2016.txt", "Hu-2007.txt", "Krogan-2006.txt")
NUM_CLASSES, NUM_SPLITS, HIDDEN_SHARE = 50, 5, 0.2
NUM_LISTS, LIST_SIZE, FIRST = 48, 30, 100
BANDS = (0.0, 0.1, 0.2, 0.3, 0.5, 0.7, 1.01)


@dataclass(frozen=True)
class Lab:
    """The folder of the data sets, and whether to use the classes and seeds for tuning."""

    root: Path
    tuning: bool

    def file(self, name: str) -> Path:
        return self.root / "yeast-networks" / name

    def draws(self, count: int) -> Iterator[np.random.Generator]:
        return (np.random.default_rng(100 * self.tuning + seed) for seed in range(count))

    @property
    def funcat(self) -> pd.DataFrame:
        return pd.read_csv(self.file("funcat.csv.gz"), dtype=str)

    @property
    def classes(self) -> list[str]:
        """Of 20 to 300 genes, at even steps of size; for tuning, the others of those sizes."""
        sizes = self.funcat.groupby("term").size().sort_values(kind="stable")
        pool = sizes.index[sizes.between(20, 300)]
        picked = pool[np.linspace(0, len(pool) - 1, NUM_CLASSES).astype(int)]
        return list(pool.difference(picked) if self.tuning else picked)


def hidden_auprc(lab: Lab, random: np.random.Generator, flags: list[str]) -> float:
    """Runs the command without a fifth of the labelled genes, and scores its ranking of them."""
    table = lab.funcat
    genes = table["node"].unique()
    hidden = genes[random.random(len(genes)) < HIDDEN_SHARE]
    with tempfile.TemporaryDirectory() as folder:
        io.write_csv(table[~table["node"].isin(hidden)], labels := f"{folder}/labels.csv")
        first, *others = (str(lab.file(name)) for name in NETWORKS)
        command = ["hopfield", first, labels, "--networks", *others, *flags, "--top", "6000"]
        with contextlib.redirect_stdout(streams.StringIO()):
            if cli.main([*command, "--out", f"{folder}/results"]):
                raise RuntimeError("hmn hopfield failed")
        found = pd.read_csv(f"{folder}/results/predictions.csv", dtype={"class": str})
    found = found[found["node"].isin(hidden) & found["class"].isin(lab.classes)]
    found = found.assign(true=are_among(found, table))
    areas = [
        average_precision_score(own["true"], own["probability"])
        for _, own in found.groupby("class")
        if own["true"].any()
    ]
    return float(np.mean(areas))


def are_among(predictions: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    pairs = pd.MultiIndex.from_frame(predictions[["node", "class"]].astype(str))
    return pairs.isin(pd.MultiIndex.from_frame(table[["node", "term"]]))


def sources(lab: Lab) -> None:
    domains = ["--features", str(lab.file("domains.csv.gz"))]
    for name, flags in (("three networks", []), ("with domains", domains)):
        areas = [hidden_auprc(lab, random, flags) for random in lab.draws(NUM_SPLITS)]
        print(f"{name}: mean AUPRC {np.mean(areas):.3f}, by split {np.round(areas, 3)}", flush=True)


def noises(real: Data, random: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Edge lists that know nothing of a gene but, at most, its degree."""
    names = np.array(real.node_names)
    ends = real.edge_index[:, real.edge_index[0] < real.edge_index[1]].numpy()
    kinds = {
        "random edges": random.integers(len(names), size=ends.shape),
        "shuffled names": random.permutation(len(names))[ends],
        "rewired": np.stack([ends[0], random.permutation(ends[1])]),
    }
    return {
        kind: pd.DataFrame({"source": names[one], "target": names[other]})
        for kind, (one, other) in kinds.items()
    }


def noise(lab: Lab) -> None:
    """The gain is the cross-validated one of the report: below 0 it is the harm."""
    real = {name: io.read_edges(lab.file(name)) for name in NETWORKS}
    network, table = io.read_networks(real), lab.funcat
    domains = io.read_node_features(lab.file("domains.csv.gz"), network)
    terms = io.read_terms(table, network)
    print(annotate(network, terms, features=domains).sources.round(3).to_string(index=False))
    one_list = table["node"][table["term"] == lab.classes[NUM_CLASSES // 2]]
    rows = []
    for labels, given in (("all classes", table), ("one list", one_list)):
        for random in lab.draws(3):
            shuffled = domains.x.index_select(0, torch.tensor(random.permutation(len(domains.x))))
            measured = torch.tensor(random.normal(size=(len(shuffled), 20)))
            cases = {"shuffled domains": (network, shuffled), "random numbers": (network, measured)}
            for kind, edges in noises(real[NETWORKS[2]], random).items():
                cases[kind] = io.read_networks(real | {"noise": edges}), domains
            for kind, (own, features) in cases.items():
                worth = annotate(own, io.read_terms(given, own), features=features).sources
                row = worth.iloc[len(NETWORKS)]
                rows.append((labels, kind, row["gain"], row["verdict"] == "worthless"))
    found = pd.DataFrame(rows, columns=["labels", "noise", "gain", "worthless"])
    print(found.groupby(["labels", "noise"], sort=False).mean().round(3).to_string(), flush=True)


def named(proteins: Proteins) -> Data:
    names = [f"p{i}" for i in range(len(proteins.y))]
    edges = {name: values for name, values in proteins.graph.items() if name != "category"}
    return Data(**edges, node_names=names, num_nodes=len(names))


def as_table(y: np.ndarray) -> pd.DataFrame:
    node, term = y.nonzero()
    return pd.DataFrame({"node": [f"p{i}" for i in node], "term": [f"t{c}" for c in term]})


def lists(lab: Lab) -> None:
    """Each list is 30 of the human proteins of a GO term that has 80 to 300."""
    human = max(single_species(load(lab.root, "species")), key=lambda own: len(own.y))
    network, (random,) = named(human), lab.draws(1)
    y = human.sized(80, 300, NUM_LISTS, lab.tuning).numpy()
    hits: dict[bool, list[int]] = {True: [], False: []}
    for column in y.T:
        members = [f"p{i}" for i in column.nonzero()[0]]
        study = annotate(network, io.read_terms(random.permutation(members)[:LIST_SIZE], network))
        first = study.predictions["node"][:FIRST]
        if len(first) < FIRST:
            raise RuntimeError("a list got no ranking")
        hits[study.classes["predictable"][0]].append(first.isin(members).sum())
    chance = FIRST * (y.sum(0).mean() - LIST_SIZE) / (len(y) - LIST_SIZE)
    print(f"other members among the first {FIRST}; {chance:.1f} by chance")
    for predictable, own in hits.items():
        print(f"predictable={predictable}: {len(own)} lists, {np.mean(own):.1f}")

    sizes = np.repeat([3, 5, 10, 30, 100, 300], 100)
    drawn = np.stack([random.permutation(len(y)) < size for size in sizes], axis=1)
    terms = io.read_terms(as_table(drawn), network, unlisted="negative")
    classes = annotate(network, terms, listing=Listing(top=1)).classes
    called = Counter(classes["positives"][classes["predictable"]])
    print(
        f"of {len(sizes)} random classes {called.total()} are predictable, by size {dict(called)}"
    )


def annotated(lab: Lab) -> None:
    """A fifth of the (protein, term) pairs is hidden. The rows are those of labelled proteins."""
    network = io.read_networks([lab.file(name) for name in NETWORKS])
    domains = io.read_node_features(lab.file("domains.csv.gz"), network)
    string, species = load(lab.root, "yeast"), load(lab.root, "species")
    taxa = io.Categories(species.category, ["a", "b", "c"])
    go = as_table(species.sized(20, 1000, 600, lab.tuning).numpy())
    cases = {
        "three networks": (network, lab.funcat, annotate),
        "three networks, plain": (network, lab.funcat, partial(annotate, method="plain")),
        "with domains": (network, lab.funcat, partial(annotate, features=domains)),
        "yeast STRING": (named(string), as_table(string.y.numpy()), annotate),
        "three species": (named(species), go, partial(annotate, categories=taxa)),
    }
    for name, (own, table, run) in cases.items():
        parts = []
        for random in lab.draws(3):
            terms = io.read_terms(table[random.random(len(table)) >= HIDDEN_SHARE], own)
            found = run(own, terms).predictions
            parts.append(found[found["labelled"]])
        found = pd.concat(parts)
        print(f"\n{name}: stated / observed (calls)")
        print_bands(found["probability"].to_numpy(), are_among(found, table), BANDS)


PARTS: dict[str, Callable[[Lab], None]] = {
    part.__name__: part for part in (sources, noise, lists, annotated)
}


def main(argv: list[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    parser.add_argument("--tuning", action="store_true")
    args = parser.parse_args(argv)
    if not args.data:
        parser.error("the protein tables have no public address: give --data or set HMN_DATA")
    for part in PARTS if args.part is None else [args.part]:
        PARTS[part](Lab(Path(args.data), args.tuning))


if __name__ == "__main__":
    main()
