"""The numba loops. Import them on first use only: numba takes a while to load."""
