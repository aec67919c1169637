"""Tensors in, tensors out: sparse and dense products, sums by group, and the search for pairs."""
