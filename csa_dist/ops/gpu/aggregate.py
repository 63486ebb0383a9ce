"""Weighted sums of sources, with no atomics and no long wait for a hub.

The slots are cut into windows of equal length. A first kernel sums, all at once, the windows that lie within
one destination; the second then adds those up for it, with the few slots on either side. A hub of 20,000
neighbours takes about 400 turns of a loop in place of 20,000.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from csa_dist.ops.block import Block
from csa_dist.ops.gpu.tiles import EMPTY, own_columns, own_items, read, row_type, strided, tiling

WINDOW = tl.constexpr(128)
LOADS_IN_FLIGHT = tl.constexpr(4)


def aggregate(block: Block, weights: Tensor, values: Tensor) -> Tensor:
    heads, width = weights.shape[1], values.shape[2]
    terms = block.sources, weights.contiguous(), *strided(values), heads, width
    windows = None
    if block.num_slots >= WINDOW.value and (block.slots_each or WINDOW.value) >= WINDOW.value:
        windows = values.new_empty(block.num_slots // WINDOW.value, heads, width, dtype=torch.float32)
        grid, tile = tiling(len(windows) * heads, width)
        _sum_windows[grid](windows, block.destinations, len(windows), *terms, **tile)
    out = values.new_empty(block.num_destinations, heads, width, dtype=row_type(values))
    grid, tile = tiling(len(out) * heads, width)
    _aggregate[grid](out, windows, block.offsets, len(out), *terms, **tile)
    return out


@triton.jit
def _sum_slots(
    first: tl.tensor,
    count: tl.tensor,
    before_gap: tl.tensor,
    gap: tl.tensor,
    sources: tl.tensor,
    weights: tl.tensor,
    values: tl.tensor,
    in_row: tl.tensor,
    ROW_STRIDE: tl.constexpr,
    HEADS: tl.constexpr,
) -> tl.tensor:
    """Sum `count` slots from `first`, jumping a gap. `weights` and `values` point at each item's own part."""
    total = tl.zeros(values.shape, tl.float32)
    done, longest = 0, tl.max(count)
    while done < longest:
        for ahead in tl.static_range(LOADS_IN_FLIGHT):
            place = done + ahead
            slot = first + place + tl.where(place < before_gap, 0, gap)
            source = tl.load(sources + slot, place < count, other=EMPTY)
            weight = read(weights + slot * HEADS, source != EMPTY)
            total += weight * read(values + source.to(tl.int64) * ROW_STRIDE, (source != EMPTY) & in_row)
        done += LOADS_IN_FLIGHT
    return total


@triton.jit(do_not_specialize=["count"])
def _sum_windows(
    out: tl.tensor,
    destinations: tl.tensor,
    count: tl.tensor,
    sources: tl.tensor,
    weights: tl.tensor,
    values: tl.tensor,
    ROW_STRIDE: tl.constexpr,
    HEAD_STRIDE: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    ITEMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    items, columns = own_items(ITEMS), own_columns(COLUMNS)
    window, head = items // HEADS, items % HEADS
    first, exists, in_row = window * WINDOW, window < count, columns < WIDTH
    owner = tl.load(destinations + first, exists, other=0)
    whole = exists & (owner == tl.load(destinations + first + WINDOW - 1, exists, other=0))
    length = tl.where(whole, WINDOW, 0)
    own_values = values + head * HEAD_STRIDE + columns
    total = _sum_slots(
        first, length, length, 0, sources, weights + head, own_values, in_row, ROW_STRIDE, HEADS
    )
    tl.store(out + items * WIDTH + columns, total, whole & in_row)


@triton.jit(do_not_specialize=["count"])
def _aggregate(
    out: tl.tensor,
    windows: tl.tensor,
    offsets: tl.tensor,
    count: tl.tensor,
    sources: tl.tensor,
    weights: tl.tensor,
    values: tl.tensor,
    ROW_STRIDE: tl.constexpr,
    HEAD_STRIDE: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    ITEMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    items, columns = own_items(ITEMS), own_columns(COLUMNS)
    row, head = items // HEADS, items % HEADS
    exists, in_row = row < count, columns < WIDTH
    first, end = tl.load(offsets + row, exists, other=0), tl.load(offsets + row + 1, exists, other=0)
    first_window = (first + WINDOW - 1) // WINDOW
    summed = 0 if windows is None else tl.maximum(end // WINDOW - first_window, 0)
    gap, before_gap = summed * WINDOW, (first_window * WINDOW - first).to(tl.int32)
    left, own_values = (end - first - gap).to(tl.int32), values + head * HEAD_STRIDE + columns
    total = _sum_slots(
        first, left, before_gap, gap, sources, weights + head, own_values, in_row, ROW_STRIDE, HEADS
    )
    if windows is not None:
        done, most = 0, tl.max(summed)
        while done < most:
            total += read(
                windows + ((first_window + done) * HEADS + head) * WIDTH + columns, (done < summed) & in_row
            )
            done += 1
    tl.store(out + items * WIDTH + columns, total, exists & in_row)
