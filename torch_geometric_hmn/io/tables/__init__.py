"""Tables in any container, and what their columns mean."""
