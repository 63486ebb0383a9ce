"""Gathering, activation and dropout in one pass. A mask is hashed again where it is needed, never stored."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from csa_dist.ops.draws import Dropout
from csa_dist.ops.gpu.draws import stream_of, uniform_at
from csa_dist.ops.gpu.tiles import own_columns, own_items, read, tiling


def uniform(key: Tensor, ids: Tensor, channels: int) -> Tensor:
    out = ids.new_empty(len(ids), channels, dtype=torch.float32)
    grid, tile = tiling(len(ids), channels)
    _uniform[grid](out, key, ids.contiguous(), len(ids), channels, **tile)
    return out


def activate(x: Tensor, activation: str, dropout: Dropout | None, rows: Tensor | None = None) -> Tensor:
    x = x if x.stride(1) == 1 else x.contiguous()
    out = x.new_empty(len(x if rows is None else rows), x.shape[1])
    rows = None if rows is None else rows.contiguous()
    grid, tile = tiling(*out.shape)
    _activate[grid](out, x, rows, *_mask(dropout), *out.shape, x.stride(0), activation, **tile)
    return out


def activate_backward(out: Tensor, grad: Tensor, activation: str, dropout: Dropout | None) -> Tensor:
    result = out.new_empty(out.shape)
    grid, tile = tiling(*out.shape)
    _activate_backward[grid](
        result, out.contiguous(), grad.contiguous(), *_mask(dropout), *out.shape, activation, **tile
    )
    return result


def _mask(dropout: Dropout | None) -> tuple[Tensor | None, Tensor | None, float]:
    return (dropout.key, dropout.ids.contiguous(), float(dropout.rate)) if dropout else (None, None, 0.0)


@triton.jit
def _drop(x: tl.tensor, key: tl.tensor, ids: tl.tensor, rate: tl.tensor, columns: tl.tensor) -> tl.tensor:
    return tl.where(uniform_at(stream_of(key, ids), columns) >= rate, x * (1.0 / (1.0 - rate)), 0.0)


@triton.jit(do_not_specialize=["key", "ids", "count"])
def _uniform(
    out: tl.tensor,
    key: tl.tensor,
    ids: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ITEMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    items, columns = own_items(ITEMS), own_columns(COLUMNS)
    draws = uniform_at(stream_of(key, tl.load(ids + items, items < count, other=0)), columns)
    tl.store(out + items * WIDTH + columns, draws, (items < count) & (columns < WIDTH))


@triton.jit(do_not_specialize=["rows", "key", "ids", "count"])
def _activate(
    out: tl.tensor,
    table: tl.tensor,
    rows: tl.tensor,
    key: tl.tensor,
    ids: tl.tensor,
    rate: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ROW_STRIDE: tl.constexpr,
    ACTIVATION: tl.constexpr,
    ITEMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    items, columns = own_items(ITEMS), own_columns(COLUMNS)
    inside = (items < count) & (columns < WIDTH)
    taken = items
    if rows is not None:
        taken = tl.load(rows + items, items < count, other=0).to(tl.int64)
    x = read(table + taken * ROW_STRIDE + columns, inside)
    if ACTIVATION == "relu":
        x = tl.where(x < 0, 0.0, x)
    if ACTIVATION == "elu":
        x = tl.where(x < 0, tl.exp(tl.minimum(x, 0.0)) - 1.0, x)
    if key is not None:
        x = _drop(x, key, tl.load(ids + items, items < count, other=0), rate, columns)
    tl.store(out + items * WIDTH + columns, x, inside)


@triton.jit(do_not_specialize=["key", "ids", "count"])
def _activate_backward(
    result: tl.tensor,
    outputs: tl.tensor,
    grads: tl.tensor,
    key: tl.tensor,
    ids: tl.tensor,
    rate: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ACTIVATION: tl.constexpr,
    ITEMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    items, columns = own_items(ITEMS), own_columns(COLUMNS)
    places, inside = items * WIDTH + columns, (items < count) & (columns < WIDTH)
    grad = read(grads + places, inside)
    if ACTIVATION == "relu":
        grad = tl.where(read(outputs + places, inside) > 0, grad, 0.0)
    if ACTIVATION == "elu":
        out = read(outputs + places, inside)
        grad = tl.where(out > 0, grad, grad * (out * (1.0 - rate) + 1.0))
    if key is not None:
        grad = _drop(grad, key, tl.load(ids + items, items < count, other=0), rate, columns)
    tl.store(result + places, grad, inside)
