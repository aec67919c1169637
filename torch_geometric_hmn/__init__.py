"""HyperMagNet and multi-category Hopfield networks for PyTorch Geometric."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch_geometric_hmn.classifier import HyperMagClassifier as HyperMagClassifier

__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # On first use, so that importing the package does not import torch.
    if name == "HyperMagClassifier":
        return import_module(f"{__name__}.classifier").HyperMagClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
