"""Runs the ``hmn`` command as ``python -m torch_geometric_hmn``."""

import sys

from torch_geometric_hmn.cli import main

if __name__ == "__main__":
    sys.exit(main())
