"""The gradients of GATv2's score. Its forward pass is a form of the edge product, in `edges.py`."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from csa_dist.ops.block import Block
from csa_dist.ops.gpu.edges import add_by_source, zeros_by_source
from csa_dist.ops.gpu.tiles import EMPTY, own_columns, own_items, read, tiling


def additive_scores_backward(
    block: Block, queries: Tensor, keys: Tensor, vector: Tensor, slope: float, grad: Tensor
) -> tuple[Tensor, ...]:
    heads, width = vector.shape
    for_queries, for_vector = (queries.new_empty(queries.shape, dtype=torch.float32) for _ in range(2))
    results = for_queries, zeros_by_source(block, keys, heads), for_vector
    given = (tensor.contiguous() for tensor in (queries, keys, vector, grad))
    grid, tile = tiling(len(queries) * heads, width)
    slots = block.sources, block.offsets, len(queries)
    _additive_backward[grid](
        *results, *given, float(slope), *slots, heads, width, block.reads_rows_once, **tile
    )
    return *results[:2], for_vector.sum(0)


@triton.jit(do_not_specialize=["count"])
def _additive_backward(
    for_queries: tl.tensor,
    for_keys: tl.tensor,
    for_vector: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    vector: tl.tensor,
    grads: tl.tensor,
    slope: tl.tensor,
    sources: tl.tensor,
    offsets: tl.tensor,
    count: tl.tensor,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    ALONE: tl.constexpr,
    ITEMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    items, columns = own_items(ITEMS), own_columns(COLUMNS)
    row, head = items // HEADS, items % HEADS
    first, end = (
        tl.load(offsets + row, row < count, other=0),
        tl.load(offsets + row + 1, row < count, other=0),
    )
    own, inside = items * WIDTH + columns, (row < count) & (columns < WIDTH)
    query, scale = read(queries + own, inside), read(vector + head * WIDTH + columns, inside)
    query_total, vector_total = tl.zeros((ITEMS, COLUMNS), tl.float32), tl.zeros((ITEMS, COLUMNS), tl.float32)
    done, longest = 0, tl.max(end - first)
    while done < longest:
        source = tl.load(sources + first + done, first + done < end, other=EMPTY).to(tl.int64)
        theirs, filled = (source * HEADS + head) * WIDTH + columns, (source != EMPTY) & inside
        joined = query + read(keys + theirs, filled)
        grad = read(grads + (first + done) * HEADS + head, source != EMPTY) * tl.where(joined > 0, 1.0, slope)
        query_total += grad
        vector_total += grad * joined
        add_by_source(for_keys + theirs, grad * scale, filled, ALONE)
        done += 1
    tl.store(for_queries + own, query_total * scale, inside)
    tl.store(for_vector + own, vector_total, inside)
