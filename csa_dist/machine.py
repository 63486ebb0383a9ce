"""The cores and memory that this process may use, within a container's limits (cgroups v1 and v2)."""

import resource
from pathlib import Path

import psutil

# Only Ray and Dask offer this limit, and either takes too long to import.
MEMORY_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_cores() -> int:
    from joblib import cpu_count  # slow to import

    return int(cpu_count())


def usable_memory() -> int:
    """How many more bytes this process can take."""
    used, headrooms = psutil.Process().memory_info(), [psutil.virtual_memory().available]
    if (limit := resource.getrlimit(resource.RLIMIT_DATA)[0]) > 0:
        headrooms.append(limit - used.data)
    for file in MEMORY_LIMITS:
        if file.exists() and (text := file.read_text().strip()).isdigit():
            headrooms.append(int(text) - (used.rss - used.shared))
    return int(min(headrooms))
