"""Softmax over each destination's slots. A tile's columns are slots, and it moves along the longest."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from csa_dist.ops.block import Block
from csa_dist.ops.gpu.tiles import EMPTY, own_items, read, tiling

MOST_SLOTS = 64
LOWEST = tl.constexpr(-1e30)


def softmax(block: Block, scores: Tensor) -> Tensor:
    return _over_destinations(_softmax, block, scores, block.sources)


def softmax_backward(block: Block, weights: Tensor, grad: Tensor) -> Tensor:
    return _over_destinations(_softmax_backward, block, weights, grad)


def _over_destinations(
    kernel: triton.KernelInterface, block: Block, by_slot: Tensor, other: Tensor
) -> Tensor:
    out, heads = by_slot.new_empty(by_slot.shape, dtype=torch.float32), by_slot.shape[1]
    grid, tile = tiling(block.num_destinations * heads, block.slots_each or MOST_SLOTS, MOST_SLOTS)
    kernel[grid[:1]](
        out, by_slot.contiguous(), other.contiguous(), block.offsets, block.num_destinations, heads, **tile
    )
    return out


@triton.jit
def _first_tile(
    offsets: tl.tensor, count: tl.tensor, HEADS: tl.constexpr, ITEMS: tl.constexpr, COLUMNS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """The items' first slots, where their slots end, their heads, and the most slots that one has."""
    items = own_items(ITEMS)
    row = items // HEADS
    first, end = (
        tl.load(offsets + row, row < count, other=0),
        tl.load(offsets + row + 1, row < count, other=0),
    )
    return first + tl.arange(0, COLUMNS)[None, :], end, items % HEADS, tl.max(end - first)


@triton.jit
def _scores_at(
    scores: tl.tensor, sources: tl.tensor, slots: tl.tensor, end: tl.tensor, HEADS: tl.constexpr
) -> tl.tensor:
    filled = tl.load(sources + slots, slots < end, other=EMPTY) != EMPTY
    return tl.where(filled, read(scores + slots * HEADS, slots < end), -float("inf"))


@triton.jit(do_not_specialize=["count"])
def _softmax(
    out: tl.tensor,
    scores: tl.tensor,
    sources: tl.tensor,
    offsets: tl.tensor,
    count: tl.tensor,
    HEADS: tl.constexpr,
    ITEMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    slots, end, head, longest = _first_tile(offsets, count, HEADS, ITEMS, COLUMNS)
    tops, totals = tl.full((ITEMS, COLUMNS), LOWEST, tl.float32), tl.zeros((ITEMS, COLUMNS), tl.float32)
    done = 0
    while done < longest:
        score = _scores_at(scores + head, sources, slots + done, end, HEADS)
        higher = tl.maximum(tops, score)
        totals = totals * tl.exp(tops - higher) + tl.exp(score - higher)
        tops = higher
        done += COLUMNS
    top = tl.max(tops, 1)[:, None]
    total = tl.maximum(tl.sum(totals * tl.exp(tops - top), 1)[:, None], 1e-30)
    done = 0
    while done < longest:
        score = _scores_at(scores + head, sources, slots + done, end, HEADS)
        tl.store(out + (slots + done) * HEADS + head, tl.exp(score - top) / total, slots + done < end)
        done += COLUMNS


@triton.jit(do_not_specialize=["count"])
def _softmax_backward(
    out: tl.tensor,
    weights: tl.tensor,
    grads: tl.tensor,
    offsets: tl.tensor,
    count: tl.tensor,
    HEADS: tl.constexpr,
    ITEMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    slots, end, head, longest = _first_tile(offsets, count, HEADS, ITEMS, COLUMNS)
    totals = tl.zeros((ITEMS, COLUMNS), tl.float32)
    done = 0
    while done < longest:
        places, inside = (slots + done) * HEADS + head, slots + done < end
        totals += read(weights + places, inside) * read(grads + places, inside)
        done += COLUMNS
    mean = tl.sum(totals, 1)[:, None]
    done = 0
    while done < longest:
        places, inside = (slots + done) * HEADS + head, slots + done < end
        tl.store(out + places, read(weights + places, inside) * (read(grads + places, inside) - mean), inside)
        done += COLUMNS
