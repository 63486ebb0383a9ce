"""Score, softmax and aggregate in one visit to each destination, while its sources' rows are in the cache."""

import numpy as np
import torch
from numba import prange
from numpy import float32
from torch import Tensor

from csa_dist.ops.block import Block
from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.edges import dot_slots, sum_slots
from csa_dist.ops.cpu.launch import APART, array, inlined, share_by_slots, threaded, threads
from csa_dist.ops.cpu.softmax import softmax_backward_slots, softmax_slots

CACHED_FLOATS = 1 << 15


def fuses_attention(block: Block, queries: Tensor) -> bool:
    return True


def attend(
    block: Block, queries: Tensor, values: Tensor, shifts: Tensor, slope: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The aggregate, and the scores and weights that the backward pass needs."""
    _, heads, width = queries.shape
    outputs = empty(len(shifts), heads, width), empty(block.num_slots, heads), empty(block.num_slots, heads)
    inputs = block.offsets, block.sources, queries, values, shifts
    _attend(*map(array, inputs + outputs), float32(slope), threads())
    return outputs


def attend_backward(
    block: Block, queries: Tensor, values: Tensor, scores: Tensor, weights: Tensor, grad: Tensor, slope: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of the dot products, the queries and the shifts."""
    shared = len(queries) == 1
    grad_dots, grad_shifts = empty(*scores.shape), empty(*grad.shape[:2])
    grad_queries = torch.zeros(APART * threads(), *queries.shape[1:]) if shared else empty(*queries.shape)
    tensors = (
        block.offsets,
        block.sources,
        values,
        scores,
        weights,
        grad,
        grad_dots,
        grad_queries,
        grad_shifts,
    )
    _attend_backward(*map(array, tensors), shared, float32(slope), threads())
    return grad_dots, grad_queries.sum_to_size(queries.shape), grad_shifts


@inlined
def _dot_ahead(
    offsets: np.ndarray,
    sources: np.ndarray,
    row: int,
    last_row: int,
    queries: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> int:
    """The dot products of as many destinations as the cache holds the sources of. Returns the next one.

    Rows arrive fastest when they are asked for at an even pace, which the other stages would break.
    """
    end = offsets[row] + CACHED_FLOATS // (values.shape[1] * values.shape[2])
    while row < last_row and offsets[row] <= end:
        dot_slots(sources, offsets[row], offsets[row + 1], queries, row, values, out)
        row += 1
    return row


@threaded
def _attend(
    offsets: np.ndarray,
    sources: np.ndarray,
    queries: np.ndarray,
    values: np.ndarray,
    shifts: np.ndarray,
    out: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    slope: float32,
    parts: int,
) -> None:
    for part in prange(parts):
        first_row, last_row = share_by_slots(offsets, part, parts)
        dotted = first_row
        for row in range(first_row, last_row):
            first, last = offsets[row], offsets[row + 1]
            if row == dotted:
                dotted = _dot_ahead(offsets, sources, row, last_row, queries, values, scores)
            for head in range(scores.shape[1]):
                shift = shifts[row, head]
                for slot in range(np.uint64(first), np.uint64(last)):
                    score = scores[slot, head] + shift
                    scores[slot, head] = max(score, score * slope)
            softmax_slots(sources, first, last, scores, weights)
            sum_slots(sources, first, last, weights, values, out, row, False)


@threaded
def _attend_backward(
    offsets: np.ndarray,
    sources: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    grad: np.ndarray,
    grad_dots: np.ndarray,
    grad_queries: np.ndarray,
    grad_shifts: np.ndarray,
    shared: bool,
    slope: float32,
    parts: int,
) -> None:
    for part in prange(parts):
        first_row, last_row = share_by_slots(offsets, part, parts)
        dotted = first_row
        for row in range(first_row, last_row):
            first, last = offsets[row], offsets[row + 1]
            if row == dotted:
                dotted = _dot_ahead(offsets, sources, row, last_row, grad, values, grad_dots)
            softmax_backward_slots(first, last, weights, grad_dots, grad_dots)
            for head in range(scores.shape[1]):
                grad_shift = float32(0)
                for slot in range(np.uint64(first), np.uint64(last)):
                    grad_dots[slot, head] *= slope + (float32(1) - slope) * float32(scores[slot, head] > 0)
                    grad_shift += grad_dots[slot, head]
                grad_shifts[row, head] = grad_shift
            target = APART * np.int64(part) if shared else row  # each thread sums a shared query's gradient
            sum_slots(sources, first, last, grad_dots, values, grad_queries, target, shared)
