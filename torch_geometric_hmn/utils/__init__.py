"""What any part needs: paths and atomic writes, the memory budget, and the reader of masks."""
