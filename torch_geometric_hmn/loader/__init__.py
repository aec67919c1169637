"""Sampled mini-batches and layer-wise inference."""

from torch_geometric_hmn.loader.batches import SampledBatch
from torch_geometric_hmn.loader.inference import layerwise_inference
from torch_geometric_hmn.loader.neighbor_loader import HypergraphNeighborLoader

__all__ = ["HypergraphNeighborLoader", "SampledBatch", "layerwise_inference"]
