"""The cores and memory that this process may use, within the limits of a container or a Slurm job."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
SHARED_MEMORY = Path("/dev/shm")


def usable_cores() -> int:
    from joblib import cpu_count  # slow to import

    # Not every Slurm confines a job to the cores that it was given.
    limits = [cpu_count(), int(os.environ.get("SLURM_CPUS_ON_NODE", cpu_count()))]
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return int(min(limits + [math.ceil(quota / period) for quota, period in quotas]))


def usable_memory(sharing: int = 1) -> int:
    """How many more bytes this process can take, if so many like it take as much."""
    used, headrooms = psutil.Process().memory_info(), [psutil.virtual_memory().available // sharing]
    if (limit := resource.getrlimit(resource.RLIMIT_DATA)[0]) > 0:
        headrooms.append(limit - used.data)
    for (limit,) in [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]:
        headrooms.append(limit // sharing - (used.rss - used.shared))
    return int(min(headrooms))


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for each cgroup that sets them, from this process's own up to the root.

    joblib and Ray read the root alone, which is a container's limit, but not that of Slurm or systemd.
    `controller` is empty for cgroups v2.
    """
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents) if controller in controllers.split(",") else ():
            with suppress(OSError):
                words = " ".join((CGROUPS / controller / group / file).read_text() for file in files).split()
                if words[0].isdigit():  # "max" and -1 mean no limit
                    yield [int(word) for word in words]
