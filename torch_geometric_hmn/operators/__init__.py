"""The checked hypergraph, its walk, the magnetic and HGNN operators, and their spectra."""

from torch_geometric_hmn.operators.base import Operator
from torch_geometric_hmn.operators.checks import Structure
from torch_geometric_hmn.operators.connectivity import components, stationary_distribution
from torch_geometric_hmn.operators.hgnn import HGNNOperator
from torch_geometric_hmn.operators.hops import Hop, Side
from torch_geometric_hmn.operators.incidence import Incidence
from torch_geometric_hmn.operators.magnetic import MagneticOperator, magnetic_laplacian
from torch_geometric_hmn.operators.pair_search import OperatorTooLargeError
from torch_geometric_hmn.operators.spectra import (
    FourierBasis,
    eigenpairs,
    largest_eigenvalue,
    spectral_clustering,
)
from torch_geometric_hmn.operators.walk import Walk

__all__ = [
    "FourierBasis",
    "HGNNOperator",
    "Hop",
    "Incidence",
    "MagneticOperator",
    "Operator",
    "OperatorTooLargeError",
    "Side",
    "Structure",
    "Walk",
    "components",
    "eigenpairs",
    "largest_eigenvalue",
    "magnetic_laplacian",
    "spectral_clustering",
    "stationary_distribution",
]
