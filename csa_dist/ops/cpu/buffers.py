"""Large outputs come from a pool. A fresh page costs ten times as much to write as a used one."""

import math
import weakref

import numpy as np
import torch
from torch import Tensor

SMALLEST_POOLED = 1 << 18
CACHE_LINE = 64
NUMPY_TYPES = {torch.float32: np.float32, torch.int32: np.int32, torch.int64: np.int64}
_idle: dict[int, np.ndarray] = {}

# For torch's own temporaries: glibc keeps freed blocks up to the largest, under 32 MiB, that it saw freed.
np.empty(31 << 20, np.uint8)


def empty(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """An uninitialised tensor, whose memory returns to the pool when its last view is dropped."""
    size = math.prod(shape) * dtype.itemsize
    if size < SMALLEST_POOLED:
        return torch.empty(shape, dtype=dtype)
    buffer = _take(size + CACHE_LINE)
    start = -buffer.ctypes.data % CACHE_LINE
    lent = buffer[start : start + size].view(NUMPY_TYPES[dtype]).reshape(shape)
    weakref.finalize(lent, _idle.__setitem__, id(buffer), buffer).atexit = False
    return torch.from_numpy(lent)  # the storage's only owner, so autograd may add to it in place


def zeros(shape: tuple[int, ...], like: Tensor) -> Tensor:
    return empty(*shape, dtype=like.dtype).zero_()


def release_idle() -> None:
    _idle.clear()


def _take(size: int) -> np.ndarray:
    by_size = sorted(_idle.copy().values(), key=len)
    for buffer in by_size:
        if size <= len(buffer) <= 2 * size and _idle.pop(id(buffer), None) is not None:
            return buffer
    # The new buffer replaces those that it has just outgrown, so that the pool cannot creep.
    for buffer in by_size:
        if 0.75 * size <= len(buffer) < size:
            _idle.pop(id(buffer), None)
    return np.empty(size + size // 16, np.uint8)  # NumPy asks for huge pages; the slack fits the next batch
