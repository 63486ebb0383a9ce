"""Room for a layer's output over the whole graph: in memory where it fits, in a temporary file where not.

A GPU's tables overflow into pinned host memory.
"""

import math
import os
import resource
import tempfile
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from csa_dist.engine.gpu.pinned import pinned_empty
from csa_dist.engine.gpu.placement import RESERVE, free_bytes
from csa_dist.engine.group import Group
from csa_dist.storage import cache_home

ALWAYS_IN_MEMORY = 64 << 20
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def new_table(rows: int, like: Tensor, group: Group) -> Tensor:
    """Uninitialised rows shaped as those of `like`, on its device."""
    shape = (rows, *like.shape[1:])
    size = math.prod(shape) * like.element_size()
    if size <= ALWAYS_IN_MEMORY:
        return like.new_empty(shape)
    if like.is_cuda:
        fits = size <= free_bytes(like.device) - RESERVE
        return like.new_empty(shape) if fits else pinned_empty(shape, like.dtype, like.device)
    # Two tables are alive at once, and the other workers may share this machine.
    if size <= _usable_memory() // (2 * group.size):
        return torch.from_numpy(np.empty(shape, np.float32))  # NumPy asks for huge pages
    cache_home().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_home()) as file:
        os.posix_fallocate(file.fileno(), 0, size)  # a full disk is an error here, not a SIGBUS later
        return torch.from_numpy(np.memmap(file, np.float32, "r+", shape=shape))


def _usable_memory() -> int:
    limits = [resource.getrlimit(resource.RLIMIT_DATA)[0]]
    if CONTAINER_LIMIT.exists() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(limit))
    used = psutil.Process().memory_info()
    headroom = [limit - (used.rss - used.shared) for limit in limits if limit > 0]
    return int(min([psutil.virtual_memory().available, *headroom]))
