"""Files that hold a hypergraph in a format of their own."""
