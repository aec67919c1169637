"""spectral_clustering on sets of two to six newsgroups: NMI against the true groups.

    python -m benchmarks.clustering           run it again to resume

The sets are the paper's four and ten drawn at random, none of them used to choose the method.
"""

import random
import statistics
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_files
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.data import OUT, new_parser
from benchmarks.ledger import Ledger
from benchmarks.measure import table
from benchmarks.reproduce_methods import plain_clustering
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import Newsgroups
from torch_geometric_hmn.io import from_texts
from torch_geometric_hmn.operators import HGNNOperator, MagneticOperator, spectral_clustering
