"""HoMCat from named nodes and terms to tables that a lab can read: what ``hmn hopfield`` runs."""

from torch_geometric_hmn.annotation.model import AnnotationModel
from torch_geometric_hmn.annotation.study import Study, annotate
from torch_geometric_hmn.hopfield.calls import Listing

__all__ = ["AnnotationModel", "Listing", "Study", "annotate"]
