"""HyperMagNet and multi-category Hopfield networks for PyTorch Geometric."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch_geometric_hmn.classifier import HyperMagClassifier as HyperMagClassifier
    from torch_geometric_hmn.predictor import HyperedgePredictor as HyperedgePredictor
    from torch_geometric_hmn.regressor import HyperMagRegressor as HyperMagRegressor

__version__ = "0.3.0"

_PARTS = {
    "HyperMagClassifier": "classifier",
    "HyperMagRegressor": "regressor",
    "HyperedgePredictor": "predictor",
}


def __getattr__(name: str) -> Any:
    # On first use, so that importing the package does not import torch.
    if name in _PARTS:
        return getattr(import_module(f"{__name__}.{_PARTS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
