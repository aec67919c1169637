"""The checked hypergraph, its walk, the magnetic and HGNN operators, and their spectra."""

from torch_geometric_hmn.kernels.segments import inverse_power
from torch_geometric_hmn.operators.checks import Structure
from torch_geometric_hmn.operators.hgnn import HGNNOperator
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.incidence import Incidence, Side
from torch_geometric_hmn.operators.magnetic.laplacian import magnetic_laplacian
from torch_geometric_hmn.operators.magnetic.operator import MagneticOperator
from torch_geometric_hmn.operators.operator import Operator
from torch_geometric_hmn.operators.spectral.clustering import (
    Clustering,
    cluster_nodes,
    spectral_clustering,
)
from torch_geometric_hmn.operators.spectral.connectivity import (
    components,
    pagerank,
    stationary_distribution,
)
from torch_geometric_hmn.operators.spectral.spectra import (
    FourierBasis,
    eigenpairs,
    largest_eigenvalue,
)
from torch_geometric_hmn.operators.term import Term
from torch_geometric_hmn.operators.walk import Walk
from torch_geometric_hmn.utils.memory import OperatorTooLargeError

__all__ = [
    "Clustering",
    "FourierBasis",
    "HGNNOperator",
    "Hop",
    "Incidence",
    "MagneticOperator",
    "Operator",
    "OperatorTooLargeError",
    "Side",
    "Structure",
    "Term",
    "Walk",
    "cluster_nodes",
    "components",
    "eigenpairs",
    "inverse_power",
    "largest_eigenvalue",
    "magnetic_laplacian",
    "pagerank",
    "spectral_clustering",
    "stationary_distribution",
]
