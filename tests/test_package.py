import subprocess
import sys


def test_importing_the_layers_loads_nothing_heavy():
    script = (
        "import sys, torch_geometric.nn; before = set(sys.modules);"
        "import torch_geometric_hmn.nn, torch_geometric_hmn.transforms, torch_geometric_hmn.loader;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "torch_geometric_hmn" in loaded
    assert not loaded & {"numba", "sklearn", "pandas", "matplotlib", "pyarrow"}
