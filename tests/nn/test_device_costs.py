"""What three layers cost on a device, forward and backward: launches, waits and copies."""

import sys

import pytest

# The most operations and waits, by the names in the simulated device's costs.py.
LIMITS = {
    ("HGNNConv", "new"): (120, 4),
    ("HGNNConv, 8 heads", "new"): (286, 4),
    ("HyperMagConv", "new"): (250, 6),
    ("HyperMagConv, attention", "Incidence"): (500, 3),
}


@pytest.mark.parametrize("layer, hypergraph", LIMITS)
def test_counts(layer, hypergraph, device):
    if device.type != "sim":
        pytest.skip("needs the simulated device")
    import costs

    operations, waits, copied = costs.device_costs(layer, hypergraph)
    most_operations, most_waits = LIMITS[layer, hypergraph]
    assert 0 < operations <= most_operations
    assert waits <= most_waits
    assert copied <= 1024
    assert not [what for what, _ in sys.modules["simdevice"].LOG if what.startswith("csr")]
