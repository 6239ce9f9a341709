"""How much memory this process may use."""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def memory_limit() -> int:
    """In bytes: the least of the machine's, its container's and what `ulimit` leaves."""
    return min(psutil.virtual_memory().total, *_container_limits(), *_process_limits())


def _container_limits() -> list[int]:
    """Of this process's control group and those around it, in either version of cgroups."""
    limits = [sys.maxsize]
    with suppress(OSError):
        for line in OWN_GROUPS.read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for each in (group, *group.parents):
                for file in (each / "memory.max", "memory" / each / "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):  # it is absent, or says "max"
                        limits.append(int((GROUPS / file).read_text()))
    return limits


def _process_limits() -> list[int]:
    if sys.platform != "linux":  # no other system enforces these
        return []
    process = psutil.Process()
    used = process.memory_info()
    taken = {psutil.RLIMIT_AS: used.vms, psutil.RLIMIT_DATA: used.data}
    limits = ((process.rlimit(kind)[0], size) for kind, size in taken.items())
    return [max(limit - size, 0) for limit, size in limits if limit != psutil.RLIM_INFINITY]
