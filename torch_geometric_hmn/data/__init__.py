"""The hypergraph data object."""

from torch_geometric_hmn.data.incidence_data import IncidenceData
from torch_geometric_hmn.operators.checks import HEAD, TAIL

__all__ = ["HEAD", "TAIL", "IncidenceData"]
