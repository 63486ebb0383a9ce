"""Softmax over each destination's slots."""

import numpy as np
from numba import prange
from numpy import float32
from torch import Tensor

from csa_dist.ops.block import EMPTY, Block
from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.launch import array, inlined, share_by_slots, threaded, threads
from csa_dist.ops.cpu.scalar import exp_of_negative


def softmax(block: Block, scores: Tensor) -> Tensor:
    out = empty(*scores.shape)
    _softmax(array(block.offsets), array(block.sources), array(scores), array(out), threads())
    return out


def softmax_backward(block: Block, weights: Tensor, grad: Tensor) -> Tensor:
    out = empty(*weights.shape)
    _softmax_backward(array(block.offsets), array(weights), array(grad), array(out), threads())
    return out


@inlined
def softmax_slots(sources: np.ndarray, first: int, last: int, scores: np.ndarray, out: np.ndarray) -> None:
    slots, heads = range(np.uint64(first), np.uint64(last)), scores.shape[1]
    for head in range(heads):
        top = float32(-1e30)
        for slot in slots:
            top = max(top, scores[slot, head] if sources[slot] != EMPTY else top)
        for slot in slots:
            out[slot, head] = scores[slot, head] - top if sources[slot] != EMPTY else float32(-np.inf)
    flat = out.flat
    for index in range(np.uint64(first * heads), np.uint64(last * heads)):
        flat[index] = exp_of_negative(flat[index])
    for head in range(heads):
        mass = 1e-30  # in double precision, for hubs
        for slot in slots:
            mass += out[slot, head]
        scale = float32(1 / mass)
        for slot in slots:
            out[slot, head] *= scale


@inlined
def softmax_backward_slots(
    first: int, last: int, weights: np.ndarray, grad: np.ndarray, out: np.ndarray
) -> None:
    slots = range(np.uint64(first), np.uint64(last))
    for head in range(weights.shape[1]):
        mean = 0.0
        for slot in slots:
            mean += weights[slot, head] * grad[slot, head]
        for slot in slots:
            out[slot, head] = weights[slot, head] * (grad[slot, head] - float32(mean))


@threaded
def _softmax(
    offsets: np.ndarray, sources: np.ndarray, scores: np.ndarray, out: np.ndarray, parts: int
) -> None:
    for part in prange(parts):
        first_row, last_row = share_by_slots(offsets, part, parts)
        for row in range(first_row, last_row):
            softmax_slots(sources, offsets[row], offsets[row + 1], scores, out)


@threaded
def _softmax_backward(
    offsets: np.ndarray, weights: np.ndarray, grad: np.ndarray, out: np.ndarray, parts: int
) -> None:
    for part in prange(parts):
        first_row, last_row = share_by_slots(offsets, part, parts)
        for row in range(first_row, last_row):
            softmax_backward_slots(offsets[row], offsets[row + 1], weights, grad, out)
