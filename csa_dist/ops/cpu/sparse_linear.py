"""`linear` for wide inputs that are mostly zeros, such as bags of words: the zeros are skipped."""

import numpy as np
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from csa_dist.ops.cpu.launch import array, inlined, share_of_rows, threaded, threads
from csa_dist.ops.cpu.simd import LANES, fma, load, nonzero_lanes, splat_at, store

NARROWEST, DENSEST, ROWS_LOOKED_AT = 256, 0.12, 8


def is_sparse(x: Tensor) -> bool:
    """Judged from a few rows. Being wrong costs time, not correctness."""
    rows, groups, width = x.shape
    if groups > 1 or width < NARROWEST or not rows:
        return False
    some = x.detach().numpy()[:: rows // ROWS_LOOKED_AT + 1]
    return bool(np.count_nonzero(some != 0) < DENSEST * some.size)


def sparse_linear(x: Tensor, weight: Tensor, start: np.ndarray, start_step: int, out: np.ndarray) -> None:
    _product(array(x), array(weight[0].T), start, start_step, out, _room_for_columns(x, threads()))


def sparse_weight_grad(x: Tensor, grad: Tensor, partial: Tensor) -> None:
    _weight_grad(array(x), array(grad), array(partial), _room_for_columns(x, len(partial)))


def _room_for_columns(x: Tensor, parts: int) -> np.ndarray:
    return np.empty((parts, x.shape[2]), np.int64)


@inlined
def _find_nonzero(x: np.ndarray, row: int, found: np.ndarray, part: int) -> int:
    count, width = 0, x.shape[2]
    for column in range(0, width, LANES):
        lanes = nonzero_lanes(load(x, row * width + column, width - column))
        while lanes:
            found[part, count] = column + np.int64(trailing_zeros(lanes))
            count += 1
            lanes &= lanes - np.uint64(1)
    return count


@threaded
def _product(
    x: np.ndarray, weight: np.ndarray, start: np.ndarray, start_step: int, out: np.ndarray, found: np.ndarray
) -> None:
    inputs, columns = weight.shape
    for part in prange(len(found)):
        first, last = share_of_rows(len(x), part, len(found))
        for row in range(first, last):
            count = _find_nonzero(x, row, found, part)
            for column in range(0, columns, LANES):
                sums = load(start, row * start_step + column, columns - column)
                for place in range(count):
                    k = found[part, place]
                    weights = load(weight, k * columns + column, columns - column)
                    sums = fma(splat_at(x, row * inputs + k), weights, sums)
                store(out, row * columns + column, columns - column, sums)


@threaded
def _weight_grad(x: np.ndarray, grad: np.ndarray, partial: np.ndarray, found: np.ndarray) -> None:
    parts, _, inputs, columns = partial.shape
    for thread in prange(parts):
        part = np.int64(thread)
        first, last = share_of_rows(len(x), part, parts)
        for row in range(first, last):
            for place in range(_find_nonzero(x, row, found, part)):
                k = found[part, place]
                value = splat_at(x, row * inputs + k)
                for column in range(0, columns, LANES):
                    at, count = (part * inputs + k) * columns + column, columns - column
                    sums = fma(value, load(grad, row * columns + column, count), load(partial, at, count))
                    store(partial, at, count, sums)
