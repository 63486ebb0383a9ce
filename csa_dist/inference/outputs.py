"""Room for a layer's output over the whole graph: in memory where it fits, in a temporary file where not.

A GPU's tables overflow into pinned host memory.
"""

import math
import os
import tempfile

import numpy as np
import torch
from torch import Tensor

from csa_dist.devices.group import Group
from csa_dist.devices.pinned import pinned_empty
from csa_dist.devices.placement import RESERVE, free_bytes
from csa_dist.machine import usable_memory
from csa_dist.storage import cache_home

ALWAYS_IN_MEMORY = 64 << 20


def new_tables(rows: int, shapes: dict[str, tuple[int, ...]], group: Group) -> dict[str, Tensor]:
    """Uninitialised fp32 rows of each of these shapes, on the worker's device."""
    like = torch.empty(0, device=group.device)
    size = 4 * int(rows) * sum(map(math.prod, shapes.values()))
    if size <= ALWAYS_IN_MEMORY:
        return {name: like.new_empty(rows, *shape) for name, shape in shapes.items()}
    # Judged together, since memory counts as used only once it is written. The next layer's tables are alive
    # beside these, and the other workers may share this machine.
    in_memory = size <= usable_memory() // (2 * group.size)
    return {name: _large_table((rows, *shape), like, in_memory) for name, shape in shapes.items()}


def _large_table(shape: tuple[int, ...], like: Tensor, in_memory: bool) -> Tensor:
    size = math.prod(shape) * like.element_size()
    if like.is_cuda:
        fits = size <= free_bytes(like.device) - RESERVE
        return like.new_empty(shape) if fits else pinned_empty(shape, like.dtype, like.device)
    if in_memory:
        return torch.from_numpy(np.empty(shape, np.float32))  # NumPy asks for huge pages
    cache_home().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_home()) as file:
        os.posix_fallocate(file.fileno(), 0, size)  # a full disk is an error here, not a SIGBUS later
        return torch.from_numpy(np.memmap(file, np.float32, "r+", shape=shape))
