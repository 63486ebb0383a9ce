"""The gradient of the sources' rows. Each is summed by one thread, with no zero fill and no atomics."""

import numpy as np
from numba import prange
from torch import Tensor

from csa_dist.ops.block import EMPTY, Block
from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.launch import array, serial, share_by_slots, threaded, threads
from csa_dist.ops.cpu.simd import LANES, fma, load, splat, splat_at, store


def scatter(block: Block, weights: Tensor, rows: Tensor, heads: int, onto: Tensor | None = None) -> Tensor:
    out = empty(block.num_sources, heads, rows.shape[2]) if onto is None else onto
    _scatter(*slots_by_source(block), array(weights), array(rows), array(out), onto is not None, threads())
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


@threaded
def _scatter(
    starts: np.ndarray,
    slots: np.ndarray,
    destinations: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    add: bool,
    parts: int,
) -> None:
    _, heads, width = rows.shape
    row_size = heads * width if len(rows) > 1 else 0
    groups = out.shape[1]
    merged = heads // groups
    for part in prange(parts):
        first_source, last_source = share_by_slots(starts, part, parts)
        for source in range(first_source, last_source):
            for group in range(groups):
                for channel in range(0, width, LANES):
                    target, count = (source * groups + group) * width + channel, width - channel
                    sums = load(out, target, count) if add else splat(0)
                    for place in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
                        weight, row = slots[place] * heads, destinations[place] * row_size + channel
                        for head in range(group, group + merged):
                            sums = fma(
                                splat_at(weights, weight + head), load(rows, row + head * width, count), sums
                            )
                    store(out, target, count, sums)
