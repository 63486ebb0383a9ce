"""A norm's scale and shift, ReLU, dropout and a residual in one pass; and the sums that the norm needs."""

import numpy as np
import torch
from numba import prange
from numpy import float32
from torch import Tensor

from csa_dist.ops.cpu.activate import mask_of
from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.launch import APART, array, share_of_rows, threaded, threads
from csa_dist.ops.cpu.scalar import stream_of, uniform_at
from csa_dist.ops.draws import Dropout


def moments(x: Tensor, weights: Tensor) -> Tensor:
    sums = torch.zeros(threads(), APART, x.shape[1], dtype=torch.float64)
    _moments(array(x), array(weights), array(sums))
    return sums[:, :2].sum(0)


def moments_backward_(x: Tensor, weights: Tensor, constant: Tensor, incline: Tensor, grad: Tensor) -> None:
    _moments_backward(*map(array, (x, weights, constant, incline)), grad.detach().numpy(), threads())


def scale_relu(
    x: Tensor, scale: Tensor, shift: Tensor, dropout: Dropout | None, onto: Tensor | None
) -> Tensor:
    out = empty(*x.shape)
    _forward(
        *map(array, (x, scale, shift, x[:0] if onto is None else onto, out)), *mask_of(dropout), threads()
    )
    return out


def scale_relu_backward(
    x: Tensor, scale: Tensor, shift: Tensor, dropout: Dropout | None, grad: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of x, the scale and the shift."""
    grad_x, sums = empty(*x.shape), torch.zeros(threads(), APART, x.shape[1])
    _backward(*map(array, (x, scale, shift, grad, grad_x, sums)), *mask_of(dropout))
    grad_scale, grad_shift = sums[:, :2].sum(0)
    return grad_x, grad_scale, grad_shift


@threaded
def _moments(x: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for thread in prange(len(sums)):
        part = np.int64(thread)
        first, last = share_of_rows(len(weights), part, len(sums))
        plain, squared = sums[part, 0], sums[part, 1]
        for row in range(first, last):
            weight = np.float64(weights[row])
            for channel in range(x.shape[1]):
                value = np.float64(x[row, channel])
                plain[channel] += weight * value
                squared[channel] += weight * value * value


@threaded
def _moments_backward(
    x: np.ndarray,
    weights: np.ndarray,
    constant: np.ndarray,
    incline: np.ndarray,
    grad: np.ndarray,
    parts: int,
) -> None:
    for part in prange(parts):
        first, last = share_of_rows(len(weights), part, parts)
        for row in range(first, last):
            weight = weights[row]
            for channel in range(x.shape[1]):
                grad[row, channel] += weight * (constant[channel] + incline[channel] * x[row, channel])


@threaded
def _forward(
    x: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    onto: np.ndarray,
    out: np.ndarray,
    rate: float32,
    key: int,
    ids: np.ndarray,
    parts: int,
) -> None:
    kept = float32(1) / (float32(1) - rate)
    for part in prange(parts):
        first, last = share_of_rows(len(x), part, parts)
        for row in range(first, last):
            if rate > 0:
                stream = stream_of(key, ids[row])
                for channel in range(x.shape[1]):
                    value = x[row, channel] * scale[channel] + shift[channel]
                    factor = kept if uniform_at(stream, channel) >= rate else float32(0)
                    out[row, channel] = float32(0) if value < 0 else value * factor
            else:
                for channel in range(x.shape[1]):
                    value = x[row, channel] * scale[channel] + shift[channel]
                    out[row, channel] = float32(0) if value < 0 else value
            if len(onto):
                for channel in range(x.shape[1]):
                    out[row, channel] += onto[row, channel]


@threaded
def _backward(
    x: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    grad: np.ndarray,
    grad_x: np.ndarray,
    sums: np.ndarray,
    rate: float32,
    key: int,
    ids: np.ndarray,
) -> None:
    kept = float32(1) / (float32(1) - rate)
    for thread in prange(len(sums)):
        part = np.int64(thread)
        first, last = share_of_rows(len(x), part, len(sums))
        for_scale, for_shift = sums[part, 0], sums[part, 1]
        for row in range(first, last):
            stream = stream_of(key, ids[row] if rate > 0 else 0)
            for channel in range(x.shape[1]):
                passes = (x[row, channel] * scale[channel] + shift[channel] > 0) & (
                    uniform_at(stream, channel) >= rate
                )
                grad_x[row, channel] = grad[row, channel] * (kept if passes else float32(0))
            for channel in range(x.shape[1]):
                value = grad_x[row, channel]
                for_scale[channel] += value * x[row, channel]
                for_shift[channel] += value
                grad_x[row, channel] = value * scale[channel]
