"""Score, softmax and sum in one visit to each source's row, for a padded block.

A program holds whole rows of all heads of a few destinations, so a row that heads share is fetched once.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from csa_dist.ops.block import Block
from csa_dist.ops.gpu import tiles
from csa_dist.ops.gpu.softmax import LOWEST
from csa_dist.ops.gpu.tiles import EMPTY, read, row_type, strided

MOST_SLOTS, MOST_FLOATS = 32, 4096
"""For one destination. More would not stay in registers."""
PROGRAMS = 1024
"""Enough to fill a GPU. Each keeps a sum of its own for a shared query's gradient."""


def fuses_attention(block: Block, queries: Tensor) -> bool:
    heads, width = map(triton.next_power_of_2, queries.shape[1:])
    return 0 < (block.slots_each or 0) <= MOST_SLOTS and heads * width <= MOST_FLOATS


def attend(block: Block, queries: Tensor, values: Tensor, shifts: Tensor, slope: float) -> tuple[Tensor, ...]:
    (count, heads), tile = shifts.shape, _tile(block, queries)
    out = values.new_empty(count, heads, queries.shape[2], dtype=row_type(values))
    scores, weights = (values.new_empty(block.num_slots, heads, dtype=torch.float32) for _ in range(2))
    given = shifts.contiguous(), *strided(queries), *strided(values), block.sources, float(slope), count
    _attend[(triton.cdiv(count, tile["ROWS"]),)](out, scores, weights, *given, **tile)
    return out, scores, weights


def attend_backward(
    block: Block, queries: Tensor, values: Tensor, scores: Tensor, weights: Tensor, grad: Tensor, slope: float
) -> tuple[Tensor, ...]:
    (count, heads, width), tile, is_shared = grad.shape, _tile(block, queries), len(queries) == 1
    turns = triton.cdiv(count, tile["ROWS"] * PROGRAMS)
    programs = triton.cdiv(count, tile["ROWS"] * turns)
    for_dots, for_shifts = torch.empty_like(scores), grad.new_empty(count, heads)
    for_queries = (scores if is_shared else queries).new_empty(
        programs * tile["ROWS"] if is_shared else count, heads, width
    )
    given = scores, weights, grad.contiguous(), *strided(values), block.sources, float(slope), count, turns
    _attend_backward[(programs,)](for_dots, for_queries, for_shifts, *given, is_shared, **tile)
    return for_dots, for_queries.sum_to_size(queries.shape), for_shifts


def _tile(block: Block, queries: Tensor) -> dict[str, int]:
    (_, heads, width), each = queries.shape, block.slots_each or 1
    lanes, columns, places = map(triton.next_power_of_2, (heads, width, each))
    rows = max(tiles.TILE // (lanes * max(columns, places)), 1)
    shape = {
        "HEADS": heads,
        "WIDTH": width,
        "EACH": each,
        "LANES": lanes,
        "COLUMNS": columns,
        "PLACES": places,
    }
    # Left to itself, ptxas sometimes spills a little to save registers.
    return shape | {"maxnreg": 128, "ROWS": rows, "num_warps": max(rows * lanes * columns // 256, 4)}


@triton.jit
def _items(group: tl.tensor, ROWS: tl.constexpr, LANES: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The destination and the head of each item of a tile, as columns."""
    items = tl.arange(0, ROWS * LANES)[:, None]
    return group.to(tl.int64) * ROWS + items // LANES, items % LANES


@triton.jit
def _column(tile: tl.tensor, places: tl.tensor, place: tl.tensor) -> tl.tensor:
    return tl.sum(tl.where(places == place, tile, 0.0), 1)[:, None]


@triton.jit(do_not_specialize=["count"])
def _attend(
    out: tl.tensor,
    scores: tl.tensor,
    weights: tl.tensor,
    shifts: tl.tensor,
    queries: tl.tensor,
    QUERY_STRIDE: tl.constexpr,
    QUERY_HEAD_STRIDE: tl.constexpr,
    values: tl.tensor,
    ROW_STRIDE: tl.constexpr,
    HEAD_STRIDE: tl.constexpr,
    sources: tl.tensor,
    slope: tl.tensor,
    count: tl.tensor,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    EACH: tl.constexpr,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
    PLACES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """The sum is rescaled whenever a higher score turns up."""
    row, head = _items(tl.program_id(0), ROWS, LANES)
    columns, places = tl.arange(0, COLUMNS)[None, :], tl.arange(0, PLACES)[None, :]
    exists = (row < count) & (head < HEADS)
    inside = exists & (columns < WIDTH)
    query = read(queries + row * QUERY_STRIDE + head * QUERY_HEAD_STRIDE + columns, inside)
    shift = read(shifts + row * HEADS + head, exists)
    top, mass = tl.full(row.shape, LOWEST, tl.float32), tl.zeros(row.shape, tl.float32)
    total, found = tl.zeros(query.shape, tl.float32), tl.zeros((ROWS * LANES, PLACES), tl.float32)
    for place in tl.range(EACH, loop_unroll_factor=4):
        source = tl.load(sources + row * EACH + place, exists, other=EMPTY).to(tl.int64)
        value = read(values + source * ROW_STRIDE + head * HEAD_STRIDE + columns, (source != EMPTY) & inside)
        score = tl.sum(query * value, 1)[:, None] + shift
        score = tl.where(score > 0, score, score * slope)
        found = tl.where(places == place, score, found)
        score = tl.where(source != EMPTY, score, -float("inf"))
        higher = tl.maximum(top, score)
        kept, weight = tl.exp(top - higher), tl.exp(score - higher)
        top, mass, total = higher, mass * kept + weight, total * kept + weight * value
    mass, slots, is_slot = tl.maximum(mass, 1e-30), row * EACH + places, exists & (places < EACH)
    filled = tl.load(sources + slots, is_slot, other=EMPTY) != EMPTY
    tl.store(out + (row * HEADS + head) * WIDTH + columns, total / mass, inside)
    tl.store(scores + slots * HEADS + head, found, is_slot)
    tl.store(weights + slots * HEADS + head, tl.exp(tl.where(filled, found - top, LOWEST)) / mass, is_slot)


@triton.jit(do_not_specialize=["count", "turns"])
def _attend_backward(
    for_dots: tl.tensor,
    for_queries: tl.tensor,
    for_shifts: tl.tensor,
    scores: tl.tensor,
    weights: tl.tensor,
    grads: tl.tensor,
    values: tl.tensor,
    ROW_STRIDE: tl.constexpr,
    HEAD_STRIDE: tl.constexpr,
    sources: tl.tensor,
    slope: tl.tensor,
    count: tl.tensor,
    turns: tl.tensor,
    SHARED: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    EACH: tl.constexpr,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
    PLACES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """The query's gradient is sum_j c_j (dot_j - mean) v_j. Its two terms are summed apart, since the mean is
    known only once all rows are read.
    """
    columns, places = tl.arange(0, COLUMNS)[None, :], tl.arange(0, PLACES)[None, :]
    of_query, turn = tl.zeros((ROWS * LANES, COLUMNS), tl.float32), 0
    while turn < turns:
        row, head = _items(tl.program_id(0) * turns + turn, ROWS, LANES)
        exists = (row < count) & (head < HEADS)
        inside, is_slot = exists & (columns < WIDTH), exists & (places < EACH)
        own, slots = (row * HEADS + head) * WIDTH + columns, (row * EACH + places) * HEADS + head
        grad, weight = read(grads + own, inside), read(weights + slots, is_slot)
        share = weight * tl.where(read(scores + slots, is_slot) > 0, 1.0, slope)
        plain, dots = tl.zeros(grad.shape, tl.float32), tl.zeros(weight.shape, tl.float32)
        for place in tl.range(EACH, loop_unroll_factor=4):
            source = tl.load(sources + row * EACH + place, exists, other=EMPTY).to(tl.int64)
            value = read(
                values + source * ROW_STRIDE + head * HEAD_STRIDE + columns, (source != EMPTY) & inside
            )
            dot, part = tl.sum(grad * value, 1)[:, None], _column(share, places, place) * value
            dots, plain, of_query = tl.where(places == place, dot, dots), plain + part, of_query + dot * part
        mean = tl.sum(weight * dots, 1)[:, None]
        of_query -= mean * plain
        tl.store(for_dots + slots, share * (dots - mean), is_slot)
        tl.store(for_shifts + row * HEADS + head, tl.sum(share * (dots - mean), 1)[:, None], exists)
        if not SHARED:
            tl.store(for_queries + own, of_query, inside)
            of_query = tl.zeros(grad.shape, tl.float32)
        turn += 1
    if SHARED:
        part_row, lane = _items(tl.program_id(0), ROWS, LANES)
        sums = for_queries + (part_row * HEADS + lane) * WIDTH + columns
        tl.store(sums, of_query, (lane < HEADS) & (columns < WIDTH))
