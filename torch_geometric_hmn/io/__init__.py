"""From users' files and other libraries' objects to hypergraphs, and back."""

from torch_geometric_hmn.io.biology.features import read_node_features
from torch_geometric_hmn.io.biology.gaf import Annotations, read_gaf, read_gaf_terms
from torch_geometric_hmn.io.biology.networks import read_networks
from torch_geometric_hmn.io.biology.obo import Ontology, read_obo
from torch_geometric_hmn.io.biology.terms import Terms, read_terms
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.formats.benson import read_benson
from torch_geometric_hmn.io.formats.hif import from_hif_dict, read_hif, to_hif_dict, write_hif
from torch_geometric_hmn.io.formats.lines import read_hyperedges
from torch_geometric_hmn.io.formats.text import from_texts
from torch_geometric_hmn.io.hypergraph import read_hypergraph
from torch_geometric_hmn.io.output.archive import ArchiveError
from torch_geometric_hmn.io.output.results import results_folder
from torch_geometric_hmn.io.output.write import write_csv
from torch_geometric_hmn.io.peers.dhg import from_dhg, to_dhg
from torch_geometric_hmn.io.peers.hypernetx import from_hypernetx, to_hypernetx
from torch_geometric_hmn.io.peers.xgi import from_xgi, to_xgi
from torch_geometric_hmn.io.tables.category_table import read_category_table
from torch_geometric_hmn.io.tables.edges import read_edges
from torch_geometric_hmn.io.tables.holdout import add_test_labels
from torch_geometric_hmn.io.tables.matrix import read_matrix
from torch_geometric_hmn.io.tables.node_tables import (
    Categories,
    Features,
    Labels,
    read_categories,
    read_features,
    read_groups,
    read_labels,
)
from torch_geometric_hmn.io.tables.sheet import TableOptions
from torch_geometric_hmn.io.tables.table import read_table
from torch_geometric_hmn.io.tables.targets import Targets, read_targets

__all__ = [
    "Annotations",
    "ArchiveError",
    "Categories",
    "Features",
    "InputError",
    "Labels",
    "Ontology",
    "TableOptions",
    "Targets",
    "Terms",
    "add_test_labels",
    "from_dhg",
    "from_hif_dict",
    "from_hypernetx",
    "from_texts",
    "from_xgi",
    "read_benson",
    "read_categories",
    "read_category_table",
    "read_edges",
    "read_features",
    "read_gaf",
    "read_gaf_terms",
    "read_groups",
    "read_hif",
    "read_hyperedges",
    "read_hypergraph",
    "read_labels",
    "read_matrix",
    "read_networks",
    "read_node_features",
    "read_obo",
    "read_table",
    "read_targets",
    "read_terms",
    "results_folder",
    "to_dhg",
    "to_hif_dict",
    "to_hypernetx",
    "to_xgi",
    "write_csv",
    "write_hif",
]
