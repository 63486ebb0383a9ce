"""The gradient of the sources' rows. Each is summed by one thread, with no zero fill and no atomics."""

from typing import Any

import numpy as np
from numba import prange
from torch import Tensor

from csa_dist.ops.block import EMPTY, Block
from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.launch import array, inlined, serial, share_by_slots, threaded, threads
from csa_dist.ops.cpu.simd import LANES, fma, load, prefetch, splat, splat_at, store


def scatter(block: Block, weights: Tensor, rows: Tensor, heads: int, *second: Tensor) -> Tensor:
    """`second` is a further pair of weights and rows, whose result is added in the same pass."""
    out = empty(block.num_sources, heads, rows.shape[2])
    tensors = weights, rows, *(second or (weights, rows)), out
    _scatter(*slots_by_source(block), *map(array, tensors), bool(second), threads())
    return out


def slots_by_source(block: Block) -> tuple[np.ndarray, ...]:
    if _by_source not in block.derived:
        block.derived[_by_source] = _by_source(array(block.offsets), array(block.sources), block.num_sources)
    return block.derived[_by_source]


@serial
def _by_source(offsets: np.ndarray, sources: np.ndarray, num_sources: int) -> tuple[np.ndarray, ...]:
    """A counting sort of the slots by source: each source's start, the slots, and their destinations."""
    starts = np.zeros(num_sources + 2, np.int64)
    for source in sources:
        if source != EMPTY:
            starts[source + 2] += 1
    for source in range(num_sources):
        starts[source + 2] += starts[source + 1]
    slots, destinations = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int32)
    for row in range(len(offsets) - 1):
        for slot in range(offsets[row], offsets[row + 1]):
            if sources[slot] != EMPTY:
                place = starts[sources[slot] + 1]
                starts[sources[slot] + 1] = place + 1
                slots[place], destinations[place] = slot, row
    return starts[:-1], slots, destinations


@inlined
def _add_heads(
    sums: Any, weights: np.ndarray, rows: np.ndarray, slot: int, row: int, heads: range, channel: int
) -> Any:
    _, all_heads, width = rows.shape
    start = (row * all_heads * width if len(rows) > 1 else 0) + channel
    for head in heads:
        piece = load(rows, start + head * width, width - channel)
        sums = fma(splat_at(weights, slot * all_heads + head), piece, sums)
    return sums


@threaded
def _scatter(
    starts: np.ndarray,
    slots: np.ndarray,
    destinations: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    second_weights: np.ndarray,
    second_rows: np.ndarray,
    out: np.ndarray,
    has_second: bool,
    parts: int,
) -> None:
    _, groups, width = out.shape
    merged = rows.shape[1] // groups
    for part in prange(parts):
        first_source, last_source = share_by_slots(starts, part, parts)
        for source in range(first_source, last_source):
            for place in range(starts[source + 1], starts[min(source + 2, last_source)]):
                prefetch(weights, slots[place] * weights.shape[1])
                prefetch(second_weights, slots[place] * weights.shape[1])
            for group in range(groups):
                heads = range(group, group + merged)
                for channel in range(0, width, LANES):
                    sums, more = splat(0), splat(0)
                    for place in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
                        slot, row = slots[place], destinations[place]
                        sums = _add_heads(sums, weights, rows, slot, row, heads, channel)
                        if has_second:
                            more = _add_heads(more, second_weights, second_rows, slot, row, heads, channel)
                    target = (source * groups + group) * width + channel
                    store(out, target, width - channel, fma(splat(1), more, sums))
