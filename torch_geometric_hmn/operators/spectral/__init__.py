"""Eigenvectors, clusters and stationary distributions, solved on the host."""
