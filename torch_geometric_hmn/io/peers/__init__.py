"""Other hypergraph libraries' objects."""
