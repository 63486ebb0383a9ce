"""How kernels are compiled, given their arrays, and shared between threads."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch  # before Numba starts its threads, so that both use torch's OpenMP pool
from numba import njit
from torch import Tensor

from csa_dist.compiling import compiled

APART = 16
"""Threads that each keep a running sum use rows this far apart, so that they share no cache line."""

# Only multiply-add fusion: the other fast-math liberties would let a NaN vanish unnoticed.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}

_SOURCES = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))))


def _cached(function: Callable[..., Any], parallel: bool) -> Any:
    """Numba's cache watches a kernel's own file, and would outlive a change to what it inlines."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    return compiled(function, parallel=parallel, **_OPTIONS)


threaded, serial = partial(_cached, parallel=True), partial(_cached, parallel=False)
# These allocate nothing, so they can do without reference counts, which threads would fight over.
inlined = njit(
    forceinline=True, nogil=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS
)


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def threads() -> int:
    return torch.get_num_threads()


@inlined
def share_of_rows(rows: int, part: int, parts: int) -> tuple[int, int]:
    return rows * part // parts, rows * (part + 1) // parts


@inlined
def _first_row_past(offsets: np.ndarray, work: int) -> int:
    low, high = 0, len(offsets) - 1
    while low < high:
        middle = (low + high) // 2
        if offsets[middle] + middle < work:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def share_by_slots(offsets: np.ndarray, part: int, parts: int) -> tuple[int, int]:
    """A thread's rows, with about as many slots as the other threads', so that hubs do not unbalance them."""
    first, last = share_of_rows(offsets[-1] + len(offsets) - 1, part, parts)
    return _first_row_past(offsets, first), _first_row_past(offsets, last)
