"""Arrays that stay in pinned host memory, where the GPU reads and writes them in place.

CUDA gives pinned memory one address on host and device. A CUDA tensor over that address works in every kernel
and in a captured step, at the speed of the bus, so no other code knows where an array lies.
"""

import math

import torch
from torch import Tensor

from csa_dist.devices.memory import GIB
from csa_dist.errors import RunError
from csa_dist.machine import usable_memory


def pinned_empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device, workers: int) -> Tensor:
    """Each of the machine's `workers` asks for as much at the same time."""
    size = int(math.prod(shape)) * dtype.itemsize
    if device.type != "cuda" or not size:
        return torch.empty(shape, dtype=dtype, device=device)
    needed, available = 1 << (size - 1).bit_length(), usable_memory(workers)  # torch rounds up
    if needed > available:
        raise RunError(
            f"An array of {size / GIB:.1f} GiB does not fit on the GPU. It needs {needed / GIB:.1f} GiB "
            f"of pinned host memory for each worker, and {available / GIB:.1f} GiB is free for each. "
            "Lower cluster.workers, or set cluster.device=cpu."
        )
    mapped = _Mapped(torch.empty(size, dtype=torch.uint8, pin_memory=True))
    return torch.as_tensor(mapped, device=device).view(dtype).view(shape)


class _Mapped:
    """Offers pinned bytes as a CUDA array. The tensor made from it keeps it, and so them, alive."""

    def __init__(self, pinned: Tensor) -> None:
        self._pinned = pinned
        self.__cuda_array_interface__ = {
            "shape": (len(pinned),),
            "typestr": "|u1",
            "data": (pinned.data_ptr(), False),
            "version": 2,
        }
