"""The DDP example, on gloo ranks over loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from torch.testing import assert_close

EXAMPLE = Path(__file__).parents[1] / "examples" / "distributed_training.py"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's loopback device")


def start(ranks, checkpoint, *options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *launcher, "--max-restarts=1"]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command += [str(EXAMPLE), str(checkpoint), *options]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def finish(process, checkpoint):
    with process:
        output = process.stdout.read()
    assert process.returncode == 0
    return torch.load(checkpoint, weights_only=True), output


def test_two_ranks_have_one_process_s_gradients(tmp_path):
    # Adam's first moment is a running mean of the gradients. The last step leaves rank 1 no seed.
    options = "--nodes=200", "--epochs=1", "--batch-size=33", "--fan-out=-1"
    options += (f"--cache-dir={tmp_path / 'tables'}",)
    moments = []
    for ranks in (1, 2):
        state, _ = finish(
            start(ranks, tmp_path / f"{ranks}.pt", *options), tmp_path / f"{ranks}.pt"
        )
        moments.append([entry["exp_avg"] for entry in state["optimizer"]["state"].values()])
    assert all(moment.abs().max() > 1e-5 for moment in moments[0])
    assert_close(*moments, atol=1e-6, rtol=1e-3)


def test_resumes_after_a_worker_is_killed(tmp_path):
    options = "--nodes=2000", "--epochs=8", "--batch-size=100"
    unbroken, _ = finish(start(2, tmp_path / "a.pt", *options), tmp_path / "a.pt")
    process = start(2, tmp_path / "b.pt", *options)
    next(line for line in process.stdout if "epoch 0 saved" in line)
    psutil.Process(process.pid).children()[-1].kill()
    resumed, output = finish(process, tmp_path / "b.pt")
    assert "resuming at epoch" in output and float(output.split()[-1]) > 0.9
    assert_close(resumed["model"], unbroken["model"])
