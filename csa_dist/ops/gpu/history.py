"""Reading and writing the stored scores of a block's slots."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from csa_dist.ops import reference
from csa_dist.ops.block import Block
from csa_dist.ops.gpu.edges import ends_of, slot_ends
from csa_dist.ops.gpu.tiles import EMPTY, own_columns, own_items, read, tiling

HALF_MAX = tl.constexpr(reference.HALF_MAX)


def read_scores(block: Block, history: Tensor, starts: Tensor, self_loops: bool) -> Tensor:
    scores = starts.new_empty(block.num_slots, history.shape[1], dtype=torch.float32)
    _launch(block, history, starts, self_loops, scores, "read")
    return scores


def write_scores_(
    block: Block, history: Tensor, starts: Tensor, self_loops: bool, scores: Tensor, centre: bool
) -> None:
    _launch(block, history, starts, self_loops, scores.contiguous(), "write centred" if centre else "write")


def _launch(
    block: Block, history: Tensor, starts: Tensor, self_loops: bool, scores: Tensor, job: str
) -> None:
    grid, tile = tiling(*scores.shape)
    graph = block.nodes.contiguous(), block.graph.offsets, block.graph.num_edges, int(self_loops)
    slots = block.offsets, block.edge_ids, *slot_ends(block)
    _move_scores[grid](history, scores, starts, *graph, *slots, job, scores.shape[1], **tile)


@triton.jit(do_not_specialize=["nodes", "num_edges", "count"])
def _move_scores(
    history: tl.tensor,
    scores: tl.tensor,
    starts: tl.tensor,
    nodes: tl.tensor,
    graph_offsets: tl.tensor,
    num_edges: tl.tensor,
    SELF_LOOPS: tl.constexpr,
    offsets: tl.tensor,
    edge_ids: tl.tensor,
    sources: tl.tensor,
    destinations: tl.tensor,
    count: tl.tensor,
    SLOTS_EACH: tl.constexpr,
    JOB: tl.constexpr,
    HEADS: tl.constexpr,
    ITEMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    slot, head = own_items(ITEMS), own_columns(COLUMNS)
    source, destination = ends_of(slot, sources, destinations, count, SLOTS_EACH)
    start = tl.load(starts + destination, source != EMPTY, other=-1)
    edge, node = (
        tl.load(edge_ids + slot, start >= 0, other=0),
        tl.load(nodes + destination, start >= 0, other=0),
    )
    place = start + tl.where(edge < num_edges, SELF_LOOPS + edge - tl.load(graph_offsets + node), 0)
    stored, is_stored = history + place * HEADS + head, (start >= 0) & (head < HEADS)
    if JOB == "read":
        tl.store(scores + slot * HEADS + head, read(stored, is_stored), (slot < count) & (head < HEADS))
    else:
        score = read(scores + slot * HEADS + head, is_stored)
        if JOB == "write centred":
            first = read(
                scores + tl.load(offsets + destination, start >= 0, other=0) * HEADS + head, is_stored
            )
            score -= tl.where(first > -float("inf"), first, 0.0)
        tl.store(stored, tl.clamp(score, -HALF_MAX, HALF_MAX, tl.PropagateNan.ALL), is_stored)
