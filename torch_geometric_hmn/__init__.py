"""HyperMagNet and multi-category Hopfield networks for PyTorch Geometric."""

__version__ = "0.1.0"
