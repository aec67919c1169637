"""The real data sets that benchmarks run on, by name."""

from pathlib import Path

import pandas as pd
import torch

from torch_geometric_hmn import datasets, io
from torch_geometric_hmn.data import IncidenceData

OUT = Path(__file__).parents[1] / "out"
TEXT = ("G1", "G2", "G3", "G4")
_FIVE = ["alt.atheism", "comp.graphics", "misc.forsale", "rec.autos", "sci.med"]
_COMP = [
    f"comp.{topic}"
    for topic in (
        "graphics",
        "os.ms-windows.misc",
        "sys.ibm.pc.hardware",
        "sys.mac.hardware",
        "windows.x",
    )
]
_TALK = ["alt.atheism", "talk.religion.misc"]
_TALK += [f"talk.politics.{topic}" for topic in ("guns", "mideast", "misc")]

# name: (class, its raw files' folder under --data, arguments)
_SETS = {
    **{name: (datasets.Newsgroups, "20newsgroups", {"groups": name}) for name in TEXT},
    "20news": (datasets.Newsgroups, "20newsgroups", {"groups": "all", "half": "all"}),
    "five-groups": (datasets.Newsgroups, "20newsgroups", {"groups": _FIVE, "half": "test"}),
    "five-comp": (datasets.Newsgroups, "20newsgroups", {"groups": _COMP, "half": "test"}),
    "five-talk": (datasets.Newsgroups, "20newsgroups", {"groups": _TALK, "half": "test"}),
    "cora-author": (datasets.CoraAuthor, "hypergcn/coauthorship/cora", {}),
    "cora-citation": (datasets.CoraCitation, "cora-linqs", {}),
    "cora-cocitation": (datasets.CoraCocitation, "hypergcn/cocitation/cora", {}),
    "cora-coauthorship": (datasets.CoraCoauthorship, "hypergcn/coauthorship/cora", {}),
    "citeseer": (datasets.Citeseer, "hypergcn/cocitation/citeseer", {}),
    "ntu2012": (datasets.NTU2012, "NTU2012", {}),
    "house": (datasets.HouseCommittees, "house-committees", {}),
    "congress": (datasets.CongressBills, "congress-bills", {}),
    "walmart": (datasets.WalmartTrips, "walmart-trips", {}),
}
NAMES = tuple(_SETS)
DIRECTED = ("fly", "chameleon", "chameleon-filtered", "squirrel-filtered")
_SETS |= {
    "fly": (datasets.FlyLarva, "fly-larva", {}),
    "chameleon": (datasets.Chameleon, "wikipedia", {}),
    "chameleon-filtered": (datasets.ChameleonFiltered, "wikipedia", {}),
    "squirrel-filtered": (datasets.SquirrelFiltered, "wikipedia", {}),
    "email-enron": (datasets.EmailEnron, "email", {}),
    "email-eu": (datasets.EmailEU, "email", {}),
    "imdb-dir-form": (datasets.IMDBDirForm, "small-hypergraphs", {}),
    "rhg-3": (datasets.RHG3, "small-hypergraphs", {}),
    "rhg-10": (datasets.RHG10, "small-hypergraphs", {}),
    "biology": (datasets.StackOverflowBiology, "incidence-labels/StackOverflowBiology", {}),
    "email-eu-senders": (datasets.EmailEUSenders, "incidence-labels/emailEu", {}),
}


def dataset(
    name: str, data_dir: str | Path | None = None, **options: object
) -> datasets.DownloadedDataset:
    """One data set, processed once into ``benchmarks/out``. Without ``data_dir`` it downloads."""
    kind, folder, arguments = _SETS[name]
    raw_dir = Path(data_dir) / folder if data_dir else None
    return kind(OUT / "datasets", raw_dir=raw_dir, **arguments, **options)


def load(name: str, data_dir: str | Path | None = None, **options: object) -> IncidenceData:
    """The hypergraph of a :func:`dataset` that has only one."""
    return dataset(name, data_dir, **options)[0]


def mushrooms(folder: str) -> IncidenceData:
    return io.read_category_table(Path(folder, "formats/agaricus-lepiota.data"), label=0)


def traffic(folder: str, logarithm: bool = True) -> IncidenceData:
    """Chameleon, with each page's visits as its target."""
    data = load("chameleon", folder)
    visits = pd.read_csv(Path(folder, "wikipedia/chameleon_target.csv")).sort_values("id")
    y = torch.tensor(visits.target.to_numpy(), dtype=torch.float32)
    data.y = y.log() if logarithm else y
    return data


def labelled_split(data: IncidenceData, share: float, seed: int) -> list[torch.Tensor]:
    """Training and test masks of the nodes that have a class. A group stays on one side."""
    masks = datasets.random_split(
        data.num_nodes, (share, 1 - share), seed, groups=data.get("group")
    )
    return [mask.to(data.y.device) & (data.y >= 0) for mask in masks]
