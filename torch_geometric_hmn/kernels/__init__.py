"""Tensors in, tensors out: sparse products, pair search, Hopfield sweeps."""
