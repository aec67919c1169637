"""What makes the CPU fast: numba loops, their threads and buffers, and oneDNN."""
