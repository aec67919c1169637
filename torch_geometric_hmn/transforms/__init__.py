"""Transforms that build, weight, reduce and split hypergraphs."""

from torch_geometric_hmn.transforms.add_singleton_hyperedges import AddSingletonHyperedges
from torch_geometric_hmn.transforms.clique_expansion import CliqueExpansion
from torch_geometric_hmn.transforms.degree_edvw import DegreeEDVW
from torch_geometric_hmn.transforms.hypergraph_diffusion import HypergraphDiffusion
from torch_geometric_hmn.transforms.knn_hypergraph import KNNHypergraph
from torch_geometric_hmn.transforms.magnetic_eigenmap import MagneticEigenmap
from torch_geometric_hmn.transforms.magnetic_laplacian import MagneticLaplacian
from torch_geometric_hmn.transforms.negatives import negative_hyperedges
from torch_geometric_hmn.transforms.neighborhood_hypergraph import NeighborhoodHypergraph
from torch_geometric_hmn.transforms.random_hyperedge_split import RandomHyperedgeSplit
from torch_geometric_hmn.transforms.remove_isolated_nodes import RemoveIsolatedNodes
from torch_geometric_hmn.transforms.star_expansion import StarExpansion
from torch_geometric_hmn.transforms.std_hyperedge_weight import StdHyperedgeWeight
from torch_geometric_hmn.transforms.tfidf_edvw import TfidfEDVW
from torch_geometric_hmn.transforms.walk_graph import WalkGraph

__all__ = [
    "MagneticEigenmap",
    "MagneticLaplacian",
    "WalkGraph",
    "AddSingletonHyperedges",
    "CliqueExpansion",
    "DegreeEDVW",
    "HypergraphDiffusion",
    "KNNHypergraph",
    "NeighborhoodHypergraph",
    "RandomHyperedgeSplit",
    "RemoveIsolatedNodes",
    "StarExpansion",
    "StdHyperedgeWeight",
    "TfidfEDVW",
    "negative_hyperedges",
]
