"""Sampled mini-batches and layer-wise inference."""

from torch_geometric_hmn.loader.inference import layerwise_inference
from torch_geometric_hmn.loader.neighbor_loader import HypergraphNeighborLoader, SampledBatch

__all__ = ["HypergraphNeighborLoader", "SampledBatch", "layerwise_inference"]
