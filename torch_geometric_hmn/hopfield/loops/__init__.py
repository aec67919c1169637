"""The loops of HoMCat. Each handles one class at a time, so no class affects another.

Shared conventions:

- ``sign`` is +1 at labelled positives, -1 at labelled negatives and 0 elsewhere.
- ``links`` is ``(ptr, index, value, num_hyperedges)``, a CSR matrix. With ``num_hyperedges``
  at -1 it is W; otherwise it is the factor G, and W is ``G G^T`` less its diagonal.
"""
