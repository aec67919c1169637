"""Public data sets, generated tasks and random splits."""

from torch_geometric_hmn.datasets.base import DownloadedDataset, Source
from torch_geometric_hmn.datasets.citations import (
    Citeseer,
    CoraAuthor,
    CoraCitation,
    CoraCoauthorship,
    CoraCocitation,
)
from torch_geometric_hmn.datasets.direction import direction_task
from torch_geometric_hmn.datasets.emails import EmailEnron, EmailEU
from torch_geometric_hmn.datasets.fly import FlyLarva
from torch_geometric_hmn.datasets.groups import CongressBills, HouseCommittees, WalmartTrips
from torch_geometric_hmn.datasets.hopfield import hebbian_network, separable_points, species_network
from torch_geometric_hmn.datasets.incidence_labels import EmailEUSenders, StackOverflowBiology
from torch_geometric_hmn.datasets.newsgroups import Newsgroups
from torch_geometric_hmn.datasets.shapes import NTU2012, read_hgnn_mat
from torch_geometric_hmn.datasets.small_hypergraphs import RHG3, RHG10, IMDBDirForm, IMDBDirGenre
from torch_geometric_hmn.datasets.splits import noisy_label_features, random_split
from torch_geometric_hmn.datasets.triples import GPSActivities, MovieLensTags
from torch_geometric_hmn.datasets.wikipedia import Chameleon, ChameleonFiltered, SquirrelFiltered
from torch_geometric_hmn.datasets.yeast import YeastSTRING

__all__ = [
    "Chameleon",
    "ChameleonFiltered",
    "Citeseer",
    "CongressBills",
    "CoraAuthor",
    "CoraCitation",
    "CoraCoauthorship",
    "CoraCocitation",
    "DownloadedDataset",
    "EmailEU",
    "EmailEUSenders",
    "EmailEnron",
    "FlyLarva",
    "GPSActivities",
    "HouseCommittees",
    "IMDBDirForm",
    "IMDBDirGenre",
    "MovieLensTags",
    "NTU2012",
    "Newsgroups",
    "RHG10",
    "RHG3",
    "Source",
    "SquirrelFiltered",
    "StackOverflowBiology",
    "WalmartTrips",
    "YeastSTRING",
    "direction_task",
    "hebbian_network",
    "noisy_label_features",
    "random_split",
    "read_hgnn_mat",
    "separable_points",
    "species_network",
]
