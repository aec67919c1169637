"""Annotations, ontologies and metabolic models."""
