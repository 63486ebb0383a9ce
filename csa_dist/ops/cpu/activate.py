"""Gathering, activation and dropout in one pass. Masks are hashed again for the gradient, never stored."""

import numpy as np
from numba import prange
from numpy import float32
from torch import Tensor

from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.edges import prefetch_row
from csa_dist.ops.cpu.launch import array, inlined, share_of_rows, threaded, threads
from csa_dist.ops.cpu.scalar import exp_of_negative, stream_of, uniform_at
from csa_dist.ops.draws import Dropout

NONE, RELU, ELU = range(3)
_CODES = {"none": NONE, "relu": RELU, "elu": ELU}


def activate(x: Tensor, activation: str, dropout: Dropout | None, rows: Tensor | None = None) -> Tensor:
    out = empty(len(x if rows is None else rows), x.shape[1])
    chosen = np.empty(0, np.int32) if rows is None else array(rows)
    _activate(array(x), chosen, array(out), _CODES[activation], *mask_of(dropout), threads())
    return out


def activate_backward(out: Tensor, grad: Tensor, activation: str, dropout: Dropout | None) -> Tensor:
    result = empty(*out.shape)
    _activate_backward(
        array(out), array(grad), array(result), _CODES[activation], *mask_of(dropout), threads()
    )
    return result


def uniform(key: Tensor, ids: Tensor, channels: int) -> Tensor:
    out = empty(len(ids), channels)
    _uniform(int(key), array(ids.long()), array(out), threads())
    return out


def mask_of(dropout: Dropout | None) -> tuple[float32, int, np.ndarray]:
    if dropout is None:
        return float32(0), 0, np.empty(0, np.int64)
    return float32(dropout.rate), int(dropout.key), array(dropout.ids.long())


@inlined
def _drop(out: np.ndarray, row: int, rate: float32, key: int, ids: np.ndarray) -> None:
    if rate > 0:
        stream, scale = stream_of(key, ids[row]), float32(1) / (float32(1) - rate)
        for channel in range(out.shape[1]):
            out[row, channel] *= scale if uniform_at(stream, channel) >= rate else float32(0)


@threaded
def _activate(
    x: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    activation: int,
    rate: float32,
    key: int,
    ids: np.ndarray,
    parts: int,
) -> None:
    width = out.shape[1]
    for part in prange(parts):
        first, last = share_of_rows(len(out), part, parts)
        for row in range(first, last):
            prefetch_row(x, rows, row, width)
            source = rows[row] if len(rows) else row
            if activation == ELU:
                for channel in range(width):
                    value = x[source, channel]
                    out[row, channel] = exp_of_negative(value) - float32(1) if value < 0 else value
            else:
                floor = float32(0) if activation == RELU else float32(-np.inf)
                for channel in range(width):
                    out[row, channel] = floor if x[source, channel] < floor else x[source, channel]
            _drop(out, row, rate, key, ids)


@threaded
def _activate_backward(
    out: np.ndarray,
    grad: np.ndarray,
    result: np.ndarray,
    activation: int,
    rate: float32,
    key: int,
    ids: np.ndarray,
    parts: int,
) -> None:
    # Below zero the derivative is a straight line in the output: 1 for none, 0 for ReLU, 1 + y for ELU.
    base = float32(activation != RELU)
    incline = float32(1) - rate if activation == ELU else float32(0)
    for part in prange(parts):
        first, last = share_of_rows(len(out), part, parts)
        for row in range(first, last):
            for channel in range(out.shape[1]):
                value = out[row, channel]
                result[row, channel] = grad[row, channel] * (
                    float32(1) if value > 0 else base + incline * value
                )
            _drop(result, row, rate, key, ids)


@threaded
def _uniform(key: int, ids: np.ndarray, out: np.ndarray, parts: int) -> None:
    for part in prange(parts):
        first, last = share_of_rows(len(out), part, parts)
        for row in range(first, last):
            stream = stream_of(key, ids[row])
            for channel in range(out.shape[1]):
                out[row, channel] = uniform_at(stream, channel)
