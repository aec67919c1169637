"""The ``hmn`` command. Its modules import torch only once a command runs, so help is quick."""

from torch_geometric_hmn.cli.app import main

__all__ = ["main"]
