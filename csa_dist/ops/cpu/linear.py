"""Products of a tall array with small weights, one for each head.

torch's BLAS leaves AVX-512 unused on AMD processors, which halves its speed, and cannot take a bias or write
a head's columns without further passes over the output. Both kernels here are loops around one register tile.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.launch import array, inlined, share_of_rows, threaded, threads
from csa_dist.ops.cpu.simd import LANES, fma, load, prefetch, splat_at, store
from csa_dist.ops.cpu.sparse_linear import is_sparse, sparse_linear, sparse_weight_grad

TILE = 6
BAND = 16 * TILE
"""Rows that are taken through all the weights before the next ones, so that they are fetched once."""


def linear(x: Tensor, weight: Tensor, onto: Tensor | None = None) -> Tensor:
    groups, columns, depth = weight.shape
    start = torch.zeros(groups * columns) if onto is None else onto
    out, start_step = (start, groups * columns) if start.dim() == 2 else (empty(len(x), groups * columns), 0)
    ends = array(start.reshape(-1)), start_step, out.detach().numpy()
    if is_sparse(x):
        sparse_linear(x, weight, *ends)
    else:
        panels = F.pad(weight.detach(), (0, 0, 0, -columns % LANES)).reshape(groups, -1, LANES, depth).mT
        _linear(array(x), array(panels), *ends, threads())
    return out


def linear_weight_grad(x: Tensor, grad: Tensor) -> Tensor:
    parts = min(threads(), len(x) // BAND + 1)
    partial = empty(parts, x.shape[1], x.shape[2], grad.shape[2]).zero_()
    if is_sparse(x):
        sparse_weight_grad(x, grad, partial)
    else:
        _weight_grad(array(x), array(grad), array(partial), array(torch.empty(parts, BAND, LANES)))
    return partial.sum(0).mT


@inlined
def _tile(
    a: np.ndarray,
    a_at: tuple[int, int, int],
    panel: np.ndarray,
    panel_at: int,
    start: np.ndarray,
    start_at: tuple[int, int],
    out: np.ndarray,
    out_at: tuple[int, int],
    shape: tuple[int, int, int],
    other: np.ndarray,
    ahead: tuple[int, int, int, int],
) -> tuple[int, int, int, int]:
    """out = start + a @ panel, for up to TILE rows and LANES columns.

    Each `_at` is a first index and the strides from there. A short tile repeats its last row.
    Meanwhile the next band of `a` and of `other` is fetched, from the places and by the steps in `ahead`.
    """
    rows, columns, depth = shape
    r1, r2, r3, r4, r5 = (
        min(1, rows - 1),
        min(2, rows - 1),
        min(3, rows - 1),
        min(4, rows - 1),
        min(5, rows - 1),
    )
    at, step = start_at
    c0, c1 = load(start, at, columns), load(start, at + r1 * step, columns)
    c2, c3 = load(start, at + r2 * step, columns), load(start, at + r3 * step, columns)
    c4, c5 = load(start, at + r4 * step, columns), load(start, at + r5 * step, columns)
    at, step, depth_step = a_at
    a_ahead, a_pace, other_ahead, other_pace = ahead
    for k in range(depth):
        prefetch(a, a_ahead)
        prefetch(other, other_ahead)
        a_ahead, other_ahead = a_ahead + a_pace, other_ahead + other_pace
        b = load(panel, panel_at + k * LANES, LANES)
        c0, c1 = fma(splat_at(a, at), b, c0), fma(splat_at(a, at + r1 * step), b, c1)
        c2, c3 = fma(splat_at(a, at + r2 * step), b, c2), fma(splat_at(a, at + r3 * step), b, c3)
        c4, c5 = fma(splat_at(a, at + r4 * step), b, c4), fma(splat_at(a, at + r5 * step), b, c5)
        at += depth_step
    at, step = out_at
    store(out, at, columns, c0)
    store(out, at + r1 * step, columns, c1)
    store(out, at + r2 * step, columns, c2)
    store(out, at + r3 * step, columns, c3)
    store(out, at + r4 * step, columns, c4)
    store(out, at + r5 * step, columns, c5)
    return a_ahead, a_pace, other_ahead, other_pace


@inlined
def _next_band(band: int, a_width: int, other_width: int, turns: int) -> tuple[int, int, int, int]:
    """An `ahead` that covers the band after this one in `turns` steps."""
    start = band + BAND
    return start * a_width, BAND * a_width // turns + 1, start * other_width, BAND * other_width // turns + 1


@threaded
def _linear(
    x: np.ndarray, panels: np.ndarray, start: np.ndarray, start_step: int, out: np.ndarray, parts: int
) -> None:
    groups, panels_each, depth, _ = panels.shape
    width = out.shape[1]
    columns = width // groups
    for part in prange(parts):
        first, last = share_of_rows(len(x), part, parts)
        for band in range(first, last, BAND):
            ahead = _next_band(band, groups * depth, width, groups * panels_each * depth * BAND // TILE)
            for group in range(groups):
                for panel in range(panels_each):
                    column = group * columns + panel * LANES
                    for row in range(band, min(band + BAND, last), TILE):
                        ahead = _tile(
                            x,
                            ((row * groups + group) * depth, groups * depth, 1),
                            panels,
                            (group * panels_each + panel) * depth * LANES,
                            start,
                            (row * start_step + column, start_step),
                            out,
                            (row * width + column, width),
                            (last - row, columns - panel * LANES, depth),
                            out,
                            ahead,
                        )


@threaded
def _weight_grad(x: np.ndarray, grad: np.ndarray, partial: np.ndarray, panels: np.ndarray) -> None:
    parts, groups, inputs, columns = partial.shape
    for thread in prange(parts):
        part = np.int64(thread)
        first, last = share_of_rows(len(x), part, parts)
        panel_at = part * BAND * LANES
        for band in range(first, last, BAND):
            rows = min(BAND, last - band)
            tiles = groups * -(-columns // LANES) * -(-inputs // TILE)
            ahead = _next_band(band, groups * inputs, groups * columns, tiles * BAND)
            for group in range(groups):
                for column in range(0, columns, LANES):
                    for row in range(rows):
                        piece = load(
                            grad, ((band + row) * groups + group) * columns + column, columns - column
                        )
                        store(panels, panel_at + row * LANES, LANES, piece)
                    for k in range(0, inputs, TILE):
                        x_at = ((band * groups + group) * inputs + k, 1, groups * inputs)
                        at = (((part * groups + group) * inputs + k) * columns + column, columns)
                        shape = (inputs - k, columns - column, rows)
                        ahead = _tile(x, x_at, panels, panel_at, partial, at, partial, at, shape, grad, ahead)
