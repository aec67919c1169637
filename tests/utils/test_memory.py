import subprocess
import sys

import pytest
import torch

from torch_geometric_hmn.utils import memory

MIB = 2**20
JOBS = {
    "0::/slurm/job_7/step_0": {
        "slurm/job_7/step_0/memory.max": "max",
        "slurm/job_7/memory.max": 200 * MIB,
        "slurm/job_7/memory.current": 150 * MIB,
        "slurm/job_7/memory.stat": f"anon {50 * MIB}\ninactive_file {100 * MIB}",
        "slurm/job_8/memory.max": MIB,
    },
    "5:cpu:/other\n4:memory:/slurm/job_7": {
        "memory/slurm/job_7/memory.limit_in_bytes": 200 * MIB,
        "memory/slurm/job_7/memory.usage_in_bytes": 60 * MIB,
        "memory/slurm/job_7/memory.stat": f"total_active_file {10 * MIB}",
    },
    "0::/a/path/outside/the/container": {
        "memory.max": 200 * MIB,
        "memory.current": 50 * MIB,
        "memory.stat": "anon 0",
    },
}


@pytest.mark.parametrize("groups", JOBS, ids=["version 2", "version 1", "container"])
def test_the_limit_of_the_own_cgroup_or_one_above_it(groups, tmp_path, monkeypatch):
    for name, content in {"own": groups, **JOBS[groups]}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUP_ROOT", tmp_path)
    assert memory.bytes_available() == 150 * MIB


def test_a_gpu_that_others_use(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (100 * MIB, 16384 * MIB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 30 * MIB)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 20 * MIB)
    assert memory.bytes_available("cuda:0") == 110 * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_ulimit():
    script = (
        "import psutil; from torch_geometric_hmn.utils.memory import bytes_available;"
        "own = psutil.Process(); own.rlimit(psutil.RLIMIT_AS, (own.memory_info().vms + 2**28, -1));"
        "print(bytes_available())"
    )
    assert 200 * MIB < int(subprocess.check_output([sys.executable, "-c", script])) <= 256 * MIB
