"""How much memory this process may still take, so that what would not fit is refused early."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from torch_geometric_hmn.utils.options import OptionError

_OWN_GROUPS, _GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Per version of cgroups: the files of the limit and of the usage, and the cache within that usage.
_VERSION_2 = "memory.max", "memory.current", ("inactive_file", "active_file")
_VERSION_1 = (
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_inactive_file", "total_active_file"),
)


class OperatorTooLargeError(OptionError, MemoryError):
    """An operator would not fit in memory. Raised before anything large is allocated."""


def bytes_available(device: torch.device | str = "cpu") -> int:
    """The least of what the machine, the job's limits and ``device`` have free."""
    free = [psutil.virtual_memory().available, *_free_in_groups(), *_free_under_ulimit()]
    if torch.device(device).type in ("cuda", "xpu"):
        backend = torch.get_device_module(torch.device(device).type)
        idle = backend.memory_reserved(device) - backend.memory_allocated(device)
        free.append(backend.mem_get_info(device)[0] + idle)
    return max(min(free), 0)


def _free_in_groups() -> Iterator[int]:
    """Containers and schedulers may limit the process's own cgroup, or any one above it."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        limit, usage, cache = _VERSION_1 if controllers else _VERSION_2
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            folder = _GROUP_ROOT / controllers / group
            with suppress(OSError, ValueError):  # no such group here, or the limit is "max"
                yield int((folder / limit).read_text()) - _used(folder, usage, cache)


def _used(folder: Path, usage: str, cache: tuple[str, ...]) -> int:
    """What the group holds, less cached files, which the kernel drops when it needs the room."""
    try:
        figures = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        return int((folder / usage).read_text()) - sum(int(figures.get(key, 0)) for key in cache)
    except OSError:
        return psutil.Process().memory_info().rss


def _free_under_ulimit() -> Iterator[int]:
    if psutil.LINUX:
        process = psutil.Process()
        held = process.memory_info()
        for kind, used in ((psutil.RLIMIT_AS, held.vms), (psutil.RLIMIT_DATA, held.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - used
