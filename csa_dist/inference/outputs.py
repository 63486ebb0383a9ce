"""Room for a layer's output over the whole graph: in memory where it fits, in a temporary file where not.

A machine's workers share a large table. A GPU's tables are its own, and overflow into pinned host memory.
"""

import math
import os
import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from csa_dist.devices.group import Group
from csa_dist.devices.pinned import pinned_empty
from csa_dist.devices.placement import RESERVE, free_bytes
from csa_dist.graph.scratch import ALWAYS_IN_MEMORY, nameless_file
from csa_dist.machine import SHARED_MEMORY, usable_memory
from csa_dist.storage import cache_home


class Tables(dict[str, Tensor]):
    """Uninitialised fp32 rows of some shapes, on the worker's device. All workers make them together."""

    def __init__(self, rows: int, shapes: dict[str, tuple[int, ...]], group: Group) -> None:
        size = 4 * int(rows) * sum(map(math.prod, shapes.values()))
        is_large, self._group = size > ALWAYS_IN_MEMORY, group
        self._is_one_copy = is_large and group.device.type == "cpu" and group.workers_here == group.size
        # Judged together, since memory counts as used only once it is written. The next layer's tables are
        # alive beside these.
        in_memory = is_large and size <= usable_memory() // 3
        for name, shape in shapes.items():
            self[name] = (
                _large_table((rows, *shape), group, in_memory)
                if is_large
                else torch.empty(rows, *shape, device=group.device)
            )

    def exchange(self, shares: list[slice]) -> None:
        """Once each worker has written its share of the rows, give it the others'."""
        if self._is_one_copy:
            self._group.any(False)  # it only has to wait for them
            return
        for table in self.values():
            for owner, share in enumerate(shares):
                self._group.broadcast_(table[share], owner)


def _large_table(shape: tuple[int, ...], group: Group, in_memory: bool) -> Tensor:
    size = 4 * math.prod(shape)
    if group.device.type == "cuda":
        if size <= free_bytes(group.device) - RESERVE:
            return torch.empty(shape, device=group.device)
        return pinned_empty(shape, torch.float32, group.device, group.workers_here)
    if group.size == 1 and in_memory:
        return torch.from_numpy(np.empty(shape, np.float32))  # NumPy asks for huge pages
    is_first = group.rank == group.first_here  # the others open its file through /proc
    with nameless_file(size, _folder_for(size, in_memory)) if is_first else nullcontext() as file:
        path = group.gathered(file and f"/proc/{os.getpid()}/fd/{file.fileno()}")[group.first_here]
        table = np.memmap(file or str(path), np.float32, "r+", shape=shape)
        group.any(False)  # it stays open until all have it
    return torch.from_numpy(table)


def _folder_for(size: int, in_memory: bool) -> Path:
    is_roomy = in_memory and SHARED_MEMORY.is_dir() and 2 * size <= shutil.disk_usage(SHARED_MEMORY).free
    return SHARED_MEMORY if is_roomy else cache_home()  # containers keep the first small
