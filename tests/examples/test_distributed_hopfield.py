import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.nn import HopfieldMultiCategory

EXAMPLE = Path(__file__).parents[2] / "examples" / "distributed_hopfield.py"


def test_two_ranks_give_the_scores_of_one_process(tmp_path):
    data = species_network(200, 7)
    expected = HopfieldMultiCategory()(
        data.y,
        data.edge_index,
        data.train_mask,
        category=data.category,
        generator=torch.Generator().manual_seed(3),
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    options = f"--families 200 --classes 7 --seed 3 --out={tmp_path / 's.pt'}".split(maxsplit=6)
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(
        [sys.executable, *launch.split(), EXAMPLE, *options],
        env=os.environ | loopback,
        check=True,
        timeout=600,
    )
    assert torch.equal(torch.load(tmp_path / "s.pt", weights_only=True), expected)
