"""Dropout of incidences and hyperedges."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch_geometric_hmn.utils.dropout import dropout_hyperedge, dropout_incidence

__all__ = ["dropout_hyperedge", "dropout_incidence"]


def __getattr__(name: str) -> object:
    # On first use, so that the command line can read its flags without importing torch.
    if name in __all__:
        return getattr(import_module(f"{__name__}.dropout"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
