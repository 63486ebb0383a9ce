"""Additive attention scores, whose non-linearity comes before the sum over channels."""

import numpy as np
import torch
from numba import prange
from numpy import float32
from torch import Tensor

from csa_dist.ops.block import EMPTY, Block
from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.edges import prefetch_row
from csa_dist.ops.cpu.launch import APART, array, share_by_slots, threaded, threads
from csa_dist.ops.cpu.scatter import slots_by_source
from csa_dist.ops.cpu.simd import LANES, fma, load, splat, store, total, where_positive


def additive_scores(block: Block, queries: Tensor, keys: Tensor, vector: Tensor, slope: float) -> Tensor:
    out = empty(block.num_slots, len(vector))
    _scores(
        *map(array, (block.offsets, block.sources, queries, keys, vector, out)), float32(slope), threads()
    )
    return out


def additive_scores_backward(
    block: Block, queries: Tensor, keys: Tensor, vector: Tensor, slope: float, grad: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    grad_queries, grad_keys = empty(*queries.shape), empty(*keys.shape)
    grad_vector = torch.zeros(threads(), APART, *vector.shape)
    by_destination = array(block.offsets), np.arange(block.num_slots), array(block.sources)
    for lists, *rows in (
        (by_destination, queries, keys, grad_queries),
        (slots_by_source(block), keys, queries, grad_keys),
    ):
        _one_side_backward(*lists, *map(array, (*rows, vector, grad, grad_vector)), float32(slope))
    return grad_queries, grad_keys, grad_vector[:, 0].sum(0)


@threaded
def _scores(
    offsets: np.ndarray,
    sources: np.ndarray,
    queries: np.ndarray,
    keys: np.ndarray,
    vector: np.ndarray,
    out: np.ndarray,
    slope: float32,
    parts: int,
) -> None:
    heads, width = vector.shape
    for part in prange(parts):
        first_row, last_row = share_by_slots(offsets, part, parts)
        for row in range(first_row, last_row):
            for slot in range(offsets[row], offsets[row + 1]):
                prefetch_row(keys, sources, slot, heads * width)
                for head in range(heads):
                    sums = splat(0)
                    for channel in range(0, width if sources[slot] != EMPTY else 0, LANES):
                        at, count = head * width + channel, width - channel
                        key = load(keys, sources[slot] * heads * width + at, count)
                        both = fma(splat(1), key, load(queries, row * heads * width + at, count))
                        bent = where_positive(both, both, fma(both, splat(slope), splat(0)))
                        sums = fma(load(vector, at, count), bent, sums)
                    out[slot, head] = total(sums)


@threaded
def _one_side_backward(
    starts: np.ndarray,
    slots: np.ndarray,
    others: np.ndarray,
    mine: np.ndarray,
    theirs: np.ndarray,
    grad_mine: np.ndarray,
    vector: np.ndarray,
    grad: np.ndarray,
    grad_vector: np.ndarray,
    slope: float32,
) -> None:
    """LeakyReLU(q + k) is its slope times q + k, so each side gives its part of the vector's gradient."""
    parts, _, heads, width = grad_vector.shape
    size = heads * width
    for thread in prange(parts):
        part = np.int64(thread)
        first_row, last_row = share_by_slots(starts, part, parts)
        for row in range(first_row, last_row):
            for place in range(starts[row], starts[row + 1]):
                prefetch_row(theirs, others, place, size)
            for head in range(heads):
                for channel in range(0, width, LANES):
                    at, count = head * width + channel, width - channel
                    own, sums = load(mine, row * size + at, count), splat(0)
                    for place in range(starts[row], starts[row + 1]):
                        if others[place] != EMPTY:
                            both = fma(splat(1), own, load(theirs, others[place] * size + at, count))
                            slopes = where_positive(both, splat(1), splat(slope))
                            sums = fma(splat(grad[slots[place], head]), slopes, sums)
                    store(grad_mine, row * size + at, count, fma(sums, load(vector, at, count), splat(0)))
                    so_far = load(grad_vector, APART * part * size + at, count)
                    store(grad_vector, APART * part * size + at, count, fma(sums, own, so_far))
