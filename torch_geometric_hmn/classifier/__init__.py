"""A node classifier that needs no tuning."""

from torch_geometric_hmn.classifier.classifier import HyperMagClassifier

__all__ = ["HyperMagClassifier"]
