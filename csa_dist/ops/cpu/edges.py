"""The two kernels that read a source's row for each slot: the weighted sum and the dot product."""

from typing import Any

import numpy as np
from numba import prange
from torch import Tensor

from csa_dist.ops.block import EMPTY, Block
from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.launch import array, inlined, share_by_slots, threaded, threads
from csa_dist.ops.cpu.simd import (
    FLOATS_PER_LINE,
    LANES,
    SHORT,
    fma,
    load,
    prefetch,
    short_zeros,
    splat,
    splat_at,
    store,
    total,
)

SLOTS_AHEAD = 12
RUN = 64
"""A hub is summed this many slots at a time, so that its rows stay in the cache for all heads."""


def aggregate(block: Block, weights: Tensor, values: Tensor) -> Tensor:
    out = empty(block.num_destinations, weights.shape[1], values.shape[2])
    _aggregate(
        array(block.offsets), array(block.sources), array(weights), array(values), array(out), threads()
    )
    return out


def edge_dot(block: Block, queries: Tensor, keys: Tensor) -> Tensor:
    out = empty(block.num_slots, queries.shape[1])
    _edge_dot(array(block.offsets), array(block.sources), array(queries), array(keys), array(out), threads())
    return out


@inlined
def prefetch_row(table: np.ndarray, rows: np.ndarray, position: int, size: int) -> None:
    """Start to fetch the row that is needed a little after `rows[position]`."""
    if position + SLOTS_AHEAD < len(rows):
        start = max(rows[position + SLOTS_AHEAD], 0) * size
        # Even strides to past the end: with the last line asked for apart, Zen 5 takes twice as long.
        for offset in range(0, size + FLOATS_PER_LINE - 1, FLOATS_PER_LINE):
            prefetch(table, start + offset)


@inlined
def dot_slots(
    sources: np.ndarray,
    first: int,
    last: int,
    queries: np.ndarray,
    row: int,
    keys: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[slot, head] = queries[row, head] . keys[source, head] for the slots from `first` to `last`."""
    _, heads, width = queries.shape
    key_size, key_step = keys.shape[1] * width, width if keys.shape[1] > 1 else 0
    row = row if len(queries) > 1 else 0
    for slot in range(first, last):
        prefetch_row(keys, sources, slot, key_size)
        source = sources[slot]
        for head in range(heads):
            query, key = (row * heads + head) * width, source * key_size + head * key_step
            if source == EMPTY:
                out[slot, head] = 0
            elif width <= SHORT:
                out[slot, head] = total(
                    fma(load(queries, query, width), load(keys, key, width), short_zeros())
                )
            else:
                out[slot, head] = _dot(queries, query, keys, key, width)


@inlined
def _dot(queries: np.ndarray, query: int, keys: np.ndarray, key: int, width: int) -> np.float32:
    sums, whole = splat(0), (width - 1) // LANES * LANES
    for channel in range(0, whole, LANES):
        sums = fma(load(queries, query + channel, LANES), load(keys, key + channel, LANES), sums)
    rest = width - whole
    return total(fma(load(queries, query + whole, rest), load(keys, key + whole, rest), sums))


@inlined
def sum_slots(
    sources: np.ndarray,
    first: int,
    last: int,
    weights: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
    row: int,
    add: bool,
) -> None:
    """out[row, head] = (or, with `add`, +=) the sum of weights[slot, head] * values[source, head]."""
    if out.shape[2] <= SHORT:
        _sum_slots(sources, first, last, weights, values, out, row, add, short_zeros())
    else:
        _sum_slots(sources, first, last, weights, values, out, row, add, splat(0))


@inlined
def _sum_slots(
    sources: np.ndarray,
    first: int,
    last: int,
    weights: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
    row: int,
    add: bool,
    zeros: Any,
) -> None:
    _, heads, width = out.shape
    value_size, value_step = values.shape[1] * width, width if values.shape[1] > 1 else 0
    for run in range(first, max(last, first + 1), RUN):
        for channel in range(0, width, LANES):
            count = width - channel
            for head in range(heads):
                target, within = (row * heads + head) * width + channel, head * value_step + channel
                sums = fma(splat(1), load(out, target, count), zeros) if add or run > first else zeros
                for slot in range(run, min(run + RUN, last)):
                    source = sources[np.uint64(slot)]
                    if source != EMPTY:
                        value = load(values, source * value_size + within, count)
                        sums = fma(splat_at(weights, slot * heads + head), value, sums)
                store(out, target, count, sums)


@threaded
def _aggregate(
    offsets: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
    parts: int,
) -> None:
    for part in prange(parts):
        first_row, last_row = share_by_slots(offsets, part, parts)
        for row in range(first_row, last_row):
            first, last = offsets[row], offsets[row + 1]
            for slot in range(first, min(last, first + RUN)):
                prefetch_row(values, sources, slot, values.shape[1] * values.shape[2])
            sum_slots(sources, first, last, weights, values, out, row, False)


@threaded
def _edge_dot(
    offsets: np.ndarray,
    sources: np.ndarray,
    queries: np.ndarray,
    keys: np.ndarray,
    out: np.ndarray,
    parts: int,
) -> None:
    for part in prange(parts):
        first_row, last_row = share_by_slots(offsets, part, parts)
        for row in range(first_row, last_row):
            dot_slots(sources, offsets[row], offsets[row + 1], queries, row, keys, out)
